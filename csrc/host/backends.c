#include "backends.h"

#include <string.h>

#ifdef PW_BUILT_FOR_CELL
#include "ppu/spes.h"
#endif

enum { MOST_BACKENDS = 4 };

extern const pw_kernels pw_kernels_portable, pw_kernels_neon, pw_kernels_sse2, pw_kernels_avx2,
    pw_kernels_avx512, pw_kernels_avx512_vnni;
extern const pw_offload pw_spu_offload;

static pw_backend on_the_cpu(const pw_kernels *kernels) {
    const pw_backend backend = {kernels->name, kernels, NULL};
    return backend;
}

/* List the back ends that this machine can run, fastest first, and return how many there are. */
static int usable_backends(pw_backend list[MOST_BACKENDS]) {
    int count = 0;
#if defined(PW_BUILT_FOR_X86)
    /* These checks also ask whether the operating system saves the wide registers. */
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        list[count++] = on_the_cpu(__builtin_cpu_supports("avx512vnni") ? &pw_kernels_avx512_vnni
                                                                        : &pw_kernels_avx512);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        list[count++] = on_the_cpu(&pw_kernels_avx2);
    list[count++] = on_the_cpu(&pw_kernels_sse2);
#elif defined(PW_BUILT_FOR_ARM)
    list[count++] = on_the_cpu(&pw_kernels_neon);
#elif defined(PW_BUILT_FOR_CELL)
    const pw_backend spu = {"spu", &pw_kernels_portable, &pw_spu_offload};
    if (pw_usable_spes() > 0) list[count++] = spu;
#endif
    list[count++] = on_the_cpu(&pw_kernels_portable);
    return count;
}

const char *pw_backend_name(int32_t index) {
    pw_backend list[MOST_BACKENDS];
    return index >= 0 && index < usable_backends(list) ? list[index].name : NULL;
}

const char *pw_backend_note(void) {
#if defined(PW_BUILT_FOR_CELL)
    return pw_spes_note();
#elif defined(PW_BUILT_FOR_X86) || defined(PW_BUILT_FOR_ARM)
    return "the widest vectors that this CPU has";
#elif defined(__powerpc__)
    return "this library was built without an SPU program";
#else
    return "there are no vector kernels for this CPU";
#endif
}

pw_backend pw_find_backend(const char *name) {
    pw_backend list[MOST_BACKENDS];
    const int count = usable_backends(list);
    for (int i = 0; i < count; i++) {
        if (!name || strcmp(name, list[i].name) == 0) return list[i];
    }
    const pw_backend none = {NULL, NULL, NULL};
    return none;
}
