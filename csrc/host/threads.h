/* Starting and joining the threads of one call. */
#ifndef PW_THREADS_H
#define PW_THREADS_H

#include "prewhiten.h"

/* Run work(job, 0), work(job, 1) ... on one thread each, and return the first failure. */
pw_status pw_run_on_threads(int workers, pw_status (*work)(void *job, int worker), void *job);

#endif
