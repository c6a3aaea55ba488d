/* Any x86-64: 16 registers of 2 doubles. */
#include <emmintrin.h>

#define BACKEND_NAME "sse2"
#define LANES 2
#define TILE_ROWS 4
#define TILE_VECTORS 2

typedef __m128d vec;
typedef uint64_t vec_bits __attribute__((vector_size(16)));

INLINE vec vec_splat(double value) { return _mm_set1_pd(value); }
INLINE vec vec_max(vec a, vec b) { return _mm_max_pd(a, b); }
INLINE int vec_any_negative(vec value) { return _mm_movemask_pd(value) != 0; }
INLINE double vec_sum(vec value) { return value[0] + value[1]; }
INLINE vec vec_zip_low(vec a, vec b) { return _mm_unpacklo_pd(a, b); }
INLINE vec vec_zip_high(vec a, vec b) { return _mm_unpackhi_pd(a, b); }

#define HAS_PAIRS
#define PAIR_TILE_VECTORS 2

typedef __m128i pair_sums;

INLINE vec pair_splat(int32_t pair) { return (vec)_mm_set1_epi32(pair); }
INLINE pair_sums pair_sums_zero(void) { return _mm_setzero_si128(); }
INLINE pair_sums pair_multiply_add(pair_sums sums, vec a, vec b) {
    return _mm_add_epi32(sums, _mm_madd_epi16((__m128i)a, (__m128i)b));
}
INLINE vec pair_sums_low(pair_sums sums) { return _mm_cvtepi32_pd(sums); }
INLINE vec pair_sums_high(pair_sums sums) { return _mm_cvtepi32_pd(_mm_srli_si128(sums, 8)); }
