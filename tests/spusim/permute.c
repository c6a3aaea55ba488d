/* Shuffles, masks, and shifts of the whole quadword. */
#include <stdlib.h>

#include "instruction.h"

static quadword shift_left(const quadword *value, uint32_t bits) {
    const uint64_t left = value->doubleword[slot(0, 2)], right = value->doubleword[slot(1, 2)];
    if (bits == 0) return *value;
    if (bits < 64) return from_doublewords(left << bits | right >> (64 - bits), right << bits);
    return from_doublewords(bits < 128 ? right << (bits - 64) : 0, 0);
}

static quadword shift_right(const quadword *value, uint32_t bits) {
    const uint64_t left = value->doubleword[slot(0, 2)], right = value->doubleword[slot(1, 2)];
    if (bits == 0) return *value;
    if (bits < 64) return from_doublewords(left >> bits, right >> bits | left << (64 - bits));
    return from_doublewords(0, bits < 128 ? left >> (bits - 64) : 0);
}

static quadword rotate(const quadword *value, uint32_t bits) {
    quadword result = shift_left(value, bits);
    const quadword wrapped = shift_right(value, 128 - bits);
    EACH_DOUBLEWORD result.doubleword[i] |= wrapped.doubleword[i];
    return result;
}

/* A control byte below 0x80 picks one of the 32 bytes of a and b. The others are constants. */
static quadword shuffle(const quadword *a, const quadword *b, const quadword *control) {
    quadword result;
    EACH_BYTE {
        const unsigned choice = control->byte[i];
        if (choice < 0x80)
            result.byte[i] = (choice & 16 ? b : a)->byte[slot(choice % 16, 16)];
        else
            result.byte[i] = choice < 0xC0 ? 0x00 : choice < 0xE0 ? 0xFF : 0x80;
    }
    return result;
}

/* The shuffle that copies b, but for a scalar of `size` bytes from a, which goes to `address`. */
static quadword insertion_control(uint32_t address, unsigned size) {
    const unsigned position = address % 16 / size * size, preferred = size < 4 ? 4 - size : 0;
    quadword control = from_doublewords(0x1011121314151617, 0x18191A1B1C1D1E1F);
    for (unsigned i = 0; i < size; i++) control.byte[slot(position + i, 16)] = preferred + i;
    return control;
}

/* Fills each of `lanes` lanes with one of the low bits of `bits`. */
static quadword spread_bits(uint32_t bits, unsigned lanes) {
    quadword mask;
    EACH_BYTE mask.byte[slot(15 - i, 16)] = bits >> (i * lanes / 16) & 1 ? 0xFF : 0;
    return mask;
}

/* Collects the low bit of each of `lanes` lanes. */
static quadword gather_bits(const quadword *value, unsigned lanes) {
    const unsigned size = 16 / lanes;
    uint32_t bits = 0;
    for (unsigned last = size - 1; last < 16; last += size)
        bits = bits << 1 | (value->byte[slot(last, 16)] & 1);
    return from_scalar(bits);
}

void execute_permutation(const instruction *in) {
    const quadword *a = &in->a->value;
    const uint32_t count = scalar_of(&in->b->value), address = scalar_of(a) + count;
    quadword t;

    /* clang-format off */
    switch (in->operation) {
    case OP_SHUFB: t = shuffle(a, &in->b->value, &in->c->value); break;

    case OP_SHLQBI: case OP_SHLQBII: t = shift_left(a, count % 8); break;
    case OP_SHLQBY: case OP_SHLQBYI: t = shift_left(a, count % 32 * 8); break;
    case OP_SHLQBYBI: t = shift_left(a, count / 8 % 32 * 8); break;
    case OP_ROTQBI: case OP_ROTQBII: t = rotate(a, count % 8); break;
    case OP_ROTQBY: case OP_ROTQBYI: t = rotate(a, count % 16 * 8); break;
    case OP_ROTQBYBI: t = rotate(a, count / 8 % 16 * 8); break;
    /* Shifts to the right are given a negated count. */
    case OP_ROTQMBI: case OP_ROTQMBII: t = shift_right(a, (0 - count) % 8); break;
    case OP_ROTQMBY: case OP_ROTQMBYI: t = shift_right(a, (0 - count) % 32 * 8); break;
    case OP_ROTQMBYBI: t = shift_right(a, (0 - count / 8) % 32 * 8); break;

    case OP_CBX: case OP_CBD: t = insertion_control(address, 1); break;
    case OP_CHX: case OP_CHD: t = insertion_control(address, 2); break;
    case OP_CWX: case OP_CWD: t = insertion_control(address, 4); break;
    case OP_CDX: case OP_CDD: t = insertion_control(address, 8); break;

    case OP_FSM: t = spread_bits(scalar_of(a), 4); break;
    case OP_FSMH: t = spread_bits(scalar_of(a), 8); break;
    case OP_FSMB: t = spread_bits(scalar_of(a), 16); break;
    case OP_FSMBI: t = spread_bits(scalar_of(&in->b->value), 16); break;
    case OP_GB: t = gather_bits(a, 4); break;
    case OP_GBH: t = gather_bits(a, 8); break;
    case OP_GBB: t = gather_bits(a, 16); break;
    case OP_ORX: t = from_scalar(a->word[0] | a->word[1] | a->word[2] | a->word[3]); break;
    default: abort(); /* opcodes.def names the wrong unit */
    }
    /* clang-format on */
    in->t->value = t;
}
