#include "libspe2.h"

#include <dlfcn.h>
#include <string.h>

static int find(void *handle, const char *name, void *function) {
    const void *address = dlsym(handle, name);
    memcpy(function, (const void *)&address, sizeof address); /* C has no cast to a function */
    return address != NULL;
}

#define FIND(name) find(handle, "spe_" #name, (void *)&library->name)

const char *pw_load_libspe2(pw_libspe2 *library) {
    void *handle = dlopen("libspe2.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!handle) return "libspe2.so.2 could not be loaded";
    if (FIND(cpu_info_get) && FIND(context_create) && FIND(context_destroy) && FIND(program_load) &&
        FIND(context_run) && FIND(in_mbox_write) && FIND(out_mbox_read))
        return NULL;
    dlclose(handle);
    return "libspe2.so.2 lacks a function that we need, and may be too old";
}
