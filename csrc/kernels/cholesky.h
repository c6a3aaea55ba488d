/* Cholesky's method, A = C C', a strip of rows at a time; and solving with C.
 *
 * Row i of C solves C[:i, :i] x = A[i, :i]. The rows of a strip take a lane each: entry k of all of
 * them lies at strip + k * STRIP_ROWS.
 */
#include <float.h>
#include <math.h>

#include "kernels.h"
#include "vector.h"

enum { STRIP_ROWS = TILE_VECTORS * LANES };

INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

/* Lanes past the last row repeat it. */
INLINE double *row_of(const pw_strip *strip, ptrdiff_t lane) {
    return strip->matrix + least(strip->first + lane, strip->size - 1) * strip->size;
}

static void load_strip(const pw_strip *strip) {
    for (int first = 0; first < STRIP_ROWS; first += LANES) {
        const double *rows[LANES];
        EACH(l, LANES, rows[l] = row_of(strip, first + l));
        for (ptrdiff_t k = 0; k < strip->first; k += LANES) {
            vec lanes[LANES];
            EACH(l, LANES, lanes[l] = vec_load(rows[l] + k));
            vec_transpose(lanes);
            EACH(l, LANES, vec_store(strip->entries + (k + l) * STRIP_ROWS + first, lanes[l]));
        }
    }
    for (ptrdiff_t k = strip->first; k < strip->end; k++) {
        for (ptrdiff_t lane = 0; lane < STRIP_ROWS; lane++)
            strip->entries[k * STRIP_ROWS + lane] =
                strip->first + lane < k ? 0 : row_of(strip, lane)[k];
    }
}

/* Write back the entries to the left of the strip's own corner. */
INLINE void store_left(const pw_strip *strip) {
    for (int first = 0; first < STRIP_ROWS; first += LANES) {
        double *rows[LANES];
        EACH(l, LANES, rows[l] = row_of(strip, first + l));
        for (ptrdiff_t k = 0; k < strip->first; k += LANES) {
            vec lanes[LANES];
            EACH(l, LANES, lanes[l] = vec_load(strip->entries + (k + l) * STRIP_ROWS + first));
            vec_transpose(lanes);
            EACH(l, LANES, vec_store(rows[l] + k, lanes[l]));
        }
    }
}

/* entry j -= sum over k < depth of C[j][k] entry k, for up to TILE_ROWS entries from `first` */
static void subtract_products(const pw_strip *strip, ptrdiff_t first, ptrdiff_t count,
                              ptrdiff_t depth) {
    const double *rows[TILE_ROWS], *entry = strip->entries;
    vec sums[TILE_ROWS][TILE_VECTORS];
    EACH(i, TILE_ROWS, rows[i] = strip->matrix + (first + least(i, count - 1)) * strip->size;
         EACH(j, TILE_VECTORS, sums[i][j] = vec_splat(0)));
    for (ptrdiff_t k = 0; k < depth; k++, entry += STRIP_ROWS) {
        vec columns[TILE_VECTORS];
        EACH(j, TILE_VECTORS, columns[j] = vec_load(entry + j * LANES));
        EACH(i, TILE_ROWS, const vec factor = vec_splat(rows[i][k]);
             EACH(j, TILE_VECTORS, sums[i][j] += factor * columns[j]));
    }
    double *target = strip->entries + first * STRIP_ROWS;
    for (int i = 0; i < TILE_ROWS; i++) {
        if (i >= count) break;
        EACH(j, TILE_VECTORS, vec_store(target, vec_load(target) - sums[i][j]); target += LANES);
    }
}

/* entry j = (entry j - sum over first <= k < j of factors[k * step] entry k) * scale */
INLINE void finish_entry(double *entries, ptrdiff_t first, ptrdiff_t j, const double *factors,
                         ptrdiff_t step, double scale) {
    vec sums[TILE_VECTORS];
    EACH(v, TILE_VECTORS, sums[v] = vec_load(entries + j * STRIP_ROWS + v * LANES));
    for (ptrdiff_t k = first; k < j; k++) {
        const vec factor = vec_splat(factors[k * step]);
        EACH(v, TILE_VECTORS, sums[v] -= factor * vec_load(entries + k * STRIP_ROWS + v * LANES));
    }
    EACH(v, TILE_VECTORS, vec_store(entries + j * STRIP_ROWS + v * LANES, sums[v] * scale));
}

