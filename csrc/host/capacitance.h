/* What the solver needs of a factored Q. */
#ifndef PW_CAPACITANCE_H
#define PW_CAPACITANCE_H

#include "pass.h"

/* Its number of rows, or 0 if it is incomplete. */
int64_t pw_size_of(const pw_capacitance *q);

/* solution = Q^-1 right */
pw_status pw_solve_capacitance(pw_run *run, const pw_capacitance *q, const double *right,
                               double *solution);

#endif
