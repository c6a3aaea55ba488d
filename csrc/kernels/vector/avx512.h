/* AVX-512 (F, BW, DQ and VL): 32 registers of 8 doubles. Built with and without VNNI. */
#include "x86_order.h"

#define BACKEND_NAME "avx512"
#define LANES 8
#define TILE_ROWS 8
#define TILE_VECTORS 3

typedef __m512d vec;
typedef uint64_t vec_bits __attribute__((vector_size(64)));

INLINE vec vec_splat(double value) { return _mm512_set1_pd(value); }
INLINE vec vec_max(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE int vec_any_negative(vec value) { return _mm512_movepi64_mask((__m512i)value) != 0; }
INLINE double vec_sum(vec value) { return _mm512_reduce_add_pd(value); }
INLINE vec vec_zip_low(vec a, vec b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b);
}
INLINE vec vec_zip_high(vec a, vec b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b);
}

#define HAS_WIDENING
#define VEC_WITH_WORD(frame, words, k)                                                             \
    ((vec)_mm512_mask_blend_epi16(0x11111111U << (k), (__m512i)(frame), (__m512i)(words)))

INLINE vec vec_load_words(const char *source, int size, int swapped) {
    const __m512i bytes = _mm512_loadu_si512(source);
    return (vec)(swapped ? _mm512_shuffle_epi8(bytes, _mm512_broadcast_i32x4(reversal(size)))
                         : bytes);
}
INLINE vec vec_widen_floats(const char *source, int swapped) {
    return _mm512_cvtps_pd(
        (__m256)in_order256(_mm256_loadu_si256((const void *)source), 4, swapped));
}

#define HAS_PAIRS
#define PAIR_TILE_VECTORS 3

typedef __m512i pair_sums;

INLINE vec pair_splat(int32_t pair) { return (vec)_mm512_set1_epi32(pair); }
INLINE pair_sums pair_sums_zero(void) { return _mm512_setzero_si512(); }
INLINE pair_sums pair_multiply_add(pair_sums sums, vec a, vec b) {
#ifdef __AVX512VNNI__
    /* Given the intrinsic, GCC copies the sums to another register and back at every step. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#else
    return _mm512_add_epi32(sums, _mm512_madd_epi16((__m512i)a, (__m512i)b));
#endif
}
INLINE vec pair_sums_low(pair_sums sums) {
    return _mm512_cvtepi32_pd(_mm512_castsi512_si256(sums));
}
INLINE vec pair_sums_high(pair_sums sums) {
    return _mm512_cvtepi32_pd(_mm512_extracti64x4_epi64(sums, 1));
}
