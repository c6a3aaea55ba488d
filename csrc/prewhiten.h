/* libprewhiten: the Woodbury solve and its passes over the data, scoring, and noise trials.
 *
 * The library keeps nothing between calls but its count of SPEs, never prints or exits, and joins
 * its threads before it returns, so it may be called from several threads and after fork. It reads
 * the cases where they lie, one block of pixels at a time. pw_moments, pw_gram, pw_project and
 * pw_score give sums over pixels or a value for each pixel, so a caller may also cut the pixels
 * into parts, and make one call for each.
 *
 * Below, n is the number of pixels in a case, counted over all its frames.
 */
#ifndef PREWHITEN_H
#define PREWHITEN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The Python binding parses this part, so it has no preprocessor lines. */
/* BEGIN INTERFACE */

typedef enum {
    PW_OK,
    PW_BAD_ARGUMENT,
    PW_NO_BACKEND, /* this CPU or this build lacks the named back end */
    PW_NO_MEMORY,
    PW_STOPPED,             /* pw_run.stop was set; the outputs are incomplete */
    PW_NOT_A_COUNT,         /* an expected count is not between -0.001 and 1e15 */
    PW_SPU_REFUSED,         /* libspe2 would not create a context or load the program */
    PW_SPU_STOPPED,         /* the SPU program stopped before its work was done */
    PW_SPU_BAD_INSTRUCTION, /* it halted, or met an invalid instruction or channel */
    PW_SPU_BAD_DMA,
    PW_SPU_SYSTEM_ERROR, /* a fatal, callback or isolation error */
    PW_NOT_READ,         /* a file ended early, or the system refused to read it */
    PW_NOT_DEFINITE      /* a matrix has no Cholesky factor, or is not finite */
} pw_status;

const char *pw_status_text(pw_status status);

/* The back ends that this CPU can run, fastest first; NULL past the last. */
const char *pw_backend_name(int32_t index);

/* Why the first of them is the fastest on offer. */
const char *pw_backend_note(void);

/* How to run one call. While it runs, another thread may set `stop` and read the progress. */
typedef struct {
    const char *backend; /* NULL for the fastest */
    int32_t threads; /* at most this many; small jobs use fewer. "spu" uses every usable SPE.  */
    int32_t stop;
    int32_t steps_done;
    int32_t steps;
} pw_run;

typedef enum {
    PW_FLOAT64,
    PW_FLOAT32,
    PW_INT8,
    PW_UINT8,
    PW_INT16,
    PW_UINT16,
    PW_INT32,
    PW_UINT32,
    PW_INT64,
    PW_UINT64
} pw_type;

/* Where one case lies, at any alignment. A pixel's value is stored * scale + offset. */
typedef struct {
    const void *data;
    int64_t strides[3]; /* bytes to the next frame, row and column */
    double scale;
    double offset;
    int32_t type;    /* a pw_type */
    int32_t swapped; /* nonzero if the byte order is not this machine's */
} pw_case;

typedef struct {
    const pw_case *cases;
    int64_t count;
    int64_t shape[3]; /* frames, rows, columns */
} pw_ensemble;

/* The mean of each pixel, as the sum of `mean` and the far smaller `mean_low`: the extra digits
 * keep a faint signal that is the difference of two bright means. Unless it is NULL, `scatter`
 * receives the sum of squares about the mean. All three have length n. */
pw_status pw_moments(pw_run *run, const pw_ensemble *ensemble, double *mean, double *mean_low,
                     double *scatter);

/* One source of variability: cases, each taken about their common mean. */
typedef struct {
    pw_ensemble ensemble;
    double *mean; /* n */
} pw_term;

enum { PW_MOST_TERMS = 2 };

/* The n x L matrix B with a column  whitener * (case - mean)  for each case of each term. */
typedef struct {
    pw_term terms[PW_MOST_TERMS];
    int32_t term_count;
    double *whitener; /* n: the diagonal of D^(-1/2) */
} pw_factor;

typedef struct {
    /* If not NULL (n), the pass first fills in the factor: the means, and
     * whitener = (read_variance + the first term's mean)^(-1/2). */
    const double *read_variance;
    /* If not NULL, and then only with `read_variance`, the pass also fills in `signal`: the mean of
     * these cases less the first term's. */
    const pw_ensemble *present;
    double *signal;     /* n, or NULL for zero */
    double *projection; /* L; B'(whitener * signal) is added to it */
    /* In: nonzero to accept B'B from 16-bit products. Out: nonzero if it was computed so. */
    int32_t coarse;
    /* Out: the error that rounding adds to B'B, about, as a fraction of its diagonal. */
    double rounding;
    double *gram; /* L x L; B'B is added to its lower triangle */
} pw_gram_job;

/* Centre, whiten and multiply in one pass over the cases. */
pw_status pw_gram(pw_run *run, const pw_factor *factor, pw_gram_job *job);

/* Both projections in one pass: subtract B weights from `vector` (n), then add B' vector to
 * `projection`. `weights` and `projection` have length L. Either may be NULL, to skip its part. */
pw_status pw_project(pw_run *run, const pw_factor *factor, const double *weights, double *vector,
                     double *projection);

/* The small matrix of the Woodbury identity, Q = I + W G W, where G is a Gram matrix and the
 * diagonal W gives each term's columns their weight. */
