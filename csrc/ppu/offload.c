/* The heavy kernels on the SPUs: each call is cut into one job for each SPE.
 *
 * The cut runs along whichever axis gives every SPE outputs of its own, so nothing is summed here.
 */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "host/pass.h"
#include "spes.h"

enum { TILE_COLUMNS = PW_SPU_TILE_VECTORS * PW_SPU_LANES };

typedef char a_batch_fits_one_spu[PW_MOST_BATCH <= PW_SPU_MOST_LISTED ? 1 : -1];

struct pw_device {
    pw_spes team;
    union {
        pw_spu_row rows[PW_MOST_BATCH];
        pw_tile tiles[PW_MOST_BATCH];
    } list __attribute__((aligned(128)));
};

static uint64_t address(const void *pointer) { return (uintptr_t)pointer; }

static ptrdiff_t panel_doubles(ptrdiff_t width) { return width * PW_SPU_LANES + PW_PANEL_GAP; }

static pw_device *open_device(void) {
    void *memory = NULL;
    if (posix_memalign(&memory, 128, sizeof(pw_device)) != 0) return NULL;
    pw_device *device = memset(memory, 0, sizeof *device);
    pw_start_spes(&device->team);
    return device;
}

static pw_status device_status(const pw_device *device) { return device->team.status; }

static void close_device(pw_device *device) {
    pw_stop_spes(&device->team);
    free(device);
}

/* One SPE's part of `count` items, in whole units. */
static pw_range share_of(const pw_device *device, int spe, int64_t count, int64_t unit) {
    const pw_range units = pw_share(pw_divide_up(count, unit), spe, device->team.count);
    const pw_range items = {pw_min(units.first * unit, count), pw_min(units.end * unit, count)};
    return items;
}

/* A kernel over the rows of a block. Its vectors are those that protocol.h lists. */
typedef struct {
    pw_spu_command command;
    const pw_block *block;
    const double *vectors[2];
    const double *const *centres; /* for packing */
    double *packed;
    const double *weights; /* one for each row, or NULL */
    double *products;      /* added to, one for each row; or NULL if the outputs are for pixels */
} row_call;

static pw_spu_job row_job(const pw_device *device, const row_call *call, pw_range batch, int spe) {
    pw_range rows = pw_all(batch.end - batch.first), pixels = pw_all(call->block->width);
    if (call->products)
        rows = share_of(device, spe, rows.end, PW_SPU_LANES);
    else
        pixels = share_of(device, spe, pixels.end, PW_SPU_LANES);
    pw_spu_job job = {.list = address(device->list.rows + rows.first),
                      .vectors = {address(call->vectors[0] + pixels.first),
                                  address(call->vectors[1] + pixels.first)},
                      .count = (uint32_t)(rows.end - rows.first),
                      .first_pixel = (uint32_t)pixels.first,
                      .width = (uint32_t)(pixels.end - pixels.first)};
    if (call->packed)
        job.packed = address(call->packed +
                             (batch.first + rows.first) / PW_SPU_LANES * panel_doubles(pixels.end));
    return job;
}

static void run_rows(pw_device *device, const row_call *call) {
    for (int64_t index = 0; index * PW_MOST_BATCH < call->block->count; index++) {
        const pw_range batch = pw_cut(call->block->count, index, PW_MOST_BATCH);
        for (int64_t l = batch.first; l < batch.end; l++) {
            pw_spu_row *row = &device->list.rows[l - batch.first];
            row->pixels = address(call->block->rows[l]);
            row->centre = call->centres ? address(call->centres[l]) : 0;
            row->number = call->weights ? call->weights[l] : 0;
        }
        for (int spe = 0; spe < device->team.count; spe++)
            device->team.spes[spe].job = row_job(device, call, batch, spe);
        pw_run_round(&device->team, call->command);
        for (int64_t l = batch.first; l < batch.end && call->products; l++)
            call->products[l] += device->list.rows[l - batch.first].number;
    }
}

/* NOLINTBEGIN(readability-non-const-parameter): the SPUs write where the compiler cannot see. */

static void accumulate(pw_device *device, const pw_block *block, double *high, double *low) {
    const row_call call = {.command = PW_SPU_ACCUMULATE, .block = block, .vectors = {high, low}};
    run_rows(device, &call);
}

static void combine(pw_device *device, const pw_block *block, const double *mean,
                    const double *weights, double *sum) {
    const row_call call = {
        .command = PW_SPU_COMBINE, .block = block, .vectors = {mean, sum}, .weights = weights};
    run_rows(device, &call);
}

static void correlate(pw_device *device, const pw_block *block, const double *mean,
                      const double *vector, double *products) {
    const row_call call = {.command = PW_SPU_CORRELATE,
                           .block = block,
                           .vectors = {mean, vector},
                           .products = products};
    run_rows(device, &call);
}

static void pack(pw_device *device, const pw_factor_block *factor, const double *probe,
                 double *packed, double *projection) {
    const row_call call = {.command = PW_SPU_PACK,
                           .block = &factor->block,
                           .vectors = {factor->whitener, probe},
                           .centres = factor->centres,
                           .packed = packed,
                           .products = projection};
    run_rows(device, &call);
}

static void run_tiles(pw_device *device, pw_spu_command command, const pw_products *products,
                      const double *vector, double *outputs, int64_t doubles_a_tile) {
    memcpy(device->list.tiles, products->tiles, (size_t)products->count * sizeof(pw_tile));
    /* Tiles at the diagonal have fewer panels, so it is the panels that are shared evenly. */
    int64_t panels = 0, given = 0;
    for (int64_t i = 0; i < products->count; i++) panels += products->tiles[i].panels;
    pw_range tiles = {0, 0};
    for (int spe = 0; spe < device->team.count; spe++) {
        for (tiles.first = tiles.end; given < share_of(device, spe, panels, 1).end; tiles.end++)
            given += products->tiles[tiles.end].panels;
        const pw_spu_job job = {
            .list = address(device->list.tiles + tiles.first),
            .vectors = {address(vector), address(outputs + tiles.first * doubles_a_tile)},
            .packed = address(products->packed),
            .count = (uint32_t)(tiles.end - tiles.first),
            .width = (uint32_t)products->width};
        device->team.spes[spe].job = job;
    }
    pw_run_round(&device->team, command);
}

/* NOLINTEND(readability-non-const-parameter) */

static void multiply(pw_device *device, const pw_products *products, double *sums) {
    run_tiles(device, PW_SPU_MULTIPLY, products, NULL, sums, PW_SPU_TILE_ROWS * TILE_COLUMNS);
}

static void apply(pw_device *device, const pw_products *products, const double *vector,
                  double *results) {
    run_tiles(device, PW_SPU_APPLY, products, vector, results, PW_SPU_TILE_ROWS);
}

static const pw_gram_kernels spu_shapes = {
    .panel_cases = PW_SPU_LANES,
    .tile_rows = PW_SPU_TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .rounding = DBL_EPSILON,
    .panel_doubles = panel_doubles,
};

const pw_offload pw_spu_offload = {
    .gram = &spu_shapes,
    .width = PW_SPU_MOST_WIDTH,
    .open = open_device,
    .status = device_status,
    .close = close_device,
    .accumulate = accumulate,
    .combine = combine,
    .correlate = correlate,
    .pack = pack,
    .multiply = multiply,
    .apply = apply,
};
