/* A whole fit on plain arrays: the Gram pass, the factor and the solver, one after the other. */
#include <math.h>
#include <stdlib.h>

#include "pass.h"

static pw_ensemble list_cases(pw_case *cases, const void *values, int64_t count,
                              const pw_fit_job *job) {
    const int size = pw_type_size((pw_type)job->type);
    for (int64_t l = 0; l < count; l++) {
        const pw_case one = {.data = (const char *)values + l * job->pixels * size,
                             .strides = {0, 0, size},
                             .scale = 1,
                             .type = job->type};
        cases[l] = one;
    }
    const pw_ensemble ensemble = {cases, count, {1, 1, job->pixels}};
    return ensemble;
}

static double *take(double **room, int64_t count) {
    *room += count;
    return *room - count;
}

static pw_status fit_in(pw_run *run, pw_fit_job *job, pw_case *cases, double *room) {
    const int64_t n = job->pixels, count = job->absent_count;
    const pw_ensemble present = list_cases(cases + count, job->present, job->present_count, job);
    const pw_factor factor = {
        {{list_cases(cases, job->absent, count, job), job->mean}}, 1, take(&room, n)};
    double *vector = take(&room, n); /* first the read variance, and then the solver's */
    for (int64_t p = 0; p < n; p++) vector[p] = job->read_variance;

    pw_gram_job gram = {.read_variance = vector, .present = &present};
    gram.signal = take(&room, n);
    gram.projection = take(&room, count);
    gram.gram = take(&room, count * count);
    pw_status status = pw_gram(run, &factor, &gram);

    pw_capacitance q = {.matrix = gram.gram,
                        .term_count = 1,
                        .counts = {count},
                        .weights = {1 / sqrt((double)(count - 1))},
                        .centred = 1};
    if (status == PW_OK) status = pw_factor_capacitance(run, &q);

    pw_solver solver = {.q = &q,
                        .rounding = gram.rounding,
                        .pixels = n,
                        .columns = count,
                        .whitener = factor.whitener,
                        .signal = gram.signal,
                        .solution = job->solution,
                        .vector = vector,
                        .weights = room,
                        .projection = gram.projection,
                        .has_projection = 1,
                        .room = room + count};
    while (status == PW_OK && (status = pw_solve(run, &solver)) == PW_OK && solver.sweep)
        status = pw_project(run, &factor, solver.weights, solver.vector, solver.projection);
    job->passes = solver.passes;
    job->error = solver.error;
    return status;
}

pw_status pw_fit(pw_run *run, pw_fit_job *job) {
    if (!job || !job->absent || !job->present || job->absent_count < 2 || job->present_count < 1 ||
        job->pixels < 1)
        return PW_BAD_ARGUMENT;
    const int64_t count = job->absent_count;
    pw_case *cases = calloc((size_t)(count + job->present_count), sizeof *cases);
    double *room = pw_new_doubles(3 * job->pixels + count * (count + 2 + PW_SOLVER_ROOM));
    const pw_status status = cases && room ? fit_in(run, job, cases, room) : PW_NO_MEMORY;
    free(room);
    free(cases);
    return status;
}
