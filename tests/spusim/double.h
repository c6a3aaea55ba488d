/* The Cell's double precision: IEEE 754 rounded to nearest, except that a denormal input counts as
 * zero and every NaN result is the default one. Inline, because it is most of what SPUs execute. */
#ifndef SPUSIM_DOUBLE_H
#define SPUSIM_DOUBLE_H

#include <math.h>

#include "instruction.h"

#define SIGN_BIT UINT64_C(0x8000000000000000)
#define EXPONENT_BITS UINT64_C(0x7FF0000000000000)
#define DEFAULT_NAN UINT64_C(0x7FF8000000000000)
#define SINGLE_SIGN_BIT 0x80000000u
#define SINGLE_EXPONENT_BITS 0x7F800000u
#define SINGLE_DEFAULT_NAN 0x7FC00000u

/* Values are classified by their bits, since QEMU makes floating-point comparisons slow. */
typedef union {
    uint64_t bits;
    double value;
} binary64;

typedef union {
    uint32_t bits;
    float value;
} binary32;

static inline double double_input(uint64_t bits) {
    return (binary64){.bits = bits & EXPONENT_BITS ? bits : bits & SIGN_BIT}.value;
}

/* `negation` is SIGN_BIT or 0. It acts after rounding, and never on a NaN. */
static inline uint64_t double_result(double value, uint64_t negation) {
    const uint64_t bits = (binary64){.value = value}.bits;
    return (bits & ~SIGN_BIT) > EXPONENT_BITS ? DEFAULT_NAN : bits ^ negation;
}

/* Conversions keep the single-precision number in the left word of its doubleword. */
static inline float single_input(uint64_t doubleword) {
    const uint32_t bits = (uint32_t)(doubleword >> 32);
    return (binary32){.bits = bits & SINGLE_EXPONENT_BITS ? bits : bits & SINGLE_SIGN_BIT}.value;
}

static inline uint64_t single_result(float value) {
    return (uint64_t)(isnan(value) ? SINGLE_DEFAULT_NAN : (binary32){.value = value}.bits) << 32;
}

static inline uint64_t fused(uint64_t a, uint64_t b, uint64_t c, uint64_t negation) {
    return double_result(fma(double_input(a), double_input(b), double_input(c)), negation);
}

static inline uint64_t double_lane(operation op, uint64_t a, uint64_t b, uint64_t c) {
    switch (op) {
    case OP_DFMA: return fused(a, b, c, 0);
    case OP_DFMS: return fused(a, b, c ^ SIGN_BIT, 0);
    case OP_DFNMA: return fused(a, b, c, SIGN_BIT);
    case OP_DFNMS: return fused(a, b, c ^ SIGN_BIT, SIGN_BIT);
    case OP_DFA: return double_result(double_input(a) + double_input(b), 0);
    case OP_DFS: return double_result(double_input(a) - double_input(b), 0);
    case OP_DFM: return double_result(double_input(a) * double_input(b), 0);
    case OP_FESD: return double_result(single_input(a), 0);
    default: return single_result((float)double_input(a)); /* OP_FRDS */
    }
}

static inline void execute_double(const instruction *in) {
    const uint64_t *a = in->a->value.doubleword, *b = in->b->value.doubleword;
    const uint64_t *c = in->c->value.doubleword;
    EACH_DOUBLEWORD in->t->value.doubleword[i] = double_lane(in->operation, a[i], b[i], c[i]);
}

#endif
