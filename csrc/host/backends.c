#include "backends.h"

#include <string.h>

enum { MOST_BACKENDS = 4 };

extern const pw_kernels pw_kernels_portable, pw_kernels_neon, pw_kernels_sse2, pw_kernels_avx2,
    pw_kernels_avx512, pw_kernels_avx512_vnni;

/* List the tables that this CPU can run, fastest first, and return how many there are. */
static int usable_kernels(const pw_kernels *tables[MOST_BACKENDS]) {
    int count = 0;
#if defined(PW_BUILT_FOR_X86)
    /* These checks also ask whether the operating system saves the wide registers. */
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        tables[count++] =
            __builtin_cpu_supports("avx512vnni") ? &pw_kernels_avx512_vnni : &pw_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        tables[count++] = &pw_kernels_avx2;
    tables[count++] = &pw_kernels_sse2;
#elif defined(PW_BUILT_FOR_ARM)
    tables[count++] = &pw_kernels_neon;
#endif
    tables[count++] = &pw_kernels_portable;
    return count;
}

const char *pw_backend_name(int32_t index) {
    const pw_kernels *tables[MOST_BACKENDS];
    return index >= 0 && index < usable_kernels(tables) ? tables[index]->name : NULL;
}

const pw_kernels *pw_find_kernels(const char *name) {
    const pw_kernels *tables[MOST_BACKENDS];
    const int count = usable_kernels(tables);
    for (int i = 0; i < count; i++) {
        if (!name || strcmp(name, tables[i]->name) == 0) return tables[i];
    }
    return NULL;
}
