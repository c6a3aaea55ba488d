/* The Gram matrix in double precision.
 *
 * A panel holds LANES cases: one vector for each pixel, with a case in each lane.
 */
#include <float.h>

#include "panel.h"

static ptrdiff_t exact_panel_doubles(ptrdiff_t width) { return width * LANES + PW_PANEL_GAP; }

static void exact_pack(const pw_factor_block *factor, const double *probe, double *packed,
                       double *projection) {
    const ptrdiff_t width = factor->block.width;
    double columns[LANES][PW_GRAM_WIDTH] __attribute__((aligned(64)));
    for (ptrdiff_t first = 0; first < factor->block.count; first += LANES) {
        for (int l = 0; l < LANES; l++)
            whiten_case(factor, first + l, probe, columns[l], projection);
        for (ptrdiff_t p = 0; p < width; p += LANES) {
            vec lanes[LANES];
            EACH(l, LANES, lanes[l] = vec_load(columns[l] + p));
            store_transposed(lanes, packed + p * LANES);
        }
        packed += exact_panel_doubles(width);
    }
}

INLINE void add_to(double *target, vec value) { vec_store(target, vec_load(target) + value); }

INLINE void exact_tile(int vectors, const double *left, const double *right, ptrdiff_t width,
                       double *tile, pw_wishes wishes) {
    const ptrdiff_t panel = exact_panel_doubles(width);
    vec sums[TILE_ROWS][TILE_VECTORS];
    EACH(i, TILE_ROWS, EACH(j, vectors, sums[i][j] = vec_splat(0)));
    for (const double *end = left + width * LANES; left < end; left += LANES, right += LANES) {
        vec rows[TILE_ROWS], columns[TILE_VECTORS];
        grant_wish(&wishes);
        EACH(j, vectors, columns[j] = vec_load(right + j * panel));
        EACH(i, TILE_ROWS, rows[i] = vec_splat_lane(left + i / LANES * panel, i % LANES);
             EACH(j, vectors, sums[i][j] += rows[i] * columns[j]));
    }
    EACH(i, TILE_ROWS, EACH(j, vectors, add_to(tile + (i * TILE_VECTORS + j) * LANES, sums[i][j])));
}

static void exact_multiply(const double *packed, ptrdiff_t width, ptrdiff_t row, ptrdiff_t column,
                           int panels, double *tile, pw_wishes wishes) {
    const double *left = packed + row / LANES * exact_panel_doubles(width);
    const double *right = packed + column / LANES * exact_panel_doubles(width);
    prefetch_tile(tile, TILE_ROWS * TILE_VECTORS * LANES);
    if (panels == 1)
        exact_tile(1, left, right, width, tile, wishes);
    else if (panels <= (TILE_VECTORS + 1) / 2)
        exact_tile((TILE_VECTORS + 1) / 2, left, right, width, tile, wishes);
    else
        exact_tile(TILE_VECTORS, left, right, width, tile, wishes);
}

static void exact_apply(const double *packed, ptrdiff_t width, ptrdiff_t row, ptrdiff_t column,
                        const double *vector, double *products) {
    double tile[TILE_ROWS][TILE_VECTORS * LANES] __attribute__((aligned(64)));
    const pw_wishes none = {NULL, NULL};
    for (int i = 0; i < TILE_ROWS; i++) {
        EACH(j, TILE_VECTORS, vec_store(tile[i] + j * LANES, vec_splat(0)));
    }
    exact_multiply(packed, width, row, column, TILE_VECTORS, tile[0], none);
    for (int i = 0; i < TILE_ROWS; i++) {
        vec sum = vec_splat(0);
        EACH(j, TILE_VECTORS, sum += vec_load(tile[i] + j * LANES) * vec_load(vector + j * LANES));
        products[i] = vec_sum(sum);
    }
}

static const pw_gram_kernels exact_gram = {
    .panel_cases = LANES,
    .tile_rows = TILE_ROWS,
    .tile_columns = TILE_VECTORS * LANES,
    .rounding = DBL_EPSILON,
    .panel_doubles = exact_panel_doubles,
    .pack = exact_pack,
    .multiply = exact_multiply,
    .apply = exact_apply,
};
