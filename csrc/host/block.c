/* A block of the inverse covariance, formed tile by tile and applied to a vector.
 *
 * Some right cases and then some left cases are packed as if they were one factor. The block is
 * then the lower left corner of that factor's Gram matrix. Workers share out the left cases.
 */
#include <stdlib.h>

#include "heavy.h"
#include "reader.h"
#include "tiles.h"

enum { SIDE = 1024 }; /* cases of each side that are packed together */

typedef struct {
    pw_pass pass;
    const pw_gram_kernels *kernels;
    const pw_ensemble *left, *right;
    const double *vector;
    double *result;
} block_pass;

typedef struct {
    double zeros[PW_GRAM_WIDTH], ones[PW_GRAM_WIDTH]; /* no centring, and no whitening */
    pw_reader reader;
    const double **centres;
    double *packed, *vector, *results, *unused_projection;
    pw_tile *tiles;
} __attribute__((aligned(64))) workspace;

/* The columns, and the first row, of the corner for this many right cases. */
static int64_t corner_columns(const pw_gram_kernels *kernels, int64_t right_cases) {
    return pw_round_up(right_cases, kernels->tile_columns);
}

static pw_range corner_rows(const pw_gram_kernels *kernels, int64_t left_cases, int64_t columns) {
    const int64_t first = pw_round_up(columns, kernels->tile_rows);
    const pw_range rows = {first, first + left_cases};
    return rows;
}

static pw_status open_workspace(workspace *local, const block_pass *job) {
    const pw_gram_kernels *kernels = job->kernels;
    const int64_t columns = corner_columns(kernels, pw_min(SIDE, job->right->count));
    const pw_range rows = corner_rows(kernels, pw_min(SIDE, job->left->count), columns);
    const int64_t tiles = pw_list_tiles(kernels, rows, columns, NULL);
    const pw_status status = pw_reader_open(&local->reader, &job->pass, rows.end, PW_GRAM_WIDTH);
    local->centres = (const double **)malloc((size_t)rows.end * sizeof *local->centres);
    local->packed = pw_new_panels(kernels, rows.end);
    local->vector = pw_new_doubles(columns);
    local->results = pw_new_doubles(PW_MOST_BATCH * kernels->tile_rows);
    local->unused_projection = pw_new_doubles(rows.end);
    local->tiles = malloc((size_t)tiles * sizeof *local->tiles);
    if (!local->centres || !local->packed || !local->vector || !local->results ||
        !local->unused_projection || !local->tiles)
        return PW_NO_MEMORY;
    for (int64_t l = 0; l < rows.end; l++) local->centres[l] = local->zeros;
    for (int p = 0; p < PW_GRAM_WIDTH; p++) local->zeros[p] = 0, local->ones[p] = 1;
    return status;
}

static void close_workspace(workspace *local) {
    free(local->tiles);
    free(local->unused_projection);
    free(local->results);
    free(local->vector);
    free(local->packed);
    free((void *)local->centres);
    pw_reader_close(&local->reader);
}

/* Pack one run of the coefficients, and return its width. */
static int64_t pack_sides(const block_pass *job, workspace *local, pw_range left, pw_range right,
                          pw_range rows, pw_range run) {
    const pw_block first = pw_read(&local->reader, 0, job->right, right, run);
    for (int64_t l = first.count; l < rows.first; l++) local->reader.rows[l] = local->zeros;
    pw_read(&local->reader, rows.first, job->left, left, run);
    const pw_factor_block both = {{first.rows, rows.end, first.width}, local->centres, local->ones};
    pw_pack(&job->pass, job->kernels, &both, local->zeros, local->packed, local->unused_projection);
    return first.width;
}

static void apply_batch(const block_pass *job, workspace *local, const pw_products *products,
                        pw_range rows, double *result) {
    const int height = job->kernels->tile_rows;
    pw_apply(&job->pass, products, local->vector, local->results);
    for (int64_t t = 0; t < products->count; t++) {
        const int64_t row = products->tiles[t].row;
        for (int64_t i = 0; i < pw_min(height, rows.end - row); i++)
            result[row - rows.first + i] += local->results[t * height + i];
    }
}

static pw_status apply_corner(const block_pass *job, workspace *local, pw_range left,
                              pw_range right) {
    const int64_t columns = corner_columns(job->kernels, right.end - right.first);
    const pw_range rows = corner_rows(job->kernels, left.end - left.first, columns);
    const int64_t tiles = pw_list_tiles(job->kernels, rows, columns, local->tiles);
    for (int64_t j = 0; j < columns; j++)
        local->vector[j] = right.first + j < right.end ? job->vector[right.first + j] : 0;

    for (int64_t index = 0; index * PW_GRAM_WIDTH < job->pass.pixels; index++) {
        const pw_range run = pw_cut(job->pass.pixels, index, PW_GRAM_WIDTH);
        const int64_t width = pack_sides(job, local, left, right, rows, run);
        for (int64_t done = 0; done < tiles; done += PW_MOST_BATCH) {
            const pw_products products = {job->kernels, local->packed, width, local->tiles + done,
                                          pw_min(PW_MOST_BATCH, tiles - done)};
            apply_batch(job, local, &products, rows, job->result + left.first);
            const pw_status status = pw_check_stop(&job->pass);
            if (status != PW_OK) return status;
        }
    }
    return PW_OK;
}

static pw_status block_share(void *argument, int worker) {
    const block_pass *job = argument;
    const pw_range share = pw_share(job->left->count, worker, job->pass.workers);
    workspace local;
    pw_status status = open_workspace(&local, job);
    for (int64_t index = 0; index * SIDE < job->right->count && status == PW_OK; index++) {
        for (int64_t first = share.first; first < share.end && status == PW_OK; first += SIDE) {
            const pw_range left = {first, pw_min(first + SIDE, share.end)};
            status = apply_corner(job, &local, left, pw_cut(job->right->count, index, SIDE));
        }
        if (status == PW_OK) status = pw_step(&job->pass);
    }
    close_workspace(&local);
    return status;
}

pw_status pw_apply_block(pw_run *run, const pw_ensemble *left, const pw_ensemble *right,
                         const double *vector, double *result) {
    block_pass job = {.left = left, .right = right, .vector = vector, .result = result};
    if (!vector || !result || !pw_are_alike(left, right)) return PW_BAD_ARGUMENT;
    const pw_status status = pw_begin(&job.pass, run, left, PW_HEAVY);
    if (status != PW_OK) return status;
    job.kernels = pw_exact_gram(&job.pass);
    const double products = (double)left->count * (double)right->count * (double)job.pass.pixels;
    pw_plan(&job.pass, pw_divide_up(left->count, job.kernels->tile_rows), products / 32);
    pw_count_steps(&job.pass, job.pass.workers * pw_divide_up(right->count, SIDE));
    return pw_run_workers(&job.pass, block_share, &job);
}
