/* Sums down and along the rows of a block: the mean, and the two projections.
 *
 * These are bound by memory, so each takes PW_ROW_GROUP rows at once: that many streams keep the
 * memory busy, and the vectors beside them are loaded once for the group.
 */
#include "kernels.h"
#include "vector.h"

/* The leading halves of the values' digits add up without rounding, unless a value is below 2^-26
 * of the sum. The trailing halves are summed apart, and their rounding is that much smaller. */
INLINE void add_rows(int count, const double *const *rows, ptrdiff_t width, double *restrict highs,
                     double *restrict lows) {
    for (ptrdiff_t p = 0; p < width; p += LANES) {
        vec high = vec_load(highs + p), low = vec_load(lows + p);
        EACH(l, count, const vec value = vec_load(rows[l] + p), leading = vec_leading_half(value);
             high += leading; low += value - leading);
        vec_store(highs + p, high);
        vec_store(lows + p, low);
    }
}

static void accumulate(const pw_block *block, double *highs, double *lows) {
    ptrdiff_t l = 0;
    for (; l + PW_ROW_GROUP <= block->count; l += PW_ROW_GROUP)
        add_rows(PW_ROW_GROUP, block->rows + l, block->width, highs, lows);
    for (; l < block->count; l++) add_rows(1, block->rows + l, block->width, highs, lows);
}

INLINE void combine_rows(int count, const double *const *rows, ptrdiff_t width, const double *mean,
                         const double *weights, double *restrict sums) {
    for (ptrdiff_t p = 0; p < width; p += LANES) {
        const vec centre = vec_load(mean + p);
        vec sum = vec_load(sums + p);
        UNROLL
        for (int l = 0; l < count; l++) {
            prefetch_pixel(rows[l + PW_LOOKAHEAD], p);
            sum += vec_splat(weights[l]) * (vec_load(rows[l] + p) - centre);
        }
        vec_store(sums + p, sum);
    }
}

static void combine(const pw_block *block, const double *mean, const double *weights, double *sum) {
    ptrdiff_t l = 0;
    for (; l + PW_ROW_GROUP <= block->count; l += PW_ROW_GROUP)
        combine_rows(PW_ROW_GROUP, block->rows + l, block->width, mean, weights + l, sum);
    for (; l < block->count; l++)
        combine_rows(1, block->rows + l, block->width, mean, weights + l, sum);
}

INLINE void correlate_rows(int count, const double *const *rows, ptrdiff_t width,
                           const double *mean, const double *vector, double *restrict products) {
    vec sums[PW_ROW_GROUP];
    UNROLL
    for (int l = 0; l < count; l++) sums[l] = vec_splat(0);
    for (ptrdiff_t p = 0; p < width; p += LANES) {
        const vec centre = vec_load(mean + p), factor = vec_load(vector + p);
        UNROLL
        for (int l = 0; l < count; l++) sums[l] += factor * (vec_load(rows[l] + p) - centre);
    }
    UNROLL
    for (int l = 0; l < count; l++) products[l] += vec_sum(sums[l]);
}

static void correlate(const pw_block *block, const double *mean, const double *vector,
                      double *products) {
    /* Backwards, since after `combine` the last rows are the likeliest to be in cache. */
    ptrdiff_t l = block->count;
    while (l % PW_ROW_GROUP != 0) {
        l--;
        correlate_rows(1, block->rows + l, block->width, mean, vector, products + l);
    }
    for (l -= PW_ROW_GROUP; l >= 0; l -= PW_ROW_GROUP)
        correlate_rows(PW_ROW_GROUP, block->rows + l, block->width, mean, vector, products + l);
}
