/* The Gram pass: centre, whiten, pack and multiply each block while it is in cache.
 *
 * Workers never wait for each other. They form teams: each team takes a share of the pixels and
 * keeps its own sums, and its members pack the same blocks and share out the tiles. Teams of one
 * are fastest; larger ones bound the memory when there are many threads or many cases.
 */
#include <stdlib.h>

#include "reader.h"
#include "tiles.h"

enum {
    FREE_SUM_DOUBLES = 1 << 21, /* the teams' sums may always take this much, */
    INPUT_TO_SUMS = 32,         /* and otherwise this fraction of the input's values */
    TILES_BETWEEN_CHECKS = 1 << 13
};

typedef struct {
    pw_pass pass;
    const pw_factor *factor;
    const pw_gram_job *job;
    const pw_gram_kernels *kernels;
    int64_t columns, blocks, teams, team_size;
    pw_tile *tiles;
    int64_t tile_count, tile_doubles;
    double **sums; /* for each worker: its projection, then its tiles */
} gram_pass;

/* One worker's copy of the current block. */
typedef struct {
    double means[PW_MOST_TERMS][PW_GRAM_WIDTH], mean_low[PW_GRAM_WIDTH];
    double whitener[PW_GRAM_WIDTH], probe[PW_GRAM_WIDTH];
    pw_reader reader;
    const double **centres;
    double *packed;
    int leads; /* only a team's first member writes the means and the whitener */
} workspace;

static pw_factor_block read_factor(const gram_pass *gram, workspace *local, pw_range pixels) {
    const pw_kernels *kernels = gram->pass.kernels;
    const pw_factor *factor = gram->factor;
    const double *read_variance = gram->job->read_variance;
    pw_factor_block whole = {{local->reader.rows, 0, 0}, local->centres, local->whitener};

    for (int t = 0; t < factor->term_count; t++) {
        const pw_term *term = &factor->terms[t];
        const pw_block block = pw_read(&local->reader, whole.block.count, &term->ensemble, pixels);
        if (read_variance)
            kernels->mean(&block, local->means[t], local->mean_low);
        else
            pw_read_vector(local->means[t], term->mean, pixels);
        if (read_variance && local->leads) {
            pw_write_vector(term->mean, local->means[t], pixels);
            pw_write_vector(term->mean_low, local->mean_low, pixels);
        }
        for (int64_t l = 0; l < block.count; l++)
            local->centres[whole.block.count++] = local->means[t];
        whole.block.width = block.width;
    }
    if (read_variance) {
        kernels->whitener(read_variance + pixels.first, local->means[0], pixels.end - pixels.first,
                          local->whitener);
        if (local->leads) pw_write_vector(factor->whitener, local->whitener, pixels);
    } else {
        pw_read_vector(local->whitener, factor->whitener, pixels);
    }
    return whole;
}

static void read_probe(const pw_gram_job *job, workspace *local, pw_range pixels) {
    if (!job->probe) return;
    pw_read_vector(local->probe, job->probe, pixels);
    const double centre = job->centre_probe ? 1 : 0;
    for (int64_t p = 0; p < pixels.end - pixels.first; p++)
        local->probe[p] = (local->probe[p] - centre * local->means[0][p]) * local->whitener[p];
}

/* Multiply the packed block. Between tiles, fetch the next block, which hides the memory's delay. */
static pw_status multiply_tiles(const gram_pass *gram, const double *packed, int64_t width,
                                pw_range tiles, pw_range next_pixels, double *sums) {
    const pw_ensemble *ensemble = &gram->factor->terms[0].ensemble;
    const int64_t count = tiles.end - tiles.first;
    for (int64_t i = 0, fetched = 0; i < count; i++, sums += gram->tile_doubles) {
        const pw_tile tile = gram->tiles[tiles.first + i];
        for (; fetched * count < (i + 1) * ensemble->count; fetched++)
            pw_prefetch(ensemble, fetched, next_pixels);
        gram->kernels->multiply(packed, width, tile.row, tile.column, tile.panels, sums);
        if ((i + 1) % TILES_BETWEEN_CHECKS == 0 && pw_check_stop(&gram->pass)) return PW_STOPPED;
    }
    return pw_step(&gram->pass);
}

static pw_range tiles_of(const gram_pass *gram, int worker) {
    return pw_share(gram->tile_count, worker % gram->team_size, gram->team_size);
}

static int64_t projection_doubles(const gram_pass *gram) { return pw_round_up(gram->columns, 8); }

