/* The mean and scatter of each pixel. Workers share out the blocks of pixels. */
#include <stdlib.h>

#include "reader.h"

typedef struct {
    pw_pass pass;
    const pw_ensemble *ensemble;
    int64_t width, blocks;
    double *mean, *mean_low, *scatter;
} moments_pass;

static pw_status find_moments(void *argument, int worker) {
    const moments_pass *job = argument;
    const pw_pass *pass = &job->pass;
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, pass, job->ensemble->count, job->width);
    double *mean = pw_new_doubles(2 * job->width);
    if (!mean) status = PW_NO_MEMORY;

    const pw_range blocks = pw_share(job->blocks, worker, pass->workers);
    for (int64_t index = blocks.first; index < blocks.end && status == PW_OK; index++) {
        double *other = mean + job->width;
        const pw_range pixels = pw_block_pixels(pass, index, job->width);
        const pw_block block = pw_read(&reader, 0, job->ensemble, pixels);
        pass->kernels->mean(&block, mean, other);
        pw_write_vector(job->mean, mean, pixels);
        pw_write_vector(job->mean_low, other, pixels);
        if (job->scatter) {
            pass->kernels->scatter(&block, mean, other);
            pw_write_vector(job->scatter, other, pixels);
        }
        status = pw_step(pass);
    }
    free(mean);
    pw_reader_close(&reader);
    return status;
}

pw_status pw_moments(pw_run *run, const pw_ensemble *ensemble, double *mean, double *mean_low,
                     double *scatter) {
    moments_pass job = {
        .ensemble = ensemble, .mean = mean, .mean_low = mean_low, .scatter = scatter};
    if (!mean || !mean_low) return PW_BAD_ARGUMENT;
    const pw_status status = pw_begin(&job.pass, run, ensemble);
    if (status != PW_OK) return status;
    job.width = pw_cached_width(ensemble->count);
    job.blocks = pw_divide_up(job.pass.pixels, job.width);
    pw_plan(&job.pass, job.blocks, (double)job.pass.pixels * (double)ensemble->count);
    return pw_run_workers(&job.pass, find_moments, &job);
}
