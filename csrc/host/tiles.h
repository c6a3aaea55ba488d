/* The lower triangle of a Gram matrix, cut into the tiles that a kernel multiplies. */
#ifndef PW_TILES_H
#define PW_TILES_H

#include "pass.h"

/* List the tiles of some rows and the first `columns` columns, in an order that keeps their panels
 * in cache, and return how many there are. With `tiles` NULL, only count them. */
int64_t pw_list_tiles(const pw_gram_kernels *kernels, pw_range rows, int64_t columns,
                      pw_tile *tiles);

/* Add one tile's sums to the lower triangle of the cases x cases matrix `gram`. */
void pw_add_tile(const pw_gram_kernels *kernels, pw_tile tile, const double *sums, int64_t cases,
                 double *gram);

/* Room to pack one block of this many cases, as pw_new_doubles gives it. */
double *pw_new_panels(const pw_gram_kernels *kernels, int64_t cases);

#endif
