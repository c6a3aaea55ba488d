/* Moving data between main memory and the local store. Sizes and addresses are multiples of 16. */
#ifndef PW_DMA_H
#define PW_DMA_H

#include <spu_mfcio.h>

#define DMA_BUFFER __attribute__((aligned(128)))

enum { DMA_MOST_BYTES = 16384 };

/* A transfer's tag says what will wait for it. Buffers that take turns add their index. */
enum { TAG_NOW = 0, TAG_INPUT = 1, TAG_OUTPUT = 3 };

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

static inline void dma_wait_for(unsigned tag_mask) {
    mfc_write_tag_mask(tag_mask);
    mfc_read_tag_status_all();
    __asm__ volatile("" ::: "memory");
}

static inline void dma_wait(unsigned tag) { dma_wait_for(1U << tag); }
static inline void dma_wait_all(void) { dma_wait_for(~0U); }

#endif
