/* The public interface against literal loops, on every back end that this CPU can run.
 *
 * Every array is allocated at its exact size, so that a sanitizer sees any access past its end.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prewhiten.h"

static int passed, failed;

#define CHECK(condition) check((condition) != 0, #condition, __LINE__, run)

static void check(int holds, const char *text, int line, const pw_run *run) {
    passed += holds;
    failed += !holds;
    if (!holds)
        printf("line %d, %s, %d threads: %s\n", line, run->backend, (int)run->threads, text);
}

static void *allocate(int64_t count, size_t size) {
    void *memory = count > 0 ? calloc((size_t)count, size) : NULL;
    if (!memory) abort();
    return memory;
}

static double *doubles(int64_t count) { return allocate(count, sizeof(double)); }

static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (double)(state >> 11) * 0x1p-53;
}

static double *uniform_doubles(int64_t count) {
    double *values = doubles(count);
    for (int64_t i = 0; i < count; i++) values[i] = uniform();
    return values;
}

/* The largest difference, as a fraction of the largest expected value. NaN if any is. */
static double error_of(const double *found, const double *expected, int64_t count) {
    double error = 0, size = 1e-300;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(found[i])) return NAN;
        error = fmax(error, fabs(found[i] - expected[i]));
        size = fmax(size, fabs(expected[i]));
    }
    return error / size;
}

/* Cases that are stored in a different way each, and their plain values. */
typedef struct {
    pw_ensemble ensemble;
    pw_case *cases;
    char **storage;
    double *values; /* cases x pixels */
    int64_t count, pixels;
} sample;

/* Store a number as one of three types, and return its size. */
static int store(int32_t type, int swapped, int number, char *target) {
    const double wide = number;
    const float narrow = (float)number;
    const int16_t integer = (int16_t)number;
    const void *const sources[] = {
        [PW_FLOAT64] = &wide, [PW_FLOAT32] = &narrow, [PW_INT16] = &integer};
    const int size = type == PW_FLOAT64 ? 8 : type == PW_FLOAT32 ? 4 : 2;
    for (int i = 0; i < size; i++)
        target[i] = ((const char *)sources[type])[swapped ? size - 1 - i : i];
    return size;
}

static void make_case(sample *data, int64_t l) {
    static const int32_t types[] = {PW_FLOAT64, PW_FLOAT32, PW_INT16, PW_FLOAT64};
    const int64_t *shape = data->ensemble.shape;
    const int is_plain = l % 4 == 0, misalignment = is_plain ? 0 : (int)(l % 3);
    const int64_t row_gap = l % 5 == 1 ? 3 : 0, row_length = shape[2] + row_gap;
    pw_case *one = &data->cases[l];
    char unused[8];
    one->type = types[l % 4];
    one->swapped = !is_plain && l % 7 < 3;
    one->scale = is_plain ? 1 : 0.5;
    one->offset = is_plain ? 0 : 2;
    one->strides[2] = store(one->type, 0, 0, unused);
    one->strides[1] = row_length * one->strides[2];
    one->strides[0] = shape[1] * one->strides[1];

    const int64_t stored = shape[0] * shape[1] * row_length - row_gap;
    data->storage[l] = allocate(misalignment + stored * one->strides[2], 1);
    char *start = data->storage[l] + misalignment;
    one->data = start;
    for (int64_t p = 0; p < data->pixels; p++) {
        const int number = (int)(600 * uniform() * uniform());
        store(one->type, one->swapped, number,
              start + p / shape[2] * one->strides[1] + p % shape[2] * one->strides[2]);
        data->values[l * data->pixels + p] = number * one->scale + one->offset;
    }
}

static sample make_sample(int64_t count, const int64_t shape[3]) {
    sample data = {.count = count, .pixels = shape[0] * shape[1] * shape[2]};
    data.cases = allocate(count, sizeof *data.cases);
    data.storage = (char **)allocate(count, sizeof *data.storage);
    data.values = doubles(count * data.pixels);
    data.ensemble.cases = data.cases;
    data.ensemble.count = count;
    memcpy(data.ensemble.shape, shape, sizeof data.ensemble.shape);
    for (int64_t l = 0; l < count; l++) make_case(&data, l);
    return data;
}

