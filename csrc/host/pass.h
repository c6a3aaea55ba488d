/* One pass over the data: its kernels, its threads, and its progress. */
#ifndef PW_PASS_H
#define PW_PASS_H

#include "offload.h"

enum { PW_CACHE_LINE = 64 };

typedef struct {
    pw_run *run;
    const pw_kernels *kernels;
    int64_t pixels; /* in a case */
    int workers;
    const pw_offload *offload; /* if not NULL, one worker hands the heavy kernels to it */
    pw_device *device;         /* the offload's state, while the worker runs */
} pw_pass;

/* The half-open range [first, end). */
typedef struct {
    int64_t first, end;
} pw_range;

static inline int64_t pw_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t pw_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t pw_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t pw_round_up(int64_t a, int64_t b) { return pw_divide_up(a, b) * b; }

/* Part `part` of `parts` nearly equal runs of `count` items. Shares that are fixed beforehand make
 * a result repeat to the last bit. */
static inline pw_range pw_share(int64_t count, int64_t part, int64_t parts) {
    const pw_range range = {count * part / parts, count * (part + 1) / parts};
    return range;
}

/* Run number `index` of `count` items that are cut into runs of `size`. */
static inline pw_range pw_cut(int64_t count, int64_t index, int64_t size) {
    const pw_range range = {index * size, pw_min((index + 1) * size, count)};
    return range;
}

static inline pw_range pw_all(int64_t count) { return pw_cut(count, 0, count); }

/* Check the arguments and find the kernels. */
pw_status pw_find_kernels(pw_pass *pass, pw_run *run);
/* The same for a pass over cases. Only a heavy pass is offloaded. */
typedef enum { PW_LIGHT, PW_HEAVY } pw_weight;
pw_status pw_begin(pw_pass *pass, pw_run *run, const pw_ensemble *ensemble, pw_weight weight);
/* The same for a heavy pass over a factor; `columns` receives its L. */
pw_status pw_begin_factor(pw_pass *pass, pw_run *run, const pw_factor *factor, int64_t *columns);

/* Choose the number of workers for a job of `steps` steps, which costs about as much as reading
 * `cost` values. */
void pw_plan(pw_pass *pass, int64_t steps, double cost);

/* Start the progress again, from none of `steps`. Another thread may be reading it. */
void pw_count_steps(const pw_pass *pass, int64_t steps);

/* Use fewer workers, if need be, so that their blocks of `width` pixels, at `copies` doubles for
 * each value, take little memory beside the factor's cases. */
void pw_bound_memory(pw_pass *pass, const pw_factor *factor, int64_t columns, int64_t width,
                     double copies);

/* Run work(job, 0), work(job, 1) ... on one thread each, and return the first failure. */
pw_status pw_run_workers(pw_pass *pass, pw_status (*work)(void *job, int worker), void *job);

/* PW_STOPPED once the caller has asked for that, or the failure of an offload. pw_step also counts
 * one step as done. */
pw_status pw_check_stop(const pw_pass *pass);
pw_status pw_step(const pw_pass *pass);

/* Whether two ensembles are complete, and their cases have one shape. */
int pw_are_alike(const pw_ensemble *one, const pw_ensemble *other);

/* Zeroed doubles that start on a cache line, to be given to free(); NULL if there is no room. */
double *pw_new_doubles(int64_t count);

#endif
