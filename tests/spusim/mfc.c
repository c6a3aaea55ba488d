#include <inttypes.h>
#include <string.h>

#include "spu.h"

enum { COMMAND_PUT = 0x20, COMMAND_GET = 0x40 };
enum { WAIT_FOR_NONE, WAIT_FOR_ANY, WAIT_FOR_ALL };
enum { TAGS = 32, LARGEST_TRANSFER = 16384, NULL_PAGE_BYTES = 4096 };

static const char *kind_of(const transfer *dma) { return dma->is_get ? "get" : "put"; }

__attribute__((noreturn)) static void refuse(spu_state *spu, const transfer *dma, stop_cause cause,
                                             const char *rule) {
    violation(spu, cause, "%s: %s of %u bytes, local 0x%05x, host 0x%" PRIx64 ", tag %u", rule,
              kind_of(dma), dma->size, dma->local, dma->host, dma->tag);
}

static bool is_aligned(const transfer *dma) {
    const uint32_t unit = dma->size >= 16 || dma->size == 0 ? 16 : dma->size;
    const bool is_power_of_two = (unit & (unit - 1)) == 0;
    return is_power_of_two && dma->size % unit == 0 && dma->local % unit == 0 &&
           dma->local % 16 == dma->host % 16;
}

static void check_parameters(spu_state *spu, const transfer *dma) {
    if (dma->size > LARGEST_TRANSFER) refuse(spu, dma, MISALIGNED_DMA, "oversized DMA");
    if (!is_aligned(dma)) refuse(spu, dma, MISALIGNED_DMA, "misaligned DMA");
    if (dma->tag >= TAGS) refuse(spu, dma, INVALID_DMA, "DMA tag above 31");
    if (dma->local > LOCAL_STORE_BYTES - dma->size)
        refuse(spu, dma, INVALID_DMA, "DMA beyond the local store");
    if (dma->size && (dma->host < NULL_PAGE_BYTES || (uintptr_t)dma->host != dma->host))
        refuse(spu, dma, UNMAPPED_DMA, "DMA outside the host's memory");
}

static bool overlap(uint64_t a, uint32_t a_size, uint64_t b, uint32_t b_size) {
    return a_size && b_size && a < b + b_size && b < a + a_size;
}

/* Transfers happen in any order, so none may write what another reads or writes. */
static void check_races(spu_state *spu, const transfer *dma) {
    for (int i = 0; i < spu->mfc.pending_count; i++) {
        const transfer *other = &spu->mfc.pending[i];
        if ((dma->is_get || other->is_get) &&
            overlap(dma->local, dma->size, other->local, other->size))
            refuse(spu, dma, INVALID_DMA, "DMA on a local buffer that was not waited for");
        if ((!dma->is_get || !other->is_get) &&
            overlap(dma->host, dma->size, other->host, other->size))
            refuse(spu, dma, INVALID_DMA, "DMA on a host buffer that was not waited for");
    }
}

/* How many aligned blocks of `block` bytes a range touches. */
static uint32_t blocks_touched(uint64_t start, uint32_t size, uint32_t block) {
    return size ? ((uint32_t)(start % block) + size + block - 1) / block : 0;
}

static void change_claims(spu_state *spu, const transfer *dma, int change) {
    quadword_claims *claims = &spu->claims[dma->local / 16];
    const uint32_t count = blocks_touched(dma->local, dma->size, 16);
    for (uint32_t i = 0; i < count; i++) {
        if (dma->is_get && claims[i].is_code) refuse(spu, dma, INVALID_DMA, "DMA over code");
        *(dma->is_get ? &claims[i].gets : &claims[i].puts) += change;
    }
}

static void stall_until(spu_state *spu, uint64_t cycle) {
    if (cycle <= spu->clock) return;
    spu->counters.dma_stall_cycles += cycle - spu->clock;
    spu->clock = cycle;
}

/* Returns the cycle in which the transfer ends. The start-up latencies of queued transfers overlap;
 * their data then take turns, in whole lines, on this SPU's share of the bus. */
static uint64_t schedule(spu_state *spu, const transfer *dma) {
    mfc_state *mfc = &spu->mfc;
    stall_until(spu, mfc->slot_free_at[mfc->next_slot]);

    const uint64_t lines = blocks_touched(dma->host, dma->size, LINE_BYTES);
    const uint64_t bus_bytes = lines * LINE_BYTES * mfc->bus_sharers;
    const uint64_t duration = (8 * bus_bytes + BUS_BYTES_PER_8_CYCLES - 1) / BUS_BYTES_PER_8_CYCLES;
    mfc->bus_free_at = later(mfc->bus_free_at, spu->clock + DMA_LATENCY) + duration;
    mfc->slot_free_at[mfc->next_slot] = mfc->bus_free_at;
    mfc->next_slot = (mfc->next_slot + 1) % DMA_QUEUE_DEPTH;

    /* The local store has one port. At worst, each line takes a cycle from the program. */
    stall_until(spu, spu->clock + lines);
    return mfc->bus_free_at;
}

