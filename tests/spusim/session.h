/* A session lasts from the creation of a context until none is left. It keeps the host's clock, and
 * reports on its SPUs when it ends. Any thread may call these functions. */
#ifndef SPUSIM_SESSION_H
#define SPUSIM_SESSION_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t instructions, double_instructions, dma_bytes;
    uint64_t idle_cycles;      /* stalled on a mailbox */
    uint64_t busy_cycles;      /* all the others; set when the context is destroyed */
    uint64_t dma_stall_cycles; /* a part of the busy ones */
} spu_counters;

/* Returns the new context's number, or -1 if memory runs out. */
int session_join(void);
void session_leave(int number, const spu_counters *counters);
int session_live_contexts(void);
bool session_is_newest(int number);

uint64_t session_clock(void);
void session_advance_to(uint64_t cycle);

#endif
