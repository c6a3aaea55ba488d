#define _GNU_SOURCE /* NOLINT: the C library chose the name */
#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

/* Linux may queue a new thread behind its parent for milliseconds, though another core is idle. So
 * a thread starts on any core but its parent's, and then has them all again. If those are busy, and
 * it has not started when its parent is done, it takes the parent's core after all. */
#if defined(__GLIBC__) && defined(CPU_COUNT)
typedef cpu_set_t core_set;

static void keep_off_this_core(pthread_attr_t *attributes, core_set *allowed) {
    const int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof *allowed, allowed) != 0) CPU_ZERO(allowed);
    if (CPU_COUNT(allowed) < 2) return;
    core_set others = *allowed;
    CPU_CLR(own, &others);
    pthread_attr_setaffinity_np(attributes, sizeof others, &others);
}

static void bring_here(pthread_t thread) {
    const int own = sched_getcpu();
    core_set here;
    CPU_ZERO(&here);
    if (own >= 0) CPU_SET(own, &here);
    pthread_setaffinity_np(thread, sizeof here, &here);
}

static void allow_all(const core_set *allowed) {
    if (CPU_COUNT(allowed) > 1) sched_setaffinity(0, sizeof *allowed, allowed);
}
#else
typedef int core_set;
#define keep_off_this_core(attributes, allowed) ((void)0)
#define bring_here(thread) ((void)0)
#define allow_all(allowed) ((void)0)
#endif

typedef struct {
    pw_status (*work)(void *job, int worker);
    void *job;
    const core_set *cores;
    int worker;
    int has_thread, has_started;
    pthread_mutex_t *starting; /* so that a thread is moved only before it starts */
    pthread_t thread;
    pw_status status;
} worker_slot;

static void *run_slot(void *argument) {
    worker_slot *slot = argument;
    pthread_mutex_lock(slot->starting);
    slot->has_started = 1;
    pthread_mutex_unlock(slot->starting);
    allow_all(slot->cores);
    slot->status = slot->work(slot->job, slot->worker);
    return NULL;
}

static void join(worker_slot *slot) {
    pthread_mutex_lock(slot->starting);
    if (!slot->has_started) bring_here(slot->thread);
    pthread_mutex_unlock(slot->starting);
    pthread_join(slot->thread, NULL);
}

pw_status pw_run_on_threads(int workers, pw_status (*work)(void *job, int worker), void *job) {
    if (workers == 1) return work(job, 0);
    worker_slot *slots = calloc((size_t)workers, sizeof *slots);
    pthread_attr_t attributes;
    if (!slots || pthread_attr_init(&attributes) != 0) {
        free(slots);
        return PW_NO_MEMORY;
    }
    pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    core_set cores;
    keep_off_this_core(&attributes, &cores);
    for (int i = 1; i < workers; i++) {
        const worker_slot slot = {
            .work = work, .job = job, .cores = &cores, .worker = i, .starting = &starting};
        slots[i] = slot;
        slots[i].has_thread =
            pthread_create(&slots[i].thread, &attributes, run_slot, &slots[i]) == 0;
    }
    pthread_attr_destroy(&attributes);

    /* The caller does the first share, and any for which the system refused a thread. */
    pw_status status = PW_OK;
    for (int i = 0; i < workers; i++) {
        if (slots[i].has_thread)
            join(&slots[i]);
        else
            slots[i].status = work(job, i);
        if (status == PW_OK) status = slots[i].status;
    }
    free(slots);
    return status;
}
