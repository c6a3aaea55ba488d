/* Integer arithmetic, logic, comparisons and shifts, lane by lane. */
#include <stdlib.h>

#include "instruction.h"

static uint32_t mask_if(int condition) { return condition ? 0xFFFFFFFFu : 0; }

/* The multiplier takes 16 bits from each word. */
static uint32_t low(uint32_t word) { return word & 0xFFFF; }
static uint32_t high(uint32_t word) { return word >> 16; }
static uint32_t signed_product(uint32_t a, uint32_t b) {
    return sign_extend(a, 16) * sign_extend(b, 16);
}

static uint32_t carry(uint32_t a, uint32_t b, uint32_t carry_in) {
    return (uint32_t)(((uint64_t)a + b + (carry_in & 1)) >> 32);
}

static uint32_t sum_of_bytes(uint32_t word) {
    return (word >> 24) + (word >> 16 & 0xFF) + (word >> 8 & 0xFF) + (word & 0xFF);
}

/* A shift's count has one bit more than its lane needs, so it can shift everything out. Shifts to
 * the right are given a negated count. */
static uint32_t shift_left(uint64_t lane, uint32_t count, uint32_t bits) {
    return (uint32_t)(lane << count % (2 * bits));
}

static uint32_t shift_right(uint64_t lane, uint32_t count, uint32_t bits) {
    return (uint32_t)(lane >> (0 - count) % (2 * bits));
}

static uint32_t shift_right_signed(int64_t lane, uint32_t count, uint32_t bits) {
    return (uint32_t)(lane >> (0 - count) % (2 * bits));
}

static uint32_t rotate(uint64_t lane, uint32_t count, uint32_t bits) {
    return (uint32_t)((lane << bits | lane) >> (bits - count % bits));
}

