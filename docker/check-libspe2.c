/* Compiles only if our declarations of libspe2 agree with IBM's header. */
#include <libspe2.h>
#include <stddef.h>

#include "ppu/libspe2.h"

/* GCC 4.3 has no _Static_assert. */
#define REQUIRE(condition) (void)sizeof(char[(condition) ? 1 : -1])
#define SAME_TYPE(a, b) REQUIRE(__builtin_types_compatible_p(a, b))
#define MEMBER(type, member) (((type *)0)->member)

#define SAME_CONSTANT(name) REQUIRE(PW_##name == name)

void check_constants(void) {
    SAME_CONSTANT(SPE_COUNT_USABLE_SPES);
    SAME_CONSTANT(SPE_EVENTS_ENABLE);
    SAME_CONSTANT(SPE_MBOX_ALL_BLOCKING);
    SAME_CONSTANT(SPE_DEFAULT_ENTRY);
    SAME_CONSTANT(SPE_EXIT);
    SAME_CONSTANT(SPE_STOP_AND_SIGNAL);
    SAME_CONSTANT(SPE_RUNTIME_ERROR);
    SAME_CONSTANT(SPE_RUNTIME_EXCEPTION);
    SAME_CONSTANT(SPE_RUNTIME_FATAL);
    SAME_CONSTANT(SPE_CALLBACK_ERROR);
    SAME_CONSTANT(SPE_ISOLATION_ERROR);
}

#define SAME_SIZE(name)                                                                            \
    REQUIRE(sizeof(pw_##name) == sizeof(name##_t));                                                \
    REQUIRE(__alignof__(pw_##name) == __alignof__(name##_t))
#define SAME_MEMBER(name, ours, theirs)                                                            \
    REQUIRE(offsetof(pw_##name, ours) == offsetof(name##_t, theirs));                              \
    SAME_TYPE(__typeof__(MEMBER(pw_##name, ours)), __typeof__(MEMBER(name##_t, theirs)))

void check_structures(void) {
    SAME_SIZE(spe_program_handle);
    SAME_MEMBER(spe_program_handle, handle_size, handle_size);
    SAME_MEMBER(spe_program_handle, elf_image, elf_image);
    SAME_MEMBER(spe_program_handle, toe_shadow, toe_shadow);

    SAME_SIZE(spe_stop_info);
    SAME_MEMBER(spe_stop_info, stop_reason, stop_reason);
    SAME_MEMBER(spe_stop_info, result.code, result.spe_exit_code);
    SAME_MEMBER(spe_stop_info, result.code, result.spe_signal_code);
    SAME_MEMBER(spe_stop_info, result.code, result.spe_runtime_error);
    SAME_MEMBER(spe_stop_info, result.code, result.spe_runtime_exception);
    SAME_MEMBER(spe_stop_info, spu_status, spu_status);
}

/* The two sides name their structures differently, so each is compared with this list, given its
 * own four types. */
#define FUNCTIONS(X, context, gang, program, stop)                                                 \
    X(cpu_info_get, int(int, int));                                                                \
    X(context_create, context *(unsigned, gang *));                                                \
    X(context_destroy, int(context *));                                                            \
    X(program_load, int(context *, program *));                                                    \
    X(context_run, int(context *, unsigned *, unsigned, void *, void *, stop *));                  \
    X(in_mbox_write, int(context *, unsigned *, int, unsigned));                                   \
    X(out_mbox_read, int(context *, unsigned *, int))
#define OURS(name, type) SAME_TYPE(__typeof__(*MEMBER(pw_libspe2, name)), type)
#define THEIRS(name, type) SAME_TYPE(__typeof__(spe_##name), type)
#define SLOT(name, type) void (*name)(void)

void check_functions(void) {
    FUNCTIONS(OURS, pw_spe_context, void, pw_spe_program_handle, pw_spe_stop_info);
    FUNCTIONS(THEIRS, struct spe_context, struct spe_gang_context, spe_program_handle_t,
              spe_stop_info_t);

    struct listed {
        FUNCTIONS(SLOT, void, void, void, void);
    };
    REQUIRE(sizeof(struct listed) == sizeof(pw_libspe2)); /* the list leaves none out */
}
