/* Exact Poisson variates: several trials at once for a vector of pixels. */
#ifndef PW_POISSON_H
#define PW_POISSON_H

#include <math.h>

#include "elementary.h"
#include "kernels.h"
#include "random.h"

enum {
    BRIGHT_OCTAVE = 7, /* from 2^7 expected counts up, rejection is faster than inversion */
    CDF_LENGTH = 256,  /* at 2^7, a count of 256 is 11 standard deviations out */
    STEP_GROUP = 4     /* steps between two tests for the end of a loop */
};

/* Inversion: the count is the number of values of the distribution function below a uniform
 * number. The trials share one table, which goes only as far as the largest of them needs. */
static void draw_faint(vec expected, random_streams streams, int trials, vec *counts) {
    vec_bits ceiling = bits_splat(0); /* positive doubles are ordered as their bits are */
    for (int t = 0; t < trials; t++) {
        counts[t] = next_uniform(&streams);
        const vec_bits rise = bits_of(counts[t]) - ceiling;
        ceiling += rise & ((rise >> 63) - 1);
    }

    /* The excess of 2^-44 outweighs rounding, so that the table always passes 1. */
    vec cdf[CDF_LENGTH], term = vec_exp(-expected) * (1 + 0x1p-44), total = term;
    int length = 0;
    do {
        UNROLL
        for (int step = 0; step < STEP_GROUP; step++) {
            cdf[length++] = total;
            term *= expected * (1.0 / length);
            total += term;
        }
    } while (length < CDF_LENGTH &&
             vec_sum(from_integers(is_negative(total - from_bits(ceiling)))) > 0);

    for (int t = 0; t < trials; t += STEP_GROUP) {
        vec_bits below[STEP_GROUP];
        UNROLL
        for (int i = 0; i < STEP_GROUP; i++) below[i] = bits_splat(0);
        for (int k = 0; k < length; k++) {
            UNROLL
            for (int i = 0; i < STEP_GROUP; i++) below[i] += is_negative(cdf[k] - counts[t + i]);
        }
        UNROLL
        for (int i = 0; i < STEP_GROUP; i++) counts[t + i] = from_integers(below[i]);
    }
}

/* The hat function of transformed rejection (Hormann, Insurance: Mathematics and Economics 12(1),
 * 1993, algorithm PTRS), in that paper's names. */
typedef struct {
    vec mu, a, b, inverse_alpha;
} poisson_hat;

INLINE poisson_hat hat_for(vec expected) {
    double roots[LANES];
    vec_store(roots, expected);
    for (int lane = 0; lane < LANES; lane++) roots[lane] = sqrt(roots[lane]);
    const vec b = 0.931 + 2.53 * vec_load(roots);
    const poisson_hat hat = {expected, -0.059 + 0.02483 * b, b, 1.1239 + 1.1328 / (b - 3.4)};
    return hat;
}

/* One candidate for each lane, with its sign bit set if it is rejected. Lanes cannot branch, so
 * each takes the full test  V / (alpha (a / us^2 + b)) <= mu^k exp(-mu) / k!, with Stirling's
 * series for k! = Gamma(x). */
INLINE vec propose(const poisson_hat *hat, random_streams *streams) {
    const double two_pi = 6.283185307179586;
    const vec u = next_uniform(streams) - 0.5, v = next_uniform(streams);
    const vec inverse_us = 1 / (0.5 - vec_abs(u));
    const vec real = (2 * hat->a * inverse_us + hat->b) * u + hat->mu + 0.43;
    const vec k = ((real - 0.5) + ROUNDER) - ROUNDER; /* floor */

    const vec x = vec_abs(k) + 1, y = 1 / x;
    const vec stirling = y * (1.0 / 12 - y * y * (1.0 / 360 - y * y * (1.0 / 1260)));
    const vec height = v * hat->inverse_alpha, slope = hat->a * inverse_us * inverse_us + hat->b;
    const vec margin = (x - hat->mu) - k * vec_log_ratio(x, hat->mu) - stirling -
                       0.5 * vec_log_ratio(two_pi * x * height * height, slope * slope);
    return from_bits(bits_of(k) | is_negative(margin) << 63);
}

/* Trial t of a lane is the t-th candidate that it accepts. */
static void draw_bright(vec expected, random_streams streams, int trials, vec *counts) {
    const poisson_hat hat = hat_for(expected);
    double accepted[PW_MOST_TRIALS + STEP_GROUP][LANES];
    int filled[LANES] = {0};
    for (int unfinished = 1; unfinished;) {
        double candidates[STEP_GROUP][LANES];
        UNROLL
        for (int step = 0; step < STEP_GROUP; step++)
            vec_store(candidates[step], propose(&hat, &streams));
        unfinished = 0;
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            int next = filled[lane];
            UNROLL
            for (int step = 0; step < STEP_GROUP; step++) {
                uint64_t bits;
                memcpy(&bits, &candidates[step][lane], sizeof bits);
                memcpy(&accepted[next][lane], &bits, sizeof bits);
                next += (int)(~bits >> 63);
            }
            filled[lane] = next < trials ? next : trials;
            unfinished |= next < trials;
        }
    }
    memcpy(counts, accepted, (size_t)trials * sizeof *counts);
}

#endif