static pw_status sum_blocks(const gram_pass *gram, int worker, workspace *local) {
    const pw_range blocks = pw_share(gram->blocks, worker / gram->team_size, gram->teams);
    double *projection = gram->sums[worker], *tile_sums = projection + projection_doubles(gram);
    pw_status status = PW_OK;
    for (int64_t index = blocks.first; index < blocks.end && status == PW_OK; index++) {
        const pw_range pixels = pw_block_pixels(&gram->pass, index, PW_GRAM_WIDTH);
        const pw_factor_block factor = read_factor(gram, local, pixels);
        read_probe(gram->job, local, pixels);
        gram->kernels->pack(&factor, local->probe, local->packed, projection);
        status = multiply_tiles(gram, local->packed, factor.block.width, tiles_of(gram, worker),
                                pw_block_pixels(&gram->pass, index + 1, PW_GRAM_WIDTH), tile_sums);
    }
    return status;
}

static pw_status gram_share(void *argument, int worker) {
    const gram_pass *gram = argument;
    const pw_gram_kernels *kernels = gram->kernels;
    const pw_range tiles = tiles_of(gram, worker);
    /* The last tile's rows may reach past the last case. */
    const int64_t panels = pw_divide_up(gram->columns + kernels->tile_rows, kernels->panel_cases);

    workspace local __attribute__((aligned(64))) = {.leads = worker % gram->team_size == 0};
    pw_status status = pw_reader_open(&local.reader, &gram->pass, gram->columns, PW_GRAM_WIDTH);
    local.centres = (const double **)malloc((size_t)gram->columns * sizeof *local.centres);
    local.packed = pw_new_doubles(panels * kernels->panel_doubles(PW_GRAM_WIDTH));
    gram->sums[worker] =
        pw_new_doubles(projection_doubles(gram) + (tiles.end - tiles.first) * gram->tile_doubles);
    if (!local.centres || !local.packed || !gram->sums[worker]) status = PW_NO_MEMORY;

    if (status == PW_OK) status = sum_blocks(gram, worker, &local);
    free(local.packed);
    free((void *)local.centres);
    pw_reader_close(&local.reader);
    return status;
}

static void form_teams(gram_pass *gram) {
    const double values = (double)gram->pass.pixels * (double)gram->columns;
    const double cost = values * (2 + (double)gram->columns / 64);
    pw_plan(&gram->pass, gram->blocks * gram->tile_count, cost);

    const int64_t room = pw_max(FREE_SUM_DOUBLES, (int64_t)(values / INPUT_TO_SUMS));
    const int64_t affordable = pw_max(1, room / (gram->tile_count * gram->tile_doubles));
    gram->team_size = pw_divide_up(gram->pass.workers, pw_min(affordable, gram->blocks));
    gram->teams = gram->pass.workers / gram->team_size;
    gram->pass.workers = (int)(gram->teams * gram->team_size);
    gram->pass.run->steps = (int32_t)(gram->blocks * gram->team_size);
}

static void add_worker_sums(const gram_pass *gram, int worker) {
    const double *sums = gram->sums[worker];
    if (gram->job->probe && worker % gram->team_size == 0) {
        for (int64_t l = 0; l < gram->columns; l++) gram->job->projection[l] += sums[l];
    }
    sums += projection_doubles(gram);
    const pw_range tiles = tiles_of(gram, worker);
    for (int64_t i = tiles.first; i < tiles.end; i++, sums += gram->tile_doubles)
        pw_add_tile(gram->kernels, gram->tiles[i], sums, gram->columns, gram->job->gram);
}

pw_status pw_gram(pw_run *run, const pw_factor *factor, pw_gram_job *job) {
    gram_pass gram = {.factor = factor, .job = job};
    if (!job || !job->gram || (job->probe && !job->projection)) return PW_BAD_ARGUMENT;
    pw_status status = pw_begin_factor(&gram.pass, run, factor, &gram.columns);
    if (status != PW_OK) return status;

    job->coarse = job->coarse && gram.pass.kernels->coarse_gram;
    gram.kernels = job->coarse ? gram.pass.kernels->coarse_gram : gram.pass.kernels->exact_gram;
    job->rounding = gram.kernels->rounding;
    gram.blocks = pw_divide_up(gram.pass.pixels, PW_GRAM_WIDTH);
    gram.tile_count = pw_list_tiles(gram.kernels, gram.columns, NULL);
    gram.tile_doubles = (int64_t)gram.kernels->tile_rows * gram.kernels->tile_columns;
    form_teams(&gram);

    gram.tiles = malloc((size_t)gram.tile_count * sizeof *gram.tiles);
    gram.sums = (double **)calloc((size_t)gram.pass.workers, sizeof *gram.sums);
    status = PW_NO_MEMORY;
    if (gram.tiles && gram.sums) {
        pw_list_tiles(gram.kernels, gram.columns, gram.tiles);
        status = pw_run_workers(&gram.pass, gram_share, &gram);
        for (int worker = 0; worker < gram.pass.workers; worker++) {
            if (status == PW_OK) add_worker_sums(&gram, worker);
            free(gram.sums[worker]);
        }
    }
    free((void *)gram.sums);
    free(gram.tiles);
    return status;
}
