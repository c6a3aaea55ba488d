/* The two kinds of job. Each returns once its results are in main memory. */
#ifndef PW_JOBS_H
#define PW_JOBS_H

#include "protocol.h"

/* Only one job runs at a time, so their buffers share this much of the local store. */
enum { WORKSPACE_BYTES = 160 * 1024 };
extern char workspace[WORKSPACE_BYTES];

void run_row_job(pw_spu_command command, const pw_spu_job *job);
void run_tile_job(pw_spu_command command, const pw_spu_job *job);

#endif