void execute_in_lanes(const instruction *in) {
    /* No lane reads another, so t may be any of the sources. */
    const quadword *a = &in->a->value, *b = &in->b->value, *c = &in->c->value;
    quadword *t = &in->t->value;

    /* clang-format off */
    switch (in->operation) {
    case OP_IL: case OP_ILH: case OP_ILA: *t = *b; break;
    case OP_ILHU: EACH_WORD t->word[i] = b->word[i] << 16; break;
    case OP_IOHL: EACH_WORD t->word[i] = c->word[i] | low(b->word[i]); break;

    case OP_A: case OP_AI: EACH_WORD t->word[i] = a->word[i] + b->word[i]; break;
    case OP_AH: case OP_AHI: EACH_HALF t->half[i] = a->half[i] + b->half[i]; break;
    case OP_SF: case OP_SFI: EACH_WORD t->word[i] = b->word[i] - a->word[i]; break;
    case OP_SFH: case OP_SFHI: EACH_HALF t->half[i] = b->half[i] - a->half[i]; break;

    /* b - a is b + ~a + 1, so a "borrow" is that sum's carry: 1 when nothing was borrowed. */
    case OP_ADDX: EACH_WORD t->word[i] = b->word[i] + a->word[i] + (c->word[i] & 1); break;
    case OP_SFX: EACH_WORD t->word[i] = b->word[i] + ~a->word[i] + (c->word[i] & 1); break;
    case OP_CG: EACH_WORD t->word[i] = carry(b->word[i], a->word[i], 0); break;
    case OP_CGX: EACH_WORD t->word[i] = carry(b->word[i], a->word[i], c->word[i]); break;
    case OP_BG: EACH_WORD t->word[i] = carry(b->word[i], ~a->word[i], 1); break;
    case OP_BGX: EACH_WORD t->word[i] = carry(b->word[i], ~a->word[i], c->word[i]); break;

    case OP_CLZ: EACH_WORD t->word[i] = a->word[i] ? __builtin_clz(a->word[i]) : 32; break;
    case OP_XSBH: EACH_HALF t->half[i] = sign_extend(a->half[i] & 0xFF, 8); break;
    case OP_XSHW: EACH_WORD t->word[i] = sign_extend(low(a->word[i]), 16); break;
    case OP_XSWD: EACH_DOUBLEWORD t->doubleword[i] = (int64_t)(int32_t)a->doubleword[i]; break;

    case OP_CNTB: EACH_BYTE t->byte[i] = __builtin_popcount(a->byte[i]); break;
    case OP_AVGB: EACH_BYTE t->byte[i] = (a->byte[i] + b->byte[i] + 1) / 2; break;
    case OP_ABSDB: EACH_BYTE t->byte[i] = abs(a->byte[i] - b->byte[i]); break;
    case OP_SUMB:
        EACH_WORD t->word[i] = sum_of_bytes(b->word[i]) << 16 | sum_of_bytes(a->word[i]);
        break;

    /* Where an instruction has no addend, c is zero. */
    case OP_MPY: case OP_MPYI: case OP_MPYA:
        EACH_WORD t->word[i] = signed_product(low(a->word[i]), low(b->word[i])) + c->word[i];
        break;
    case OP_MPYHH: case OP_MPYHHA:
        EACH_WORD t->word[i] = signed_product(high(a->word[i]), high(b->word[i])) + c->word[i];
        break;
    case OP_MPYHHU: case OP_MPYHHAU:
        EACH_WORD t->word[i] = high(a->word[i]) * high(b->word[i]) + c->word[i];
        break;
    case OP_MPYU: case OP_MPYUI: EACH_WORD t->word[i] = low(a->word[i]) * low(b->word[i]); break;
    case OP_MPYH: EACH_WORD t->word[i] = high(a->word[i]) * low(b->word[i]) << 16; break;
    case OP_MPYS:
        EACH_WORD t->word[i] = (int32_t)signed_product(low(a->word[i]), low(b->word[i])) >> 16;
        break;

    case OP_AND: case OP_ANDI: case OP_ANDHI: case OP_ANDBI:
        EACH_WORD t->word[i] = a->word[i] & b->word[i];
        break;
    case OP_OR: case OP_ORI: case OP_ORHI: case OP_ORBI:
        EACH_WORD t->word[i] = a->word[i] | b->word[i];
        break;
    case OP_XOR: case OP_XORI: case OP_XORHI: case OP_XORBI:
        EACH_WORD t->word[i] = a->word[i] ^ b->word[i];
        break;
    case OP_ANDC: EACH_WORD t->word[i] = a->word[i] & ~b->word[i]; break;
    case OP_ORC: EACH_WORD t->word[i] = a->word[i] | ~b->word[i]; break;
    case OP_NAND: EACH_WORD t->word[i] = ~(a->word[i] & b->word[i]); break;
    case OP_NOR: EACH_WORD t->word[i] = ~(a->word[i] | b->word[i]); break;
    case OP_EQV: EACH_WORD t->word[i] = ~(a->word[i] ^ b->word[i]); break;
    case OP_SELB:
        EACH_WORD t->word[i] = (a->word[i] & ~c->word[i]) | (b->word[i] & c->word[i]);
        break;

    case OP_CEQ: case OP_CEQI: EACH_WORD t->word[i] = mask_if(a->word[i] == b->word[i]); break;
    case OP_CEQH: case OP_CEQHI: EACH_HALF t->half[i] = mask_if(a->half[i] == b->half[i]); break;
    case OP_CEQB: case OP_CEQBI: EACH_BYTE t->byte[i] = mask_if(a->byte[i] == b->byte[i]); break;
    case OP_CLGT: case OP_CLGTI: EACH_WORD t->word[i] = mask_if(a->word[i] > b->word[i]); break;
    case OP_CLGTH: case OP_CLGTHI: EACH_HALF t->half[i] = mask_if(a->half[i] > b->half[i]); break;
    case OP_CLGTB: case OP_CLGTBI: EACH_BYTE t->byte[i] = mask_if(a->byte[i] > b->byte[i]); break;
    case OP_CGT: case OP_CGTI:
        EACH_WORD t->word[i] = mask_if((int32_t)a->word[i] > (int32_t)b->word[i]);
        break;
    case OP_CGTH: case OP_CGTHI:
        EACH_HALF t->half[i] = mask_if((int16_t)a->half[i] > (int16_t)b->half[i]);
        break;
    case OP_CGTB: case OP_CGTBI:
        EACH_BYTE t->byte[i] = mask_if((int8_t)a->byte[i] > (int8_t)b->byte[i]);
        break;

    case OP_SHL: case OP_SHLI: EACH_WORD t->word[i] = shift_left(a->word[i], b->word[i], 32); break;
    case OP_SHLH: case OP_SHLHI:
        EACH_HALF t->half[i] = shift_left(a->half[i], b->half[i], 16);
        break;
    case OP_ROT: case OP_ROTI: EACH_WORD t->word[i] = rotate(a->word[i], b->word[i], 32); break;
    case OP_ROTH: case OP_ROTHI: EACH_HALF t->half[i] = rotate(a->half[i], b->half[i], 16); break;
    case OP_ROTM: case OP_ROTMI:
        EACH_WORD t->word[i] = shift_right(a->word[i], b->word[i], 32);
        break;
    case OP_ROTHM: case OP_ROTHMI:
        EACH_HALF t->half[i] = shift_right(a->half[i], b->half[i], 16);
        break;
    case OP_ROTMA: case OP_ROTMAI:
        EACH_WORD t->word[i] = shift_right_signed((int32_t)a->word[i], b->word[i], 32);
        break;
    case OP_ROTMAH: case OP_ROTMAHI:
        EACH_HALF t->half[i] = shift_right_signed((int16_t)a->half[i], b->half[i], 16);
        break;
    default: abort(); /* opcodes.def names the wrong unit */
    }
    /* clang-format on */
}
