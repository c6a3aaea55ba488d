/* The ways out of the instruction loop. */
#include <stdarg.h>
#include <stdio.h>

#include "spu.h"

void stop_spu(spu_state *spu, stop_cause cause) {
    spu->stop = cause;
    longjmp(spu->on_stop, 1);
}

void violation(spu_state *spu, stop_cause cause, const char *format, ...) {
    char rule[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(rule, sizeof rule, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "spusim: SPU %d at 0x%05x: %s\n", spu->number, spu->pc, rule);
    stop_spu(spu, cause);
}
