#include "spes.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

extern const char pw_spu_program[] __attribute__((visibility("hidden")));

/* A round of a few microseconds is best awaited by yielding, and a long one by sleeping. */
enum { YIELDS = 200, NAP_NANOSECONDS = 50000 };

static struct {
    pw_libspe2 calls;
    int spes;
    char note[128];
} machine;

static const char *find_spes(void) {
    const char *problem = pw_load_libspe2(&machine.calls);
    if (problem) return problem;
    const int listed = machine.calls.cpu_info_get(PW_SPE_COUNT_USABLE_SPES, -1);
    if (listed < 1) return "libspe2 finds no usable SPE";
    /* The count is of the hardware, and does not say whether this user can reach it. */
    pw_spe_context *trial = machine.calls.context_create(PW_SPE_EVENTS_ENABLE, NULL);
    if (!trial) return "libspe2 cannot create a context; check that spufs is mounted at /spu";
    machine.calls.context_destroy(trial);
    machine.spes = listed < PW_MOST_SPES ? listed : PW_MOST_SPES;
    return NULL;
}

static void examine_machine(void) {
    const char *problem = find_spes();
    if (problem)
        (void)snprintf(machine.note, sizeof machine.note, "%s, so the PPU does all the work",
                       problem);
    else
        (void)snprintf(machine.note, sizeof machine.note, "libspe2 offers %d SPE%s", machine.spes,
                       machine.spes > 1 ? "s" : "");
}

int pw_usable_spes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, examine_machine);
    return machine.spes;
}

const char *pw_spes_note(void) {
    pw_usable_spes();
    return machine.note;
}

/* Every stop is a failure while there is work to do, even an exit with the code 0. */
static pw_status status_of(unsigned int stop_reason) {
    switch (stop_reason) {
    case PW_SPE_EXIT:
    case PW_SPE_STOP_AND_SIGNAL: return PW_SPU_STOPPED;
    case PW_SPE_RUNTIME_ERROR: return PW_SPU_BAD_INSTRUCTION;
    case PW_SPE_RUNTIME_EXCEPTION: return PW_SPU_BAD_DMA;
    default: return PW_SPU_SYSTEM_ERROR;
    }
}

static void *run_program(void *argument) {
    pw_spe *spe = argument;
    unsigned int entry = PW_SPE_DEFAULT_ENTRY;
    pw_spe_stop_info stop = {0, {0}, 0};
    machine.calls.context_run(spe->context, &entry, 0, &spe->job, NULL, &stop);
    __sync_fetch_and_add(&spe->ending, (int)status_of(stop.stop_reason));
    return NULL;
}

static pw_status ending_of(pw_spe *spe) { return (pw_status)__sync_fetch_and_add(&spe->ending, 0); }

static void record(pw_spes *team, pw_status status) {
    if (team->status == PW_OK) team->status = status;
}

static void nap(void) {
    const struct timespec length = {0, NAP_NANOSECONDS};
    nanosleep(&length, NULL);
}

static int try_send(pw_spe *spe, pw_spu_command command) {
    unsigned int word = command;
    return machine.calls.in_mbox_write(spe->context, &word, 1, PW_SPE_MBOX_ALL_BLOCKING) == 1;
}

static int try_receive(pw_spe *spe) {
    unsigned int word;
    return machine.calls.out_mbox_read(spe->context, &word, 1);
}

/* Once the mailboxes are open, a failure is an interruption. Giving up would leave the SPU waiting
 * for ever, or writing to memory that we had freed, so both of these go on until it has stopped. */
static void send(pw_spe *spe, pw_spu_command command) {
    while (ending_of(spe) == PW_OK && !try_send(spe, command)) nap();
}

/* The mailbox is polled, because a blocking read would never return if the SPU had stopped. */
static pw_status await_reply(pw_spe *spe) {
    for (int yields = 0; ending_of(spe) == PW_OK;) {
        if (try_receive(spe) == 1) return PW_OK;
        if (yields < YIELDS)
            yields++, sched_yield();
        else
            nap();
    }
    return ending_of(spe);
}

static int start_spe(pw_spe *spe, pw_spe_program_handle *program) {
    spe->context = machine.calls.context_create(PW_SPE_EVENTS_ENABLE, NULL);
    if (!spe->context || machine.calls.program_load(spe->context, program) != 0) return 0;
    /* libspe2 opens each mailbox at its first use, which must not fail with the SPU running. */
    if (try_receive(spe) < 0 || !try_send(spe, PW_SPU_NOTHING)) return 0;

    /* A signal that reached the new thread would end its SPU's run as a fatal error. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    spe->has_thread = pthread_create(&spe->thread, NULL, run_program, spe) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return spe->has_thread;
}

void pw_start_spes(pw_spes *team) {
    team->program.handle_size = sizeof team->program;
    team->program.elf_image = (void *)pw_spu_program;
    team->count = pw_usable_spes();
    for (int i = 0; i < team->count && team->status == PW_OK; i++) {
        if (!start_spe(&team->spes[i], &team->program)) record(team, PW_SPU_REFUSED);
    }
}

static int has_work(const pw_spe *spe) { return spe->job.count > 0 && spe->job.width > 0; }

void pw_run_round(pw_spes *team, pw_spu_command command) {
    if (team->status != PW_OK) return;
    __sync_synchronize(); /* our stores reach memory before an SPU fetches them */
    for (int i = 0; i < team->count; i++) {
        if (has_work(&team->spes[i])) send(&team->spes[i], command);
    }
    /* Even after a failure, the others must finish before their buffers are freed. */
    for (int i = 0; i < team->count; i++) {
        if (has_work(&team->spes[i])) record(team, await_reply(&team->spes[i]));
    }
    __sync_synchronize();
}

void pw_stop_spes(pw_spes *team) {
    for (int i = 0; i < team->count; i++) {
        if (team->spes[i].has_thread) send(&team->spes[i], PW_SPU_QUIT);
    }
    for (int i = 0; i < team->count; i++) {
        if (team->spes[i].has_thread) pthread_join(team->spes[i].thread, NULL);
    }
    for (int i = 0; i < team->count; i++) {
        if (team->spes[i].context) machine.calls.context_destroy(team->spes[i].context);
    }
}
