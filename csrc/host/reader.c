#include "reader.h"

#include <stdlib.h>
#include <string.h>

enum { CASES_AHEAD = 4 };

pw_status pw_reader_open(pw_reader *reader, const pw_pass *pass, int64_t rows, int64_t width) {
    void *converted = NULL;
    reader->kernels = pass->kernels;
    reader->alignment = pass->offload ? PW_OFFLOAD_ALIGNMENT : (int)sizeof(double);
    /* One more line puts successive rows in different cache sets. */
    reader->stride = pw_round_up(pw_min(width, pass->pixels), PW_WIDTH_UNIT) + PW_CACHE_LINE / 8;
    reader->rows = (const double **)malloc((size_t)(rows + PW_LOOKAHEAD) * sizeof *reader->rows);
    /* Left unwritten, so that it costs no memory where nothing needs converting. */
    const int failed =
        posix_memalign(&converted, PW_CACHE_LINE, (size_t)(rows * reader->stride) * sizeof(double));
    reader->converted = failed ? NULL : converted;
    return reader->rows && reader->converted ? PW_OK : PW_NO_MEMORY;
}

void pw_reader_close(pw_reader *reader) {
    free((void *)reader->rows);
    free(reader->converted);
}

/* Whether all the pixels of a case lie one stride apart, in order. */
static int is_one_run(const pw_case *one, const int64_t shape[3]) {
    const int64_t row = shape[2] * one->strides[2], frame = shape[1] * row;
    return (shape[1] == 1 || one->strides[1] == row) && (shape[0] == 1 || one->strides[0] == frame);
}

static int is_native_double(const pw_case *one) {
    return one->type == PW_FLOAT64 && !one->swapped && one->scale == 1 && one->offset == 0 &&
           one->strides[2] == sizeof(double);
}

static void convert_by_rows(const pw_kernels *kernels, const pw_case *one, const int64_t shape[3],
                            pw_range pixels, double *values) {
    int64_t column = pixels.first % shape[2], line = pixels.first / shape[2];
    for (int64_t left = pixels.end - pixels.first; left > 0; line++, column = 0) {
        const int64_t count = pw_min(left, shape[2] - column);
        const char *source = (const char *)one->data + line / shape[1] * one->strides[0] +
                             line % shape[1] * one->strides[1] + column * one->strides[2];
        kernels->convert(one, source, one->strides[2], count, values);
        values += count;
        left -= count;
    }
}

static void pad_with_zeros(double *local, int64_t count) {
    for (int64_t p = count; p % PW_WIDTH_UNIT != 0; p++) local[p] = 0;
}

/* Whether the kernels can read those pixels of case l where they lie. */
static int is_in_place(const pw_reader *reader, const pw_ensemble *ensemble, int64_t l,
                       pw_range pixels) {
    const pw_case *one = &ensemble->cases[l];
    return (uintptr_t)one->data % (uintptr_t)reader->alignment == 0 && is_native_double(one) &&
           is_one_run(one, ensemble->shape) && (pixels.end - pixels.first) % PW_WIDTH_UNIT == 0;
}

static const double *convert_case(const pw_kernels *kernels, const pw_ensemble *ensemble, int64_t l,
                                  pw_range pixels, double *room) {
    const pw_case *one = &ensemble->cases[l];
    const int64_t count = pixels.end - pixels.first, stride = one->strides[2];
    if (l + CASES_AHEAD < ensemble->count)
        pw_prefetch(pw_lines_of(ensemble, l + CASES_AHEAD, pixels));
    if (is_one_run(one, ensemble->shape))
        kernels->convert(one, (const char *)one->data + pixels.first * stride, stride, count, room);
    else
        convert_by_rows(kernels, one, ensemble->shape, pixels, room);
    pad_with_zeros(room, count);
    return room;
}

pw_block pw_read(pw_reader *reader, int64_t first_row, const pw_ensemble *ensemble, pw_range cases,
                 pw_range pixels) {
    const double **rows = reader->rows + first_row;
    double *room = reader->converted + first_row * reader->stride;
    const int64_t count = cases.end - cases.first;
    for (int64_t l = cases.first; l < cases.end; l++, room += reader->stride) {
        rows[l - cases.first] = is_in_place(reader, ensemble, l, pixels)
                                    ? (const double *)ensemble->cases[l].data + pixels.first
                                    : convert_case(reader->kernels, ensemble, l, pixels, room);
    }
    for (int64_t l = cases.end; l < cases.end + PW_LOOKAHEAD; l++) {
        rows[l - cases.first] = l < ensemble->count && is_in_place(reader, ensemble, l, pixels)
                                    ? (const double *)ensemble->cases[l].data + pixels.first
                                    : rows[0];
    }
    const pw_block block = {rows, count, pw_round_up(pixels.end - pixels.first, PW_WIDTH_UNIT)};
    return block;
}

void pw_read_vector(double *local, const double *whole, pw_range pixels) {
    memcpy(local, whole + pixels.first, (size_t)(pixels.end - pixels.first) * sizeof *local);
    pad_with_zeros(local, pixels.end - pixels.first);
}

void pw_write_vector(double *whole, const double *local, pw_range pixels) {
    memcpy(whole + pixels.first, local, (size_t)(pixels.end - pixels.first) * sizeof *local);
}

int pw_is_packed(const pw_ensemble *ensemble, int64_t l) {
    const pw_case *one = &ensemble->cases[l];
    return one->strides[2] == pw_type_size((pw_type)one->type) && is_one_run(one, ensemble->shape);
}

pw_lines pw_lines_of(const pw_ensemble *ensemble, int64_t l, pw_range pixels) {
    const pw_case *one = &ensemble->cases[l];
    const int64_t size = one->strides[2];
    pw_lines lines = {NULL, 0};
    if (pw_is_packed(ensemble, l)) {
        lines.first = (const char *)one->data + pixels.first * size;
        lines.count = pw_divide_up((pixels.end - pixels.first) * size, PW_CACHE_LINE);
    }
    return lines;
}

void pw_prefetch(pw_lines lines) {
    for (int64_t i = 0; i < lines.count; i++)
        __builtin_prefetch(lines.first + i * PW_CACHE_LINE, 0, 2);
}
