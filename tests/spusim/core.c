/* The instruction loop: issue timing, the local store, and the flow of control. */
#include "double.h"
#include "spu.h"

enum {
    RED_ZONE_BYTES = 2000, /* the ABI lets a function use this much below the stack pointer */
    EXIT_STOP_CODE = 0x2000,
    PREFETCH_BIT = 1 << 20 /* makes hbr an hbrp, which hints no branch */
};

static uint32_t address_of(const instruction *in) {
    return (scalar_of(&in->a->value) + scalar_of(&in->b->value)) % LOCAL_STORE_BYTES;
}

static void load(spu_state *spu, const instruction *in) {
    const uint32_t index = address_of(in) / 16;
    if (spu->claims[index].gets)
        violation(spu, INVALID_DMA, "load from 0x%05x before its get was waited for", 16 * index);
    in->t->value = swap_for_memory(spu->local_store[index]);
}

static void store(spu_state *spu, const instruction *in) {
    const uint32_t index = address_of(in) / 16;
    const quadword_claims *claims = &spu->claims[index];
    if (claims->gets || claims->puts)
        violation(spu, INVALID_DMA, "store to 0x%05x before its %s was waited for", 16 * index,
                  claims->gets ? "get" : "put");
    if (claims->is_code)
        violation(spu, BAD_INSTRUCTION, "store to 0x%05x, which holds code", 16 * index);
    spu->local_store[index] = swap_for_memory(in->c->value);
}

static void check_stack(spu_state *spu) {
    const uint32_t top = scalar_of(&spu->registers[STACK_POINTER].value);
    /* A stack pointer that has gone below zero is a large number. */
    if (top < spu->data_end + RED_ZONE_BYTES || top > LOCAL_STORE_BYTES)
        violation(spu, STACK_OVERFLOW, "stack at 0x%05x reaches the data, which ends at 0x%05x",
                  top, spu->data_end);
}

static void set_hint(spu_state *spu, const instruction *in) {
    if (in->operation == OP_HBR && in->word & PREFETCH_BIT) return;
    const uint32_t high = bit_field(in->word, in->operation == OP_HBR ? 14 : 23, 2);
    const uint32_t words = sign_extend(high << 7 | bit_field(in->word, 0, 7), 9);
    spu->hint = (branch_hint){.is_set = true,
                              .branch = (spu->pc + 4 * words) % LOCAL_STORE_BYTES,
                              .target = address_of(in) & ~3u,
                              .cycle = spu->clock,
                              .instruction_count = spu->counters.instructions};
}

/* The SPU fetches from the hinted target if a hint came early enough, and otherwise straight on. */
static void time_branch(spu_state *spu, bool is_taken, uint32_t target) {
    const branch_hint *hint = &spu->hint;
    const bool is_hinted = hint->is_set && hint->branch == spu->pc &&
                           spu->counters.instructions - hint->instruction_count > HINT_DISTANCE;
    if (is_hinted) spu->clock = later(spu->clock, hint->cycle + HINT_LATENCY);
    const bool was_foreseen = is_hinted ? is_taken && target == hint->target : !is_taken;
    if (!was_foreseen) spu->clock += BRANCH_MISS_PENALTY;
}

static bool condition_holds(const instruction *in) {
    const uint32_t tested = scalar_of(&in->c->value);
    /* clang-format off */
    switch (in->operation) {
    case OP_BRZ: case OP_BIZ: return tested == 0;
    case OP_BRNZ: case OP_BINZ: return tested != 0;
    case OP_BRHZ: case OP_BIHZ: return (tested & 0xFFFF) == 0;
    case OP_BRHNZ: case OP_BIHNZ: return (tested & 0xFFFF) != 0;
    default: return true;
    }
    /* clang-format on */
}

/* Returns the address of the instruction to execute next. */
static uint32_t branch(spu_state *spu, const instruction *in, uint32_t following) {
    const uint32_t target = address_of(in) & ~3u;
    const bool is_taken = condition_holds(in);
    time_branch(spu, is_taken, target);
    in->t->value = from_scalar(following);
    return is_taken ? target : following;
}

static void execute_stop(spu_state *spu, int code) {
    if (code == 0) violation(spu, (stop_cause){SPE_STOP_AND_SIGNAL, 0}, "execution of zeros");
    const bool is_exit = (code & ~0xFF) == EXIT_STOP_CODE;
    if (is_exit) check_no_transfer_is_pending(spu);
    spu->pc = (spu->pc + 4) % LOCAL_STORE_BYTES;
    stop_spu(spu, is_exit ? (stop_cause){SPE_EXIT, code & 0xFF}
                          : (stop_cause){SPE_STOP_AND_SIGNAL, code});
}

static void execute_control(spu_state *spu, const instruction *in) {
    const uint32_t a = scalar_of(&in->a->value), b = scalar_of(&in->b->value);
    bool halts = false;
    /* clang-format off */
    switch (in->operation) {
    case OP_NOP: case OP_LNOP: break;
    case OP_HEQ: case OP_HEQI: halts = a == b; break;
    case OP_HGT: case OP_HGTI: halts = (int32_t)a > (int32_t)b; break;
    case OP_HLGT: case OP_HLGTI: halts = a > b; break;
    case OP_SYNC: case OP_DSYNC: /* timed as a flush of the pipeline */
        spu->hint.is_set = false;
        spu->clock += BRANCH_MISS_PENALTY;
        break;
    case OP_STOP: execute_stop(spu, (int)bit_field(in->word, 0, 14)); break;
    default: violation(spu, BAD_INSTRUCTION, "unknown opcode in 0x%08x", in->word);
    }
    /* clang-format on */
    if (halts) violation(spu, HALTED, "halt");
}

/* Returns the address of the instruction to execute next. */
static inline uint32_t execute(spu_state *spu, const instruction *in) {
    const uint32_t following = (spu->pc + 4) % LOCAL_STORE_BYTES;
    switch (in->unit) {
    case UNIT_DOUBLE:
        spu->counters.double_instructions++;
        execute_double(in);
        break;
    case UNIT_PERMUTE: execute_permutation(in); break;
    case UNIT_LOAD: load(spu, in); break;
    case UNIT_STORE: store(spu, in); break;
    case UNIT_BRANCH: return branch(spu, in, following);
    case UNIT_HINT: set_hint(spu, in); break;
    case UNIT_CHANNEL: execute_channel_instruction(spu, in); break;
    case UNIT_EVEN_CONTROL:
    case UNIT_ODD_CONTROL: execute_control(spu, in); break;
    default: execute_in_lanes(in);
    }
    return following;
}

/* Not inlined, because compilers keep variables in memory in a function that calls setjmp. */
__attribute__((noinline, noreturn)) static void execute_forever(spu_state *spu) {
    for (;;) {
        const instruction *in = &spu->code[spu->pc / 4];
        if (in->unit == UNIT_UNDECODED) decode_pair(spu, spu->pc);

        /* Instructions issue in order, each when its operands are ready. */
        spu->clock = later(later(spu->clock, in->a->ready), later(in->b->ready, in->c->ready));
        in->t->ready = spu->clock + in->latency;
        spu->counters.instructions++;

        const uint32_t next = execute(spu, in);
        if (in->t == &spu->registers[STACK_POINTER]) check_stack(spu);
        spu->clock += in->gap;
        spu->pc = next;
    }
}

void run_until_stopped(spu_state *spu) {
    if (setjmp(spu->on_stop) == 0) execute_forever(spu);
}
