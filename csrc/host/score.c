/* Scores of cases as they are. Workers share out the cases, so a score does not depend on the
 * number of threads. */
#include <stdlib.h>

#include "reader.h"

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
    static const double no_mean[PW_MOST_WIDTH];
    double padded[PW_MOST_WIDTH] __attribute__((aligned(64)));
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, pass, PW_ROW_GROUP, PW_MOST_WIDTH);

    const int64_t count = job->ensemble->count;
    const pw_range groups = pw_share(job->groups, worker, pass->workers);
    for (int64_t group = groups.first; group < groups.end && status == PW_OK; group++) {
        for (int64_t index = 0; index * PW_MOST_WIDTH < pass->pixels; index++) {
            const pw_range pixels = pw_cut(pass->pixels, index, PW_MOST_WIDTH);
            const pw_range cases = pw_cut(count, group, PW_ROW_GROUP);
            const pw_block block = pw_read(&reader, 0, job->ensemble, cases, pixels);
            for (int64_t k = 0; k < job->template_count; k++) {
                const double *whole = job->templates + k * pass->pixels;
                const int is_short = pixels.end - pixels.first < block.width;
                if (is_short) pw_read_vector(padded, whole, pixels);
                pass->kernels->correlate(&block, no_mean, is_short ? padded : whole + pixels.first,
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
    const pw_status status = pw_begin(&job.pass, run, ensemble, PW_LIGHT);
    if (status != PW_OK) return status;
    for (int64_t i = 0; i < template_count * ensemble->count; i++) scores[i] = 0;
    job.groups = pw_divide_up(ensemble->count, PW_ROW_GROUP);
    pw_plan(&job.pass, job.groups, (double)job.pass.pixels * (double)ensemble->count);
    return pw_run_workers(&job.pass, score_share, &job);
}
