/* Both projections, while a block is in cache. Workers share out the blocks of pixels. */
#include <stdlib.h>

#include "heavy.h"
#include "reader.h"

typedef struct {
    pw_pass pass;
    const pw_factor *factor;
    const double *weights;
    double *vector;
    int64_t columns, width, blocks;
    int is_projected;
    double *projections; /* workers x columns */
} project_pass;

enum {
    LOCAL_VECTORS = PW_MOST_TERMS + 1,
    BLOCK_DOUBLES = 1 << 17, /* stay in cache between the two sweeps */
    LEAST_WIDTH = 128        /* shorter runs of each case waste the memory's bandwidth */
};

static void project_block(const project_pass *job, pw_reader *reader, pw_range pixels,
                          double *local, double *projection) {
    const pw_factor *factor = job->factor;
    double *sum = local, *means = local + job->width;
    pw_block blocks[PW_MOST_TERMS];

    for (int64_t p = 0; p < pw_round_up(pixels.end - pixels.first, PW_WIDTH_UNIT); p++) sum[p] = 0;
    for (int64_t t = 0, column = 0; t < factor->term_count; column += blocks[t++].count) {
        const pw_ensemble *ensemble = &factor->terms[t].ensemble;
        blocks[t] = pw_read(reader, column, ensemble, pw_all(ensemble->count), pixels);
        pw_read_vector(means + t * job->width, factor->terms[t].mean, pixels);
        if (job->weights)
            pw_combine(&job->pass, &blocks[t], means + t * job->width, job->weights + column, sum);
    }
    for (int64_t p = pixels.first; p < pixels.end; p++) {
        job->vector[p] -= factor->whitener[p] * sum[p - pixels.first];
        sum[p - pixels.first] = factor->whitener[p] * job->vector[p];
    }
    if (!job->is_projected) return;
    for (int64_t t = 0, column = 0; t < factor->term_count; column += blocks[t++].count)
        pw_correlate(&job->pass, &blocks[t], means + t * job->width, sum, projection + column);
}

static pw_status project_share(void *argument, int worker) {
    const project_pass *job = argument;
    const pw_pass *pass = &job->pass;
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, pass, job->columns, job->width);
    double *local = pw_new_doubles(LOCAL_VECTORS * job->width);
    if (!local) status = PW_NO_MEMORY;

    double *projection = job->projections + worker * job->columns;
    const pw_range blocks = pw_share(job->blocks, worker, pass->workers);
    for (int64_t index = blocks.first; index < blocks.end && status == PW_OK; index++) {
        /* A block with a partial vector must be copied, so a long one leaves that to its own. */
        pw_range pixels = pw_cut(pass->pixels, index, job->width);
        const pw_range whole = {pixels.first, pixels.end - pixels.end % PW_WIDTH_UNIT};
        if (whole.end < pixels.end && whole.end - whole.first >= LEAST_WIDTH) {
            project_block(job, &reader, whole, local, projection);
            pixels.first = whole.end;
        }
        project_block(job, &reader, pixels, local, projection);
        status = pw_step(pass);
    }
    free(local);
    pw_reader_close(&reader);
    return status;
}

pw_status pw_project(pw_run *run, const pw_factor *factor, const double *weights, double *vector,
                     double *projection) {
    project_pass job = {
        .factor = factor, .weights = weights, .vector = vector, .is_projected = projection != NULL};
    if (!vector || (!weights && !projection)) return PW_BAD_ARGUMENT;
    pw_status status = pw_begin_factor(&job.pass, run, factor, &job.columns);
    if (status != PW_OK) return status;
    job.width = pw_round_up(BLOCK_DOUBLES / job.columns, PW_WIDTH_UNIT);
    job.width = pw_min(pw_max(job.width, LEAST_WIDTH), PW_MOST_WIDTH);
    if (job.pass.offload) job.width = job.pass.offload->width;
    job.blocks = pw_divide_up(job.pass.pixels, job.width);
    pw_plan(&job.pass, job.blocks, (double)job.pass.pixels * (double)job.columns);
    pw_bound_memory(&job.pass, factor, job.columns, job.width, 1);

    job.projections = pw_new_doubles(job.pass.workers * job.columns);
    if (!job.projections) return PW_NO_MEMORY;
    status = pw_run_workers(&job.pass, project_share, &job);
    for (int64_t i = 0; projection && i < job.pass.workers * job.columns; i++)
        projection[i % job.columns] += job.projections[i];
    free(job.projections);
    return status;
}
