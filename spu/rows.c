/* Jobs that stream the rows of a block past a kernel: while it works on one group of rows, the
 * next arrives, and the panels of the last leave. */
#include "kernels/rows.h"

#include "dma.h"
#include "jobs.h"
#include "kernels/exact_gram.h"

enum {
    LIST_ROWS = 256, /* fetched at a time */
    GROUP_PANELS = PW_ROW_GROUP / LANES,
    PANEL_DOUBLES = PW_GRAM_WIDTH * LANES + PW_PANEL_GAP
};

/* Packing takes narrower rows than the other kernels, which leaves room for its extras. */
typedef union {
    double rows[PW_ROW_GROUP * PW_SPU_MOST_WIDTH];
    struct {
        double rows[PW_ROW_GROUP * PW_GRAM_WIDTH], centres[PW_ROW_GROUP * PW_GRAM_WIDTH];
        double panels[GROUP_PANELS * PANEL_DOUBLES];
    } pack;
} group_buffer;

typedef struct {
    group_buffer groups[2];
    double vectors[2][PW_SPU_MOST_WIDTH];
    pw_spu_row list[LIST_ROWS];
} DMA_BUFFER row_buffers;

typedef char row_buffers_fit[sizeof(row_buffers) <= WORKSPACE_BYTES ? 1 : -1];

static row_buffers *const local = (row_buffers *)workspace;

static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }

static void fetch_group(pw_spu_command command, const pw_spu_job *job, const pw_spu_row *rows,
                        unsigned count, unsigned side) {
    group_buffer *group = &local->groups[side];
    const unsigned bytes = job->width * sizeof(double), skip = job->first_pixel * sizeof(double);
    for (unsigned l = 0; l < count; l++) {
        dma_get(group->rows + l * job->width, rows[l].pixels + skip, bytes, TAG_INPUT + side);
        if (command == PW_SPU_PACK)
            dma_get(group->pack.centres + l * job->width, rows[l].centre, bytes, TAG_INPUT + side);
    }
}

/* `first` counts the job's rows before this group. */
static void pack_group(const pw_spu_job *job, const pw_block *block, unsigned first, unsigned side,
                       double *numbers) {
    group_buffer *group = &local->groups[side];
    const double *centres[PW_ROW_GROUP];
    for (unsigned l = 0; l < PW_ROW_GROUP; l++) centres[l] = group->pack.centres + l * job->width;
    const pw_factor_block factor = {*block, centres, local->vectors[0]};
    const unsigned panel_bytes = exact_panel_doubles(block->width) * sizeof(double);
    dma_wait(TAG_OUTPUT + side);
    exact_pack(&factor, local->vectors[1], group->pack.panels, numbers);
    dma_put(group->pack.panels, job->packed + first / LANES * panel_bytes,
            (block->count + LANES - 1) / LANES * panel_bytes, TAG_OUTPUT + side);
}

static void work_on_group(pw_spu_command command, const pw_spu_job *job, pw_spu_row *list,
                          unsigned count, unsigned first, unsigned side) {
    const double *rows[PW_ROW_GROUP + PW_LOOKAHEAD];
    double numbers[PW_ROW_GROUP] DMA_BUFFER;
    for (unsigned l = 0; l < PW_ROW_GROUP + PW_LOOKAHEAD; l++)
        rows[l] = local->groups[side].rows + l % PW_ROW_GROUP * job->width;
    for (unsigned l = 0; l < count; l++) numbers[l] = list[l].number;
    const pw_block block = {rows, count, job->width};
    double *one = local->vectors[0], *other = local->vectors[1];
    switch (command) {
    case PW_SPU_ACCUMULATE: accumulate(&block, one, other); return;
    case PW_SPU_COMBINE: combine(&block, one, numbers, other); return;
    case PW_SPU_CORRELATE: correlate(&block, one, other, numbers); break;
    default: pack_group(job, &block, first, side, numbers);
    }
    for (unsigned l = 0; l < count; l++) list[l].number = numbers[l];
}

/* Work on the rows in the local list, which follow `before` others. */
static void stream_list(pw_spu_command command, const pw_spu_job *job, unsigned before,
                        unsigned count) {
    fetch_group(command, job, local->list, least(count, PW_ROW_GROUP), 0);
    for (unsigned first = 0, side = 0; first < count; first += PW_ROW_GROUP, side ^= 1) {
        const unsigned next = least(first + PW_ROW_GROUP, count);
        fetch_group(command, job, local->list + next, least(count - next, PW_ROW_GROUP), side ^ 1);
        dma_wait(TAG_INPUT + side);
        work_on_group(command, job, local->list + first, next - first, before + first, side);
    }
}

void run_row_job(pw_spu_command command, const pw_spu_job *job) {
    const unsigned vector_bytes = job->width * sizeof(double);
    const int writes_numbers = command == PW_SPU_CORRELATE || command == PW_SPU_PACK;
    for (int v = 0; v < 2; v++) dma_get(local->vectors[v], job->vectors[v], vector_bytes, TAG_NOW);

    for (unsigned before = 0; before < job->count; before += LIST_ROWS) {
        const unsigned count = least(job->count - before, LIST_ROWS);
        const uint64_t address = job->list + before * sizeof(pw_spu_row);
        dma_get(local->list, address, count * sizeof(pw_spu_row), TAG_NOW);
        dma_wait(TAG_NOW);
        stream_list(command, job, before, count);
        if (writes_numbers) dma_put(local->list, address, count * sizeof(pw_spu_row), TAG_NOW);
        dma_wait(TAG_NOW);
    }

    if (command == PW_SPU_ACCUMULATE)
        dma_put(local->vectors[0], job->vectors[0], vector_bytes, TAG_NOW);
    if (!writes_numbers) dma_put(local->vectors[1], job->vectors[1], vector_bytes, TAG_NOW);
    dma_wait_all();
}
