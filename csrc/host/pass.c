#include "pass.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backends.h"
#include "threads.h"

/* Starting a thread takes about as long as reading this many values. */
static const double THREAD_COST = 1e5;
static const size_t HUGE_PAGE = 1 << 21;

static int is_valid(const pw_ensemble *ensemble) {
    if (!ensemble || !ensemble->cases || ensemble->count < 1) return 0;
    for (int axis = 0; axis < 3; axis++) {
        if (ensemble->shape[axis] < 1) return 0;
    }
    for (int64_t l = 0; l < ensemble->count; l++) {
        const pw_case *one = &ensemble->cases[l];
        if (!one->data || one->type < PW_FLOAT64 || one->type > PW_UINT64) return 0;
    }
    return 1;
}

static pw_status begin(pw_pass *pass, pw_run *run, int64_t pixels, pw_weight weight) {
    if (!run || run->threads < 1) return PW_BAD_ARGUMENT;
    const pw_backend backend = pw_find_backend(run->backend);
    const pw_pass begun = {.run = run,
                           .kernels = backend.kernels,
                           .pixels = pixels,
                           .workers = 1,
                           .offload = weight == PW_HEAVY ? backend.offload : NULL};
    *pass = begun;
    return backend.kernels ? PW_OK : PW_NO_BACKEND;
}

pw_status pw_find_kernels(pw_pass *pass, pw_run *run) { return begin(pass, run, 0, PW_LIGHT); }

pw_status pw_begin(pw_pass *pass, pw_run *run, const pw_ensemble *ensemble, pw_weight weight) {
    if (!is_valid(ensemble)) return PW_BAD_ARGUMENT;
    return begin(pass, run, ensemble->shape[0] * ensemble->shape[1] * ensemble->shape[2], weight);
}

int pw_are_alike(const pw_ensemble *one, const pw_ensemble *other) {
    return is_valid(one) && is_valid(other) &&
           memcmp(one->shape, other->shape, sizeof one->shape) == 0;
}

pw_status pw_begin_factor(pw_pass *pass, pw_run *run, const pw_factor *factor, int64_t *columns) {
    if (!factor || !factor->whitener || factor->term_count < 1 ||
        factor->term_count > PW_MOST_TERMS)
        return PW_BAD_ARGUMENT;
    *columns = 0;
    for (int t = 0; t < factor->term_count; t++) {
        const pw_term *term = &factor->terms[t];
        if (!term->mean || !pw_are_alike(&term->ensemble, &factor->terms[0].ensemble))
            return PW_BAD_ARGUMENT;
        *columns += term->ensemble.count;
    }
    return pw_begin(pass, run, &factor->terms[0].ensemble, PW_HEAVY);
}

void pw_count_steps(const pw_pass *pass, int64_t steps) {
    __sync_lock_test_and_set(&pass->run->steps_done, 0);
    __sync_lock_test_and_set(&pass->run->steps, (int32_t)pw_min(steps, INT32_MAX));
}

void pw_plan(pw_pass *pass, int64_t steps, double cost) {
    const int64_t worthwhile = pass->offload ? 1 : 1 + (int64_t)(cost / (2 * THREAD_COST));
    pass->workers = (int)pw_min(pw_min(pass->run->threads, steps), worthwhile);
    pw_count_steps(pass, steps);
}

void pw_bound_memory(pw_pass *pass, const pw_factor *factor, int64_t columns, int64_t width,
                     double copies) {
    /* In bytes for each column: a sixteenth of the input, what the L x L matrix takes, or 16 MiB.
     */
    const int64_t stored =
        pass->pixels * pw_type_size((pw_type)factor->terms[0].ensemble.cases->type);
    const int64_t room = pw_max(pw_max(stored / 16, 8 * columns), (16 << 20) / columns);
    const int64_t each = (int64_t)(8 * copies * (double)width);
    pass->workers = (int)pw_min(pass->workers, pw_max(1, room / each));
}

pw_status pw_run_workers(pw_pass *pass, pw_status (*work)(void *job, int worker), void *job) {
    if (!pass->offload) return pw_run_on_threads(pass->workers, work, job);
    pass->device = pass->offload->open();
    if (!pass->device) return PW_NO_MEMORY;
    pw_status status = pass->offload->status(pass->device);
    if (status == PW_OK) status = work(job, 0);
    pass->offload->close(pass->device);
    pass->device = NULL;
    return status;
}

pw_status pw_check_stop(const pw_pass *pass) {
    const pw_status failure = pass->device ? pass->offload->status(pass->device) : PW_OK;
    if (failure != PW_OK) return failure;
    return __sync_fetch_and_add(&pass->run->stop, 0) ? PW_STOPPED : PW_OK;
}

pw_status pw_step(const pw_pass *pass) {
    __sync_fetch_and_add(&pass->run->steps_done, 1);
    return pw_check_stop(pass);
}

double *pw_new_doubles(int64_t count) {
    void *memory = NULL;
    if ((uint64_t)count > SIZE_MAX / sizeof(double)) return NULL;
    const size_t bytes = (size_t)count * sizeof(double);
    const int is_large = bytes >= 2 * HUGE_PAGE;
    if (posix_memalign(&memory, is_large ? HUGE_PAGE : PW_CACHE_LINE, bytes) != 0) return NULL;
#ifdef MADV_HUGEPAGE /* spares a fault for every page; only advice, so it may fail */
    if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memset(memory, 0, bytes);
}
