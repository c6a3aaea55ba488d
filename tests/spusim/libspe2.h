/* The part of IBM's SPE Runtime Management Library, version 2, that the simulator provides.
 * A call that fails returns NULL or -1 and sets errno. */
#ifndef SPUSIM_LIBSPE2_H
#define SPUSIM_LIBSPE2_H

#include <stdint.h>

#define SPE_API __attribute__((visibility("default")))
#define SPE_DEFAULT_ENTRY 0xFFFFFFFFu

enum { SPE_EVENTS_ENABLE = 0x1000 };
enum { SPE_COUNT_USABLE_SPES = 3 };
enum { SPE_MBOX_ALL_BLOCKING = 1, SPE_MBOX_ANY_BLOCKING, SPE_MBOX_ANY_NONBLOCKING };

/* Stop reasons. */
enum {
    SPE_EXIT = 1,
    SPE_STOP_AND_SIGNAL,
    SPE_RUNTIME_ERROR,
    SPE_RUNTIME_EXCEPTION,
    SPE_RUNTIME_FATAL,
    SPE_CALLBACK_ERROR,
    SPE_ISOLATION_ERROR
};

/* The codes of SPE_RUNTIME_ERROR. */
enum { SPE_SPU_HALT = 0x04, SPE_SPU_INVALID_INSTR = 0x20, SPE_SPU_INVALID_CHANNEL = 0x40 };

/* The codes of SPE_RUNTIME_EXCEPTION. */
enum { SPE_DMA_ALIGNMENT = 0x08, SPE_DMA_SEGMENTATION = 0x20, SPE_INVALID_DMA = 0x800 };

typedef struct spe_context *spe_context_ptr_t;

typedef struct {
    unsigned handle_size;
    void *elf_image;
    void *toe_shadow;
} spe_program_handle_t;

typedef struct {
    unsigned stop_reason;
    union {
        int code; /* IBM's header names this once for each reason. */
        uint64_t reserved;
    } result;
    int spu_status;
} spe_stop_info_t;

SPE_API int spe_cpu_info_get(int what, int cpu_node);
SPE_API spe_context_ptr_t spe_context_create(unsigned flags, void *gang);
SPE_API int spe_context_destroy(spe_context_ptr_t context);
SPE_API int spe_program_load(spe_context_ptr_t context, spe_program_handle_t *program);
SPE_API int spe_context_run(spe_context_ptr_t context, unsigned *entry, unsigned flags, void *argp,
                            void *envp, spe_stop_info_t *stop_info);
SPE_API int spe_in_mbox_write(spe_context_ptr_t context, const unsigned *words, int count,
                              unsigned behavior);
SPE_API int spe_out_mbox_read(spe_context_ptr_t context, unsigned *words, int count);

#endif
