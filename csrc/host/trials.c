/* Scores of Poisson draws. Each case's trials are cut into batches, which the workers take in
 * turn. One worker sums all the pixels of a batch, so its scores do not depend on the others. */
#include <stdlib.h>
#include <string.h>

#include "reader.h"

typedef struct {
    pw_pass pass;
    const pw_ensemble *ensemble;
    const int64_t *first_trial;
    pw_draws draws; /* what all batches have in common */
    double *scores;
} trials_pass;

static int64_t sum_doubles(const trials_pass *job) {
    return job->draws.template_count * PW_MOST_TRIALS * job->pass.kernels->lanes;
}

static int64_t batches_of(const trials_pass *job, int64_t l) {
    return pw_divide_up(job->first_trial[l + 1] - job->first_trial[l], PW_MOST_TRIALS);
}

static pw_status score_batch(const trials_pass *job, pw_reader *reader, int64_t l, int64_t batch,
                             double *sums) {
    const pw_pass *pass = &job->pass;
    const pw_range only = {l, l + 1};
    const pw_range trials =
        pw_share(job->first_trial[l + 1] - job->first_trial[l], batch, batches_of(job, l));
    pw_draws draws = job->draws;
    draws.first_trial = job->first_trial[l] + trials.first;
    draws.trials = (int)(trials.end - trials.first);

    memset(sums, 0, (size_t)sum_doubles(job) * sizeof *sums);
    for (int64_t index = 0; index * PW_MOST_WIDTH < pass->pixels; index++) {
        const pw_range pixels = pw_cut(pass->pixels, index, PW_MOST_WIDTH);
        draws.expected = pw_read(reader, 0, job->ensemble, only, pixels).rows[0];
        draws.pixels = pixels.end - pixels.first;
        draws.first_pixel = pixels.first;
        draws.templates = job->draws.templates + pixels.first;
        pw_status status = pass->kernels->score_poisson(&draws, sums);
        if (status == PW_OK) status = pw_check_stop(pass);
        if (status != PW_OK) return status;
    }

    const int lanes = pass->kernels->lanes;
    for (int64_t t = 0; t < draws.trials; t++) {
        for (int64_t k = 0; k < draws.template_count; k++) {
            double score = 0;
            for (int lane = 0; lane < lanes; lane++)
                score += sums[(k * PW_MOST_TRIALS + t) * lanes + lane];
            job->scores[(draws.first_trial - job->first_trial[0] + t) * draws.template_count + k] =
                score;
        }
    }
    return pw_step(pass);
}

static pw_status trials_share(void *argument, int worker) {
    const trials_pass *job = argument;
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, &job->pass, 1, PW_MOST_WIDTH);
    double *sums = pw_new_doubles(sum_doubles(job));
    if (!sums) status = PW_NO_MEMORY;

    for (int64_t l = 0, turn = 0; l < job->ensemble->count; l++) {
        for (int64_t batch = 0; batch < batches_of(job, l) && status == PW_OK; batch++, turn++) {
            if (turn % job->pass.workers == worker)
                status = score_batch(job, &reader, l, batch, sums);
        }
    }
    free(sums);
    pw_reader_close(&reader);
    return status;
}

pw_status pw_score_poisson(pw_run *run, const pw_ensemble *ensemble, const double *templates,
                           int64_t template_count, const int64_t *first_trial, uint64_t seed,
                           double *scores) {
    trials_pass job = {.ensemble = ensemble, .first_trial = first_trial, .scores = scores};
    if (!templates || template_count < 1 || !first_trial || !scores) return PW_BAD_ARGUMENT;
    const pw_status status = pw_begin(&job.pass, run, ensemble, PW_LIGHT);
    if (status != PW_OK) return status;
    job.draws.seed = seed;
    job.draws.templates = templates;
    job.draws.template_stride = job.pass.pixels;
    job.draws.template_count = template_count;

    int64_t batches = 0;
    for (int64_t l = 0; l < ensemble->count; l++) {
        if (first_trial[l + 1] < first_trial[l]) return PW_BAD_ARGUMENT;
        batches += batches_of(&job, l);
    }
    if (batches == 0) return PW_OK;
    pw_plan(&job.pass, batches,
            4 * (double)job.pass.pixels * (double)(first_trial[ensemble->count] - first_trial[0]));
    return pw_run_workers(&job.pass, trials_share, &job);
}
