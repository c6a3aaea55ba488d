/* Processors beside the CPU that can run the heavy kernels, on blocks in main memory. */
#ifndef PW_OFFLOAD_H
#define PW_OFFLOAD_H

#include "kernels/kernels.h"

enum {
    PW_OFFLOAD_ALIGNMENT = 16, /* bytes: of every row, panel, tile of sums and vector of pixels */
    PW_MOST_BATCH = 2048       /* tiles in one call */
};

/* Some tiles of the product of one packed block with itself. */
typedef struct {
    const pw_gram_kernels *kernels;
    const double *packed;
    int64_t width;
    const pw_tile *tiles;
    int64_t count;
} pw_products;

typedef struct pw_device pw_device;

/* The kernels do what kernels.h and heavy.h say. After a failure they do nothing, and `status`
 * reports it. `open` returns NULL only if there is no memory. */
typedef struct {
    const pw_gram_kernels
        *gram;     /* the shapes of its panels and tiles; no functions but for those */
    int64_t width; /* of the widest block that it takes */

    pw_device *(*open)(void);
    pw_status (*status)(const pw_device *device);
    void (*close)(pw_device *device);

    void (*accumulate)(pw_device *device, const pw_block *block, double *high, double *low);
    void (*combine)(pw_device *device, const pw_block *block, const double *mean,
                    const double *weights, double *sum);
    void (*correlate)(pw_device *device, const pw_block *block, const double *mean,
                      const double *vector, double *products);
    void (*pack)(pw_device *device, const pw_factor_block *factor, const double *probe,
                 double *packed, double *projection);
    void (*multiply)(pw_device *device, const pw_products *products, double *sums);
    void (*apply)(pw_device *device, const pw_products *products, const double *vector,
                  double *results);
} pw_offload;

#endif