typedef struct {
    double *matrix; /* L x L; its lower triangle holds G, and then Q's Cholesky factor */
    int32_t term_count;
    int64_t counts[PW_MOST_TERMS]; /* their sum is L */
    double weights[PW_MOST_TERMS];
    /* Nonzero if each term's columns sum to zero. Q's eigenvalue for a constant over the term is
     * then exactly 1, which a coarse G would get wrong. So the term's entry of `diagonals` is added
     * to that eigenvalue, and solutions are kept at zero mean. */
    int32_t centred;
    double diagonals[PW_MOST_TERMS]; /* out: the mean of each term's diagonal entries in W G W */
    double greatest;                 /* out: the greatest of all those entries */
} pw_capacitance;

pw_status pw_factor_capacitance(pw_run *run, pw_capacitance *q);

/* The arguments that a solver wants pw_project to get, besides its `vector`. */
typedef enum {
    PW_SOLVED = 0,
    PW_SUBTRACT = 1, /* `weights` */
    PW_PROJECT = 2,  /* `projection` */
    PW_SUBTRACT_AND_PROJECT = 3
} pw_sweep;

enum { PW_SOLVER_ROOM = 5 };

/* solution = K^-1 signal, where K = D^(1/2) (I + B W W B') D^(1/2).
 *
 * If q is centred, its G is B'B. Otherwise G is BB', which is n x n, and q has a single term. */
typedef struct {
    const pw_capacitance *q; /* factored */
    double rounding;         /* of G; see pw_gram_job */
    int64_t pixels, columns; /* n and L */
    const double *whitener, *signal;
    double *solution, *vector;    /* n */
    double *weights, *projection; /* L */
    double *room;                 /* PW_SOLVER_ROOM doubles for each row of Q */
    int32_t has_projection;       /* nonzero if `projection` starts as the Gram pass left it */

    int32_t sweep; /* a pw_sweep; PW_SOLVED to begin */
    int32_t passes, is_converged;
    double error; /* estimated, relative */
    /* If G is BB', the relative change of the whitened signal that would make the solution exact.
     * Otherwise infinite, since `error` then leaves out what the signal's rounding causes. */
    double misfit;
    double scale, greatest_whitener, signal_squares, energy; /* the solver's own */
} pw_solver;

/* Take one step. Until solver->sweep is PW_SOLVED, make that sweep and call again. The sweeps are
 * left to the caller, who may share them among machines or read the cases from disk. */
pw_status pw_solve(pw_run *run, pw_solver *solver);

/* The Hotelling template of noiseless cases that lie one after another, in this machine's byte
 * order: pw_gram, pw_factor_capacitance and pw_solve in one call. PW_OK does not vouch for the
 * template: check `error`, which is below 1e-8 for a sound one. */
typedef struct {
    const void *absent, *present;
    double *solution, *mean; /* n: the template; the mean absent case */
    int64_t absent_count, present_count, pixels;
    int32_t type; /* a pw_type */
    double read_variance;
    int32_t passes; /* out */
    double error;   /* out: as the solver's; infinite if the signal is zero or not finite */
} pw_fit_job;

pw_status pw_fit(pw_run *run, pw_fit_job *job);

/* Form a block of the inverse covariance tile by tile, and apply it without keeping it:
 *
 *     result[i] += sum over j of (left case i . right case j) vector[j]
 *
 * For the paper's T(j, j'), a "case" here is one pixel's L coefficients: a row of B_j Q^-1 on the
 * left, and of B_j' on the right. */
pw_status pw_apply_block(pw_run *run, const pw_ensemble *left, const pw_ensemble *right,
                         const double *vector, double *result);

/* scores[k][l] = templates[k] . case l, for `template_count` templates of length n. */
pw_status pw_score(pw_run *run, const pw_ensemble *ensemble, const double *templates,
                   int64_t template_count, double *scores);

/* Score Poisson draws from cases of expected counts. Case l has the trials t from first_trial[l]
 * up to first_trial[l + 1], and scores[t - first_trial[0]][k] = templates[k] . draw t. The draws
 * depend on the seed and the numbers of the trials, and not on the threads or the back end. */
pw_status pw_score_poisson(pw_run *run, const pw_ensemble *ensemble, const double *templates,
                           int64_t template_count, const int64_t *first_trial, uint64_t seed,
                           double *scores);

/* Frames, each to be turned about one centre, from the column axis towards the row axis. */
typedef struct {
    const float *frames;
    int64_t frame_stride; /* values to the next frame; 0 if one image stands for all */
    int64_t count;
    int64_t shape[2];    /* rows, columns */
    double centre[2];    /* row, column */
    const double *turns; /* count x 2: the cosine and the sine of each angle */
} pw_turning;

/* Add the turned frames to `sum`, by bilinear interpolation. Outside its edges a frame is zero. */
pw_status pw_add_turned(pw_run *run, const pw_turning *turning, double *sum);

/* Runs of equal length from an open file, such as the same pixels of every case. */
typedef struct {
    int32_t file;
    int32_t error; /* out, with PW_NOT_READ: errno, or 0 if the file ended early */
    int64_t count;
    int64_t length;        /* bytes */
    const int64_t *places; /* count: where each run starts in the file */
    char *target;          /* count x length */
} pw_file_rows;

pw_status pw_read_rows(pw_run *run, pw_file_rows *rows);

/* END INTERFACE */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
