/* Bringing blocks of pixels into the form that the kernels take. */
#ifndef PW_READER_H
#define PW_READER_H

#include "pass.h"

/* Room for one block. Native doubles are used where they lie; anything else is converted. */
typedef struct {
    const pw_kernels *kernels;
    const double **rows;
    double *converted;
    int alignment;  /* in bytes, of a row that is used where it lies */
    int64_t stride; /* doubles from one converted row to the next */
} pw_reader;

/* Close a reader whether or not it opened. */
pw_status pw_reader_open(pw_reader *reader, const pw_pass *pass, int64_t rows, int64_t width);
void pw_reader_close(pw_reader *reader);

/* Read some pixels of some cases into the reader's rows from `first_row` on. */
pw_block pw_read(pw_reader *reader, int64_t first_row, const pw_ensemble *ensemble, pw_range cases,
                 pw_range pixels);

/* Copy those pixels of a whole vector to `local`, with zeros up to the block's width; and back. */
void pw_read_vector(double *local, const double *whole, pw_range pixels);
void pw_write_vector(double *whole, const double *local, pw_range pixels);

/* Whether all the pixels of case l lie side by side, in order. */
int pw_is_packed(const pw_ensemble *ensemble, int64_t l);

/* The cache lines that hold some pixels of a case: none, if the pixels are scattered. */
typedef struct {
    const char *first;
    int64_t count;
} pw_lines;

pw_lines pw_lines_of(const pw_ensemble *ensemble, int64_t l, pw_range pixels);
void pw_prefetch(pw_lines lines);

#endif
