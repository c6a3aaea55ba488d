/* What the PPU and the SPU program say to each other.
 *
 * The program's argument is the address of its pw_spu_job. The PPU fills that in and sends a
 * command to the inbound mailbox; the SPU answers on the outbound one when its results are in main
 * memory.
 *
 * Fields have fixed widths and addresses have 64 bits, so one program serves 32- and 64-bit hosts.
 * Every address is a multiple of 16.
 */
#ifndef PW_PROTOCOL_H
#define PW_PROTOCOL_H

#include <stdint.h>

#define PW_SPU_LANES 2
#define PW_SPU_TILE_ROWS 8
#define PW_SPU_TILE_VECTORS 8
#define PW_SPU_MOST_WIDTH 1024
#define PW_SPU_MOST_LISTED 2048 /* tiles in a job */

/* Each runs the kernel of that name, with these vectors. A star marks what is written. */
typedef enum {
    PW_SPU_QUIT,
    PW_SPU_NOTHING,    /* has no reply */
    PW_SPU_ACCUMULATE, /* high*, low* */
    PW_SPU_COMBINE,    /* mean, sum*; a row's number is its weight */
    PW_SPU_CORRELATE,  /* mean, vector; a row's number* is its product */
    PW_SPU_PACK,       /* whitener, probe; packed*; a row's number* is its projection */
    PW_SPU_MULTIPLY,   /* none, the tiles' sums*; packed */
    PW_SPU_APPLY       /* vector, the tiles' results*; packed */
} pw_spu_command;

typedef struct {
    uint64_t list; /* `count` of pw_spu_row, or of pw_tile for the last two commands */
    uint64_t vectors[2];
    uint64_t packed;
    uint32_t count;
    uint32_t first_pixel; /* of each row */
    uint32_t width;
    uint32_t unused;
} __attribute__((aligned(16))) pw_spu_job;

typedef struct {
    double number;
    uint64_t pixels;
    uint64_t centre; /* for packing */
    uint64_t unused;
} pw_spu_row;

/* These fail to compile where a compiler would lay the structures out differently. */
typedef char pw_spu_job_has_48_bytes[sizeof(pw_spu_job) == 48 ? 1 : -1];
typedef char pw_spu_row_has_32_bytes[sizeof(pw_spu_row) == 32 ? 1 : -1];

#endif
