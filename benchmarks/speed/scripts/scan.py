"""scan CUBE.fits ANGLES.fits RESIDUAL.fits PROCESSES"""

import sys
import warnings

from astropy.io import fits
from scipy import ndimage

FWHM = 4.8


def annular_pca(cube, angles, high_pass=2, components=10, rotation=0.3, processes=1):
    """VIP wants the star in the middle of the frames."""
    from vip_hci.psfsub import pca_annular

    return pca_annular(
        cube - ndimage.gaussian_filter(cube, (0, high_pass, high_pass)),
        angles,
        ncomp=components,
        delta_rot=rotation,
        fwhm=FWHM,
        asize=5,
        radius_int=4,
        imlib="opencv",
        interpolation="lanczos4",
        collapse="mean",
        nproc=processes,
        verbose=False,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cube, angles = (fits.getdata(path).astype(float) for path in sys.argv[1:3])
    residual = annular_pca(cube, angles, processes=int(sys.argv[4]))
    fits.writeto(sys.argv[3], residual, overwrite=True)
