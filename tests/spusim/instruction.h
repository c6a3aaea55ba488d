/* An instruction, decoded once and then executed many times. */
#ifndef SPUSIM_INSTRUCTION_H
#define SPUSIM_INSTRUCTION_H

#include "quadword.h"

typedef enum {
#define OPCODE(mnemonic, code, format, registers, unit) OP_##mnemonic,
#include "opcodes.def"
#undef OPCODE
    OP_UNKNOWN
} operation;

/* The unit decides an instruction's pipe and latency. */
typedef enum {
    UNIT_UNDECODED,
    /* The even pipe */
    UNIT_DOUBLE,
    UNIT_SIMPLE,
    UNIT_SHIFT,
    UNIT_BYTE,
    UNIT_MULTIPLY,
    UNIT_EVEN_CONTROL,
    /* The odd pipe */
    UNIT_PERMUTE,
    UNIT_LOAD,
    UNIT_STORE,
    UNIT_BRANCH,
    UNIT_HINT,
    UNIT_CHANNEL,
    UNIT_ODD_CONTROL
} execution_unit;

typedef struct {
    quadword value;
    uint64_t ready; /* the first cycle in which a reader may issue */
} operand;

/* Every instruction is t = f(a, b, c). An immediate stands in for b, repeated in each lane, so `ai`
 * executes as `a` does. RT, when it is read, stands in for c. An unused source is zero, so the
 * address of every load, store, branch and hint is a + b. */
typedef struct {
    operand *t;
    const operand *a, *b, *c;
    operand immediate;
    uint32_t word;
    uint8_t operation, unit;
    uint8_t latency; /* cycles until t is ready */
    uint8_t gap;     /* cycles until the next instruction may issue */
} instruction;

static inline uint32_t bit_field(uint32_t word, int lowest, int bits) {
    return word >> lowest & ((1u << bits) - 1);
}

static inline uint32_t sign_extend(uint32_t value, int bits) {
    const uint32_t sign = 1u << (bits - 1);
    return (value ^ sign) - sign;
}

/* The even pipe's integer instructions, which keep each lane to itself. */
void execute_in_lanes(const instruction *in);

/* The odd pipe's instructions that move bits between lanes. */
void execute_permutation(const instruction *in);

#endif
