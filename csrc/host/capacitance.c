/* Forming and factoring Q, and solving with it.
 *
 * Workers claim the strips of rows in order. A strip needs all those above it, so each worker
 * follows just behind the one before. Who takes which strip does not change the result.
 */
#include "capacitance.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    pw_pass pass;
    pw_capacitance *q;
    int64_t size;
    int32_t claimed, finished; /* strips */
    int32_t has_failed;
    pthread_mutex_t lock;
    pthread_cond_t changed; /* `finished` or `has_failed` */
} factoring;

int64_t pw_size_of(const pw_capacitance *q) {
    if (!q || !q->matrix || q->term_count < 1 || q->term_count > PW_MOST_TERMS) return 0;
    int64_t size = 0;
    for (int t = 0; t < q->term_count; t++) {
        if (q->counts[t] < 1) return 0;
        size += q->counts[t];
    }
    return size;
}

static void measure_diagonal(pw_capacitance *q, int64_t size) {
    const double *entry = q->matrix;
    q->greatest = 0;
    for (int t = 0; t < q->term_count; t++) {
        double sum = 0;
        for (int64_t l = 0; l < q->counts[t]; l++, entry += size + 1) {
            const double value = *entry * q->weights[t] * q->weights[t];
            sum += value;
            if (value > q->greatest) q->greatest = value;
        }
        q->diagonals[t] = sum / (double)q->counts[t];
    }
}

/* Turn one row of G into that of Q. */
static void form_row(const pw_capacitance *q, int64_t size, int64_t row) {
    double *values = q->matrix + row * size;
    int own = 0; /* the row's term */
    for (int64_t first = 0; own + 1 < PW_MOST_TERMS && row >= first + q->counts[own];)
        first += q->counts[own++];
    for (int64_t t = 0, first = 0; t <= own; first += q->counts[t++]) {
        const double weight = q->weights[own] * q->weights[t];
        const double lift = t == own && q->centred ? q->diagonals[t] / (double)q->counts[t] : 0;
        const int64_t end = pw_min(first + q->counts[t], row + 1);
        for (int64_t k = first; k < end; k++) values[k] = values[k] * weight + lift;
    }
    values[row] += 1;
}

static int32_t read_shared(int32_t *value) { return __sync_fetch_and_add(value, 0); }

static void announce(factoring *job, int32_t *count) {
    pthread_mutex_lock(&job->lock);
    __sync_fetch_and_add(count, 1);
    pthread_cond_broadcast(&job->changed);
    pthread_mutex_unlock(&job->lock);
}

/* Until more than `used` strips are finished, or a worker fails. Yielding instead of sleeping would
 * give a busy core away for a whole time slice at every strip. */
static void wait_for_strips(factoring *job, int32_t used) {
    pthread_mutex_lock(&job->lock);
    while (read_shared(&job->finished) == used && !read_shared(&job->has_failed))
        pthread_cond_wait(&job->changed, &job->lock);
    pthread_mutex_unlock(&job->lock);
}

static pw_status factor_strip(factoring *job, int32_t index, double *entries) {
    const pw_cholesky_kernels *kernels = job->pass.kernels->cholesky;
    const pw_range rows = pw_cut(job->size, index, kernels->strip_rows);
    const pw_strip strip = {job->q->matrix, job->size, rows.first, rows.end, entries};
    for (int64_t row = rows.first; row < rows.end; row++) form_row(job->q, job->size, row);
    kernels->load(&strip);
    for (int32_t used = 0; used < index;) {
        wait_for_strips(job, used);
        if (read_shared(&job->has_failed)) return PW_OK; /* the one that failed says why */
        const int32_t ready = read_shared(&job->finished);
        kernels->substitute(&strip, used * kernels->strip_rows, ready * kernels->strip_rows);
        used = ready;
    }
    if (!kernels->finish(&strip)) return PW_NOT_DEFINITE;
    announce(job, &job->finished);
    return pw_step(&job->pass);
}

static pw_status factor_strips(void *argument, int worker) {
    factoring *job = argument;
    const int64_t rows = job->pass.kernels->cholesky->strip_rows;
    double *entries = pw_new_doubles(job->size * rows);
    pw_status status = entries ? PW_OK : PW_NO_MEMORY;
    (void)worker;
    while (status == PW_OK && !read_shared(&job->has_failed)) {
        const int32_t index = __sync_fetch_and_add(&job->claimed, 1);
        if (index * rows >= job->size) break;
        status = factor_strip(job, index, entries);
    }
    if (status != PW_OK) announce(job, &job->has_failed);
    free(entries);
    return status;
}

pw_status pw_factor_capacitance(pw_run *run, pw_capacitance *q) {
    factoring job = {.q = q,
                     .size = pw_size_of(q),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    pw_status status = job.size ? pw_find_kernels(&job.pass, run) : PW_BAD_ARGUMENT;
    if (status != PW_OK) return status;
    measure_diagonal(q, job.size);
    const double size = (double)job.size;
    pw_plan(&job.pass, pw_divide_up(job.size, job.pass.kernels->cholesky->strip_rows),
            size * size * (4 + size / 64));
    status = pw_run_workers(&job.pass, factor_strips, &job);
    pthread_cond_destroy(&job.changed);
    pthread_mutex_destroy(&job.lock);
    return status;
}

static void centre(const pw_capacitance *q, double *vector) {
    const int64_t terms = q->centred ? pw_min(q->term_count, PW_MOST_TERMS) : 0;
    for (int t = 0; t < terms; vector += q->counts[t++]) {
        double sum = 0;
        for (int64_t l = 0; l < q->counts[t]; l++) sum += vector[l];
        for (int64_t l = 0; l < q->counts[t]; l++) vector[l] -= sum / (double)q->counts[t];
    }
}

pw_status pw_solve_capacitance(pw_run *run, const pw_capacitance *q, const double *right,
                               double *solution) {
    pw_pass pass;
    const int64_t size = pw_size_of(q);
    const pw_status status = pw_find_kernels(&pass, run);
    if (status != PW_OK) return status;
    for (int64_t l = 0; l < size; l++) solution[l] = right[l];
    centre(q, solution);
    pass.kernels->cholesky->solve(q->matrix, size, solution);
    centre(q, solution);
    return PW_OK;
}
