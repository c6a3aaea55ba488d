/* Scores of Poisson draws from one block of expected counts.
 *
 * A strip costs as much as its brightest lane, so the pixels are first sorted by octave. Each has
 * its own random stream, so its draws do not depend on which pixels share its strip.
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

/* The values of the first pixels listed. Lanes past `count` get `spare`. */
INLINE void gather(const double *values, const uint16_t *pixels, int count, double spare,
                   vec strip[STRIP]) {
    double lanes[STRIP_PIXELS];
    for (int i = 0; i < STRIP_PIXELS; i++) lanes[i] = i < count ? values[pixels[i]] : spare;
    memcpy(strip, lanes, sizeof lanes);
}

static void score_strip(void (*draw)(poisson_strip *, int), const pw_draws *draws,
                        const uint16_t *pixels, int count, double *restrict sums) {
    const vec_bits family = stream_family(draws->seed, (uint64_t)draws->first_trial);
    const int trials = draws->trials;
    poisson_strip strip;
    uint64_t numbers[STRIP_PIXELS];
    vec_bits members[STRIP];
    for (int i = 0; i < STRIP_PIXELS; i++)
        numbers[i] = (uint64_t)draws->first_pixel + (i < count ? pixels[i] : 0);
    memcpy(members, numbers, sizeof numbers);
    gather(draws->expected, pixels, count, draws->expected[pixels[0]], strip.expected);
    EACH_VECTOR {
        strip.expected[v] = vec_max(strip.expected[v], vec_splat(0));
        strip.streams[v] = open_streams(family, members[v]);
    }
    draw(&strip, trials);

    for (int64_t k = 0; k < draws->template_count; k++) {
        vec weights[STRIP];
        gather(draws->templates + k * draws->template_stride, pixels, count, 0, weights);
        double *sum = sums + k * PW_MOST_TRIALS * LANES;
        for (int t = 0; t < trials; t++, sum += LANES) {
            vec total = vec_load(sum);
            EACH_VECTOR total += weights[v] * strip.counts[t][v];
            vec_store(sum, total);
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
    for (int first = 0; first < faint; first += STRIP_PIXELS)
        score_strip(draw_faint, draws, order + first, faint - first, sums);
    for (int first = faint; first < pixels; first += STRIP_PIXELS)
        score_strip(draw_bright, draws, order + first, pixels - first, sums);
    return PW_OK;
}
