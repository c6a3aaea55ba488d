/* Feeding blocks of the factor B to the Gram kernels.
 *
 * A block is read a few cases at a time, between the tiles of the block before it, so that the
 * memory works while the multipliers do.
 */
#ifndef PW_FEEDER_H
#define PW_FEEDER_H

#include "reader.h"

enum {
    PW_MOST_SOURCES = PW_MOST_TERMS + 1, /* the factor's terms, and the job's `present` */
    PW_MOST_WISHES = PW_GRAM_WIDTH / 2   /* the steps of the shortest product */
};

typedef struct {
    /* The current block of each vector. */
    double means[PW_MOST_SOURCES][PW_GRAM_WIDTH], mean_lows[PW_MOST_SOURCES][PW_GRAM_WIDTH];
    double whitener[PW_GRAM_WIDTH], probe[PW_GRAM_WIDTH];

    const pw_pass *pass;
    const pw_factor *factor;
    const pw_gram_job *job;
    const pw_ensemble *sources[PW_MOST_SOURCES];
    int source_count;
    int writes;                /* whether this feeder stores the vectors that it finds */
    int64_t columns, cases;    /* of the factor; of all the sources */
    pw_reader reader, passing; /* for the factor's cases; for those that are only averaged */
    int64_t group;             /* cases read at once */
    const double **centres;

    pw_range pixels;
    int64_t cases_read; /* of this block, the factor's last */
    const char *wishes[PW_MOST_WISHES];
} __attribute__((aligned(64))) pw_feeder;

/* Close a feeder whether or not it opened. */
pw_status pw_feeder_open(pw_feeder *feeder, const pw_pass *pass, const pw_factor *factor,
                         const pw_gram_job *job, int writes);
void pw_feeder_close(pw_feeder *feeder);

void pw_feeder_start(pw_feeder *feeder, pw_range pixels);
/* Read the block up to `done` parts out of `parts`, and return what to prefetch for the next. */
pw_wishes pw_feeder_advance(pw_feeder *feeder, int64_t done, int64_t parts);
/* Read the rest, and hand the block over. The whitened signal is then in feeder->probe. */
pw_factor_block pw_feeder_finish(pw_feeder *feeder);

#endif
