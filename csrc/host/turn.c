/* Summing turned frames, so that a source which follows an arc adds up in one place. Workers share
 * out the rows. */
#include "pass.h"

typedef struct {
    pw_pass pass;
    const pw_turning *turning;
    double *sum;
} turn_pass;

static void add_row(const pw_turning *job, int64_t frame, int64_t row, double *sum) {
    const int64_t rows = job->shape[0], columns = job->shape[1];
    const float *image = job->frames + frame * job->frame_stride;
    const double cosine = job->turns[2 * frame], sine = job->turns[2 * frame + 1];
    const double down = (double)row - job->centre[0];
    const double first_y = job->centre[0] + cosine * down + sine * job->centre[1];
    const double first_x = job->centre[1] + sine * down - cosine * job->centre[1];
    const double last_y = (double)(rows - 1), last_x = (double)(columns - 1);
    for (int64_t column = 0; column < columns; column++) {
        const double y = first_y - sine * (double)column, x = first_x + cosine * (double)column;
        if (!(y >= 0 && y <= last_y && x >= 0 && x <= last_x)) continue;
        const int64_t top = pw_min((int64_t)y, rows - 2), left = pw_min((int64_t)x, columns - 2);
        const float *corner = image + top * columns + left;
        const double across = x - (double)left;
        const double upper = corner[0] + across * (corner[1] - corner[0]);
        const double lower = corner[columns] + across * (corner[columns + 1] - corner[columns]);
        sum[column] += upper + (y - (double)top) * (lower - upper);
    }
}

static pw_status turn_share(void *argument, int worker) {
    const turn_pass *job = argument;
    const pw_turning *turning = job->turning;
    const pw_range rows = pw_share(turning->shape[0], worker, job->pass.workers);
    pw_status status = PW_OK;
    for (int64_t frame = 0; frame < turning->count && status == PW_OK; frame++) {
        for (int64_t row = rows.first; row < rows.end; row++)
            add_row(turning, frame, row, job->sum + row * turning->shape[1]);
        status = pw_step(&job->pass);
    }
    return status;
}

pw_status pw_add_turned(pw_run *run, const pw_turning *turning, double *sum) {
    if (!run || run->threads < 1 || !turning || !turning->frames || !turning->turns || !sum ||
        turning->count < 1 || turning->shape[0] < 2 || turning->shape[1] < 2)
        return PW_BAD_ARGUMENT;
    turn_pass job = {.pass = {.run = run}, .turning = turning, .sum = sum};
    const double values = (double)turning->count * (double)(turning->shape[0] * turning->shape[1]);
    pw_plan(&job.pass, turning->shape[0], 4 * values);
    pw_count_steps(&job.pass, turning->count * job.pass.workers);
    return pw_run_workers(&job.pass, turn_share, &job);
}
