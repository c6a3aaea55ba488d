/* Scores of cases as they are. Workers share out the cases, so a score does not depend on the
 * number of threads. */
#include <stdlib.h>

#include "reader.h"

enum { GROUP_CASES = 8, SCORE_WIDTH = 512 };

typedef struct {
    pw_pass pass;
    const pw_ensemble *ensemble;
    const double *templates;
    int64_t template_count, groups;
    double *scores;
} score_pass;

static pw_status score_share(void *argument, int worker) {
    const score_pass *job = argument;
    const pw_pass *pass = &job->pass;
    static const double no_mean[SCORE_WIDTH];
    double template[SCORE_WIDTH] __attribute__((aligned(64)));
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, pass, GROUP_CASES, SCORE_WIDTH);

    const int64_t count = job->ensemble->count;
    const pw_range groups = pw_share(job->groups, worker, pass->workers);
    for (int64_t group = groups.first; group < groups.end && status == PW_OK; group++) {
        const pw_range cases = {group * GROUP_CASES, pw_min((group + 1) * GROUP_CASES, count)};
        const pw_ensemble some = pw_some_cases(job->ensemble, cases);
        for (int64_t index = 0; index * SCORE_WIDTH < pass->pixels; index++) {
            const pw_range pixels = pw_block_pixels(pass, index, SCORE_WIDTH);
            const pw_block block = pw_read(&reader, 0, &some, pixels);
            for (int64_t k = 0; k < job->template_count; k++) {
                pw_read_vector(template, job->templates + k * pass->pixels, pixels);
                pass->kernels->correlate(&block, no_mean, template,
                                         job->scores + k * count + cases.first);
            }
        }
        status = pw_step(pass);
    }
    pw_reader_close(&reader);
    return status;
}

pw_status pw_score(pw_run *run, const pw_ensemble *ensemble, const double *templates,
                   int64_t template_count, double *scores) {
    score_pass job = {.ensemble = ensemble,
                      .templates = templates,
                      .template_count = template_count,
                      .scores = scores};
    if (!templates || template_count < 1 || !scores) return PW_BAD_ARGUMENT;
    const pw_status status = pw_begin(&job.pass, run, ensemble);
    if (status != PW_OK) return status;
    for (int64_t i = 0; i < template_count * ensemble->count; i++) scores[i] = 0;
    job.groups = pw_divide_up(ensemble->count, GROUP_CASES);
    pw_plan(&job.pass, job.groups, (double)job.pass.pixels * (double)ensemble->count);
    return pw_run_workers(&job.pass, score_share, &job);
}
