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
    /* Two vectors at a time, so that neither sum waits for its last addition. */
    vec product = vec_splat(0), other_product = product, norm = product, other_norm = product;
    for (ptrdiff_t p = 0, q = LANES; p < width; p += 2 * LANES, q += 2 * LANES) {
        const vec value = (vec_load(row + p) - vec_load(centre + p)) * vec_load(whitener + p);
        const vec other = (vec_load(row + q) - vec_load(centre + q)) * vec_load(whitener + q);
        product += value * vec_load(probe + p);
        other_product += other * vec_load(probe + q);
        norm += value * value;
        other_norm += other * other;
        vec_store(column + p, value);
        vec_store(column + q, other);
    }
    projection[l] += vec_sum(product + other_product);
    return vec_sum(norm + other_norm);
}

/* Store LANES steps of a panel, given as one vector for each of its lanes. */
INLINE void store_transposed(vec lanes[LANES], double *steps) {
    vec_transpose(lanes);
    EACH(step, LANES, vec_store(steps + step * LANES, lanes[step]));
}

/* The sums of a large matrix are not in cache, so they are fetched while the tile is formed. */
INLINE void prefetch_tile(const double *tile, int doubles) {
    for (int i = 0; HAS_CACHE && i < doubles; i += 8) __builtin_prefetch(tile + i, 1, 3);
}

INLINE void grant_wish(pw_wishes *wishes) {
    if (HAS_CACHE && wishes->next < wishes->end) __builtin_prefetch(*wishes->next++, 0, 2);
}

#endif