static void free_sample(sample *data) {
    for (int64_t l = 0; l < data->count; l++) free(data->storage[l]);
    free((void *)data->storage);
    free(data->cases);
    free(data->values);
}

static double plain_mean(const sample *data, int64_t p) {
    double sum = 0;
    for (int64_t l = 0; l < data->count; l++) sum += data->values[l * data->pixels + p];
    return sum / (double)data->count;
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static void test_moments(pw_run *run, const sample *data) {
    const int64_t n = data->pixels;
    double *mean = doubles(n), *low = doubles(n), *scatter = doubles(n), *expected = doubles(2 * n);
    for (int64_t p = 0; p < n; p++) {
        expected[p] = plain_mean(data, p);
        for (int64_t l = 0; l < data->count; l++)
            expected[n + p] += pow(data->values[l * n + p] - expected[p], 2);
    }
    CHECK(pw_moments(run, &data->ensemble, mean, low, scatter) == PW_OK);
    CHECK(error_of(mean, expected, n) < 1e-15);
    CHECK(error_of(scatter, expected + n, n) < 1e-13);
    free(mean), free(low), free(scatter), free(expected);
}

/* Every case is the same one, which is then the mean, with nothing left over. */
static void test_constant_means(pw_run *run, int64_t count) {
    const int64_t n = 301;
    double *values = uniform_doubles(n), *mean = doubles(n), *low = doubles(n);
    pw_case *cases = allocate(count, sizeof *cases);
    const pw_case one = {values, {0, 0, sizeof *values}, 1, 0, PW_FLOAT64, 0};
    for (int64_t l = 0; l < count; l++) cases[l] = one;
    const pw_ensemble ensemble = {cases, count, {1, 1, n}};
    CHECK(pw_moments(run, &ensemble, mean, low, NULL) == PW_OK);
    CHECK(error_of(mean, values, n) == 0 && dot(low, low, n) == 0);
    free(values), free(mean), free(low), free(cases);
}

static void test_scores(pw_run *run, const sample *data) {
    const int64_t n = data->pixels, count = data->count;
    double *templates = uniform_doubles(2 * n), *scores = doubles(2 * count),
           *expected = doubles(2 * count);
    for (int64_t i = 0; i < 2 * count; i++)
        expected[i] = dot(templates + i / count * n, data->values + i % count * n, n);
    CHECK(pw_score(run, &data->ensemble, templates, 2, scores) == PW_OK);
    CHECK(error_of(scores, expected, 2 * count) < 1e-13);
    free(templates), free(scores), free(expected);
}

/* Cases that are all stored alike are scored where they lie. */
static void test_scores_in_place(pw_run *run, int32_t type, int swapped, double offset) {
    const int64_t count = 11, n = 2048 + 75;
    char unused[8];
    const int size = store(type, 0, 0, unused);
    char *stored = allocate(1 + count * n * size, 1);
    pw_case *cases = allocate(count, sizeof *cases);
    double *vector = uniform_doubles(n), *scores = doubles(count), *expected = doubles(count);
    for (int64_t i = 0; i < count * n; i++) {
        const int number = (int)(65535 * uniform()) - 32768;
        const pw_case one = {stored + 1 + i * size, {0, 0, size}, 1, offset, type, swapped};
        if (i % n == 0) cases[i / n] = one;
        store(type, swapped, number, stored + 1 + i * size);
        expected[i / n] += vector[i % n] * (number + offset);
    }
    const pw_ensemble ensemble = {cases, count, {1, 1, n}};
    CHECK(pw_score(run, &ensemble, vector, 1, scores) == PW_OK);
    CHECK(error_of(scores, expected, count) < 1e-13);
    free(stored), free(cases), free(vector), free(scores), free(expected);
}

/* With a template of ones, a score is Poisson with the case's total as its mean. */
static void test_poisson(pw_run *run, const sample *data) {
    const int64_t n = data->pixels, most_trials = 40;
    int64_t *first_trial = allocate(data->count + 1, sizeof *first_trial);
    for (int64_t l = 0; l < data->count; l++)
        first_trial[l + 1] = first_trial[l] + (l < 3 ? most_trials - 3 * l : l % 2);
    const int64_t trials = first_trial[data->count];
    double *ones = doubles(n), *scores = doubles(trials), chi_square = 0;
    for (int64_t p = 0; p < n; p++) ones[p] = 1;

    CHECK(pw_score_poisson(run, &data->ensemble, ones, 1, first_trial, 1, scores) == PW_OK);
    for (int64_t l = 0; l < data->count; l++) {
        const double total = dot(ones, data->values + l * n, n);
        for (int64_t t = first_trial[l]; t < first_trial[l + 1]; t++)
            chi_square += pow(scores[t] - total, 2) / total;
    }
    CHECK(fabs(chi_square - (double)trials) < 4 * sqrt(2 * (double)trials));
    free(first_trial), free(ones), free(scores);
}

static pw_term new_term(const sample *data) {
    const pw_term term = {data->ensemble, doubles(data->pixels)};
    return term;
}

/* B transposed, for the two terms; then one more row, the whitened signal. */
static double *plain_factor(const sample terms[2], const sample *present, const double *variance) {
    const int64_t n = present->pixels;
    double *rows = doubles((terms[0].count + terms[1].count + 1) * n);
    for (int64_t p = 0; p < n; p++) {
        const double whitener = 1 / sqrt(variance[p] + plain_mean(&terms[0], p));
        double *entry = rows + p;
        for (int t = 0; t < 2; t++) {
            const double mean = plain_mean(&terms[t], p);
            for (int64_t l = 0; l < terms[t].count; l++, entry += n)
                *entry = (terms[t].values[l * n + p] - mean) * whitener;
        }
        *entry = (plain_mean(present, p) - plain_mean(&terms[0], p)) * whitener;
    }
    return rows;
}

static void test_gram(pw_run *run, const pw_factor *factor, pw_gram_job job, const double *rows,
                      int64_t columns, int64_t n) {
    double *expected = doubles((columns + 1) * columns);
    for (int64_t i = 0; i <= columns; i++) {
        for (int64_t j = 0; j <= i && j < columns; j++)
            expected[i * columns + j] = dot(rows + i * n, rows + j * n, n);
    }
    const int accepts_coarse = job.coarse;
    job.gram = doubles(columns * columns);
    job.projection = doubles(columns);
    CHECK(pw_gram(run, factor, &job) == PW_OK);
    const int has_coarse =
        strcmp(run->backend, "portable") != 0 && strcmp(run->backend, "spu") != 0;
    CHECK(job.coarse == (accepts_coarse && has_coarse));
    CHECK(error_of(job.gram, expected, columns * columns) < (job.coarse ? 1e-4 : 1e-13));
    CHECK(error_of(job.projection, expected + columns * columns, columns) < 1e-12);
    free(job.gram), free(job.projection), free(expected);
}

static void test_projection(pw_run *run, const pw_factor *factor, const double *rows,
                            int64_t columns, int64_t n) {
    double *weights = uniform_doubles(columns), *vector = uniform_doubles(n);
    double *projection = doubles(columns), *expected = doubles(n + columns);
    memcpy(expected, vector, (size_t)n * sizeof *vector);
    for (int64_t i = 0; i < columns * n; i++) expected[i % n] -= weights[i / n] * rows[i];
    for (int64_t l = 0; l < columns; l++) expected[n + l] = dot(rows + l * n, expected, n);
    CHECK(pw_project(run, factor, weights, vector, projection) == PW_OK);
    CHECK(error_of(vector, expected, n) < 1e-13);
    CHECK(error_of(projection, expected + n, columns) < 1e-13);
    free(weights), free(vector), free(projection), free(expected);
}

static void test_factor(pw_run *run, const sample terms[2], const sample *present) {
    const int64_t n = present->pixels, columns = terms[0].count + terms[1].count;
    double *variance = uniform_doubles(n), *signal = doubles(n);
    double *rows = plain_factor(terms, present, variance);
    pw_factor factor = {{new_term(&terms[0]), new_term(&terms[1])}, 2, doubles(n)};

    const pw_gram_job first = {
        .read_variance = variance, .present = &present->ensemble, .signal = signal, .coarse = 1};
    test_gram(run, &factor, first, rows, columns, n);
    const pw_gram_job second = {.signal = signal};
    test_gram(run, &factor, second, rows, columns, n);
    test_projection(run, &factor, rows, columns, n);

    free(factor.terms[0].mean), free(factor.terms[1].mean);
    free(factor.whitener), free(variance), free(signal), free(rows);
}

static void test_block(pw_run *run, int64_t rows, int64_t columns, int64_t depth) {
    const int64_t shape[3] = {1, 1, depth};
    sample left = make_sample(rows, shape), right = make_sample(columns, shape);
    double *vector = uniform_doubles(columns), *result = uniform_doubles(rows);
    double *expected = doubles(rows), *combined = doubles(depth);
    for (int64_t i = 0; i < columns * depth; i++)
        combined[i % depth] += vector[i / depth] * right.values[i];
    for (int64_t i = 0; i < rows; i++)
        expected[i] = result[i] + dot(left.values + i * depth, combined, depth);
    CHECK(pw_apply_block(run, &left.ensemble, &right.ensemble, vector, result) == PW_OK);
    CHECK(error_of(result, expected, rows) < 1e-13);
    free(vector), free(result), free(expected), free(combined);
    free_sample(&left), free_sample(&right);
}

/* C C' against I + W G W, for a G of two terms whose upper triangle must be left alone. */
static void test_capacitance(pw_run *run, int64_t first_count, int64_t second_count) {
    const int64_t size = first_count + second_count, depth = 5;
    double *rows = uniform_doubles(size * depth), *expected = doubles(size * size);
    double *product = doubles(size * size);
    pw_capacitance q = {doubles(size * size), 2, {first_count, second_count}, {0.5, 3}, 0, {0}, 0};
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j <= i; j++) {
            const double entry = q.matrix[i * size + j] =
                dot(rows + i * depth, rows + j * depth, depth);
            expected[i * size + j] =
                (i == j) + q.weights[i >= first_count] * entry * q.weights[j >= first_count];
        }
    }
    CHECK(pw_factor_capacitance(run, &q) == PW_OK);
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j <= i; j++)
            product[i * size + j] = dot(q.matrix + i * size, q.matrix + j * size, size);
    }
    CHECK(error_of(product, expected, size * size) < 1e-14);
    q.matrix[size / 2 * (size + 1)] = -1e9;
    CHECK(pw_factor_capacitance(run, &q) == PW_NOT_DEFINITE);
    pw_run stopped = *run;
    stopped.stop = 1;
    memset(q.matrix, 0, (size_t)(size * size) * sizeof *q.matrix);
    CHECK(pw_factor_capacitance(&stopped, &q) == PW_STOPPED);
    free(rows), free(expected), free(product), free(q.matrix);
}

