/* The constants of the timing model, in cycles at 3.2 GHz. docs/spu-simulator.md gives sources. */
#ifndef SPUSIM_TIMING_H
#define SPUSIM_TIMING_H

#include <stdbool.h>
#include <stdint.h>

enum {
    DOUBLE_STALL = 6, /* both pipes, after each double-precision instruction */
    BRANCH_MISS_PENALTY = 18,
    HINT_LATENCY = 15,
    HINT_DISTANCE = 8, /* instructions that must come between a hint and its branch */

    LINE_BYTES = 128,
    BUS_BYTES_PER_8_CYCLES = 57, /* 22.8 GB/s */
    DMA_QUEUE_DEPTH = 16,

    /* Assumed, not published. */
    DMA_LATENCY = 1000,
    MAILBOX_LATENCY = 16000 /* 5 microseconds, for the system calls of a round trip */
};

/* The SPU holds one hint, which stays until another replaces it. */
typedef struct {
    bool is_set;
    uint32_t branch, target;
    uint64_t cycle, instruction_count; /* when it issued */
} branch_hint;

static inline uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

#endif
