/* Sums down and along the rows of a block: moments, and the two projections.
 *
 * These are bound by memory, so each takes ROW_GROUP rows at once: that many streams keep the
 * memory busy, and the vectors beside them are loaded once for the group.
 */
#include <math.h>

#include "kernels.h"
#include "vector.h"

enum { ROW_GROUP = 8 };

/* Knuth's two-sum: `sum` and `error` together lose nothing of what is added. */
INLINE void add_rows(int count, const double *const *rows, int64_t width, double *restrict sums,
                     double *restrict errors) {
    for (int64_t p = 0; p < width; p += LANES) {
        vec sum = vec_load(sums + p), error = vec_load(errors + p);
        UNROLL for (int l = 0; l < count; l++) {
            prefetch_pixel(rows[l + PW_LOOKAHEAD], p);
            const vec value = vec_load(rows[l] + p), total = sum + value, added = total - sum;
            error += (sum - (total - added)) + (value - added);
            sum = total;
        }
        vec_store(sums + p, sum);
        vec_store(errors + p, error);
    }
}

static void block_mean(const pw_block *block, double *restrict mean, double *restrict mean_low) {
    const int64_t width = block->width;
    const double count = (double)block->count, share = 1 / count;
    memset(mean, 0, (size_t)width * sizeof *mean);
    memset(mean_low, 0, (size_t)width * sizeof *mean_low);
    int64_t l = 0;
    for (; l + ROW_GROUP <= block->count; l += ROW_GROUP)
        add_rows(ROW_GROUP, block->rows + l, width, mean, mean_low);
    for (; l < block->count; l++) add_rows(1, block->rows + l, width, mean, mean_low);

    /* Long division. A pixel that never changes gets exactly its value as its mean. */
    for (int64_t p = 0; p < width; p++) {
        const double quotient = mean[p] / count;
        const double rest = (fma(-quotient, count, mean[p]) + mean_low[p]) * share;
        mean[p] = quotient + rest;
        mean_low[p] = rest - (mean[p] - quotient);
    }
}

static void block_scatter(const pw_block *block, const double *mean, double *restrict scatter) {
    memset(scatter, 0, (size_t)block->width * sizeof *scatter);
    for (int64_t l = 0; l < block->count; l++) {
        for (int64_t p = 0; p < block->width; p += LANES) {
            const vec centred = vec_load(block->rows[l] + p) - vec_load(mean + p);
            vec_store(scatter + p, vec_load(scatter + p) + centred * centred);
        }
    }
}

static void noise_whitener(const double *read_variance, const double *mean, int64_t count,
                           double *restrict whitener) {
    for (int64_t p = 0; p < count; p++) whitener[p] = 1 / sqrt(read_variance[p] + mean[p]);
}

INLINE void combine_rows(int count, const double *const *rows, int64_t width, const double *mean,
                         const double *weights, double *restrict sums) {
    for (int64_t p = 0; p < width; p += LANES) {
        const vec centre = vec_load(mean + p);
        vec sum = vec_load(sums + p);
        UNROLL for (int l = 0; l < count; l++) {
            prefetch_pixel(rows[l + PW_LOOKAHEAD], p);
            sum += vec_splat(weights[l]) * (vec_load(rows[l] + p) - centre);
        }
        vec_store(sums + p, sum);
    }
}

static void combine(const pw_block *block, const double *mean, const double *weights, double *sum) {
    int64_t l = 0;
    for (; l + ROW_GROUP <= block->count; l += ROW_GROUP)
        combine_rows(ROW_GROUP, block->rows + l, block->width, mean, weights + l, sum);
    for (; l < block->count; l++)
        combine_rows(1, block->rows + l, block->width, mean, weights + l, sum);
}

INLINE void correlate_rows(int count, const double *const *rows, int64_t width, const double *mean,
                           const double *vector, double *restrict products) {
    vec sums[ROW_GROUP];
    UNROLL for (int l = 0; l < count; l++) sums[l] = vec_splat(0);
    for (int64_t p = 0; p < width; p += LANES) {
        const vec centre = vec_load(mean + p), factor = vec_load(vector + p);
        UNROLL for (int l = 0; l < count; l++) sums[l] += factor * (vec_load(rows[l] + p) - centre);
    }
    UNROLL for (int l = 0; l < count; l++) products[l] += vec_sum(sums[l]);
}

static void correlate(const pw_block *block, const double *mean, const double *vector,
                      double *products) {
    int64_t l = 0;
    for (; l + ROW_GROUP <= block->count; l += ROW_GROUP)
        correlate_rows(ROW_GROUP, block->rows + l, block->width, mean, vector, products + l);
    for (; l < block->count; l++)
        correlate_rows(1, block->rows + l, block->width, mean, vector, products + l);
}
