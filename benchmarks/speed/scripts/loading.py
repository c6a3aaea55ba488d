"""Reading a .npy or FITS file, or a folder of them."""

from pathlib import Path

import numpy as np


def load(path):
    path = Path(path)
    if path.is_dir():
        return np.stack([load(one) for one in sorted(path.iterdir())])
    if path.suffix == ".npy":
        return np.load(path)
    from astropy.io import fits

    return fits.getdata(path)