/* K times the template is the signal. */
static void test_fit(pw_run *run, int64_t count, int64_t n) {
    double *absent = uniform_doubles(count * n), *present = uniform_doubles(3 * n);
    double *signal = doubles(n), *product = doubles(n);
    pw_fit_job job = {absent, present, doubles(n), doubles(n), count, 3, n, PW_FLOAT64, 0.25, 0, 0};
    CHECK(pw_fit(run, &job) == PW_OK && job.error < 1e-13);
    for (int64_t p = 0; p < n; p++) {
        double mean = 0;
        for (int64_t l = 0; l < count; l++) mean += absent[l * n + p] / (double)count;
        for (int64_t l = 0; l < count; l++) absent[l * n + p] -= mean;
        signal[p] = (present[p] + present[n + p] + present[2 * n + p]) / 3 - mean;
        product[p] = (job.read_variance + mean) * job.solution[p];
    }
    for (int64_t l = 0; l < count; l++) {
        const double share = dot(absent + l * n, job.solution, n) / (double)(count - 1);
        for (int64_t p = 0; p < n; p++) product[p] += share * absent[l * n + p];
    }
    CHECK(error_of(product, signal, n) < 1e-12);
    free(absent), free(present), free(signal), free(product), free(job.solution), free(job.mean);
}

