/* For CPUs, which load a vector from any address through a cache. */
#include <string.h>

#define HAS_CACHE 1

INLINE vec vec_load(const double *source) {
    vec value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE void vec_store(double *target, vec value) { memcpy(target, &value, sizeof value); }

INLINE vec vec_splat_lane(const double *source, int lane) { return vec_splat(source[lane]); }

INLINE vec_bits bits_of(vec value) {
    vec_bits bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE vec from_bits(vec_bits bits) {
    vec value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE vec vec_leading_half(vec value) { return from_bits(bits_of(value) & LEADING_HALF); }

/* Adding 1.5 * 2^52 rounds a smaller number to an integer, and leaves that in the low bits. */
static const double ROUNDER = 6755399441055744.0;
