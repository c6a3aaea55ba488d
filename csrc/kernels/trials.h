/* Scores of Poisson draws from one block of expected counts.
 *
 * A vector costs as much as its brightest lane, so the pixels are first sorted by octave. Each has
 * its own random stream, so its draws do not depend on which pixels share its vector.
 */
#include "poisson.h"

/* Expected counts a little below zero are rounding errors, and are drawn as zero. Above the
 * greatest, the sampler could not round a count to an integer. */
static const double LEAST_COUNT = -1e-3, GREATEST_COUNT = 1e15;

enum { OCTAVES = BRIGHT_OCTAVE + 2 }; /* below 1, then [1, 2), [2, 4) ..., then the bright */

INLINE int octave_of(double expected) {
    int64_t bits;
    memcpy(&bits, &expected, sizeof bits);
    const int octave = (int)(bits >> 52) - 1022;
    return octave < 0 ? 0 : octave < OCTAVES ? octave : OCTAVES - 1;
}

/* List the pixels by rising octave, and return how many are faint. */
static int sort_by_octave(const double *expected, int pixels, uint16_t *order) {
    /* Interleaved tallies keep neighbours, which often share an octave, from waiting on each other.
     */
    enum { TALLIES = 4 };
    int starts[OCTAVES][TALLIES] = {{0}};
    for (int p = 0; p < pixels; p++) starts[octave_of(expected[p])][p % TALLIES]++;
    for (int octave = 0, start = 0; octave < OCTAVES; octave++) {
        for (int tally = 0; tally < TALLIES; tally++) {
            const int size = starts[octave][tally];
            starts[octave][tally] = start;
            start += size;
        }
    }
    const int faint = starts[OCTAVES - 1][0];
    for (int p = 0; p < pixels; p++)
        order[starts[octave_of(expected[p])][p % TALLIES]++] = (uint16_t)p;
    return faint;
}

typedef void sampler(vec expected, random_streams streams, int trials, vec *counts);

INLINE void score_pixels(sampler *draw, const pw_draws *draws, const uint16_t *pixels, int count,
                         double *restrict sums) {
    const vec_bits family = stream_family(draws->seed, (uint64_t)draws->first_trial);
    const int trials = draws->trials;
    vec counts[PW_MOST_TRIALS];
    memset(counts, 0, sizeof counts);
    for (int first = 0; first < count; first += LANES) {
        /* Spare lanes repeat the last pixel, and get no weight. */
        uint64_t chosen[LANES];
        double expected[LANES], weights[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            chosen[lane] = pixels[first + lane < count ? first + lane : count - 1];
            expected[lane] = draws->expected[chosen[lane]];
        }
        vec_bits members;
        memcpy(&members, chosen, sizeof members);
        const vec rates = vec_load(expected);
        draw(from_bits(bits_of(rates) & (is_negative(rates) - 1)),
             open_streams(family, members + (uint64_t)draws->first_pixel), trials, counts);

        for (int64_t k = 0; k < draws->template_count; k++) {
            const double *template = draws->templates + k * draws->template_stride;
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                weights[lane] = first + lane < count ? template[chosen[lane]] : 0;
            const vec weight = vec_load(weights);
            double *sum = sums + k * PW_MOST_TRIALS * LANES;
            for (int t = 0; t < trials; t++, sum += LANES)
                vec_store(sum, vec_load(sum) + weight * counts[t]);
        }
    }
}

static pw_status score_poisson(const pw_draws *draws, double *sums) {
    const int pixels = (int)draws->pixels;
    int64_t valid = 0;
    for (int p = 0; p < pixels; p++)
        valid += (draws->expected[p] >= LEAST_COUNT) & (draws->expected[p] <= GREATEST_COUNT);
    if (valid < pixels) return PW_NOT_A_COUNT;

    uint16_t order[PW_MOST_WIDTH];
    const int faint = sort_by_octave(draws->expected, pixels, order);
    score_pixels(draw_faint, draws, order, faint, sums);
    score_pixels(draw_bright, draws, order + faint, pixels - faint, sums);
    return PW_OK;
}
