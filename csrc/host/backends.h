/* Choosing a back end at run time. */
#ifndef PW_BACKENDS_H
#define PW_BACKENDS_H

#include "offload.h"

typedef struct {
    const char *name;
    const pw_kernels *kernels;
    const pw_offload *offload; /* or NULL */
} pw_backend;

/* The fastest back end that this machine can run and that has this name, or any name if it is
 * NULL. If there is none, `kernels` is NULL. */
pw_backend pw_find_backend(const char *name);

#endif
