/* What we use of libspe2, which is loaded at run time and so needs no header of its own. */
#ifndef PW_LIBSPE2_H
#define PW_LIBSPE2_H

enum {
    PW_SPE_COUNT_USABLE_SPES = 3,
    PW_SPE_EVENTS_ENABLE = 0x1000, /* a bad DMA then stops the SPU, and sends the host no signal */
    PW_SPE_MBOX_ALL_BLOCKING = 1
};

#define PW_SPE_DEFAULT_ENTRY 0xFFFFFFFFU

/* Stop reasons. */
enum {
    PW_SPE_EXIT = 1,
    PW_SPE_STOP_AND_SIGNAL,
    PW_SPE_RUNTIME_ERROR,
    PW_SPE_RUNTIME_EXCEPTION,
    PW_SPE_RUNTIME_FATAL,
    PW_SPE_CALLBACK_ERROR,
    PW_SPE_ISOLATION_ERROR
};

typedef struct pw_spe_context pw_spe_context;

typedef struct {
    unsigned int handle_size;
    void *elf_image;
    void *toe_shadow;
} pw_spe_program_handle;

typedef struct {
    unsigned int stop_reason;
    union {
        int code;
        unsigned long long widest;
    } result;
    int spu_status;
} pw_spe_stop_info;

/* Each is the library's function of that name with "spe_" before it. */
typedef struct {
    int (*cpu_info_get)(int what, int cpu_node);
    pw_spe_context *(*context_create)(unsigned int flags, void *gang);
    int (*context_destroy)(pw_spe_context *context);
    int (*program_load)(pw_spe_context *context, pw_spe_program_handle *program);
    int (*context_run)(pw_spe_context *context, unsigned int *entry, unsigned int flags, void *argp,
                       void *envp, pw_spe_stop_info *stop);
    int (*in_mbox_write)(pw_spe_context *context, unsigned int *words, int count,
                         unsigned int behavior);
    int (*out_mbox_read)(pw_spe_context *context, unsigned int *words, int count);
} pw_libspe2;

/* Fill in the functions and return NULL, or return why that cannot be done. */
const char *pw_load_libspe2(pw_libspe2 *library);

#endif
