/* Plain doubles, for any CPU. */
#include <math.h>

#define BACKEND_NAME "portable"
#define LANES 1
#define TILE_ROWS 4
#define TILE_VECTORS 3

typedef double vec;
typedef uint64_t vec_bits;

INLINE vec vec_splat(double value) { return value; }
INLINE vec vec_max(vec a, vec b) { return a > b ? a : b; }
INLINE int vec_any_negative(vec value) { return signbit(value) != 0; }
INLINE double vec_sum(vec value) { return value; }
