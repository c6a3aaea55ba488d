/* The mean and scatter of each pixel. Workers share out the blocks of pixels. */
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { LOCAL_VECTORS = 3 };

typedef struct {
    pw_pass pass;
    const pw_ensemble *ensemble;
    int64_t width, blocks;
    double *mean, *mean_low, *scatter;
} moments_pass;

/* A few cases at a time, in long runs: that is how memory is read fastest. */
static void block_moments(const moments_pass *job, pw_reader *reader, pw_range pixels,
                          double *local) {
    const pw_kernels *kernels = job->pass.kernels;
    const int64_t groups = pw_divide_up(job->ensemble->count, PW_ROW_GROUP);
    double *mean = local, *low = mean + job->width, *scatter = low + job->width;
    memset(local, 0, (size_t)(LOCAL_VECTORS * job->width) * sizeof *local);

    for (int64_t group = 0; group < groups; group++) {
        const pw_range cases = pw_cut(job->ensemble->count, group, PW_ROW_GROUP);
        const pw_block block = pw_read(reader, 0, job->ensemble, cases, pixels);
        kernels->accumulate(&block, mean, low);
    }
    kernels->divide(job->ensemble->count, pixels.end - pixels.first, mean, low);
    pw_write_vector(job->mean, mean, pixels);
    pw_write_vector(job->mean_low, low, pixels);
    if (!job->scatter) return;

    for (int64_t group = 0; group < groups; group++) {
        const pw_range cases = pw_cut(job->ensemble->count, group, PW_ROW_GROUP);
        const pw_block block = pw_read(reader, 0, job->ensemble, cases, pixels);
        kernels->add_scatter(&block, mean, scatter);
    }
    pw_write_vector(job->scatter, scatter, pixels);
}

static pw_status moments_share(void *argument, int worker) {
    const moments_pass *job = argument;
    const pw_pass *pass = &job->pass;
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, pass, PW_ROW_GROUP, job->width);
    double *local = pw_new_doubles(LOCAL_VECTORS * job->width);
    if (!local) status = PW_NO_MEMORY;

    const pw_range blocks = pw_share(job->blocks, worker, pass->workers);
    for (int64_t index = blocks.first; index < blocks.end && status == PW_OK; index++) {
        block_moments(job, &reader, pw_cut(pass->pixels, index, job->width), local);
        status = pw_step(pass);
    }
    free(local);
    pw_reader_close(&reader);
    return status;
}

pw_status pw_moments(pw_run *run, const pw_ensemble *ensemble, double *mean, double *mean_low,
                     double *scatter) {
    moments_pass job = {
        .ensemble = ensemble, .mean = mean, .mean_low = mean_low, .scatter = scatter};
    if (!mean || !mean_low) return PW_BAD_ARGUMENT;
    const pw_status status = pw_begin(&job.pass, run, ensemble, PW_LIGHT);
    if (status != PW_OK) return status;
    job.width = pw_round_up(pw_min(PW_MOST_WIDTH, pw_divide_up(job.pass.pixels, run->threads)),
                            PW_WIDTH_UNIT);
    job.blocks = pw_divide_up(job.pass.pixels, job.width);
    pw_plan(&job.pass, job.blocks, (double)job.pass.pixels * (double)ensemble->count);
    return pw_run_workers(&job.pass, moments_share, &job);
}
