/* libspe2's calls, over simulated SPUs. */
#include <errno.h>
#include <stdlib.h>

#include "faults.h"
#include "spu.h"

enum { PS3_SPES = 6, INITIAL_STACK = 0x3FFF0 };

static int fail(int error) {
    errno = error;
    return -1;
}

static spe_context_ptr_t no_context(int error) {
    errno = error;
    return NULL;
}

static int usable_spes(void) {
    const char *text = getenv("SPUSIM_SPES");
    if (!text || !*text) return PS3_SPES;
    char *end;
    const long count = strtol(text, &end, 10);
    return *end || count < 0 || count > INT16_MAX ? fail(EINVAL) : (int)count;
}

int spe_cpu_info_get(int what, int cpu_node) {
    return what == SPE_COUNT_USABLE_SPES && cpu_node == -1 ? usable_spes() : fail(EINVAL);
}

spe_context_ptr_t spe_context_create(unsigned flags, void *gang) {
    /* Without this flag, a real SPU's bad DMA would kill the process with a signal. */
    if (flags != SPE_EVENTS_ENABLE || gang) return no_context(ENOTSUP);
    const int spes = usable_spes();
    if (spes <= 0 || fault_is_requested("create")) return no_context(ENODEV);

    spu_state *spu = calloc(1, sizeof *spu);
    if (!spu) return no_context(ENOMEM);
    spu->number = session_join();
    if (spu->number < 0) {
        free(spu);
        return no_context(ENOMEM);
    }
    spu->clock = spu->created_at = session_clock();
    spu->mfc.bus_sharers = spes; /* the worst case, until its first mail says otherwise */
    spu->fault = requested_stop();
    open_mailboxes(&spu->mail);
    return spu;
}

int spe_context_destroy(spe_context_ptr_t spu) {
    if (!spu) return fail(ESRCH);
    if (__atomic_load_n(&spu->is_running, __ATOMIC_ACQUIRE)) return fail(EAGAIN);
    spu->counters.busy_cycles = spu->clock - spu->created_at - spu->counters.idle_cycles;
    session_advance_to(spu->clock);
    session_leave(spu->number, &spu->counters);
    close_mailboxes(&spu->mail);
    free(spu);
    return 0;
}

int spe_program_load(spe_context_ptr_t spu, spe_program_handle_t *program) {
    if (!spu) return fail(ESRCH);
    if (spu->is_loaded) return fail(EBUSY);
    if (!program || program->handle_size != sizeof *program || !program->elf_image)
        return fail(EINVAL);
    if (fault_is_requested("load") || !load_program(spu, program->elf_image)) return fail(ENOEXEC);
    spu->is_loaded = true;
    return 0;
}

/* The registers with which the Linux ABI starts a program. */
static void pass_arguments(spu_state *spu, const void *argp, const void *envp) {
    spu->registers[STACK_POINTER].value = from_scalar(INITIAL_STACK);
    spu->registers[3].value = from_doublewords((uintptr_t)spu, 0);
    spu->registers[4].value = from_doublewords((uintptr_t)argp, 0);
    spu->registers[5].value = from_doublewords((uintptr_t)envp, 0);
}

static int run_result(stop_cause stop) {
    switch (stop.reason) {
    case SPE_EXIT: return 0;
    case SPE_STOP_AND_SIGNAL: return stop.code;
    case SPE_RUNTIME_EXCEPTION: return fail(EIO);
    default: return fail(EFAULT);
    }
}

int spe_context_run(spe_context_ptr_t spu, unsigned *entry, unsigned flags, void *argp, void *envp,
                    spe_stop_info_t *stop_info) {
    if (!spu) return fail(ESRCH);
    if (!spu->is_loaded || !entry || flags) return fail(EINVAL);
    if (__atomic_exchange_n(&spu->is_running, true, __ATOMIC_ACQUIRE)) return fail(EBUSY);

    const bool is_fresh = *entry == SPE_DEFAULT_ENTRY;
    if (is_fresh) pass_arguments(spu, argp, envp);
    spu->pc = (is_fresh ? spu->entry : *entry) % LOCAL_STORE_BYTES & ~3u;
    run_until_stopped(spu);
    *entry = spu->pc;

    const stop_cause stop = spu->stop;
    __atomic_store_n(&spu->is_running, false, __ATOMIC_RELEASE);
    if (stop_info)
        *stop_info = (spe_stop_info_t){.stop_reason = stop.reason, .result.code = stop.code};
    return run_result(stop);
}

int spe_in_mbox_write(spe_context_ptr_t spu, const unsigned *words, int count, unsigned behavior) {
    if (!spu) return fail(ESRCH);
    if (!words || count < 1 || behavior < SPE_MBOX_ALL_BLOCKING ||
        behavior > SPE_MBOX_ANY_NONBLOCKING)
        return fail(EINVAL);
    int sent = 0;
    for (; sent < count; sent++) {
        const bool may_block =
            behavior == SPE_MBOX_ALL_BLOCKING || (behavior == SPE_MBOX_ANY_BLOCKING && sent == 0);
        if (!send_to_spu(&spu->mail, words[sent], may_block)) break;
    }
    return sent;
}

int spe_out_mbox_read(spe_context_ptr_t spu, unsigned *words, int count) {
    if (!spu) return fail(ESRCH);
    if (!words || count < 1) return fail(EINVAL);
    return receive_from_spu(&spu->mail, words); /* the mailbox holds one word */
}
