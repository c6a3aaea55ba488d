#include "session.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "timing.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int created, live;
static uint64_t host_clock;
static spu_counters *records; /* one for each context created */

static void print_report(FILE *file) {
    spu_counters total = {0};
    for (int i = 0; i < created; i++) {
        total.instructions += records[i].instructions;
        total.double_instructions += records[i].double_instructions;
        total.dma_bytes += records[i].dma_bytes;
    }
    (void)fprintf(file, "{\"spes\": %d, \"instructions\": %" PRIu64 ", \"cycles\": %" PRIu64,
                  created, total.instructions, host_clock);
    (void)fputs(", \"busy_cycles\": [", file);
    for (int i = 0; i < created; i++)
        (void)fprintf(file, "%s%" PRIu64, i ? ", " : "", records[i].busy_cycles);
    (void)fputs("], \"dma_stall_cycles\": [", file);
    for (int i = 0; i < created; i++)
        (void)fprintf(file, "%s%" PRIu64, i ? ", " : "", records[i].dma_stall_cycles);
    (void)fprintf(file, "], \"dma_bytes\": %" PRIu64 ", \"double_instructions\": %" PRIu64 "}\n",
                  total.dma_bytes, total.double_instructions);
}

static void append_report(const char *path) {
    FILE *file = fopen(path, "a");
    if (file) print_report(file);
    if (!file || fclose(file) != 0) perror("spusim: cannot write to SPUSIM_REPORT");
}

static void end_session(void) {
    const char *path = getenv("SPUSIM_REPORT");
    if (path && *path) append_report(path);
    free(records);
    records = NULL;
    created = 0;
    host_clock = 0;
}

int session_join(void) {
    int number = -1;
    pthread_mutex_lock(&lock);
    spu_counters *grown = realloc(records, (created + 1) * sizeof *records);
    if (grown) {
        records = grown;
        number = created++;
        live++;
    }
    pthread_mutex_unlock(&lock);
    return number;
}

void session_leave(int number, const spu_counters *counters) {
    pthread_mutex_lock(&lock);
    records[number] = *counters;
    if (--live == 0) end_session();
    pthread_mutex_unlock(&lock);
}

int session_live_contexts(void) {
    pthread_mutex_lock(&lock);
    const int count = live;
    pthread_mutex_unlock(&lock);
    return count;
}

bool session_is_newest(int number) {
    pthread_mutex_lock(&lock);
    const bool is_newest = number == created - 1;
    pthread_mutex_unlock(&lock);
    return is_newest;
}

uint64_t session_clock(void) {
    pthread_mutex_lock(&lock);
    const uint64_t cycle = host_clock;
    pthread_mutex_unlock(&lock);
    return cycle;
}

void session_advance_to(uint64_t cycle) {
    pthread_mutex_lock(&lock);
    host_clock = later(host_clock, cycle);
    pthread_mutex_unlock(&lock);
}
