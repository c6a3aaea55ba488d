/* The kernel table of one instruction set. The build names it through PW_KERNEL_TABLE. */
#include "kernels.h"

#include "cholesky.h"
#include "convert.h"
#include "exact_gram.h"
#include "pixels.h"
#include "rows.h"
#include "scores.h"
#include "trials.h"
#ifdef HAS_PAIRS
#include "coarse_gram.h"
#endif

const pw_kernels PW_KERNEL_TABLE = {
    .name = BACKEND_NAME,
    .lanes = LANES,
    .convert = convert,
    .can_dot = can_dot,
    .dot_stored = dot_stored,
    .accumulate = accumulate,
    .divide = divide,
    .add_scatter = add_scatter,
    .whitener = noise_whitener,
    .combine = combine,
    .correlate = correlate,
    .exact_gram = &exact_gram,
#ifdef HAS_PAIRS
    .coarse_gram = &coarse_gram,
#endif
    .cholesky = &cholesky,
    .score_poisson = score_poisson,
};
