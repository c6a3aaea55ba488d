/* prewhiten-selftest: verify each back end on this machine, and time it against one scalar core.
 *
 * Each result is checked through its product with a vector, which plain loops find in L n steps.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "prewhiten.h"

static const double TOLERANCE = 1e-10;

enum { GRAM, PROJECTION, BLOCK, TESTS };
static const char *const TEST_NAMES[TESTS] = {"Gram", "projection", "block"};

typedef struct {
    int64_t cases, pixels, side; /* the block is side x side */
    double *values;              /* cases x pixels */
    double *ones;                /* the read variance */
    double *weights, *vector;    /* one for each case; one for each pixel */
    pw_factor factor;
    pw_ensemble columns; /* the first `side` pixels, each as a run of `cases` values */
    /* By plain loops: B weights, B'B weights, and the block times the vector. */
    double *image, *gram_product, *block_product;
} problem;

typedef struct {
    pw_status status;
    double seconds, error;
} outcome;

static void *allocate(int64_t count, size_t size) {
    void *memory = NULL;
    if (posix_memalign(&memory, 128, (size_t)count * size) != 0) {
        puts("There is not enough memory; try --quick.");
        exit(2);
    }
    return memset(memory, 0, (size_t)count * size);
}

static double *doubles(int64_t count) { return allocate(count, sizeof(double)); }

static double *random_doubles(int64_t count, double scale) {
    static uint64_t state = 2009;
    double *values = doubles(count);
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        values[i] = scale * (double)(state >> 11) * 0x1p-53;
    }
    return values;
}

static double now(void) {
    struct timeval time;
    gettimeofday(&time, NULL);
    return (double)time.tv_sec + 1e-6 * (double)time.tv_usec;
}

/* The rows of a matrix, as cases. */
static pw_ensemble view(const double *values, int64_t count, int64_t length) {
    pw_case *cases = allocate(count, sizeof *cases);
    for (int64_t l = 0; l < count; l++) {
        cases[l].data = values + l * length;
        cases[l].strides[2] = sizeof(double);
        cases[l].scale = 1;
        cases[l].type = PW_FLOAT64;
    }
    const pw_ensemble ensemble = {cases, count, {1, 1, length}};
    return ensemble;
}

static void solve_plainly(problem *task) {
    const int64_t n = task->pixels;
    double *mean = doubles(n), *variance = doubles(n);
    for (int64_t l = 0; l < task->cases; l++) {
        for (int64_t p = 0; p < n; p++) mean[p] += task->values[l * n + p] / (double)task->cases;
    }
    for (int64_t p = 0; p < n; p++) variance[p] = 1 + mean[p];
    for (int64_t l = 0; l < task->cases; l++) {
        const double *row = task->values + l * n;
        double coefficient = 0;
        for (int64_t p = 0; p < n; p++) task->image[p] += task->weights[l] * (row[p] - mean[p]);
        for (int64_t p = 0; p < task->side; p++) coefficient += row[p] * task->vector[p];
        for (int64_t p = 0; p < task->side; p++) task->block_product[p] += row[p] * coefficient;
    }
    for (int64_t l = 0; l < task->cases; l++) {
        for (int64_t p = 0; p < n; p++)
            task->gram_product[l] +=
                (task->values[l * n + p] - mean[p]) * task->image[p] / variance[p];
    }
    for (int64_t p = 0; p < n; p++) task->image[p] /= sqrt(variance[p]);
    free(mean);
    free(variance);
}

static void set_up(problem *task) {
    const int64_t cases = task->cases, n = task->pixels;
    task->side = task->side < n ? task->side : n;
    task->values = random_doubles(cases * n, 100);
    task->weights = random_doubles(cases, 1);
    task->vector = random_doubles(n, 1);
    task->ones = doubles(n);
    for (int64_t p = 0; p < n; p++) task->ones[p] = 1;
    const pw_factor factor = {{{view(task->values, cases, n), doubles(n)}}, 1, doubles(n)};
    task->factor = factor;
    double *transposed = doubles(task->side * cases);
    for (int64_t i = 0; i < task->side * cases; i++)
        transposed[i] = task->values[i % cases * n + i / cases];
    task->columns = view(transposed, task->side, cases);
    task->image = doubles(n);
    task->gram_product = doubles(cases);
    task->block_product = doubles(task->side);
    solve_plainly(task);
}

