/* The Gram matrix from 16-bit integers: four products in the room of one double's.
 *
 * Each case of a block is scaled to the norm COARSE_NORM and rounded. By Cauchy-Schwarz no value
 * then overflows 16 bits, and no sum of products overflows 32. Blocks are added as doubles.
 *
 * A panel holds PAIR_CASES cases: first the size of one integer step for each, then one vector for
 * every two pixels, with a case in each 32-bit pair.
 */
#include <math.h>

#include "panel.h"

enum { PAIR_CASES = 2 * LANES, COARSE_NORM = 32760 };

static ptrdiff_t coarse_panel_doubles(ptrdiff_t width) {
    return PAIR_CASES + width / 2 * LANES + PW_PANEL_GAP;
}

/* Round two vectors of one case's pixels, into the low 32 bits of each lane. */
INLINE vec_bits round_to_pairs(const double *column, double scale) {
    const vec_bits first = bits_of(vec_load(column) * scale + ROUNDER);
    const vec_bits second = bits_of(vec_load(column + LANES) * scale + ROUNDER);
    return (first & 0xFFFF) | (second & 0xFFFF) << 16;
}

static void coarse_pack(const pw_factor_block *factor, const double *probe, double *packed,
                        double *projection) {
    const ptrdiff_t width = factor->block.width;
    double columns[PAIR_CASES][PW_GRAM_WIDTH] __attribute__((aligned(64)));
    for (ptrdiff_t first = 0; first < factor->block.count; first += PAIR_CASES) {
        double norms[PAIR_CASES], scales[PAIR_CASES];
        for (int l = 0; l < PAIR_CASES; l++)
            norms[l] = whiten_case(factor, first + l, probe, columns[l], projection);
        for (int l = 0; l < PAIR_CASES; l++) {
            const double step = sqrt(norms[l]) / COARSE_NORM;
            packed[l] = step;
            scales[l] = step > 0 ? 1 / step : 0;
        }
        for (ptrdiff_t p = 0; p < width; p += 2 * LANES) {
            vec lanes[LANES];
            UNROLL
            for (int l = 0; l < PAIR_CASES; l += 2) {
                lanes[l / 2] = from_bits(round_to_pairs(columns[l] + p, scales[l]) |
                                         round_to_pairs(columns[l + 1] + p, scales[l + 1]) << 32);
            }
            store_transposed(lanes, packed + PAIR_CASES + p / 2 * LANES);
        }
        packed += coarse_panel_doubles(width);
    }
}

/* The tile's rows are the cases from `first_row` on of the panel `left`. */
INLINE void coarse_tile(int vectors, const double *left, int first_row, const double *right,
                        ptrdiff_t width, double *tile, pw_wishes wishes) {
    const ptrdiff_t panel = coarse_panel_doubles(width);
    pair_sums sums[TILE_ROWS][PAIR_TILE_VECTORS];
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int j = 0; j < vectors; j++) sums[i][j] = pair_sums_zero();
    }
    const char *row_pairs = (const char *)left + first_row * sizeof(int32_t);
    for (ptrdiff_t at = PAIR_CASES; at < PAIR_CASES + width / 2 * LANES; at += LANES) {
        grant_wish(&wishes);
        vec columns[PAIR_TILE_VECTORS];
        UNROLL
        for (int j = 0; j < vectors; j++) columns[j] = vec_load(right + j * panel + at);
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            int32_t pair;
            memcpy(&pair, row_pairs + at * sizeof(double) + i * sizeof pair, sizeof pair);
            const vec row = pair_splat(pair);
            UNROLL
            for (int j = 0; j < vectors; j++)
                sums[i][j] = pair_multiply_add(sums[i][j], row, columns[j]);
        }
    }
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        const vec row_step = vec_splat(left[first_row + i]);
        UNROLL
        for (int j = 0; j < vectors; j++) {
            const double *steps = right + j * panel;
            double *target = tile + (i * PAIR_TILE_VECTORS + j) * PAIR_CASES;
            const vec low = pair_sums_low(sums[i][j]) * vec_load(steps);
            const vec high = pair_sums_high(sums[i][j]) * vec_load(steps + LANES);
            vec_store(target, vec_load(target) + row_step * low);
            vec_store(target + LANES, vec_load(target + LANES) + row_step * high);
        }
    }
}

static void coarse_multiply(const double *packed, ptrdiff_t width, ptrdiff_t row, ptrdiff_t column,
                            int panels, double *tile, pw_wishes wishes) {
    const double *left = packed + row / PAIR_CASES * coarse_panel_doubles(width);
    const double *right = packed + column / PAIR_CASES * coarse_panel_doubles(width);
    const int first_row = (int)(row % PAIR_CASES);
    prefetch_tile(tile, TILE_ROWS * PAIR_TILE_VECTORS * PAIR_CASES);
    if (panels == 1)
        coarse_tile(1, left, first_row, right, width, tile, wishes);
    else if (panels <= (PAIR_TILE_VECTORS + 1) / 2)
        coarse_tile((PAIR_TILE_VECTORS + 1) / 2, left, first_row, right, width, tile, wishes);
    else
        coarse_tile(PAIR_TILE_VECTORS, left, first_row, right, width, tile, wishes);
}

static const pw_gram_kernels coarse_gram = {
    .panel_cases = PAIR_CASES,
    .tile_rows = TILE_ROWS,
    .tile_columns = PAIR_TILE_VECTORS * PAIR_CASES,
    /* Rounding adds a variance of 1/12 to each value; this is twice their sum. */
    .rounding = PW_GRAM_WIDTH / (6.0 * COARSE_NORM * COARSE_NORM),
    .panel_doubles = coarse_panel_doubles,
    .pack = coarse_pack,
    .multiply = coarse_multiply,
};
