/* Gathering a slab from a file. Copying out of the page cache is bound by the core that does it,
 * so workers share out the rows. */
#define _FILE_OFFSET_BITS 64 /* NOLINT: the C library chose the name */
#include <errno.h>
#include <unistd.h>

#include "pass.h"

enum { MOST_BYTES_A_READ = 1 << 24 };

typedef struct {
    pw_pass pass;
    pw_file_rows *rows;
} files_pass;

static pw_status read_row(const files_pass *job, int64_t row) {
    pw_file_rows *rows = job->rows;
    char *target = rows->target + row * rows->length;
    for (int64_t done = 0; done < rows->length;) {
        const size_t wanted = (size_t)pw_min(rows->length - done, MOST_BYTES_A_READ);
        const ssize_t count = pread(rows->file, target + done, wanted, rows->places[row] + done);
        if (count > 0) {
            done += count;
        } else if (count == 0 || errno != EINTR) {
            if (count < 0) __sync_val_compare_and_swap(&rows->error, 0, errno);
            return PW_NOT_READ;
        }
    }
    return PW_OK;
}

static pw_status read_share(void *argument, int worker) {
    const files_pass *job = argument;
    const pw_range share = pw_share(job->rows->count, worker, job->pass.workers);
    pw_status status = PW_OK;
    for (int64_t row = share.first; row < share.end && status == PW_OK; row++) {
        status = read_row(job, row);
        if (status == PW_OK) status = pw_step(&job->pass);
    }
    return status;
}

pw_status pw_read_rows(pw_run *run, pw_file_rows *rows) {
    if (!run || run->threads < 1 || !rows || !rows->places || !rows->target || rows->count < 1 ||
        rows->length < 1)
        return PW_BAD_ARGUMENT;
    files_pass job = {.pass = {.run = run}, .rows = rows};
    rows->error = 0;
    pw_plan(&job.pass, rows->count, (double)rows->count * (double)rows->length / sizeof(double));
    return pw_run_workers(&job.pass, read_share, &job);
}
