/* Scores of cases as they are. Workers share out the cases, so a score does not depend on the
 * number of threads. Common formats are read where they lie, and others converted first. */
#include <stdlib.h>

#include "reader.h"

typedef struct {
    pw_pass pass;
    const pw_ensemble *ensemble;
    const double *templates;
    int64_t template_count, groups;
    double *scores;
} score_pass;

static int are_stored_alike(const pw_case *one, const pw_case *other) {
    return one->type == other->type && one->swapped == other->swapped &&
           one->scale == other->scale && one->offset == other->offset;
}

static int can_read_in_place(const score_pass *job, const int64_t *cases, int count) {
    const pw_case *all = job->ensemble->cases;
    for (int l = 0; l < count; l++) {
        if (!pw_is_packed(job->ensemble, cases[l]) ||
            !are_stored_alike(all + cases[l], all + cases[0]))
            return 0;
    }
    return job->pass.kernels->can_dot(all + cases[0]);
}

static void score_group(const score_pass *job, pw_reader *reader, const int64_t *cases, int count) {
    static const pw_case converted = {.scale = 1, .type = PW_FLOAT64};
    const pw_ensemble *ensemble = job->ensemble;
    const int64_t n = job->pass.pixels;
    const int is_in_place = can_read_in_place(job, cases, count);
    const pw_case *format = is_in_place ? &ensemble->cases[cases[0]] : &converted;
    for (int64_t index = 0; index * PW_MOST_WIDTH < n; index++) {
        const pw_range pixels = pw_cut(n, index, PW_MOST_WIDTH);
        const char *runs[PW_ROW_GROUP];
        for (int l = 0; l < count; l++) {
            const pw_range one = {cases[l], cases[l] + 1};
            runs[l] = is_in_place ? pw_lines_of(ensemble, cases[l], pixels).first
                                  : (const char *)pw_read(reader, l, ensemble, one, pixels).rows[0];
        }
        for (int l = count; l < PW_ROW_GROUP; l++) runs[l] = runs[0];
        for (int64_t k = 0; k < job->template_count; k++) {
            double products[PW_ROW_GROUP];
            job->pass.kernels->dot_stored(format, runs, pixels.end - pixels.first,
                                          job->templates + k * n + pixels.first, products);
            for (int l = 0; l < count; l++)
                job->scores[k * ensemble->count + cases[l]] += products[l];
        }
    }
}

/* The cases of a group lie far apart, so that each group goes on where the last one's rows ended,
 * and memory is read in a few unbroken streams. */
static pw_status score_share(void *argument, int worker) {
    const score_pass *job = argument;
    pw_reader reader;
    pw_status status = pw_reader_open(&reader, &job->pass, PW_ROW_GROUP, PW_MOST_WIDTH);
    const pw_range groups = pw_share(job->groups, worker, job->pass.workers);
    for (int64_t group = groups.first; group < groups.end && status == PW_OK; group++) {
        int64_t cases[PW_ROW_GROUP] = {group};
        int count = 1;
        for (int64_t l = group + job->groups; l < job->ensemble->count; l += job->groups)
            cases[count++] = l;
        score_group(job, &reader, cases, count);
        status = pw_step(&job->pass);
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
