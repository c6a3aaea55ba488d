/* Uniform random numbers, with an independent stream in each lane.
 *
 * The generator is xoroshiro128+ (Blackman and Vigna, ACM TOMS 47(4), 2021), seeded by SplitMix64
 * (Steele, Lea and Flood, OOPSLA 2014).
 */
#ifndef PW_RANDOM_H
#define PW_RANDOM_H

#include "vector.h"

typedef struct {
    vec_bits first, second;
} random_streams;

/* Output number `index` of the SplitMix64 generator that starts from `key`. */
INLINE vec_bits splitmix(vec_bits key, vec_bits index) {
    vec_bits z = key + (index + 1) * 0x9E3779B97F4A7C15ULL;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ z >> 27) * 0x94D049BB133111EBULL;
    return z ^ z >> 31;
}

INLINE vec_bits bits_splat(uint64_t value) { return bits_of(vec_splat(0)) + value; }

INLINE vec_bits stream_family(uint64_t seed, uint64_t family) {
    return splitmix(splitmix(bits_splat(seed), bits_splat(0)), bits_splat(family));
}

INLINE random_streams open_streams(vec_bits family, vec_bits members) {
    const random_streams streams = {splitmix(family, members << 1),
                                    splitmix(family, (members << 1) + 1)};
    return streams;
}

INLINE vec_bits rotate_left(vec_bits word, int bits) { return word << bits | word >> (64 - bits); }

/* An odd multiple of 2^-53: never 0, 1/2 or 1. */
INLINE vec next_uniform(random_streams *streams) {
    const vec_bits output = streams->first + streams->second;
    const vec_bits mixed = streams->first ^ streams->second;
    streams->first = rotate_left(streams->first, 24) ^ mixed ^ mixed << 16;
    streams->second = rotate_left(mixed, 37);
    return from_bits(bits_of(vec_splat(1)) | output >> 12) - (1 - 0x1p-53);
}

#endif
