/* The vector type that the kernels are written over.
 *
 * Each instruction set's header gives:
 *   BACKEND_NAME, LANES        its name, and the doubles in a `vec`
 *   vec, vec_bits              LANES doubles, and as many uint64_t, with C's operators
 *   TILE_ROWS, TILE_VECTORS    the tile of sums that fits in its registers
 *   vec_splat, vec_sum         one value into all lanes; the sum of the lanes
 *   vec_max, vec_any_negative  the larger in each lane; whether any sign bit is set
 *   vec_zip_low, vec_zip_high  a0 b0 a1 b1 ..., from the low or the high halves of a and b
 *
 * With HAS_PAIRS it can also multiply 16-bit integers, which a `vec` then holds as 2 LANES pairs:
 *   PAIR_TILE_VECTORS          as TILE_VECTORS
 *   pair_splat                 one pair into all places
 *   pair_sums, pair_sums_zero  2 LANES 32-bit sums
 *   pair_multiply_add          add a.first b.first + a.second b.second to each sum
 *   pair_sums_low, _high       half of the sums, as doubles
 */
#ifndef PW_VECTOR_H
#define PW_VECTOR_H

#include <stdint.h>
#include <string.h>

/* Kernels rely on inlining to turn an argument into a constant, and on unrolling to keep an array
 * in registers. */
#define INLINE static inline __attribute__((always_inline))
#if defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#elif __GNUC__ >= 8
#define UNROLL _Pragma("GCC unroll 16")
#else
#define UNROLL
#endif

#if defined(PW_TARGET_AVX512)
#include "vector/avx512.h"
#elif defined(PW_TARGET_AVX2)
#include "vector/avx2.h"
#elif defined(PW_TARGET_SSE2)
#include "vector/sse2.h"
#elif defined(PW_TARGET_NEON)
#include "vector/neon.h"
#else
#include "vector/portable.h"
#endif

INLINE vec vec_load(const double *source) {
    vec value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE void vec_store(double *target, vec value) { memcpy(target, &value, sizeof value); }

INLINE vec_bits bits_of(vec value) {
    vec_bits bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE vec from_bits(vec_bits bits) {
    vec value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Adding 1.5 * 2^52 rounds a smaller number to an integer, and leaves that in the low bits. */
static const double ROUNDER = 6755399441055744.0;

/* Transpose a LANES x LANES matrix by log2(LANES) perfect shuffles. */
#if LANES > 1
INLINE void vec_transpose(vec rows[LANES]) {
    UNROLL
    for (int span = 1; span < LANES; span *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vec_zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vec_zip_high(rows[i], rows[i + LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
}
#else
#define vec_transpose(rows) ((void)(rows))
#endif

/* Start to bring `pixel` of a row into the second-level cache, once for each 64-byte line. */
INLINE void prefetch_pixel(const double *row, int64_t pixel) {
    if (LANES >= 8 || pixel % 8 == 0) __builtin_prefetch(row + pixel, 0, 2);
}

#endif
