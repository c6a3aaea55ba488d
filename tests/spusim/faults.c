#include "faults.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    stop_cause cause;
} STOPS[] = {{"exit", {SPE_EXIT, 99}},
             {"signal", {SPE_STOP_AND_SIGNAL, 0x123}},
             {"error", {SPE_RUNTIME_ERROR, SPE_SPU_INVALID_INSTR}},
             {"exception", {SPE_RUNTIME_EXCEPTION, SPE_DMA_ALIGNMENT}},
             {"fatal", {SPE_RUNTIME_FATAL, ENOMEM}},
             {"callback", {SPE_CALLBACK_ERROR, 1}},
             {"isolation", {SPE_ISOLATION_ERROR, 1}}};

bool fault_is_requested(const char *name) {
    const char *requested = getenv("SPUSIM_FAIL");
    return requested && strcmp(requested, name) == 0;
}

const stop_cause *requested_stop(void) {
    for (size_t i = 0; i < sizeof STOPS / sizeof *STOPS; i++)
        if (fault_is_requested(STOPS[i].name)) return &STOPS[i].cause;
    return NULL;
}
