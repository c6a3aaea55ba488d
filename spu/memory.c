/* There is no C library, but the compiler may call these two to fill or copy a structure. */
#include <stddef.h>

void *memset(void *target, int value, size_t bytes) {
    for (volatile char *byte = target; bytes > 0; bytes--) *byte++ = (char)value;
    return target;
}

void *memcpy(void *target, const void *source, size_t bytes) {
    const char *from = source;
    for (volatile char *byte = target; bytes > 0; bytes--) *byte++ = *from++;
    return target;
}
