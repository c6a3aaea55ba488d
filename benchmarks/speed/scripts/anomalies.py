"""anomalies IMAGE.tif SCORE.tif"""

import sys

import numpy as np
import tifffile

GUARD, WINDOW = 5, 21


def cell_averaging(cell, guard, outer, scaled, image):
    """The cell's mean less a ring's; if `scaled`, over the ring's standard deviation."""
    from scipy import ndimage

    def ring(values):
        sums = [ndimage.uniform_filter(values, side) * side**2 for side in (outer, guard)]
        return (sums[0] - sums[1]) / (outer**2 - guard**2)

    centred = image - image.mean()
    mean = ring(centred)
    contrast = ndimage.correlate(centred, cell / cell.sum()) - mean
    return contrast / np.sqrt(ring(centred**2) - mean**2) if scaled else contrast


def score_image(image):
    if image.ndim == 2:
        return cell_averaging(np.ones((1, 1)), GUARD, WINDOW, True, image)
    import spectral

    spectral.settings.show_progress = False
    return spectral.rx(np.moveaxis(image, 0, -1).astype(float, order="C"), window=(GUARD, WINDOW))


if __name__ == "__main__":
    tifffile.imwrite(sys.argv[2], np.float32(score_image(tifffile.imread(sys.argv[1]))))
