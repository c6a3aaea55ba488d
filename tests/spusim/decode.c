/* From instruction words to their operands and issue timing. */
#include "spu.h"

/* The manual's formats, told apart further by what the immediate means. */
typedef enum {
    RR,
    RRR,
    RI7,
    RI7_HALF,
    RI10,
    RI10_HALF,
    RI10_BYTE,
    RI10_OFFSET,
    RI16,
    RI16_HALF,
    RI16_ABSOLUTE,
    RI16_RELATIVE,
    RI18,
    HINT_ABSOLUTE,
    HINT_RELATIVE
} instruction_format;

enum { WRITES_T = 1, READS_A = 2, READS_B = 4, READS_C = 8, READS_T = 16 };

enum {
    NONE_NONE = 0,
    NONE_A = READS_A,
    NONE_T = READS_T,
    NONE_AB = READS_A | READS_B,
    NONE_AT = READS_A | READS_T,
    NONE_ABT = READS_A | READS_B | READS_T,
    T_NONE = WRITES_T,
    T_A = WRITES_T | NONE_A,
    T_T = WRITES_T | NONE_T,
    T_AB = WRITES_T | NONE_AB,
    T_ABT = WRITES_T | NONE_ABT,
    T_ABC = WRITES_T | NONE_AB | READS_C
};

typedef struct {
    uint32_t code;
    instruction_format format;
    int registers;
    execution_unit unit;
} opcode;

/* Indexed by operation. An unknown word fails only if it is executed. */
static const opcode OPCODES[] = {
#define OPCODE(mnemonic, code, format, registers, unit) {code, format, registers, UNIT_##unit},
#include "opcodes.def"
#undef OPCODE
    {0, RR, NONE_NONE, UNIT_ODD_CONTROL}};

/* Units that write no register have no entry. */
static const uint8_t LATENCIES[UNIT_ODD_CONTROL + 1] = {
    [UNIT_DOUBLE] = 13, [UNIT_SIMPLE] = 2,   [UNIT_SHIFT] = 4,
    [UNIT_BYTE] = 4,    [UNIT_MULTIPLY] = 7, [UNIT_PERMUTE] = 4,
    [UNIT_LOAD] = 6,    [UNIT_BRANCH] = 4,   [UNIT_CHANNEL] = 6};

static int opcode_bits(instruction_format format) {
    switch (format) {
    case RRR: return 4;
    case RI18:
    case HINT_ABSOLUTE:
    case HINT_RELATIVE: return 7;
    case RI10:
    case RI10_HALF:
    case RI10_BYTE:
    case RI10_OFFSET: return 8;
    case RI16:
    case RI16_HALF:
    case RI16_ABSOLUTE:
    case RI16_RELATIVE: return 9;
    default: return 11;
    }
}

static operation identify(uint32_t word) {
    for (int i = 0; i < OP_UNKNOWN; i++) {
        const int bits = opcode_bits(OPCODES[i].format);
        if (word >> (32 - bits) == OPCODES[i].code >> (11 - bits)) return (operation)i;
    }
    return OP_UNKNOWN;
}

static uint32_t in_each_half(uint32_t value) { return (value & 0xFFFF) * 0x00010001u; }
static uint32_t in_each_byte(uint32_t value) { return (value & 0xFF) * 0x01010101u; }

/* What each word of the immediate operand holds. */
static uint32_t immediate_of(uint32_t word, instruction_format format, uint32_t address) {
    const uint32_t i7 = sign_extend(bit_field(word, 14, 7), 7);
    const uint32_t i10 = sign_extend(bit_field(word, 14, 10), 10);
    const uint32_t i16 = sign_extend(bit_field(word, 7, 16), 16);
    switch (format) {
    case RI7: return i7;
    case RI7_HALF: return in_each_half(i7);
    case RI10: return i10;
    case RI10_HALF: return in_each_half(i10);
    case RI10_BYTE: return in_each_byte(i10);
    case RI10_OFFSET: return 16 * i10;
    case RI16: return i16;
    case RI16_HALF: return in_each_half(i16);
    case RI16_ABSOLUTE:
    case HINT_ABSOLUTE: return 4 * i16;
    case RI16_RELATIVE:
    case HINT_RELATIVE: return address + 4 * i16;
    case RI18: return bit_field(word, 7, 18);
    default: return 0;
    }
}

static instruction *decode(spu_state *spu, uint32_t address) {
    instruction *in = &spu->code[address / 4];
    in->word = read_big_endian((const uint8_t *)spu->local_store + address, 4);
    in->operation = identify(in->word);
    const opcode *found = &OPCODES[in->operation];
    in->unit = found->unit;
    in->latency = LATENCIES[found->unit];
    in->gap = found->unit == UNIT_DOUBLE ? 1 + DOUBLE_STALL : 1;
    EACH_WORD in->immediate.value.word[i] = immediate_of(in->word, found->format, address);

    /* The last field is RT, except in the RRR format, which keeps RC there. */
    operand *last = &spu->registers[bit_field(in->word, 0, 7)];
    operand *rt = found->format == RRR ? &spu->registers[bit_field(in->word, 21, 7)] : last;
    const int uses = found->registers;
    in->t = uses & WRITES_T ? rt : &spu->discarded;
    in->a = uses & READS_A ? &spu->registers[bit_field(in->word, 7, 7)] : &spu->zero;
    in->b = uses & READS_B ? &spu->registers[bit_field(in->word, 14, 7)] : &in->immediate;
    in->c = uses & (READS_C | READS_T) ? last : &spu->zero;
    return in;
}

static bool uses_odd_pipe(const instruction *in) { return in->unit >= UNIT_PERMUTE; }

void decode_pair(spu_state *spu, uint32_t address) {
    quadword_claims *claims = &spu->claims[address / 16];
    if (claims->gets)
        violation(spu, INVALID_DMA, "execution of 0x%05x, which a get has yet to fill", address);
    claims->is_code = true;

    instruction *first = decode(spu, address & ~7u);
    const instruction *second = decode(spu, (address & ~7u) + 4);
    if (!uses_odd_pipe(first) && first->unit != UNIT_DOUBLE && uses_odd_pipe(second))
        first->gap = 0; /* dual issue */
}
