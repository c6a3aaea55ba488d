/* The SPU's one data type, on a host of either byte order. */
#ifndef SPUSIM_QUADWORD_H
#define SPUSIM_QUADWORD_H

#include <stdint.h>

/* Held as one 128-bit number in the host's byte order, so that lanes of every width are native.
 * A little-endian host therefore numbers them backwards: see `slot`. */
typedef union {
    uint8_t byte[16];
    uint16_t half[8];
    uint32_t word[4];
    uint64_t doubleword[2];
} quadword;

#define EACH_BYTE for (int i = 0; i < 16; i++)
#define EACH_HALF for (int i = 0; i < 8; i++)
#define EACH_WORD for (int i = 0; i < 4; i++)
#define EACH_DOUBLEWORD for (int i = 0; i < 2; i++)

enum { HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

/* Where the host keeps the SPU's lane `lane` of `lanes`, counted from the most significant. */
static inline unsigned slot(unsigned lane, unsigned lanes) {
    return HOST_IS_BIG_ENDIAN ? lane : lanes - 1 - lane;
}

/* Addresses, counts and conditions are taken from the leftmost word, the preferred slot. */
static inline uint32_t scalar_of(const quadword *value) { return value->word[slot(0, 4)]; }

static inline quadword from_doublewords(uint64_t left, uint64_t right) {
    quadword value;
    value.doubleword[slot(0, 2)] = left;
    value.doubleword[slot(1, 2)] = right;
    return value;
}

static inline quadword from_scalar(uint32_t scalar) {
    return from_doublewords((uint64_t)scalar << 32, 0);
}

/* Converts between a register and the big-endian bytes of the local store, in either direction. */
static inline quadword swap_for_memory(quadword value) {
    if (HOST_IS_BIG_ENDIAN) return value;
    return from_doublewords(__builtin_bswap64(value.doubleword[0]),
                            __builtin_bswap64(value.doubleword[1]));
}

static inline uint32_t read_big_endian(const uint8_t *bytes, int count) {
    uint32_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}

#endif
