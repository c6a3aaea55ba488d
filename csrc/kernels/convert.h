/* Stored values of any type, byte order and alignment, to doubles.
 *
 * Inlining makes a loop for each type, byte order and kind of stride.
 */
#ifndef PW_CONVERT_H
#define PW_CONVERT_H

#include "kernels.h"
#include "vector.h"

INLINE uint16_t reverse16(uint16_t word) { return (uint16_t)(word << 8 | word >> 8); }

INLINE uint32_t reverse32(uint32_t word) {
    return word << 24 | (word & 0xFF00) << 8 | (word >> 8 & 0xFF00) | word >> 24;
}

INLINE uint64_t reverse64(uint64_t word) {
    return (uint64_t)reverse32((uint32_t)word) << 32 | reverse32((uint32_t)(word >> 32));
}

INLINE double stored_value(const char *source, pw_type type, int swapped) {
    union {
        double float64;
        float float32;
        int8_t int8;
        uint8_t uint8;
        int16_t int16;
        uint16_t uint16;
        int32_t int32;
        uint32_t uint32;
        int64_t int64;
        uint64_t uint64;
    } word;
    const int size = pw_type_size(type);
    memcpy(&word, source, (size_t)size);
    if (swapped && size == 2) word.uint16 = reverse16(word.uint16);
    if (swapped && size == 4) word.uint32 = reverse32(word.uint32);
    if (swapped && size == 8) word.uint64 = reverse64(word.uint64);
    switch (type) {
    case PW_FLOAT32: return word.float32;
    case PW_INT8: return word.int8;
    case PW_UINT8: return word.uint8;
    case PW_INT16: return word.int16;
    case PW_UINT16: return word.uint16;
    case PW_INT32: return word.int32;
    case PW_UINT32: return word.uint32;
    case PW_INT64: return (double)word.int64;
    case PW_UINT64: return (double)word.uint64;
    default: return word.float64;
    }
}

INLINE void convert_run(pw_type type, int swapped, const pw_case *format, const char *source,
                        int64_t stride, int64_t count, double *restrict values) {
    const double scale = format->scale, offset = format->offset;
    for (int64_t i = 0; i < count; i++)
        values[i] = stored_value(source + i * stride, type, swapped) * scale + offset;
}

INLINE void convert_type(pw_type type, const pw_case *format, const char *source, int64_t stride,
                         int64_t count, double *values) {
    const int size = pw_type_size(type);
    if (stride != size)
        convert_run(type, format->swapped, format, source, stride, count, values);
    else if (format->swapped)
        convert_run(type, 1, format, source, size, count, values);
    else
        convert_run(type, 0, format, source, size, count, values);
}

static void convert(const pw_case *format, const char *source, int64_t stride, int64_t count,
                    double *values) {
    UNROLL
    for (int type = PW_FLOAT64; type <= PW_UINT64; type++) {
        if (type == format->type)
            convert_type((pw_type)type, format, source, stride, count, values);
    }
}

#endif
