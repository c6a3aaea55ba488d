/* Sums down and along the rows of a block: the mean, and the two projections.
 *
 * These are bound by memory, so each takes PW_ROW_GROUP rows at once: that many streams keep the
 * memory busy, and the vectors beside them are loaded once for the group.
 */
#include "kernels.h"
#include "vector.h"

/* Knuth's two-sum: `sum` and `error` together lose nothing of what is added. */
INLINE vec two_sum(vec sum, vec value, vec *error) {
    const vec total = sum + value, added = total - sum;
    *error += (sum - (total - added)) + (value - added);
    return total;
}

INLINE void add_rows(int count, const double *const *rows, ptrdiff_t width, double *restrict sums,
                     double *restrict errors) {
    for (ptrdiff_t p = 0; p < width; p += LANES) {
        vec sum = vec_load(sums + p), error = vec_load(errors + p);
        EACH(l, count, prefetch_pixel(rows[l + PW_LOOKAHEAD], p));
        EACH(l, count, sum = two_sum(sum, vec_load(rows[l] + p), &error));
        vec_store(sums + p, sum);
        vec_store(errors + p, error);
    }
}

static void accumulate(const pw_block *block, double *sums, double *errors) {
    ptrdiff_t l = 0;
    for (; l + PW_ROW_GROUP <= block->count; l += PW_ROW_GROUP)
        add_rows(PW_ROW_GROUP, block->rows + l, block->width, sums, errors);
    for (; l < block->count; l++) add_rows(1, block->rows + l, block->width, sums, errors);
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
