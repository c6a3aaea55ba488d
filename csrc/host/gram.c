/* The Gram pass: centre, whiten, pack and multiply each block while it is in cache.
 *
 * Workers never wait for each other. They form teams: each team takes a share of the pixels and
 * keeps its own sums, and its members pack the same blocks and share out the tiles. Teams of one
 * are fastest; larger ones bound the memory when there are many threads or many cases.
 */
#include <stdlib.h>

#include "feeder.h"
#include "heavy.h"
#include "tiles.h"

enum {
    FREE_SUM_DOUBLES = 1 << 21, /* the teams' sums may always take this much, */
    INPUT_TO_SUMS = 32,         /* and otherwise this fraction of the input's values */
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

/* A team's first member writes what all its members find alike. */
static int leads(const gram_pass *gram, int worker) { return worker % gram->team_size == 0; }

static pw_range tiles_of(const gram_pass *gram, int worker) {
    return pw_share(gram->tile_count, worker % gram->team_size, gram->team_size);
}

static int64_t projection_doubles(const gram_pass *gram) { return pw_round_up(gram->columns, 8); }

/* With thousands of cases one sweep of the tiles takes seconds, so it looks up now and then. */
static pw_status look_up(const gram_pass *gram, int64_t tiles_done) {
    return tiles_done % PW_MOST_BATCH == 0 ? pw_check_stop(&gram->pass) : PW_OK;
}

/* Multiply the packed block, while the feeder, unless it is NULL, reads the next. */
static pw_status multiply_tiles(const gram_pass *gram, int worker, const double *packed,
                                int64_t width, pw_feeder *feeder) {
    const pw_range tiles = tiles_of(gram, worker);
    const int64_t count = tiles.end - tiles.first, batch = pw_batch(&gram->pass, 1);
    double *sums = gram->sums[worker] + projection_doubles(gram);
    pw_status status = PW_OK;
    for (int64_t done = 0; done < count && status == PW_OK; done += batch) {
        const pw_products products = {gram->kernels, packed, width,
                                      gram->tiles + tiles.first + done,
                                      pw_min(batch, count - done)};
        pw_wishes wishes = {NULL, NULL};
        if (feeder) wishes = pw_feeder_advance(feeder, done + products.count, count);
        pw_multiply(&gram->pass, &products, sums + done * gram->tile_doubles, wishes);
        status = look_up(gram, done + batch);
    }
    return status == PW_OK ? pw_step(&gram->pass) : status;
}

static pw_status sum_blocks(const gram_pass *gram, int worker, pw_feeder *feeder, double *packed) {
    const pw_range blocks = pw_share(gram->blocks, worker / gram->team_size, gram->teams);
    pw_status status = PW_OK;
    pw_feeder_start(feeder, pw_cut(gram->pass.pixels, blocks.first, PW_GRAM_WIDTH));
    for (int64_t next = blocks.first + 1; next <= blocks.end && status == PW_OK; next++) {
        const pw_factor_block factor = pw_feeder_finish(feeder);
        pw_pack(&gram->pass, gram->kernels, &factor, feeder->probe, packed, gram->sums[worker]);
        pw_feeder_start(feeder, pw_cut(gram->pass.pixels, next, PW_GRAM_WIDTH));
        status = multiply_tiles(gram, worker, packed, factor.block.width,
                                next < blocks.end ? feeder : NULL);
    }
    return status;
}

static pw_status gram_share(void *argument, int worker) {
    const gram_pass *gram = argument;
    const pw_range tiles = tiles_of(gram, worker);

    pw_feeder feeder;
    pw_status status =
        pw_feeder_open(&feeder, &gram->pass, gram->factor, gram->job, leads(gram, worker));
    double *packed = pw_new_panels(gram->kernels, gram->columns);
    gram->sums[worker] =
        pw_new_doubles(projection_doubles(gram) + (tiles.end - tiles.first) * gram->tile_doubles);
    if (!packed || !gram->sums[worker]) status = PW_NO_MEMORY;

    if (status == PW_OK) status = sum_blocks(gram, worker, &feeder, packed);
    free(packed);
    pw_feeder_close(&feeder);
    return status;
}

static void form_teams(gram_pass *gram) {
    const double values = (double)gram->pass.pixels * (double)gram->columns;
    const double cost = values * (2 + (double)gram->columns / 64);
    pw_plan(&gram->pass, gram->blocks * gram->tile_count, cost);
    /* A worker holds its block converted, and packed. */
    pw_bound_memory(&gram->pass, gram->factor, gram->columns, PW_GRAM_WIDTH,
                    gram->job->coarse ? 1.25 : 2);

    const int64_t room = pw_max(FREE_SUM_DOUBLES, (int64_t)(values / INPUT_TO_SUMS));
    const int64_t affordable = pw_max(1, room / (gram->tile_count * gram->tile_doubles));
    gram->team_size = pw_divide_up(gram->pass.workers, pw_min(affordable, gram->blocks));
    gram->teams = gram->pass.workers / gram->team_size;
    gram->pass.workers = (int)(gram->teams * gram->team_size);
    pw_count_steps(&gram->pass, gram->blocks * gram->team_size);
}

static pw_status add_worker_sums(const gram_pass *gram, int worker) {
    const double *sums = gram->sums[worker];
    if (leads(gram, worker)) {
        for (int64_t l = 0; l < gram->columns; l++) gram->job->projection[l] += sums[l];
    }
    sums += projection_doubles(gram);
    const pw_range tiles = tiles_of(gram, worker);
    for (int64_t i = tiles.first; i < tiles.end; i++, sums += gram->tile_doubles) {
        if (look_up(gram, i + 1) != PW_OK) return PW_STOPPED;
        pw_add_tile(gram->kernels, gram->tiles[i], sums, gram->columns, gram->job->gram);
    }
    return PW_OK;
}

pw_status pw_gram(pw_run *run, const pw_factor *factor, pw_gram_job *job) {
    gram_pass gram = {.factor = factor, .job = job};
    if (!job || !job->gram || !job->projection) return PW_BAD_ARGUMENT;
    pw_status status = pw_begin_factor(&gram.pass, run, factor, &gram.columns);
    if (status != PW_OK) return status;
    if (job->present && !(job->signal && job->read_variance &&
                          pw_are_alike(job->present, &factor->terms[0].ensemble)))
        return PW_BAD_ARGUMENT;

    job->coarse = job->coarse && gram.pass.kernels->coarse_gram;
    gram.kernels = job->coarse ? gram.pass.kernels->coarse_gram : pw_exact_gram(&gram.pass);
    job->rounding = gram.kernels->rounding;
    gram.blocks = pw_divide_up(gram.pass.pixels, PW_GRAM_WIDTH);
    gram.tile_count = pw_list_tiles(gram.kernels, pw_all(gram.columns), gram.columns, NULL);
    gram.tile_doubles = (int64_t)gram.kernels->tile_rows * gram.kernels->tile_columns;
    form_teams(&gram);

    gram.tiles = malloc((size_t)gram.tile_count * sizeof *gram.tiles);
    gram.sums = (double **)calloc((size_t)gram.pass.workers, sizeof *gram.sums);
    status = PW_NO_MEMORY;
    if (gram.tiles && gram.sums) {
        pw_list_tiles(gram.kernels, pw_all(gram.columns), gram.columns, gram.tiles);
        status = pw_run_workers(&gram.pass, gram_share, &gram);
        for (int worker = 0; worker < gram.pass.workers; worker++) {
            if (status == PW_OK) status = add_worker_sums(&gram, worker);
            free(gram.sums[worker]);
        }
    }
    free((void *)gram.sums);
    free(gram.tiles);
    return status;
}
