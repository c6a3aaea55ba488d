/* Feeding blocks of the factor B to the Gram kernels.
 *
 * A block is read a few cases at a time, between the tiles of the block before it, so that the
 * memory works while the multipliers do.
 */
#ifndef PW_FEEDER_H
#define PW_FEEDER_H

#include "reader.h"

enum { PW_MOST_SOURCES = PW_MOST_TERMS + 1 }; /* the factor's terms, and the job's `present` */

typedef struct {
    /* The current block of each vector. */
    double means[PW_MOST_SOURCES][PW_GRAM_WIDTH], mean_lows[PW_MOST_SOURCES][PW_GRAM_WIDTH];
    double whitener[PW_GRAM_WIDTH], probe[PW_GRAM_WIDTH];

    const pw_factor *factor;
    const pw_gram_job *job;
    int writes; /* whether this feeder stores the means and the whitener that it finds */
    const pw_term *sources[PW_MOST_SOURCES];
    int source_count;
    int64_t columns, cases; /* of the factor; of all the sources */
    pw_reader reader, passing; /* for the factor's cases; for those that are only averaged */
    const double **centres;

    pw_range pixels;
    int64_t cases_read; /* of this block, the factor's last */
} __attribute__((aligned(64))) pw_feeder;

/* Close a feeder whether or not it opened. */
pw_status pw_feeder_open(pw_feeder *feeder, const pw_pass *pass, const pw_factor *factor,
                         const pw_gram_job *job, int writes);
void pw_feeder_close(pw_feeder *feeder);

/* Begin a block; read it up to `done` parts out of `parts`; read the rest and hand it over. The
 * whitened probe is then in feeder->probe. */
void pw_feeder_start(pw_feeder *feeder, pw_range pixels);
void pw_feeder_advance(pw_feeder *feeder, int64_t done, int64_t parts);
pw_factor_block pw_feeder_finish(pw_feeder *feeder);

#endif