static void test_shape(pw_run *run, int64_t count, int64_t frames, int64_t rows, int64_t columns) {
    const int64_t shape[3] = {frames, rows, columns};
    sample terms[2] = {make_sample(count, shape), make_sample(3, shape)};
    sample present = make_sample(count + 2, shape);
    test_moments(run, &terms[0]);
    test_scores(run, &terms[0]);
    test_poisson(run, &terms[0]);
    test_factor(run, terms, &present);
    free_sample(&terms[0]), free_sample(&terms[1]), free_sample(&present);
}

static void test_statuses(pw_run *run) {
    const int64_t shape[3] = {1, 2, 2}, first_trial[2] = {0, 1};
    sample data = make_sample(1, shape);
    double mean[4], low[4], score;
    pw_run stopped = *run, unknown = *run;
    stopped.stop = 1;
    unknown.backend = "abacus";
    CHECK(pw_moments(&stopped, &data.ensemble, mean, low, NULL) == PW_STOPPED);
    CHECK(pw_moments(&unknown, &data.ensemble, mean, low, NULL) == PW_NO_BACKEND);
    CHECK(pw_moments(run, &data.ensemble, NULL, low, NULL) == PW_BAD_ARGUMENT);
    data.cases[0].offset = -1e3;
    CHECK(pw_score_poisson(run, &data.ensemble, mean, 1, first_trial, 0, &score) == PW_NOT_A_COUNT);
    data.cases[0].type = PW_UINT64 + 1;
    CHECK(pw_score(run, &data.ensemble, mean, 1, &score) == PW_BAD_ARGUMENT);
    free_sample(&data);
}

