#include "feeder.h"

#include <stdlib.h>
#include <string.h>

#include "heavy.h"

enum { CASES_AHEAD = 2 * PW_ROW_GROUP };

pw_status pw_feeder_open(pw_feeder *feeder, const pw_pass *pass, const pw_factor *factor,
                         const pw_gram_job *job, int writes) {
    memset(feeder, 0, sizeof *feeder);
    feeder->pass = pass;
    feeder->group = pw_batch(pass, PW_ROW_GROUP);
    feeder->factor = factor;
    feeder->job = job;
    feeder->writes = writes;
    /* The factor's cases come last, so that they are still in cache when they are packed. */
    if (job->present && writes) {
        feeder->sources[feeder->source_count++] = job->present;
        feeder->cases = job->present->count;
    }
    for (int t = 0; t < factor->term_count; t++) {
        feeder->sources[feeder->source_count++] = &factor->terms[t].ensemble;
        feeder->columns += factor->terms[t].ensemble.count;
    }
    feeder->cases += feeder->columns;

    feeder->centres = (const double **)malloc((size_t)feeder->columns * sizeof *feeder->centres);
    if (!feeder->centres) return PW_NO_MEMORY;
    for (int64_t t = 0, column = 0; t < factor->term_count; t++) {
        const double *mean = feeder->means[feeder->source_count - factor->term_count + t];
        for (int64_t l = 0; l < factor->terms[t].ensemble.count; l++)
            feeder->centres[column++] = mean;
    }
    const pw_status status = pw_reader_open(&feeder->reader, pass, feeder->columns, PW_GRAM_WIDTH);
    const int64_t passing = pw_max(1, pw_min(feeder->group, feeder->cases - feeder->columns));
    return status == PW_OK ? pw_reader_open(&feeder->passing, pass, passing, PW_GRAM_WIDTH)
                           : status;
}

void pw_feeder_close(pw_feeder *feeder) {
    pw_reader_close(&feeder->passing);
    pw_reader_close(&feeder->reader);
    free((void *)feeder->centres);
}

void pw_feeder_start(pw_feeder *feeder, pw_range pixels) {
    feeder->pixels = pixels;
    feeder->cases_read = 0;
    memset(feeder->means, 0, sizeof feeder->means);
    memset(feeder->mean_lows, 0, sizeof feeder->mean_lows);
}

/* Read some cases of one source, which follows `before` cases of the others. */
static void read_group(pw_feeder *feeder, int source, int64_t before, pw_range cases) {
    const int64_t column = before + cases.first - (feeder->cases - feeder->columns);
    const int is_passing = column < 0;
    const pw_block block =
        pw_read(is_passing ? &feeder->passing : &feeder->reader, is_passing ? 0 : column,
                feeder->sources[source], cases, feeder->pixels);
    if (feeder->job->read_variance)
        pw_accumulate(feeder->pass, &block, feeder->means[source], feeder->mean_lows[source]);
}

pw_wishes pw_feeder_advance(pw_feeder *feeder, int64_t done, int64_t parts) {
    int64_t wishes = 0;
    while (feeder->cases_read * parts < done * feeder->cases) {
        int source = 0;
        int64_t before = 0;
        while (feeder->cases_read >= before + feeder->sources[source]->count)
            before += feeder->sources[source++]->count;
        const pw_ensemble *ensemble = feeder->sources[source];

        /* Cases are fetched one at a time, and read in groups once they have arrived. */
        const int64_t l = feeder->cases_read++ - before;
        if (l + CASES_AHEAD < ensemble->count && !feeder->pass->offload) {
            const pw_lines lines = pw_lines_of(ensemble, l + CASES_AHEAD, feeder->pixels);
            if (wishes + lines.count > PW_MOST_WISHES) {
                pw_prefetch(lines);
            } else {
                for (int64_t i = 0; i < lines.count; i++)
                    feeder->wishes[wishes++] = lines.first + i * PW_CACHE_LINE;
            }
        }
        const pw_range group = pw_cut(ensemble->count, l / feeder->group, feeder->group);
        if (l + 1 == group.end) read_group(feeder, source, before, group);
    }
    const pw_wishes wanted = {feeder->wishes, feeder->wishes + wishes};
    return wanted;
}

/* Turn the sums into means, and find the whitener and any signal from them. */
static void find_vectors(pw_feeder *feeder, int first_term) {
    const pw_kernels *kernels = feeder->pass->kernels;
    const pw_factor *factor = feeder->factor;
    const pw_range pixels = feeder->pixels;
    const int64_t count = pixels.end - pixels.first;
    for (int source = 0; source < feeder->source_count; source++) {
        kernels->divide(feeder->sources[source]->count, count, feeder->means[source],
                        feeder->mean_lows[source]);
    }
    kernels->whitener(feeder->job->read_variance + pixels.first, feeder->means[first_term], count,
                      feeder->whitener);
    for (int64_t p = count; p % PW_WIDTH_UNIT != 0; p++) feeder->whitener[p] = 0;
    if (!feeder->writes) return;

    for (int t = 0; t < pw_min(factor->term_count, PW_MOST_TERMS); t++)
        pw_write_vector(factor->terms[t].mean, feeder->means[first_term + t], pixels);
    pw_write_vector(factor->whitener, feeder->whitener, pixels);
    for (int64_t p = 0; p < count && first_term > 0; p++) {
        feeder->job->signal[pixels.first + p] = (feeder->means[0][p] - feeder->means[1][p]) +
                                                (feeder->mean_lows[0][p] - feeder->mean_lows[1][p]);
    }
}

static void read_vectors(pw_feeder *feeder) {
    for (int t = 0; t < feeder->factor->term_count; t++)
        pw_read_vector(feeder->means[t], feeder->factor->terms[t].mean, feeder->pixels);
    pw_read_vector(feeder->whitener, feeder->factor->whitener, feeder->pixels);
}

pw_factor_block pw_feeder_finish(pw_feeder *feeder) {
    const int64_t width = pw_round_up(feeder->pixels.end - feeder->pixels.first, PW_WIDTH_UNIT);
    pw_feeder_advance(feeder, 1, 1);
    if (feeder->job->read_variance)
        find_vectors(feeder, feeder->source_count - feeder->factor->term_count);
    else
        read_vectors(feeder);

    /* Only the projection of a feeder that writes is kept. */
    if (feeder->job->signal && feeder->writes) {
        pw_read_vector(feeder->probe, feeder->job->signal, feeder->pixels);
        for (int64_t p = 0; p < width; p++) feeder->probe[p] *= feeder->whitener[p];
    }
    const pw_factor_block block = {
        {feeder->reader.rows, feeder->columns, width}, feeder->centres, feeder->whitener};
    return block;
}
