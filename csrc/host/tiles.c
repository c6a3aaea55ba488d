#include "tiles.h"

/* A strip of columns is packed into about this many doubles, and stays in the second-level cache
 * while the rows pass by. */
enum { STRIP_DOUBLES = 3 << 14 };

int64_t pw_list_tiles(const pw_gram_kernels *kernels, pw_range rows, int64_t columns,
                      pw_tile *tiles) {
    const int64_t height = kernels->tile_rows, width = kernels->tile_columns;
    const int64_t panels = STRIP_DOUBLES / kernels->panel_doubles(PW_GRAM_WIDTH);
    const int64_t strip = pw_round_up(panels * kernels->panel_cases, width);
    int64_t count = 0;
    for (int64_t left = 0; left < columns; left += strip) {
        for (int64_t row = pw_max(left / height * height, rows.first); row < rows.end;
             row += height) {
            const int64_t right = pw_min(pw_min(left + strip, row + height), columns);
            for (int64_t column = left; column < right; column += width, count++) {
                if (!tiles) continue;
                const int64_t used =
                    pw_divide_up(pw_min(width, right - column), kernels->panel_cases);
                const pw_tile tile = {(int32_t)row, (int32_t)column, (int32_t)used, 0};
                tiles[count] = tile;
            }
        }
    }
    return count;
}

void pw_add_tile(const pw_gram_kernels *kernels, pw_tile tile, const double *sums, int64_t cases,
                 double *gram) {
    const int64_t last_row = pw_min(tile.row + kernels->tile_rows, cases);
    for (int64_t row = tile.row; row < last_row; row++, sums += kernels->tile_columns) {
        const int64_t count = pw_min(kernels->tile_columns, row + 1 - tile.column);
        for (int64_t j = 0; j < count; j++) gram[row * cases + tile.column + j] += sums[j];
    }
}

double *pw_new_panels(const pw_gram_kernels *kernels, int64_t cases) {
    /* The last tiles may reach past the last case. */
    const int64_t reach = cases + kernels->tile_rows + kernels->tile_columns;
    return pw_new_doubles(pw_divide_up(reach, kernels->panel_cases) *
                          kernels->panel_doubles(PW_GRAM_WIDTH));
}
