/* One SPU, and the parts of the simulator that act on it. */
#ifndef SPUSIM_SPU_H
#define SPUSIM_SPU_H

#include <setjmp.h>
#include <stdbool.h>

#include "instruction.h"
#include "libspe2.h"
#include "mailbox.h"
#include "mfc.h"
#include "session.h"
#include "timing.h"

enum { LOCAL_STORE_BYTES = 256 << 10, QUADWORDS = LOCAL_STORE_BYTES / 16, STACK_POINTER = 1 };

/* What stands in the way of touching a quadword of the local store. */
typedef struct {
    uint16_t gets, puts; /* transfers that have not been waited for */
    bool is_code;
} quadword_claims;

typedef struct {
    unsigned reason;
    int code;
} stop_cause;

typedef struct spe_context {
    operand registers[128];
    operand zero, discarded; /* stand in for unused sources and destinations */
    uint32_t pc;
    uint64_t clock; /* the cycle in which the current instruction issues */
    branch_hint hint;
    spu_counters counters;
    mfc_state mfc;
    mailboxes mail;

    int number; /* in the order of creation, within its session */
    uint64_t created_at;
    bool is_loaded, is_running;
    uint32_t entry, data_end;
    const stop_cause *fault; /* to be injected at the first inbound word, or NULL */
    stop_cause stop;
    jmp_buf on_stop;

    quadword local_store[QUADWORDS]; /* big-endian on every host */
    quadword_claims claims[QUADWORDS];
    instruction code[LOCAL_STORE_BYTES / 4];
} spu_state;

/* Copies an ELF image into the local store. False if it is no SPU program or does not fit. */
bool load_program(spu_state *spu, const uint8_t *image);

/* Decodes the aligned pair of instructions that holds the one at `address`. */
void decode_pair(spu_state *spu, uint32_t address);

/* Executes from spu->pc until the SPU stops, and leaves the cause in spu->stop. */
void run_until_stopped(spu_state *spu);

void execute_channel_instruction(spu_state *spu, const instruction *in);

/* Both leave run_until_stopped at once, so no lock may be held. The second prints the rule. */
__attribute__((noreturn)) void stop_spu(spu_state *spu, stop_cause cause);
__attribute__((noreturn, format(printf, 3, 4))) void violation(spu_state *spu, stop_cause cause,
                                                               const char *format, ...);

/* The causes of violations: what the hardware reports, or the nearest where it would carry on. */
#define HALTED ((stop_cause){SPE_RUNTIME_ERROR, SPE_SPU_HALT})
#define BAD_INSTRUCTION ((stop_cause){SPE_RUNTIME_ERROR, SPE_SPU_INVALID_INSTR})
#define BAD_CHANNEL ((stop_cause){SPE_RUNTIME_ERROR, SPE_SPU_INVALID_CHANNEL})
#define MISALIGNED_DMA ((stop_cause){SPE_RUNTIME_EXCEPTION, SPE_DMA_ALIGNMENT})
#define UNMAPPED_DMA ((stop_cause){SPE_RUNTIME_EXCEPTION, SPE_DMA_SEGMENTATION})
#define INVALID_DMA ((stop_cause){SPE_RUNTIME_EXCEPTION, SPE_INVALID_DMA})
#define STACK_OVERFLOW ((stop_cause){SPE_STOP_AND_SIGNAL, 0x3FFE})

#endif
