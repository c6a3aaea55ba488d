/* Plain doubles, for any CPU. */
#define BACKEND_NAME "portable"
#define LANES 1
#define TILE_ROWS 4
#define TILE_VECTORS 3

typedef double vec;
typedef uint64_t vec_bits;

INLINE vec vec_splat(double value) { return value; }
INLINE double vec_sum(vec value) { return value; }
