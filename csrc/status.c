#include "prewhiten.h"

const char *pw_status_text(pw_status status) {
    switch (status) {
    case PW_OK: return "success";
    case PW_BAD_ARGUMENT: return "an argument is missing, empty or of the wrong shape";
    case PW_NO_BACKEND: return "this machine cannot run the back end that was asked for";
    case PW_NO_MEMORY: return "there is not enough memory";
    case PW_STOPPED: return "the caller stopped the run";
    case PW_NOT_A_COUNT: return "an expected count is negative, too large or not a number";
    case PW_SPU_REFUSED:
        return "libspe2 could not start the SPU program; is spufs mounted at /spu?";
    case PW_SPU_STOPPED: return "the SPU program stopped before its work was done";
    case PW_SPU_BAD_INSTRUCTION: return "an SPU halted, or met an invalid instruction or channel";
    case PW_SPU_BAD_DMA: return "an SPU's DMA transfer failed";
    case PW_SPU_SYSTEM_ERROR: return "the system reported an error while an SPU ran";
    case PW_NOT_READ: return "a file ended early, or could not be read";
    case PW_NOT_DEFINITE: return "rounding has left the matrix without a Cholesky factor";
    }
    return "unknown status";
}
