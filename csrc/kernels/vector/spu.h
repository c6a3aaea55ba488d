/* The Cell's SPU: 128 registers of 2 doubles, loaded only from multiples of 16 bytes.
 *
 * A double-precision instruction takes 7 cycles and overlaps nothing, so the tile is large, to make
 * loads and shuffles few beside it. Only intrinsics are used, for the sake of IBM's GCC 4.1.
 */
#include <spu_intrinsics.h>

#include "protocol.h"

#define HAS_CACHE 0
#define LANES PW_SPU_LANES
#define TILE_ROWS PW_SPU_TILE_ROWS
#define TILE_VECTORS PW_SPU_TILE_VECTORS

typedef vec_double2 vec;

INLINE vec vec_load(const double *source) { return *(const vec *)source; }
INLINE void vec_store(double *target, vec value) { *(vec *)target = value; }
INLINE vec vec_splat(double value) { return spu_splats(value); }
INLINE double vec_sum(vec value) { return spu_extract(value, 0) + spu_extract(value, 1); }

INLINE vec vec_leading_half(vec value) {
    const vec_ullong2 mask = {LEADING_HALF, LEADING_HALF};
    return spu_and(value, (vec)mask);
}

INLINE vec vec_zip_low(vec a, vec b) {
    const vec_uint4 bytes = {0x00010203, 0x04050607, 0x10111213, 0x14151617};
    return spu_shuffle(a, b, (vec_uchar16)bytes);
}

INLINE vec vec_zip_high(vec a, vec b) {
    const vec_uint4 bytes = {0x08090A0B, 0x0C0D0E0F, 0x18191A1B, 0x1C1D1E1F};
    return spu_shuffle(a, b, (vec_uchar16)bytes);
}

INLINE vec vec_splat_lane(const double *source, int lane) {
    const vec both = vec_load(source);
    return lane ? vec_zip_high(both, both) : vec_zip_low(both, both);
}
