/* Products of a vector with stored values, which are converted in registers.
 *
 * PW_ROW_GROUP runs are read at once: that many streams keep the memory busy, and share each load
 * of the vector. Each function takes as many whole vectors as it can, and returns their pixels.
 */
#include <math.h>

#include "convert.h"

typedef struct {
    const pw_case *format;
    const char *const *runs;
    ptrdiff_t count;
    const double *vector;
    double *products;
} dots;

INLINE vec load_floats(const char *source, pw_type type, int swapped) {
#ifdef HAS_WIDENING
    return type == PW_FLOAT32 ? vec_widen_floats(source, swapped)
                              : vec_load_words(source, sizeof(double), swapped);
#else
    (void)type, (void)swapped;
    vec value;
    memcpy(&value, source, sizeof value);
    return value;
#endif
}

INLINE ptrdiff_t dot_floats(const dots *job, pw_type type, int swapped) {
    vec sums[PW_ROW_GROUP];
    EACH(l, PW_ROW_GROUP, sums[l] = vec_splat(0));
    ptrdiff_t p = 0;
    for (; p + LANES <= job->count; p += LANES) {
        const vec factor = vec_load(job->vector + p);
        const ptrdiff_t place = p * pw_type_size(type);
        EACH(l, PW_ROW_GROUP, sums[l] += factor * load_floats(job->runs[l] + place, type, swapped));
    }
    EACH(l, PW_ROW_GROUP, job->products[l] = vec_sum(sums[l]));
    return p;
}

#ifdef HAS_WIDENING
/* Put four consecutive values in one lane of four vectors, by log2(LANES) perfect shuffles. */
INLINE void load_by_fours(const double *source, vec fours[4]) {
    EACH(k, 4, fours[k] = vec_load(source + k * LANES));
    EACH(stage, LANES == 8 ? 3 : 2, const vec a = fours[0], b = fours[1], c = fours[2],
         d = fours[3];
         fours[0] = vec_zip_low(a, c), fours[1] = vec_zip_high(a, c);
         fours[2] = vec_zip_low(b, d), fours[3] = vec_zip_high(b, d));
}

/* Each lane holds four 16-bit words. Word k, among the other bits of ROUNDER / 2^(16 k), makes a
 * double that exceeds it by that word. Taking it away also applies the sign and a whole offset. */
INLINE ptrdiff_t dot_shorts(const dots *job, int is_signed, int swapped) {
    const double bases[3] = {ROUNDER, ROUNDER * 0x1p-16, ROUNDER * 0x1p-32};
    vec frames[3], zeros[3], sums[PW_ROW_GROUP];
    EACH(k, 3, frames[k] = vec_splat(bases[k]);
         zeros[k] = frames[k] + (0x8000 * is_signed - job->format->offset));
    EACH(l, PW_ROW_GROUP, sums[l] = vec_splat(0));
    ptrdiff_t p = 0;
    for (; p + 4 * LANES <= job->count; p += 4 * LANES) {
        vec factors[4];
        load_by_fours(job->vector + p, factors);
        UNROLL
        for (int l = 0; l < PW_ROW_GROUP; l++) {
            vec_bits words = bits_of(vec_load_words(job->runs[l] + 2 * p, 2, swapped));
            if (is_signed) words ^= 0x8000800080008000;
            sums[l] += factors[0] * (VEC_WITH_WORD(frames[0], words, 0) - zeros[0]);
            sums[l] += factors[1] * (VEC_WITH_WORD(frames[1], words, 1) - zeros[1]);
            sums[l] += factors[2] * (VEC_WITH_WORD(frames[2], words, 2) - zeros[2]);
            sums[l] += factors[3] * (VEC_WITH_WORD(frames[2], words >> 16, 2) - zeros[2]);
        }
    }
    EACH(l, PW_ROW_GROUP, job->products[l] = vec_sum(sums[l]));
    return p;
}
#endif

static int can_dot(const pw_case *format) {
    if (format->scale != 1) return 0;
#ifdef HAS_WIDENING
    if (pw_type_size((pw_type)format->type) == 2)
        return format->offset == rint(format->offset) && fabs(format->offset) <= 0x10000;
    return format->offset == 0 && (format->type == PW_FLOAT64 || format->type == PW_FLOAT32);
#else
    return format->offset == 0 && format->type == PW_FLOAT64 && !format->swapped;
#endif
}

static ptrdiff_t dot_whole_vectors(const dots *job) {
#ifdef HAS_WIDENING
    const int swapped = job->format->swapped;
    if (job->format->type == PW_FLOAT32)
        return swapped ? dot_floats(job, PW_FLOAT32, 1) : dot_floats(job, PW_FLOAT32, 0);
    if (job->format->type == PW_INT16)
        return swapped ? dot_shorts(job, 1, 1) : dot_shorts(job, 1, 0);
    if (job->format->type == PW_UINT16)
        return swapped ? dot_shorts(job, 0, 1) : dot_shorts(job, 0, 0);
    if (swapped) return dot_floats(job, PW_FLOAT64, 1);
#endif
    return dot_floats(job, PW_FLOAT64, 0);
}

static void dot_stored(const pw_case *format, const char *const *runs, ptrdiff_t count,
                       const double *vector, double *products) {
    const dots job = {format, runs, count, vector, products};
    const ptrdiff_t done = dot_whole_vectors(&job), size = pw_type_size((pw_type)format->type);
    for (int l = 0; l < PW_ROW_GROUP && done < count; l++) {
        double rest[4 * LANES];
        convert(format, runs[l] + done * size, size, count - done, rest);
        for (ptrdiff_t p = done; p < count; p++) products[l] += vector[p] * rest[p - done];
    }
}
