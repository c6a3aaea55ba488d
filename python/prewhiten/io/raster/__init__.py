"""Images of one band or several, with their place on a map, read and written by windows.

    raster = open_raster("scene.tif")
    values = raster.read(slice(0, 512), slice(0, 512))    # bands x rows x columns; nodata is NaN
    write_raster("copy.tif", raster.read(), raster.georeferencing)

Only a georeferenced file needs rasterio.
"""

from prewhiten.io.raster.image import Georeferencing, Raster, block_cache
from prewhiten.io.raster.opening import open_raster
from prewhiten.io.raster.writing import quantized, raster_writer, require_raster_name, write_raster

__all__ = [
    "Georeferencing",
    "Raster",
    "block_cache",
    "open_raster",
    "quantized",
    "raster_writer",
    "require_raster_name",
    "write_raster",
]
