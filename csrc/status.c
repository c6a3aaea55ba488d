#include "prewhiten.h"

const char *pw_status_text(pw_status status) {
    switch (status) {
    case PW_OK: return "success";
    case PW_BAD_ARGUMENT: return "an argument is missing, empty or of the wrong shape";
    case PW_NO_BACKEND: return "this machine cannot run the back end that was asked for";
    case PW_NO_MEMORY: return "there is not enough memory";
    case PW_STOPPED: return "the caller stopped the run";
    case PW_NOT_A_COUNT: return "an expected count is negative, too large or not a number";
    }
    return "unknown status";
}