/* The relative error of sign * found. */
static double error_of(const double *found, double sign, const double *expected, int64_t count) {
    double difference = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
        difference += pow(sign * found[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    return sqrt(difference / size);
}

static outcome test_gram(pw_run *run, const problem *task) {
    const int64_t cases = task->cases;
    double *product = doubles(cases);
    pw_gram_job job = {
        .read_variance = task->ones, .projection = doubles(cases), .gram = doubles(cases * cases)};
    const double start = now();
    outcome result = {pw_gram(run, &task->factor, &job), 0, 0};
    result.seconds = now() - start;
    for (int64_t i = 0; i < cases; i++) {
        for (int64_t j = 0; j < cases; j++)
            product[i] += job.gram[i > j ? i * cases + j : j * cases + i] * task->weights[j];
    }
    result.error = error_of(product, 1, task->gram_product, cases);
    free(job.gram), free(job.projection), free(product);
    return result;
}

/* This uses the mean and the whitener that the Gram pass found. */
static outcome test_projection(pw_run *run, const problem *task) {
    double *vector = doubles(task->pixels), *projection = doubles(task->cases);
    const double start = now();
    outcome result = {pw_project(run, &task->factor, task->weights, vector, projection), 0, 0};
    result.seconds = now() - start;
    result.error = error_of(vector, -1, task->image, task->pixels) +
                   error_of(projection, -1, task->gram_product, task->cases);
    free(vector), free(projection);
    return result;
}

static outcome test_block(pw_run *run, const problem *task) {
    double *product = doubles(task->side);
    const double start = now();
    outcome result = {pw_apply_block(run, &task->columns, &task->columns, task->vector, product), 0,
                      0};
    result.seconds = now() - start;
    result.error = error_of(product, 1, task->block_product, task->side);
    free(product);
    return result;
}

/* Print one line, and return whether all went well. Times are compared with `scalar`, which a
 * call with `is_scalar` fills in. */
static int test_backend(const char *name, int threads, const problem *task, double scalar[TESTS],
                        int is_scalar) {
    static outcome (*const tests[TESTS])(pw_run *, const problem *) = {test_gram, test_projection,
                                                                       test_block};
    pw_run run = {.backend = name, .threads = threads};
    double worst = 0;
    printf("%-15s", is_scalar ? "one scalar core" : name);
    for (int test = 0; test < TESTS; test++) {
        const outcome result = tests[test](&run, task);
        if (result.status != PW_OK) {
            printf("  FAILED: %s\n", pw_status_text(result.status));
            return 0;
        }
        if (is_scalar) scalar[test] = result.seconds;
        printf("  %s %.4f s", TEST_NAMES[test], result.seconds);
        if (scalar[test] > 0) printf(" (%4.1fx)", scalar[test] / result.seconds);
        if (!(result.error <= worst) && !isnan(worst)) worst = result.error;
    }
    printf("  error %.1e  %s\n", worst, worst < TOLERANCE ? "ok" : "FAILED");
    return worst < TOLERANCE;
}

static int64_t size_in(const char *text) {
    char *end;
    const long size = strtol(text, &end, 10);
    return *end == '\0' && size >= 2 && size <= 20000 ? size : 0;
}

/* Return whether the arguments make sense. */
static int parse(int count, char **arguments, problem *task, const char **only) {
    for (int i = 1; i < count; i++) {
        const char *option = arguments[i], *value = i + 1 < count ? arguments[i + 1] : "";
        if (strcmp(option, "--quick") == 0) {
            task->cases = 45, task->pixels = 1301, task->side = 75;
            continue;
        }
        if (strcmp(option, "--cases") == 0)
            task->cases = size_in(value);
        else if (strcmp(option, "--pixels") == 0)
            task->pixels = size_in(value);
        else if (strcmp(option, "--block") == 0)
            task->side = size_in(value);
        else if (strcmp(option, "--backend") == 0)
            *only = value;
        else
            return 0;
        i++;
    }
    return task->cases && task->pixels && task->side;
}

int main(int count, char **arguments) {
    problem task = {.cases = 512, .pixels = 8192, .side = 1024}; /* under 60 MB */
    const char *only = NULL;
    if (!parse(count, arguments, &task, &only)) {
        puts("Usage: prewhiten-selftest [--quick] [--cases L] [--pixels N] [--block M] [--backend "
             "NAME]\n"
             "Sizes run from 2 to 20000. With --backend, nothing else is timed.");
        return 2;
    }
    set_up(&task);
    printf("%ld cases of %ld pixels. The fastest back end is %s: %s.\n", (long)task.cases,
           (long)task.pixels, pw_backend_name(0), pw_backend_note());

    const int threads = (int)sysconf(_SC_NPROCESSORS_ONLN);
    double scalar[TESTS] = {0};
    if (only) return !test_backend(only, threads, &task, scalar, 0);
    int failures = !test_backend("portable", 1, &task, scalar, 1);
    for (int32_t index = 0; pw_backend_name(index); index++)
        failures += !test_backend(pw_backend_name(index), threads, &task, scalar, 0);
    return failures > 0;
}
