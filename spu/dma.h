/* Moving data between main memory and the local store. Sizes and addresses are multiples of 16. */
#ifndef PW_DMA_H
#define PW_DMA_H

#include <spu_mfcio.h>

#define DMA_BUFFER __attribute__((aligned(128)))

enum { DMA_MOST_BYTES = 16384 };

/* A transfer's tag says what will wait for it. Double buffers add their index, 0 or 1. */
enum { TAG_INPUT = 0, TAG_OUTPUT = 2, TAG_NOW = 4 };

static inline void dma_start(unsigned command, void *local, uint64_t address, unsigned bytes,
                             unsigned tag) {
    for (unsigned done = 0; done < bytes; done += DMA_MOST_BYTES) {
        const unsigned size = bytes - done < DMA_MOST_BYTES ? bytes - done : DMA_MOST_BYTES;
        spu_mfcdma64((char *)local + done, mfc_ea2h(address + done), mfc_ea2l(address + done), size,
                     tag, command);
    }
}

static inline void dma_get(void *local, uint64_t address, unsigned bytes, unsigned tag) {
    dma_start(MFC_GET_CMD, local, address, bytes, tag);
}

/* The compiler does not know that a transfer touches memory, so the barriers tell it. */
static inline void dma_put(void *local, uint64_t address, unsigned bytes, unsigned tag) {
    __asm__ volatile("" ::: "memory");
    dma_start(MFC_PUT_CMD, local, address, bytes, tag);
}

static inline void dma_wait(unsigned tag) {
    mfc_write_tag_mask(1U << tag);
    mfc_read_tag_status_all();
    __asm__ volatile("" ::: "memory");
}

#endif
