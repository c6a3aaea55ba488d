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
 * vec_load, vec_store, vec_splat_lane (one lane of a vector in memory, into all) and
 * vec_leading_half come from unaligned.h. The SPU has its own, and needs no more than the Woodbury
 * solve does.
 *
 * With HAS_WIDENING it is little-endian, has 4 or 8 lanes, and can load from either byte order:
 *   vec_load_words             a vector's worth of words of some size
 *   vec_widen_floats           LANES floats, as doubles
 *   VEC_WITH_WORD              a vec, with 16-bit word k of each lane taken from another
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

#include <stddef.h>
#include <stdint.h>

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

/* A statement for each i below `count`, which is at most 8. GCC 4 unrolls too late to keep a tile
 * in registers, so for IBM's compiler the copies are written out. */
/* clang-format off */
#if defined(__SPU__) && __GNUC__ < 8
#define AT(i, value, count, ...) { const int i = value; if (i < (count)) { __VA_ARGS__; } }
#define AT_TWO(i, first, ...) AT(i, first, __VA_ARGS__) AT(i, (first) + 1, __VA_ARGS__)
#define AT_FOUR(i, first, ...) AT_TWO(i, first, __VA_ARGS__) AT_TWO(i, (first) + 2, __VA_ARGS__)
#define EACH(i, ...) AT_FOUR(i, 0, __VA_ARGS__) AT_FOUR(i, 4, __VA_ARGS__)
#else
#define EACH(i, count, ...) UNROLL for (int i = 0; i < (count); i++) { __VA_ARGS__; }
#endif
/* clang-format on */

#define LEADING_HALF 0xFFFFFFFFFC000000ULL /* of a double: all but its last 26 bits */

#if defined(__SPU__)
#include "vector/spu.h"
#elif defined(PW_TARGET_AVX512)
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
#ifndef __SPU__
#include "vector/unaligned.h"
#endif

#if LANES > 1
INLINE void vec_shuffle(vec rows[LANES]) {
    vec low[LANES / 2], high[LANES / 2];
    EACH(i, LANES / 2, low[i] = vec_zip_low(rows[i], rows[i + LANES / 2]));
    EACH(i, LANES / 2, high[i] = vec_zip_high(rows[i], rows[i + LANES / 2]));
    EACH(i, LANES / 2, rows[2 * i] = low[i], rows[2 * i + 1] = high[i]);
}

/* Transpose a LANES x LANES matrix by log2(LANES) perfect shuffles. */
INLINE void vec_transpose(vec rows[LANES]) {
    EACH(stage, LANES == 8 ? 3 : LANES / 2, vec_shuffle(rows));
}
#else
#define vec_transpose(rows) ((void)(rows))
#endif

/* Start to bring `pixel` of a row into the second-level cache, once for each 64-byte line. */
INLINE void prefetch_pixel(const double *row, ptrdiff_t pixel) {
    if (LANES >= 8 || pixel % 8 == 0) __builtin_prefetch(row + pixel, 0, 2);
}

#endif
