/* Several callers at once, and a call that another thread watches and stops.
 *
 * It runs under ThreadSanitizer, which reports a race whether or not it changed a result.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prewhiten.h"

enum { CALLERS = 3, THREADS = 3, TRIALS = 2, TURNS = 24 };

/* Inputs, which every caller shares. */
typedef struct {
    pw_ensemble ensemble;
    int64_t pixels;
    float *values;
    pw_case *cases;
    double *ones;
    int64_t *first_trial, *places;
    FILE *file;
} problem;

/* One caller. Each pass takes its outputs from `results`, so that one comparison covers them. */
typedef struct {
    const problem *input;
    pw_run run;
    double *results;
    int64_t used;
    pw_status status;
} caller;

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    if (!memory) abort();
    return memory;
}

static problem new_problem(int64_t count, int64_t side) {
    const int64_t n = side * side, step = sizeof(float);
    problem made = {.ensemble = {NULL, count, {1, side, side}}, .pixels = n, .file = tmpfile()};
    made.values = allocate(count * n, sizeof *made.values);
    made.ensemble.cases = made.cases = allocate(count, sizeof *made.cases);
    made.ones = allocate(count + n, sizeof *made.ones);
    made.first_trial = allocate(count + 1, sizeof *made.first_trial);
    made.places = allocate(count, sizeof *made.places);
    for (int64_t i = 0; i < count * n; i++) made.values[i] = (float)(i * i % 97);
    for (int64_t i = 0; i < count + n; i++) made.ones[i] = 1;
    for (int64_t l = 0; l < count; l++) {
        const pw_case one = {
            made.values + l * n, {n * step, side * step, step}, 1, 0, PW_FLOAT32, 0};
        made.cases[l] = one;
        made.first_trial[l + 1] = (l + 1) * TRIALS;
        made.places[l] = l * n * step;
    }
    if (!made.file || !fwrite(made.values, (size_t)(count * n * step), 1, made.file) ||
        fflush(made.file) != 0)
        abort();
    return made;
}

static void free_problem(problem *input) {
    free(input->values), free(input->cases), free(input->ones);
    free(input->first_trial), free(input->places);
    if (fclose(input->file) != 0) abort();
}

static caller new_caller(const problem *input) {
    const int64_t count = input->ensemble.count;
    caller made = {.input = input, .run = {.threads = THREADS}};
    made.results = allocate((count + 16) * (2 * count + input->pixels), sizeof *made.results);
    return made;
}

static double *take(caller *self, int64_t count) {
    self->used += count;
    return self->results + self->used - count;
}

static void note(caller *self, pw_status status) {
    if (self->status == PW_OK) self->status = status;
}

static void *make_every_pass(void *argument) {
    caller *self = argument;
    pw_run *run = &self->run;
    const problem *input = self->input;
    const pw_ensemble *cases = &input->ensemble;
    const int64_t n = input->pixels, count = cases->count, side = cases->shape[1];

    double *moments = take(self, 3 * n), *own = take(self, 2 * n);
    note(self, pw_moments(run, cases, moments, moments + n, moments + 2 * n));
    const pw_factor factor = {{{*cases, own}}, 1, own + n};
    for (int coarse = 0; coarse < 2; coarse++) {
        pw_gram_job job = {.read_variance = input->ones, .signal = input->ones, .coarse = coarse};
        job.projection = take(self, count);
        job.gram = take(self, count * count);
        note(self, pw_gram(run, &factor, &job));
        pw_capacitance q = {job.gram, 1, {count}, {0.1}, 1, {0}, 0};
        note(self, pw_factor_capacitance(run, &q));
    }
    double *vector = take(self, n);
    note(self, pw_project(run, &factor, input->ones, vector, take(self, count)));
    note(self, pw_apply_block(run, cases, cases, input->ones, take(self, count)));
    note(self, pw_score(run, cases, input->ones, 1, take(self, count)));
    note(self, pw_score_poisson(run, cases, input->ones, 1, input->first_trial, 1,
                                take(self, count * TRIALS)));

    double turns[2 * TURNS];
    for (int i = 0; i < 2 * TURNS; i++) turns[i] = i % 2 ? 0.8 : 0.6;
    const pw_turning turning = {input->values, 0, TURNS, {side, side}, {8, 8}, turns};
    note(self, pw_add_turned(run, &turning, take(self, n)));
    pw_file_rows rows = {.file = fileno(input->file), .count = count, .places = input->places};
    rows.length = n * (int64_t)sizeof(float);
    rows.target = (char *)take(self, count * n);
    note(self, pw_read_rows(run, &rows));
    return NULL;
}

static pthread_t start(void *(*work)(void *), caller *self) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, self) != 0) abort();
    return thread;
}

static int callers_agree_to_the_bit(const problem *input) {
    caller alone = new_caller(input), callers[CALLERS];
    pthread_t threads[CALLERS];
    make_every_pass(&alone);
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = new_caller(input);
        threads[i] = start(make_every_pass, &callers[i]);
    }
    int agree = alone.status == PW_OK;
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        agree &= callers[i].status == PW_OK && memcmp(callers[i].results, alone.results,
                                                      (size_t)alone.used * sizeof(double)) == 0;
        free(callers[i].results);
    }
    free(alone.results);
    return agree;
}

static void *go_on_until_stopped(void *argument) {
    caller *self = argument;
    while (self->status == PW_OK) {
        self->used = 0;
        make_every_pass(self);
    }
    return NULL;
}

/* As the header allows, another thread reads the progress and sets `stop`. */
static int a_watcher_stops_a_call(const problem *input) {
    caller watched = new_caller(input);
    pw_run *run = &watched.run;
    const pthread_t thread = start(go_on_until_stopped, &watched);
    while (!__sync_fetch_and_add(&run->steps, 0) || !__sync_fetch_and_add(&run->steps_done, 0))
        usleep(100);
    __sync_fetch_and_add(&run->stop, 1);
    pthread_join(thread, NULL);
    free(watched.results);
    return watched.status == PW_STOPPED;
}

int main(void) {
    /* Threads share out the pixels of the first, and the tiles of the second's Gram matrix. The
     * back ends differ only in their kernels, which share nothing, so the fastest stands for all.
     */
    problem inputs[2] = {new_problem(24, 190), new_problem(430, 16)};
    int failed = 0;
    for (int i = 0; i < 2; i++) {
        const int agree = callers_agree_to_the_bit(&inputs[i]);
        const int stops = a_watcher_stops_a_call(&inputs[i]);
        printf("input %d: callers %s; a call %s\n", i, agree ? "agree" : "DIFFER",
               stops ? "stops" : "DOES NOT STOP");
        failed += !agree + !stops;
        free_problem(&inputs[i]);
    }
    return failed != 0;
}
