/* The failures that SPUSIM_FAIL injects. */
#ifndef SPUSIM_FAULTS_H
#define SPUSIM_FAULTS_H

#include "spu.h"

bool fault_is_requested(const char *name);

/* The stop that is requested, or NULL. */
const stop_cause *requested_stop(void);

#endif