static void substitute_strip(const pw_strip *strip, ptrdiff_t first, ptrdiff_t end) {
    for (; first < end; first += TILE_ROWS) {
        const ptrdiff_t count = least(TILE_ROWS, end - first);
        subtract_products(strip, first, count, first);
        for (ptrdiff_t j = first; j < first + count; j++) {
            const double *row = strip->matrix + j * strip->size;
            finish_entry(strip->entries, first, j, row, 1, 1 / row[j]);
        }
    }
}

static int finish_strip(const pw_strip *strip) {
    store_left(strip);
    for (ptrdiff_t j = strip->first; j < strip->end; j += TILE_ROWS)
        subtract_products(strip, j, least(TILE_ROWS, strip->end - j), strip->first);
    for (ptrdiff_t j = strip->first; j < strip->end; j++) {
        const double *own = strip->entries + (j - strip->first); /* C[j][k] is own[k STRIP_ROWS] */
        finish_entry(strip->entries, strip->first, j, own, STRIP_ROWS, 1);
        const double pivot = own[j * STRIP_ROWS];
        if (!(pivot > 0 && pivot <= DBL_MAX)) return 0;
        finish_entry(strip->entries, j, j, own, STRIP_ROWS, 1 / sqrt(pivot));
        for (ptrdiff_t k = strip->first; k <= j; k++)
            strip->matrix[j * strip->size + k] = own[k * STRIP_ROWS];
    }
    return 1;
}

/* x[first + i] -= C[first + i][:first] . x[:first], for i < count */
INLINE void subtract_dots(int count, const double *rows, ptrdiff_t size, ptrdiff_t first,
                          double *x) {
    vec sums[PW_ROW_GROUP];
    EACH(i, count, sums[i] = vec_splat(0));
    for (ptrdiff_t k = 0; k < first; k += LANES) {
        EACH(i, count, sums[i] += vec_load(rows + i * size + k) * vec_load(x + k));
    }
    EACH(i, count, x[first + i] -= vec_sum(sums[i]));
}

/* x[:first] -= sum over i < count of x[first + i] C[first + i][:first] */
INLINE void subtract_rows(int count, const double *rows, ptrdiff_t size, ptrdiff_t first,
                          double *x) {
    vec factors[PW_ROW_GROUP];
    EACH(i, count, factors[i] = vec_splat(x[first + i]));
    for (ptrdiff_t k = 0; k < first; k += LANES) {
        vec sum = vec_load(x + k);
        EACH(i, count, sum -= factors[i] * vec_load(rows + i * size + k));
        vec_store(x + k, sum);
    }
}

/* Groups of rows start at multiples of LANES. The last takes in the rows that are left over. */
static void solve_factored(const double *factor, ptrdiff_t size, double *x) {
    const ptrdiff_t whole = size / PW_ROW_GROUP * PW_ROW_GROUP;
    for (ptrdiff_t first = 0; first < size; first += PW_ROW_GROUP) {
        const double *rows = factor + first * size;
        if (first < whole) subtract_dots(PW_ROW_GROUP, rows, size, first, x);
        for (ptrdiff_t j = first; j < least(first + PW_ROW_GROUP, size); j++, rows += size) {
            for (ptrdiff_t k = first < whole ? first : 0; k < j; k++) x[j] -= rows[k] * x[k];
            x[j] /= rows[j];
        }
    }
    for (ptrdiff_t first = whole; first >= 0; first -= PW_ROW_GROUP) {
        for (ptrdiff_t j = least(first + PW_ROW_GROUP, size) - 1; j >= first; j--) {
            const double *row = factor + j * size, found = x[j] /= row[j];
            for (ptrdiff_t k = first < whole ? first : 0; k < j; k++) x[k] -= found * row[k];
        }
        if (first < whole) subtract_rows(PW_ROW_GROUP, factor + first * size, size, first, x);
    }
}

static const pw_cholesky_kernels cholesky = {
    .strip_rows = STRIP_ROWS,
    .load = load_strip,
    .substitute = substitute_strip,
    .finish = finish_strip,
    .solve = solve_factored,
};
