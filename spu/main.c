/* The SPU program's work loop. */
#include "dma.h"
#include "jobs.h"

char workspace[WORKSPACE_BYTES] DMA_BUFFER;

int main(uint64_t spe, uint64_t job_address) {
    static pw_spu_job job DMA_BUFFER;
    (void)spe;
    for (;;) {
        const pw_spu_command command = spu_read_in_mbox();
        if (command == PW_SPU_QUIT) return 0;
        if (command == PW_SPU_NOTHING) continue;
        if (command > PW_SPU_APPLY) return 1;
        dma_get(&job, job_address, sizeof job, TAG_NOW);
        dma_wait(TAG_NOW);
        if (command >= PW_SPU_MULTIPLY)
            run_tile_job(command, &job);
        else
            run_row_job(command, &job);
        spu_write_out_mbox(command);
    }
}
