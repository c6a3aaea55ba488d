/* The memory flow controller, which moves data between the local store and the host's memory. */
#ifndef SPUSIM_MFC_H
#define SPUSIM_MFC_H

#include "timing.h"

struct spe_context;

enum { MOST_PENDING_TRANSFERS = 4096 };

typedef struct {
    uint64_t host;
    uint32_t local, size, tag;
    bool is_get;
    uint64_t done_at;
} transfer;

typedef struct {
    transfer next; /* as far as the program has described it */
    uint32_t tag_mask, wait_mode;
    bool status_is_requested;

    int bus_sharers;
    uint64_t bus_free_at;
    uint64_t slot_free_at[DMA_QUEUE_DEPTH]; /* the queue's slots, which are used in turn */
    unsigned next_slot;

    /* A transfer is pending until the program has seen its tag complete. Oldest first. */
    int pending_count;
    transfer pending[MOST_PENDING_TRANSFERS];
} mfc_state;

/* Checks mfc.next and queues it. */
void enqueue_transfer(struct spe_context *spu, uint32_t command);
uint32_t free_queue_slots(const struct spe_context *spu);

void request_tag_status(struct spe_context *spu, uint32_t wait_mode);
bool tag_status_is_ready(const struct spe_context *spu);

/* Stalls as requested, and returns the complete tags of the mask. Only now do their bytes move. */
uint32_t read_tag_status(struct spe_context *spu);

void check_no_transfer_is_pending(struct spe_context *spu);

#endif
