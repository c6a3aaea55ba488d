/* Any little-endian AArch64: 32 registers of 2 doubles. */
#include <arm_neon.h>

#define BACKEND_NAME "neon"
#define LANES 2
#define TILE_ROWS 4
#define TILE_VECTORS 5

typedef float64x2_t vec;
typedef uint64x2_t vec_bits;

INLINE vec vec_splat(double value) { return vdupq_n_f64(value); }
INLINE vec vec_max(vec a, vec b) { return vmaxq_f64(a, b); }
INLINE int vec_any_negative(vec value) {
    return vmaxvq_u32(vreinterpretq_u32_u64(vshrq_n_u64((vec_bits)value, 63))) != 0;
}
INLINE double vec_sum(vec value) { return vaddvq_f64(value); }
INLINE vec vec_zip_low(vec a, vec b) { return vzip1q_f64(a, b); }
INLINE vec vec_zip_high(vec a, vec b) { return vzip2q_f64(a, b); }

#define HAS_PAIRS
#define PAIR_TILE_VECTORS 3

/* NEON widens without adding neighbours, so the two products of a pair stay apart to the end. */
typedef struct {
    int32x4_t low, high;
} pair_sums;

INLINE vec pair_splat(int32_t pair) { return vreinterpretq_f64_s32(vdupq_n_s32(pair)); }
INLINE pair_sums pair_sums_zero(void) { return (pair_sums){vdupq_n_s32(0), vdupq_n_s32(0)}; }
INLINE pair_sums pair_multiply_add(pair_sums sums, vec a, vec b) {
    const int16x8_t left = vreinterpretq_s16_f64(a), right = vreinterpretq_s16_f64(b);
    return (pair_sums){vmlal_s16(sums.low, vget_low_s16(left), vget_low_s16(right)),
                       vmlal_high_s16(sums.high, left, right)};
}
INLINE vec pair_sums_low(pair_sums sums) { return vcvtq_f64_s64(vpaddlq_s32(sums.low)); }
INLINE vec pair_sums_high(pair_sums sums) { return vcvtq_f64_s64(vpaddlq_s32(sums.high)); }
