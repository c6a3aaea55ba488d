/* Solving (I + BB') x = s by conjugate gradients, where B is weighted and s whitened.
 *
 * By cases, this is the Woodbury identity: with Q = I + B'B and Q y = B's, x = s - B y. Each sweep
 * moves x itself, and finds the residual B'x - y of the x that it stored. The rounding in s - B y
 * thus acts as a change in s, and costs no digits even where x is far smaller.
 *
 * By pixels, Q = I + BB' and y = x.
 *
 * The factored Q is the preconditioner. An exact one leaves nothing to do but check, and a coarse
 * one takes a few passes.
 */
#include <math.h>
#include <string.h>

#include "capacitance.h"

enum { MOST_PASSES = 12 }; /* by now an exact Gram matrix would have been cheaper */
static const double TOLERANCE = 3e-11;

/* The solver's room, as vectors of Q's size. Until the end, `solution` holds the best x. */
typedef struct {
    pw_solver *solver;
    pw_run *run;
    int by_cases;
    int64_t size;
    double *y, *direction, *residual, *trial_residual, *correction;
} iteration;

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static void copy(double *target, const double *source, int64_t count) {
    memcpy(target, source, (size_t)count * sizeof *target);
}

static void weigh(const pw_capacitance *q, const double *coefficients, double *weighted) {
    for (int64_t t = 0, l = 0; t < q->term_count; t++) {
        for (const int64_t end = l + q->counts[t]; l < end; l++)
            weighted[l] = coefficients[l] * q->weights[t];
    }
}

static void ask_for(pw_solver *solver, pw_sweep sweep) {
    solver->sweep = sweep;
    if (sweep & PW_PROJECT)
        memset(solver->projection, 0, (size_t)solver->columns * sizeof *solver->projection);
}

/* A power of two brings s near 1, which keeps squares in range. */
static void measure_signal(pw_solver *solver) {
    double largest = 0, whitener = 0;
    for (int64_t p = 0; p < solver->pixels; p++) {
        const double value = fabs(solver->signal[p] * solver->whitener[p]);
        largest = value > largest ? value : largest;
        whitener = solver->whitener[p] > whitener ? solver->whitener[p] : whitener;
    }
    int exponent = 0;
    frexp(largest, &exponent);
    solver->scale = ldexp(1, (int)pw_min(-exponent, 1000));
    solver->greatest_whitener = whitener;
}

static void load_signal(const pw_solver *solver, double *s) {
    const double scale = solver->scale;
    for (int64_t p = 0; p < solver->pixels; p++)
        s[p] = solver->signal[p] * solver->whitener[p] * scale;
}

/* What errors of x are relative to. At worst, they all fall where the whitener is greatest, and
 * weigh most in the solution. The floor keeps one nearly noiseless pixel from asking for the
 * impossible. */
static double size_of(const pw_solver *solver, const double *x) {
    const double share = 1 / solver->greatest_whitener;
    double squares = 0, weighted = 0;
    for (int64_t p = 0; p < solver->pixels; p++) {
        const double value = x[p] * (solver->whitener[p] * share);
        squares += x[p] * x[p];
        weighted += value * value;
    }
    return fmax(sqrt(weighted), 0.01 * sqrt(squares));
}

/* A bound on the error of x. Q's eigenvalues may be off by `doubt`. */
static double error_of(const iteration *it, double energy) {
    const double doubt = it->solver->rounding * it->solver->q->greatest;
    const double squares = dot(it->correction, it->correction, it->size);
    /* By cases, the squared error is at most r'Q^-1 r. By pixels, the error is Q^-1 r. */
    return it->by_cases ? sqrt(fabs(energy) + doubt * (1 + doubt) * squares)
                        : (1 + doubt) * sqrt(squares);
}

static void trial_y(const iteration *it, double *target) {
    for (int64_t i = 0; i < it->size; i++) target[i] = it->y[i] + it->direction[i];
}

/* Ask for the sweep that leads to the residual at y + direction. */
static void try_direction(const iteration *it) {
    pw_solver *solver = it->solver;
    if (it->by_cases) {
        weigh(solver->q, it->direction, solver->weights);
        copy(solver->vector, solver->solution, solver->pixels);
    } else {
        trial_y(it, solver->vector);
    }
    ask_for(solver, it->by_cases ? PW_SUBTRACT_AND_PROJECT : PW_PROJECT);
}

/* By pixels, the residual s - y - B (B'y) takes a second sweep. */
static void ask_for_residual(const iteration *it) {
    pw_solver *solver = it->solver;
    const double weight = solver->q->weights[0];
    for (int64_t l = 0; l < solver->columns; l++)
        solver->weights[l] = solver->projection[l] * weight * weight;
    load_signal(solver, it->trial_residual);
    for (int64_t p = 0; p < it->size; p++)
        solver->vector[p] = it->trial_residual[p] - solver->vector[p];
    ask_for(solver, PW_SUBTRACT);
}

