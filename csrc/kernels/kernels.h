/* The seam between the kernels and the code that feeds them.
 *
 * A kernel works on doubles in local memory. It neither allocates nor knows of threads. kernels.c
 * is compiled once for each instruction set, and each copy fills in one pw_kernels table.
 */
#ifndef PW_KERNELS_H
#define PW_KERNELS_H

#include <stddef.h>

#include "prewhiten.h"

enum {
    PW_WIDTH_UNIT = 16, /* a block's width is a multiple of this: two of the widest vectors */
    PW_MOST_WIDTH = 2048,
    PW_GRAM_WIDTH = 256, /* the widest block that may be packed */
    PW_ROW_GROUP = 8,    /* rows that a kernel reads at once */
    PW_LOOKAHEAD = 8,    /* rows ahead that a kernel may prefetch */
    PW_MOST_TRIALS = 32  /* Poisson draws from one pixel in one call */
};

static inline int pw_type_size(pw_type type) {
    switch (type) {
    case PW_INT8:
    case PW_UINT8: return 1;
    case PW_INT16:
    case PW_UINT16: return 2;
    case PW_FLOAT32:
    case PW_INT32:
    case PW_UINT32: return 4;
    default: return 8;
    }
}

/* The same run of pixels from several cases. Rows need only a double's alignment. Past the last
 * pixel, the rows and every vector that goes with them hold zeros. */
typedef struct {
    const double *const *rows; /* count + PW_LOOKAHEAD pointers; the last are only prefetched */
    ptrdiff_t count;
    ptrdiff_t width;
} pw_block;

/* One block of the factor B: column l is whitener * (rows[l] - centres[l]). */
typedef struct {
    pw_block block;
    const double *const *centres;
    const double *whitener;
} pw_factor_block;

/* Cache lines to prefetch one by one during a product. In a burst they would stall it. */
typedef struct {
    const char *const *next, *const *end;
} pw_wishes;

/* B'B for one block, as a packing step and a product of the packed values, tile by tile.
 * Cases are packed in panels of `panel_cases`, each `panel_doubles(width)` long. */
typedef struct {
    int panel_cases;
    int tile_rows;
    int tile_columns; /* a multiple of panel_cases */
    double rounding;  /* see pw_gram_job */
    ptrdiff_t (*panel_doubles)(ptrdiff_t width);
    /* Write whole panels, with zeros past the last case; add B' probe to `projection`. */
    void (*pack)(const pw_factor_block *factor, const double *probe, double *packed,
                 double *projection);
    /* Add the products of tile_rows cases from `row` with at least `panels` panels from `column` to
     * `tile`, which is tile_rows x tile_columns. */
    void (*multiply)(const double *packed, ptrdiff_t width, ptrdiff_t row, ptrdiff_t column,
                     int panels, double *tile, pw_wishes wishes);
    /* Form a whole tile, and set its tile_rows `products` with `vector`. Exact kernels only. */
    void (*apply)(const double *packed, ptrdiff_t width, ptrdiff_t row, ptrdiff_t column,
                  const double *vector, double *products);
} pw_gram_kernels;

/* Doubles between panels, so that the panels of a tile fall in different cache sets. */
enum { PW_PANEL_GAP = 16 };

/* Where a tile starts in the Gram matrix. It is padded to the size that an SPU transfers. */
typedef struct {
    int32_t row, column;
    int32_t panels; /* fewer than a whole tile's at the diagonal */
    int32_t unused;
} pw_tile;

/* The rows from `first` up to `end` of a size x size matrix whose lower triangle is factored. */
typedef struct {
    double *matrix;
    ptrdiff_t size;
    ptrdiff_t first, end; /* `first` is a multiple of strip_rows */
    double *entries;      /* room for size x strip_rows */
} pw_strip;

/* A strip is loaded, then passes every row above it in order, and is then finished. */
typedef struct {
    int strip_rows;
    void (*load)(const pw_strip *strip);
    void (*substitute)(const pw_strip *strip, ptrdiff_t first_row, ptrdiff_t end_row);
    /* Write the strip's rows of the factor; or return 0, if a pivot is not positive and finite. */
    int (*finish)(const pw_strip *strip);
    /* x = (C C')^-1 x */
    void (*solve)(const double *factor, ptrdiff_t size, double *x);
} pw_cholesky_kernels;

/* Draws from one block of one case. */
typedef struct {
    const double *expected; /* pixels */
    int64_t pixels;         /* at most PW_MOST_WIDTH */
    int64_t first_pixel;    /* with the seed and first_trial, names each pixel's random stream */
    int64_t first_trial;
    uint64_t seed;
    int trials;              /* at most PW_MOST_TRIALS */
    const double *templates; /* this block of the first template */
    int64_t template_stride;
    int64_t template_count;
} pw_draws;

typedef struct {
    const char *name;
    int lanes; /* doubles in a vector */

    /* Convert `count` stored values, `stride` bytes apart from `source`, to doubles. */
    void (*convert)(const pw_case *format, const char *source, int64_t stride, int64_t count,
                    double *values);
    /* products[l] = vector . runs[l], for PW_ROW_GROUP runs of `count` adjacent stored values, in a
     * format that can_dot accepts. It always accepts plain doubles. */
    int (*can_dot)(const pw_case *format);
    void (*dot_stored)(const pw_case *format, const char *const *runs, ptrdiff_t count,
                       const double *vector, double *products);

    /* Add the rows to high + low, and divide that by a number of cases. */
    void (*accumulate)(const pw_block *block, double *high, double *low);
    void (*divide)(ptrdiff_t cases, ptrdiff_t width, double *high, double *low);
    /* scatter += sum over l of (rows[l] - mean)^2 */
    void (*add_scatter)(const pw_block *block, const double *mean, double *scatter);
    /* whitener = (read_variance + mean)^(-1/2) */
    void (*whitener)(const double *read_variance, const double *mean, ptrdiff_t count,
                     double *whitener);

    /* sum += sum over l of weights[l] (rows[l] - mean) */
    void (*combine)(const pw_block *block, const double *mean, const double *weights, double *sum);
    /* products[l] += (rows[l] - mean) . vector */
    void (*correlate)(const pw_block *block, const double *mean, const double *vector,
                      double *products);

    const pw_gram_kernels *exact_gram;
    const pw_gram_kernels *coarse_gram; /* NULL where 16-bit products are no faster */
    const pw_cholesky_kernels *cholesky;

    /* Add template k . draw t to the lanes of vector sums[k][t], whose second axis has
     * PW_MOST_TRIALS entries. */
    pw_status (*score_poisson)(const pw_draws *draws, double *sums);
} pw_kernels;

#endif
