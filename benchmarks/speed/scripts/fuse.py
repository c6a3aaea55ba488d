"""fuse RECIPE.vrt FUSED.tif"""

import sys

import rasterio.shutil


def translate(recipe, output):
    rasterio.shutil.copy(recipe, output, driver="GTiff", tiled=True)


if __name__ == "__main__":
    translate(*sys.argv[1:])
