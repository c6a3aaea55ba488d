/* Running the SPU program on every usable SPE, in rounds of one job each. */
#ifndef PW_SPES_H
#define PW_SPES_H

#include <pthread.h>

#include "libspe2.h"
#include "prewhiten.h"
#include "protocol.h"

enum { PW_MOST_SPES = 16 }; /* a blade with two Cells */

/* How many SPEs we can use, which is found out once; and how we know. */
int pw_usable_spes(void);
const char *pw_spes_note(void);

typedef struct {
    pw_spu_job job; /* first, for its alignment */
    pw_spe_context *context;
    pthread_t thread; /* blocked in libspe2 while the SPU runs */
    int has_thread;
    int ending; /* 0 while it runs, then the pw_status that its stop stands for */
} pw_spe;

typedef struct {
    pw_spe spes[PW_MOST_SPES];
    pw_spe_program_handle program;
    int count;
    pw_status status; /* the first failure */
} pw_spes;

/* `team` must be zeroed. Stop it whether or not it started. */
void pw_start_spes(pw_spes *team);
void pw_stop_spes(pw_spes *team);

/* Have each SPE whose job has work carry out `command`, and wait for them all. */
void pw_run_round(pw_spes *team, pw_spu_command command);

#endif
