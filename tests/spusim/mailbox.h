/* The mailboxes between one SPU and the host. Each word carries the modelled time with it. */
#ifndef SPUSIM_MAILBOX_H
#define SPUSIM_MAILBOX_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct spe_context;

enum { INBOUND_DEPTH = 4 };

typedef struct {
    uint32_t word;
    uint64_t arrival;
    /* The SPU learns of other SPUs only through its mail, so that how the host's threads happen to
     * be scheduled cannot change its share of the bus. */
    int live_contexts;
} inbound_message;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;

    inbound_message inbound[INBOUND_DEPTH]; /* a ring */
    unsigned inbound_first, inbound_count;

    bool outbound_is_full;
    uint32_t outbound_word;
    uint64_t outbound_written_at, outbound_free_at;
} mailboxes;

void open_mailboxes(mailboxes *mail);
void close_mailboxes(mailboxes *mail);

/* The SPU's side. The first two sleep while they stall. */
uint32_t receive_from_host(struct spe_context *spu);
void send_to_host(struct spe_context *spu, uint32_t word);
uint32_t inbound_words(mailboxes *mail);
uint32_t outbound_room(mailboxes *mail);

/* The host's side. Each says whether a word moved. */
bool send_to_spu(mailboxes *mail, uint32_t word, bool may_block);
bool receive_from_spu(mailboxes *mail, uint32_t *word);

#endif
