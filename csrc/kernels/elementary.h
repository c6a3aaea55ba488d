/* Masks, exp and log on vectors, to a few units in the last place. */
#ifndef PW_ELEMENTARY_H
#define PW_ELEMENTARY_H

#include "vector.h"

static const double LOG_2 = 0.6931471805599453;

/* 1 in each lane whose sign bit is set, else 0. */
INLINE vec_bits is_negative(vec value) { return bits_of(value) >> 63; }

/* Whole numbers below 2^51, as doubles. */
INLINE vec from_integers(vec_bits integers) {
    return from_bits(bits_of(vec_splat(ROUNDER)) + integers) - ROUNDER;
}

INLINE vec vec_abs(vec value) { return from_bits(bits_of(value) << 1 >> 1); }

/* exp(x) = 2^k exp(x - k log 2), for |x| < 700. */
INLINE vec vec_exp(vec x) {
    /* log 2 in two parts; the first is short, so that k times it is exact. */
    const double log_2_high = 0.693145751953125, log_2_low = 1.4286068203094173e-06;
    const vec shifted = x * (1 / LOG_2) + ROUNDER, k = shifted - ROUNDER;
    const vec rest = (x - k * log_2_high) - k * log_2_low;
    double coefficient = 1.0 / 6227020800; /* 1 / 13! */
    vec series = vec_splat(coefficient);
    UNROLL
    for (int order = 13; order >= 1; order--) {
        coefficient *= order;
        series = series * rest + coefficient;
    }
    return from_bits(bits_of(series) + (bits_of(shifted) << 52));
}

/* log(a / b) = k log 2 + 2 atanh((a - c) / (a + c)), where c = 2^k b is the multiple nearest to a.
 * Never forming a / b keeps the result's digits when a is close to b. */
INLINE vec vec_log_ratio(vec a, vec b) {
    const uint64_t half_octave = (uint64_t)1 << 51, sign = (uint64_t)1 << 63;
    const vec_bits octaves = (bits_of(a) - bits_of(b) + half_octave) >> 52 << 52;
    const vec c = from_bits(bits_of(b) + octaves);
    const vec k = from_integers((octaves + sign) >> 52) - 2048;
    const vec s = (a - c) / (a + c), square = s * s; /* |s| <= 0.2 */
    vec series = vec_splat(2.0 / 21);
    UNROLL
    for (int order = 19; order >= 1; order -= 2) series = series * square + 2.0 / order;
    return k * LOG_2 + s * series;
}

#endif
