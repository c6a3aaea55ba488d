"""The methods that fusion is compared with. They share no code with it."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from scipy import ndimage, optimize

CRS = "EPSG:32616"


def degrade(image, ratio, gain, offset):
    """Gaussian blur with `gain` at the coarse Nyquist frequency, sampled from a whole `offset`."""
    width = ratio * np.sqrt(-2 * np.log(gain)) / np.pi
    return ndimage.gaussian_filter(image, width, axes=(-2, -1))[..., offset::ratio, offset::ratio]


def enlarge(bands, ratio, offset):
    """Quintic splines, at the true sampling phase."""
    down, across = (_splines(side, ratio, offset) for side in bands.shape[1:])
    return down @ bands @ across.T


@cache
def _splines(side, ratio, offset):
    places = [(np.arange(side * ratio) - offset) / ratio]
    impulses = np.eye(side)
    return np.transpose(
        [ndimage.map_coordinates(one, places, order=5, mode="reflect") for one in impulses]
    )


def mtf_glp(coarse, fine, ratio, offset, gain, injection):
    """Add to each band the detail that the coarse sensor's blur removes from the fine image."""
    smooth = enlarge(coarse, ratio, offset)
    low = enlarge(degrade(fine, ratio, gain, offset)[None], ratio, offset)[0]
    spread = smooth.std(axis=(1, 2), keepdims=True) / low.std()
    if injection == "modulation":
        level = smooth.mean(axis=(1, 2), keepdims=True)
        matched, matched_low = (level + spread * (one - fine.mean()) for one in (fine, low))
        return smooth * np.clip(matched / matched_low, 0, 10)
    if injection == "regression":
        gains = [np.cov(band.ravel(), low.ravel())[0, 1] / low.var() for band in smooth]
        return smooth + np.reshape(gains, (-1, 1, 1)) * (fine - low)
    return smooth + spread * (fine - low)


def back_projections(fused, coarse, ratio, offset, gain):
    """Successive corrections towards agreement with the coarse image."""
    while True:
        fused = fused + enlarge(coarse - degrade(fused, ratio, gain, offset), ratio, offset)
        yield fused


def brovey_weights(coarse, fine, ratio, offset, gain, nonnegative):
    bands, seen = coarse.reshape(len(coarse), -1).T, degrade(fine, ratio, gain, offset).ravel()
    return optimize.nnls(bands, seen)[0] if nonnegative else np.linalg.lstsq(bands, seen)[0]


def pansharpening_vrt(coarse, fine, weights, resampling, threads=1):
    """What gdal_pansharpen writes, for two files."""
    bands = "".join(
        f'<SpectralBand dstBand="{band}"><SourceFilename>{coarse}</SourceFilename>'
        f"<SourceBand>{band}</SourceBand></SpectralBand>"
        for band in range(1, len(weights) + 1)
    )
    return (
        '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
        f"<AlgorithmOptions><Weights>{','.join(map(str, weights))}</Weights></AlgorithmOptions>"
        f"<Resampling>{resampling}</Resampling><NumThreads>{threads}</NumThreads>"
        f"<PanchroBand><SourceFilename>{fine}</SourceFilename><SourceBand>1</SourceBand>"
        f"</PanchroBand>{bands}</PansharpeningOptions></VRTDataset>"
    )


def save(path, bands, pixel, corner=0.0):
    place = rasterio.Affine(pixel, 0, 500_000 + corner, 0, -pixel, 4_000_000 - corner)
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, CRS, place, bands.dtype) as file:
        file.write(bands)


def gdal_brovey(coarse, fine, ratio, offset, weights, resampling):
    """GDAL's own code. It is given equal extents, so that it cannot misplace the samples."""
    shift = (offset - (ratio - 1) / 2) / ratio
    centred = ndimage.shift(coarse, (0, shift, shift), order=5, mode="reflect")
    with TemporaryDirectory() as folder:
        files = Path(folder, "coarse.tif"), Path(folder, "fine.tif")
        save(files[0], centred, ratio)
        save(files[1], fine[None], 1)
        with rasterio.open(pansharpening_vrt(*files, weights, resampling)) as fused:
            return fused.read()
