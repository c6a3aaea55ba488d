/* Choosing a kernel table at run time. */
#ifndef PW_BACKENDS_H
#define PW_BACKENDS_H

#include "kernels/kernels.h"

/* The fastest table that this CPU can run and that has this name, or any name if it is NULL. */
const pw_kernels *pw_find_kernels(const char *name);

#endif