/* A quarter turn moves every pixel of a square exactly, and any other must stay within bounds. */
static void test_turning(pw_run *run) {
    enum { SIDE = 9 };
    float frame[SIDE * SIDE];
    double sum[SIDE * SIDE] = {0};
    const double turns[4] = {0, 1, 0.6, -0.8};
    for (int i = 0; i < SIDE * SIDE; i++) frame[i] = (float)i;
    pw_turning turning = {frame, 0, 1, {SIDE, SIDE}, {4, 4}, turns};
    CHECK(pw_add_turned(run, &turning, sum) == PW_OK);
    int moved = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        moved += sum[i] == frame[(SIDE - 1 - i % SIDE) * SIDE + i / SIDE];
    CHECK(moved == SIDE * SIDE);
    turning.count = 2;
    CHECK(pw_add_turned(run, &turning, sum) == PW_OK);
    CHECK(sum[4 * SIDE + 4] == 3 * frame[4 * SIDE + 4]);
}

static void test_file_rows(pw_run *run) {
    FILE *file = tmpfile();
    CHECK(file != NULL);
    if (!file) return;
    CHECK(fputs("0123456789", file) >= 0 && fflush(file) == 0);
    char target[6];
    const int64_t places[2] = {7, 1}, past_the_end[2] = {0, 8};
    pw_file_rows rows = {fileno(file), 0, 2, 3, places, target};
    CHECK(pw_read_rows(run, &rows) == PW_OK && memcmp(target, "789123", 6) == 0);
    rows.places = past_the_end;
    CHECK(pw_read_rows(run, &rows) == PW_NOT_READ && rows.error == 0);
    CHECK(fclose(file) == 0);
    CHECK(pw_read_rows(run, &rows) == PW_NOT_READ && rows.error != 0);
}

int main(void) {
    for (int32_t index = 0; pw_backend_name(index); index++) {
        pw_run run = {.backend = pw_backend_name(index), .threads = 1};
        printf("back end: %s\n", run.backend);
        test_statuses(&run);
        test_turning(&run);
        test_file_rows(&run);
        for (int swapped = 0; swapped < 2; swapped++) {
            test_scores_in_place(&run, PW_FLOAT64, swapped, 0);
            test_scores_in_place(&run, PW_FLOAT32, swapped, 0);
            test_scores_in_place(&run, PW_INT16, swapped, 32768);
            test_scores_in_place(&run, PW_INT16, swapped, 0.1);
        }
        test_constant_means(&run, 19);
        test_constant_means(&run, 293);
        test_shape(&run, 2, 1, 1, 1);
        test_shape(&run, 13, 2, 16, 16);
        test_shape(&run, 50, 3, 7, 13);
        test_block(&run, 1, 1, 1);
        test_block(&run, 37, 53, 272);
        test_capacitance(&run, 1, 1);
        test_capacitance(&run, 21, 27);
        test_fit(&run, 2, 1);
        test_fit(&run, 29, 301);
        run.threads = 3;
        test_capacitance(&run, 280, 3);
        test_block(&run, 1101, 19, 30);
        test_block(&run, 75, 1030, 33);
        test_shape(&run, 2, 1, 3, 352);
        test_shape(&run, 45, 9, 45, 47);  /* threads share out the pixels */
        test_shape(&run, 430, 1, 15, 17); /* and here the tiles */
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
