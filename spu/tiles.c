/* Jobs that multiply packed panels: while one tile is formed, the next one's panels arrive, and
 * the last one's results leave. A tile computes for several times as long as its panels take to
 * arrive, even with six SPUs at once, so no panel is kept for another. */
#include "dma.h"
#include "jobs.h"
#include "kernels/exact_gram.h"

enum {
    OUTPUT_BUFFERS = 4, /* one arriving, one in use, one leaving, and one to make a power of two */
    TILE_COLUMNS = TILE_VECTORS * LANES,
    ROW_PANELS = TILE_ROWS / LANES,
    PANEL_DOUBLES = PW_GRAM_WIDTH * LANES + PW_PANEL_GAP
};

typedef struct {
    double panels[(TILE_VECTORS + ROW_PANELS) * PANEL_DOUBLES]; /* the columns', then the rows' */
    double vector[TILE_COLUMNS];
} tile_buffer;

typedef struct {
    tile_buffer tiles[2];
    double outputs[OUTPUT_BUFFERS][TILE_ROWS * TILE_COLUMNS];
    pw_tile list[PW_SPU_MOST_LISTED];
} DMA_BUFFER tile_buffers;

typedef char tile_buffers_fit[sizeof(tile_buffers) <= WORKSPACE_BYTES ? 1 : -1];

static tile_buffers *const local = (tile_buffers *)workspace;

static unsigned output_bytes(pw_spu_command command) {
    return (command == PW_SPU_APPLY ? TILE_ROWS : TILE_ROWS * TILE_COLUMNS) * sizeof(double);
}

static void fetch_tile(pw_spu_command command, const pw_spu_job *job, unsigned index) {
    const unsigned side = index % 2, tag = TAG_INPUT + side;
    const unsigned panel = exact_panel_doubles(job->width), bytes = panel * sizeof(double);
    const pw_tile *tile = &local->list[index];
    tile_buffer *buffer = &local->tiles[side];
    dma_get(buffer->panels, job->packed + (unsigned)tile->column / LANES * bytes,
            (unsigned)tile->panels * bytes, tag);
    dma_get(buffer->panels + TILE_VECTORS * panel,
            job->packed + (unsigned)tile->row / LANES * bytes, ROW_PANELS * bytes, tag);
    dma_wait(TAG_OUTPUT + index % OUTPUT_BUFFERS);
    if (command == PW_SPU_APPLY)
        dma_get(buffer->vector, job->vectors[0] + (unsigned)tile->column * sizeof(double),
                sizeof buffer->vector, tag);
    else
        dma_get(local->outputs[index % OUTPUT_BUFFERS],
                job->vectors[1] + index * sizeof local->outputs[0], sizeof local->outputs[0], tag);
}

void run_tile_job(pw_spu_command command, const pw_spu_job *job) {
    const pw_wishes none = {NULL, NULL};
    const unsigned bytes = output_bytes(command);
    dma_get(local->list, job->list, job->count * sizeof(pw_tile), TAG_NOW);
    dma_wait(TAG_NOW);

    fetch_tile(command, job, 0);
    for (unsigned index = 0; index < job->count; index++) {
        const unsigned side = index % 2;
        tile_buffer *buffer = &local->tiles[side];
        double *outputs = local->outputs[index % OUTPUT_BUFFERS];
        if (index + 1 < job->count) fetch_tile(command, job, index + 1);
        dma_wait(TAG_INPUT + side);
        if (command == PW_SPU_APPLY)
            exact_apply(buffer->panels, job->width, TILE_COLUMNS, 0, buffer->vector, outputs);
        else
            exact_multiply(buffer->panels, job->width, TILE_COLUMNS, 0, local->list[index].panels,
                           outputs, none);
        dma_put(outputs, job->vectors[1] + index * bytes, bytes,
                TAG_OUTPUT + index % OUTPUT_BUFFERS);
    }
    dma_wait_all();
}
