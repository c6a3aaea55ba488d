/* What the exact and the coarse Gram kernels share: whitening a case, and laying out a panel. */
#ifndef PW_PANEL_H
#define PW_PANEL_H

#include "kernels.h"
#include "vector.h"

/* Write column l of B to `column`, add column . probe to projection[l], and return the column's
 * squared norm. Past the last case the column is zero. */
INLINE double whiten_case(const pw_factor_block *factor, ptrdiff_t l, const double *probe,
                          double *restrict column, double *restrict projection) {
    const ptrdiff_t width = factor->block.width;
    if (l >= factor->block.count) {
        for (ptrdiff_t p = 0; p < width; p += LANES) vec_store(column + p, vec_splat(0));
        return 0;
    }
    const double *row = factor->block.rows[l], *centre = factor->centres[l];
    const double *whitener = factor->whitener;
    vec product[2] = {vec_splat(0), vec_splat(0)}, norm[2] = {vec_splat(0), vec_splat(0)};
    for (ptrdiff_t start = 0; start < width; start += 2 * LANES) {
        UNROLL
        for (int half = 0; half < 2; half++) {
            const ptrdiff_t p = start + half * LANES;
            const vec value = (vec_load(row + p) - vec_load(centre + p)) * vec_load(whitener + p);
            product[half] += value * vec_load(probe + p);
            norm[half] += value * value;
            vec_store(column + p, value);
        }
    }
    projection[l] += vec_sum(product[0] + product[1]);
    return vec_sum(norm[0] + norm[1]);
}

/* Store LANES steps of a panel, given as one vector for each of its lanes. */
INLINE void store_transposed(vec lanes[LANES], double *steps) {
    vec_transpose(lanes);
    UNROLL
    for (int step = 0; step < LANES; step++) vec_store(steps + step * LANES, lanes[step]);
}

INLINE void grant_wish(pw_wishes *wishes) {
    if (HAS_CACHE && wishes->next < wishes->end) __builtin_prefetch(*wishes->next++, 0, 2);
}

#endif
