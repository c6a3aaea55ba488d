/* Statistics of each pixel. They are little work, so the Cell leaves them to its PPU. */
#include <math.h>

#include "kernels.h"
#include "vector.h"

/* Long division. `low` comes from the exact remainder, so equal means agree in both parts, whatever
 * their numbers of cases. A pixel that never changes gets exactly its value, and zero. */
static void divide(ptrdiff_t cases, ptrdiff_t width, double *restrict high, double *restrict low) {
    const double count = (double)cases, share = 1 / count;
    for (ptrdiff_t p = 0; p < width; p++) {
        const double guess = (high[p] + low[p]) * share;
        const double rest = fma(-guess, count, high[p]) + low[p];
        high[p] = guess + rest * share;
        low[p] = (rest - (high[p] - guess) * count) / count;
    }
}

static void add_scatter(const pw_block *block, const double *mean, double *restrict scatter) {
    for (ptrdiff_t l = 0; l < block->count; l++) {
        for (ptrdiff_t p = 0; p < block->width; p += LANES) {
            const vec centred = vec_load(block->rows[l] + p) - vec_load(mean + p);
            vec_store(scatter + p, vec_load(scatter + p) + centred * centred);
        }
    }
}

static void noise_whitener(const double *read_variance, const double *mean, ptrdiff_t count,
                           double *restrict whitener) {
    for (ptrdiff_t p = 0; p < count; p++) whitener[p] = 1 / sqrt(read_variance[p] + mean[p]);
}
