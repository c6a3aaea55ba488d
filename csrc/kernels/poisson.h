/* Exact Poisson variates: several trials at once for a strip of pixels.
 *
 * Each step of a draw waits for the one before, so a strip is several vectors that move in step.
 */
#ifndef PW_POISSON_H
#define PW_POISSON_H

#include <math.h>

#include "elementary.h"
#include "kernels.h"
#include "random.h"

enum {
    STRIP = 4, /* vectors */
    STRIP_PIXELS = STRIP * LANES,
    BRIGHT_OCTAVE = 6, /* from 2^6 expected counts up, rejection is faster than inversion */
    CDF_LENGTH = 160   /* at 2^6, a count of 160 is 12 standard deviations out */
};

#define EACH_VECTOR                                                                                \
    UNROLL                                                                                         \
    for (int v = 0; v < STRIP; v++)

typedef struct {
    vec expected[STRIP];
    random_streams streams[STRIP];
    vec counts[PW_MOST_TRIALS][STRIP];
} poisson_strip;

/* Inversion: the count is the number of values of the distribution function below a uniform
 * number. The trials share one table, which goes only as far as the largest of them needs. */
static void draw_faint(poisson_strip *strip, int trials) {
    random_streams streams[STRIP];
    vec ceiling[STRIP], term[STRIP], total[STRIP], cdf[CDF_LENGTH][STRIP];
    EACH_VECTOR {
        streams[v] = strip->streams[v];
        ceiling[v] = vec_splat(0);
        /* The excess of 2^-44 outweighs rounding, so that the table always passes 1. */
        total[v] = term[v] = vec_exp(-strip->expected[v]) * (1 + 0x1p-44);
    }
    for (int t = 0; t < trials; t++) {
        EACH_VECTOR {
            strip->counts[t][v] = next_uniform(&streams[v]);
            ceiling[v] = vec_max(ceiling[v], strip->counts[t][v]);
        }
    }

    int length = 0;
    for (int is_short = 1; is_short && length < CDF_LENGTH; length++) {
        vec_bits short_lanes = bits_splat(0);
        EACH_VECTOR {
            cdf[length][v] = total[v];
            term[v] *= strip->expected[v] * (1.0 / (length + 1));
            total[v] += term[v];
            short_lanes |= bits_of(total[v] - ceiling[v]);
        }
        is_short = vec_any_negative(from_bits(short_lanes));
    }

    for (int t = 0; t < trials; t++) {
        vec_bits below[STRIP];
        EACH_VECTOR below[v] = bits_splat(0);
        for (int k = 0; k < length; k++) {
            EACH_VECTOR below[v] += is_negative(cdf[k][v] - strip->counts[t][v]);
        }
        EACH_VECTOR strip->counts[t][v] = from_integers(below[v]);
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

/* One candidate k for each pixel, with its sign bit set if it is rejected. Lanes cannot branch, so
 * each takes the full test  V / (alpha (a / us^2 + b)) <= mu^k exp(-mu) / k!, with Stirling's
 * series for k! = Gamma(x). */
INLINE void propose(const poisson_hat *hats, random_streams *streams, vec *candidates) {
    const double two_pi = 6.283185307179586;
    vec u[STRIP], inverse_us[STRIP], k[STRIP], x[STRIP], exponent[STRIP];
    EACH_VECTOR {
        u[v] = next_uniform(&streams[v]) - 0.5;
        inverse_us[v] = 1 / (0.5 - vec_abs(u[v]));
    }
    EACH_VECTOR {
        const vec real = (2 * hats[v].a * inverse_us[v] + hats[v].b) * u[v] + hats[v].mu + 0.43;
        k[v] = ((real - 0.5) + ROUNDER) - ROUNDER; /* floor */
        x[v] = vec_abs(k[v]) + 1;
        const vec y = 1 / x[v];
        exponent[v] =
            (x[v] - hats[v].mu) - y * (1.0 / 12 - y * y * (1.0 / 360 - y * y * (1.0 / 1260)));
    }
    EACH_VECTOR exponent[v] -= (x[v] - 1) * vec_log_ratio(x[v], hats[v].mu);
    EACH_VECTOR {
        const vec height = next_uniform(&streams[v]) * hats[v].inverse_alpha;
        const vec slope = hats[v].a * inverse_us[v] * inverse_us[v] + hats[v].b;
        /* Squared, since Stirling's series has the factor sqrt(2 pi x). */
        const vec allowed = slope * slope * vec_exp(vec_max(2 * exponent[v], vec_splat(-690)));
        const vec margin = allowed - two_pi * x[v] * height * height;
        candidates[v] = from_bits(bits_of(k[v]) | is_negative(margin) << 63);
    }
}

/* Each trial takes one candidate. Later candidates then replace a pixel's rejected ones in turn. */
static void draw_bright(poisson_strip *strip, int trials) {
    poisson_hat hats[STRIP];
    EACH_VECTOR hats[v] = hat_for(strip->expected[v]);
    for (int t = 0; t < trials; t++) propose(hats, strip->streams, strip->counts[t]);

    for (;;) {
        vec spare[STRIP];
        vec_bits rejected = bits_splat(0);
        propose(hats, strip->streams, spare);
        for (int t = 0; t < trials; t++) {
            EACH_VECTOR {
                /* Swap where the trial is rejected, which leaves a rejected value as the spare. */
                const vec_bits count = bits_of(strip->counts[t][v]);
                const vec_bits change = (count ^ bits_of(spare[v])) & -(count >> 63);
                strip->counts[t][v] = from_bits(count ^ change);
                spare[v] = from_bits(bits_of(spare[v]) ^ change);
                rejected |= count ^ change;
            }
        }
        if (!vec_any_negative(from_bits(rejected))) return;
    }
}

#endif