void enqueue_transfer(spu_state *spu, uint32_t command) {
    mfc_state *mfc = &spu->mfc;
    const uint32_t opcode = command & 0xFFFF; /* the rest names classes of bus traffic */
    if (opcode != COMMAND_GET && opcode != COMMAND_PUT)
        violation(spu, INVALID_DMA, "unknown DMA command 0x%02x", opcode);

    transfer dma = mfc->next;
    dma.is_get = opcode == COMMAND_GET;
    check_parameters(spu, &dma);
    check_races(spu, &dma);
    if (mfc->pending_count == MOST_PENDING_TRANSFERS)
        refuse(spu, &dma, INVALID_DMA, "too many DMAs without a wait");

    change_claims(spu, &dma, +1);
    dma.done_at = schedule(spu, &dma);
    mfc->pending[mfc->pending_count++] = dma;
    mfc->next.host = 0; /* a command that writes no high address word gets zero */
    spu->counters.dma_bytes += dma.size;
}

uint32_t free_queue_slots(const spu_state *spu) {
    uint32_t count = 0;
    for (int i = 0; i < DMA_QUEUE_DEPTH; i++) count += spu->mfc.slot_free_at[i] <= spu->clock;
    return count;
}

void request_tag_status(spu_state *spu, uint32_t wait_mode) {
    if (wait_mode > WAIT_FOR_ALL) violation(spu, BAD_CHANNEL, "unknown wait mode %u", wait_mode);
    spu->mfc.wait_mode = wait_mode;
    spu->mfc.status_is_requested = true;
}

static bool has_tag(uint32_t tags, uint32_t tag) { return tags >> tag & 1; }

/* The cycle in which the requested status arrives. UINT64_MAX is never. */
static uint64_t status_time(const mfc_state *mfc) {
    if (!mfc->status_is_requested) return UINT64_MAX;
    if (mfc->wait_mode == WAIT_FOR_NONE) return 0;

    uint64_t done_at[TAGS] = {0}, first = UINT64_MAX, last = 0;
    for (int i = 0; i < mfc->pending_count; i++)
        done_at[mfc->pending[i].tag] = mfc->pending[i].done_at;
    for (uint32_t tag = 0; tag < TAGS; tag++) {
        if (!has_tag(mfc->tag_mask, tag)) continue;
        if (done_at[tag] < first) first = done_at[tag];
        last = later(last, done_at[tag]);
    }
    return mfc->wait_mode == WAIT_FOR_ANY ? first : last;
}

bool tag_status_is_ready(const spu_state *spu) { return status_time(&spu->mfc) <= spu->clock; }

static void complete(spu_state *spu, const transfer *dma) {
    if (dma->size == 0) return;
    uint8_t *local = (uint8_t *)spu->local_store + dma->local;
    uint8_t *host = (uint8_t *)(uintptr_t)dma->host; /* NOLINT(performance-no-int-to-ptr) */
    memcpy(dma->is_get ? local : host, dma->is_get ? host : local, dma->size);
    change_claims(spu, dma, -1);
}

uint32_t read_tag_status(spu_state *spu) {
    mfc_state *mfc = &spu->mfc;
    const uint64_t arrival = status_time(mfc);
    if (arrival == UINT64_MAX)
        violation(spu, BAD_CHANNEL, "wait for a tag status that never comes");
    stall_until(spu, arrival);
    mfc->status_is_requested = false;

    uint32_t done = mfc->tag_mask;
    for (int i = 0; i < mfc->pending_count; i++)
        if (mfc->pending[i].done_at > spu->clock) done &= ~(1u << mfc->pending[i].tag);

    int kept = 0;
    for (int i = 0; i < mfc->pending_count; i++) {
        if (has_tag(done, mfc->pending[i].tag))
            complete(spu, &mfc->pending[i]);
        else
            mfc->pending[kept++] = mfc->pending[i];
    }
    mfc->pending_count = kept;
    return done;
}

void check_no_transfer_is_pending(spu_state *spu) {
    if (spu->mfc.pending_count)
        refuse(spu, &spu->mfc.pending[0], INVALID_DMA, "exit before a DMA was waited for");
}