/* Start from y = 0, in the direction that solves the factored system. */
static pw_status start(const iteration *it, double projection_scale) {
    pw_solver *solver = it->solver;
    load_signal(solver, solver->solution);
    if (it->by_cases) {
        weigh(solver->q, solver->projection, it->residual);
        for (int64_t l = 0; l < it->size; l++) it->residual[l] *= projection_scale;
    } else {
        copy(it->residual, solver->solution, it->size);
        solver->signal_squares = dot(it->residual, it->residual, it->size);
    }
    memset(it->y, 0, (size_t)it->size * sizeof *it->y);
    const pw_status status = pw_solve_capacitance(it->run, solver->q, it->residual, it->direction);
    try_direction(it);
    return status;
}

/* Move y and the residual along the direction, and leave their x in solver->vector. */
static void take_step(const iteration *it) {
    const pw_solver *solver = it->solver;
    double *x = solver->vector, *trial = it->trial_residual;
    if (it->by_cases) {
        weigh(solver->q, solver->projection, trial);
        for (int64_t l = 0; l < it->size; l++) trial[l] -= it->y[l] + it->direction[l];
    } else {
        copy(trial, x, it->size);
        trial_y(it, x);
    }
    /* The best step is (1 + extra) times the trial. Measuring from the trial keeps its digits. */
    double curvature = 0; /* p'Qp */
    for (int64_t i = 0; i < it->size; i++)
        curvature += it->direction[i] * (it->residual[i] - trial[i]);
    const double extra = solver->passes > 0 && curvature > 0 ? solver->energy / curvature - 1 : 0;
    for (int64_t i = 0; i < it->size; i++) {
        it->y[i] += (1 + extra) * it->direction[i];
        it->residual[i] = trial[i] + extra * (trial[i] - it->residual[i]);
    }
    for (int64_t p = 0; extra != 0 && p < solver->pixels; p++)
        x[p] += extra * (x[p] - solver->solution[p]);
}

static void finish(pw_solver *solver, const double *x) {
    const double unit = 1 / solver->scale;
    for (int64_t p = 0; p < solver->pixels; p++)
        solver->solution[p] = x[p] * solver->whitener[p] * unit;
    solver->is_converged = solver->error <= TOLERANCE;
    solver->sweep = PW_SOLVED;
}

/* Judge the trial, and then stop or try the next direction. */
static pw_status advance(const iteration *it) {
    pw_solver *solver = it->solver;
    take_step(it);
    const pw_status status = pw_solve_capacitance(it->run, solver->q, it->residual, it->correction);
    const double energy = dot(it->residual, it->correction, it->size);
    const double error = error_of(it, energy) / size_of(solver, solver->vector);
    const int is_better = error < solver->error;
    if (is_better) solver->error = error;
    if (is_better && !it->by_cases)
        solver->misfit = sqrt(dot(it->residual, it->residual, it->size) / solver->signal_squares);
    if (++solver->passes == MOST_PASSES || error <= TOLERANCE || !is_better) {
        finish(solver, is_better ? solver->vector : solver->solution);
        return status;
    }
    const double kept = solver->passes > 1 ? energy / solver->energy : 0;
    for (int64_t i = 0; i < it->size; i++)
        it->direction[i] = it->correction[i] + kept * it->direction[i];
    solver->energy = energy;
    copy(solver->solution, solver->vector, solver->pixels);
    try_direction(it);
    return status;
}

static int is_complete(const pw_solver *solver) {
    return solver && solver->whitener && solver->signal && solver->solution && solver->vector &&
           solver->weights && solver->projection && solver->room && pw_size_of(solver->q) > 0 &&
           solver->pixels > 0 && solver->columns > 0 &&
           pw_size_of(solver->q) == (solver->q->centred ? solver->columns : solver->pixels);
}

pw_status pw_solve(pw_run *run, pw_solver *solver) {
    if (!is_complete(solver)) return PW_BAD_ARGUMENT;
    const int64_t size = pw_size_of(solver->q);
    double *room = solver->room;
    const iteration it = {solver,         run,         solver->q->centred, size,
                          room,           room + size, room + 2 * size,    room + 3 * size,
                          room + 4 * size};
    if (solver->sweep & PW_SUBTRACT) return advance(&it);
    if (solver->sweep == PW_PROJECT) {
        if (it.by_cases) return start(&it, 1);
        ask_for_residual(&it);
        return PW_OK;
    }
    solver->passes = 0;
    solver->error = solver->misfit = HUGE_VAL;
    measure_signal(solver);
    if (solver->has_projection || !it.by_cases) return start(&it, solver->scale);
    load_signal(solver, solver->vector);
    ask_for(solver, PW_PROJECT);
    return PW_OK;
}
