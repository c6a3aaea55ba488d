/* The heavy kernels, run on this thread or by the pass's offload. */
#ifndef PW_HEAVY_H
#define PW_HEAVY_H

#include "pass.h"

/* How many rows or tiles to take at once. A call to an offload must be worth its messages. */
static inline int64_t pw_batch(const pw_pass *pass, int64_t on_this_thread) {
    return pass->offload ? PW_MOST_BATCH : on_this_thread;
}

static inline const pw_gram_kernels *pw_exact_gram(const pw_pass *pass) {
    return pass->offload ? pass->offload->gram : pass->kernels->exact_gram;
}

static inline void pw_accumulate(const pw_pass *pass, const pw_block *block, double *high,
                                 double *low) {
    if (pass->offload)
        pass->offload->accumulate(pass->device, block, high, low);
    else
        pass->kernels->accumulate(block, high, low);
}

static inline void pw_combine(const pw_pass *pass, const pw_block *block, const double *mean,
                              const double *weights, double *sum) {
    if (pass->offload)
        pass->offload->combine(pass->device, block, mean, weights, sum);
    else
        pass->kernels->combine(block, mean, weights, sum);
}

static inline void pw_correlate(const pw_pass *pass, const pw_block *block, const double *mean,
                                const double *vector, double *products) {
    if (pass->offload)
        pass->offload->correlate(pass->device, block, mean, vector, products);
    else
        pass->kernels->correlate(block, mean, vector, products);
}

static inline void pw_pack(const pw_pass *pass, const pw_gram_kernels *kernels,
                           const pw_factor_block *factor, const double *probe, double *packed,
                           double *projection) {
    if (pass->offload)
        pass->offload->pack(pass->device, factor, probe, packed, projection);
    else
        kernels->pack(factor, probe, packed, projection);
}

/* Add each tile to its sums, which follow one another. */
static inline void pw_multiply(const pw_pass *pass, const pw_products *products, double *sums,
                               pw_wishes wishes) {
    if (pass->offload) {
        pass->offload->multiply(pass->device, products, sums);
        return;
    }
    const pw_gram_kernels *kernels = products->kernels;
    for (int64_t i = 0; i < products->count; i++) {
        const pw_tile tile = products->tiles[i];
        kernels->multiply(products->packed, products->width, tile.row, tile.column, tile.panels,
                          sums + i * kernels->tile_rows * kernels->tile_columns, wishes);
    }
}

/* Multiply each tile by its columns of `vector`. The results follow one another. */
static inline void pw_apply(const pw_pass *pass, const pw_products *products, const double *vector,
                            double *results) {
    if (pass->offload) {
        pass->offload->apply(pass->device, products, vector, results);
        return;
    }
    const pw_gram_kernels *kernels = products->kernels;
    for (int64_t i = 0; i < products->count; i++) {
        const pw_tile tile = products->tiles[i];
        kernels->apply(products->packed, products->width, tile.row, tile.column,
                       vector + tile.column, results + i * kernels->tile_rows);
    }
}

#endif
