/* AVX2 with FMA: 16 registers of 4 doubles. */
#include "x86_order.h"

#define BACKEND_NAME "avx2"
#define LANES 4
#define TILE_ROWS 4
#define TILE_VECTORS 3

typedef __m256d vec;
typedef uint64_t vec_bits __attribute__((vector_size(32)));

INLINE vec vec_splat(double value) { return _mm256_set1_pd(value); }
INLINE vec vec_max(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE int vec_any_negative(vec value) { return _mm256_movemask_pd(value) != 0; }
INLINE double vec_sum(vec value) { return (value[0] + value[2]) + (value[1] + value[3]); }
INLINE vec vec_zip_low(vec a, vec b) {
    return _mm256_permute2f128_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b), 0x20);
}
INLINE vec vec_zip_high(vec a, vec b) {
    return _mm256_permute2f128_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b), 0x31);
}

#define HAS_WIDENING
#define VEC_WITH_WORD(frame, words, k)                                                             \
    ((vec)_mm256_blend_epi16((__m256i)(frame), (__m256i)(words), 0x11 << (k)))

INLINE vec vec_load_words(const char *source, int size, int swapped) {
    return (vec)in_order256(_mm256_loadu_si256((const void *)source), size, swapped);
}
INLINE vec vec_widen_floats(const char *source, int swapped) {
    return _mm256_cvtps_pd((__m128)in_order128(_mm_loadu_si128((const void *)source), 4, swapped));
}

#define HAS_PAIRS
#define PAIR_TILE_VECTORS 3

typedef __m256i pair_sums;

INLINE vec pair_splat(int32_t pair) { return (vec)_mm256_set1_epi32(pair); }
INLINE pair_sums pair_sums_zero(void) { return _mm256_setzero_si256(); }
INLINE pair_sums pair_multiply_add(pair_sums sums, vec a, vec b) {
    return _mm256_add_epi32(sums, _mm256_madd_epi16((__m256i)a, (__m256i)b));
}
INLINE vec pair_sums_low(pair_sums sums) {
    return _mm256_cvtepi32_pd(_mm256_castsi256_si128(sums));
}
INLINE vec pair_sums_high(pair_sums sums) {
    return _mm256_cvtepi32_pd(_mm256_extracti128_si256(sums, 1));
}
