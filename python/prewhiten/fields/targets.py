"""What is searched for: a point, a square, a disc or a given pattern, and its spectrum."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats.choice import split_source
from prewhiten.io.sources import Source, read_finite
from prewhiten.observers.settings import number, parse_settings, whole_number

__all__ = ["Target", "make_target"]

LONGEST_SIDE = 35  # a patch's covariance grows as the fourth power of this
_BLUR = number(0, 3)
_SHAPES = {
    "point": {"blur": _BLUR},
    "square": {"side": whole_number(1, 23, 4), "blur": _BLUR},
    "disc": {"radius": number(0.5, 11, 2), "blur": _BLUR},
}
_NEGLIGIBLE = 2e-3  # of the peak; a rim that stays below it is cut off
_SMALLEST_CUT_OUT = 5  # pixels across; less leaves no room for background


@dataclass(frozen=True, eq=False)
class Target:
    """A target adds ``spectrum[band] * pattern``, times its amplitude, to the image.

    The pattern is square, its side is odd, and its middle pixel is the target's position.
    """

    name: str
    pattern: Floats
    spectrum: Floats
    notes: tuple[str, ...] = ()  # on how it was read

    @property
    def width(self) -> int:
        """The longer side of the box that holds all of the pattern above a third of its peak."""
        sizes = np.abs(self.pattern)
        return int(np.ptp(np.argwhere(sizes > sizes.max() / 3), axis=0).max()) + 1


def make_target(
    target: Source,
    bands: int = 1,
    spectrum: Sequence[float] | None = None,
    blur: float = 0.0,
    *,
    may_hold_background: bool = False,
) -> Target:
    """Read ``point``, ``square:side=4``, ``disc:radius=2``, a file or an array.

    A named shape is 1 inside, and then blurred by a Gaussian of sigma `blur` pixels, or by its own
    ``blur=`` setting. A pattern of n pixels along an axis is centred on its pixel n // 2.
    """
    shares, notes = None, []
    if isinstance(target, str) and target.partition(":")[0] in _SHAPES:
        name, pattern = _named_shape(target, blur)
    else:
        name, planes = _read_planes(target)
        if may_hold_background and (levels := _background(name, planes)).any():
            planes = planes - levels[:, None, None]
            listed = ", ".join(f"{level:.4g}" for level in levels)
            notes.append(
                f"The rim of {name}, about {listed}, was subtracted as background; if it is part "
                "of the target, pad the image with zeros."
            )
        pattern, shares = _one_shape(name, planes)
    if spectrum is not None:
        if shares is not None:
            raise InputError(f"{name} has bands of its own; leave out the spectrum.")
        shares = read_finite(spectrum, "spectrum")[1].ravel()
        if not shares.any():
            raise InputError("spectrum is zero in every band; give the target's contrast in each.")
    if shares is not None and len(shares) != bands:
        raise InputError(
            f"{name if spectrum is None else 'spectrum'} is for {len(shares)} bands, and the "
            f"image has {bands}; give the target's contrast in each band of the image."
        )
    pattern = _trimmed(_odd_square(pattern))
    if len(pattern) > LONGEST_SIDE:
        raise InputError(
            f"{name} spans {len(pattern)} pixels, and the limit is {LONGEST_SIDE}. Crop it, or "
            "bin both it and the image."
        )
    return Target(name, pattern, np.ones(bands) if shares is None else shares, tuple(notes))


def _named_shape(text: str, default_blur: float) -> tuple[str, Floats]:
    kind, _, settings_text = text.partition(":")
    settings = {key: setting.default for key, setting in _SHAPES[kind].items()}
    try:
        given = parse_settings(kind, settings_text, _SHAPES[kind])
    except InputError as error:
        raise InputError(str(error).replace("The observer", "The target")) from None
    settings |= {"blur": default_blur} | given
    if kind == "disc":
        offsets = np.arange(-int(settings["radius"]), int(settings["radius"]) + 1)
        pattern = (np.hypot(offsets, offsets[:, None]) <= settings["radius"]).astype(float)
    else:
        pattern = np.ones((settings.get("side", 1),) * 2)
    if sigma := settings["blur"]:
        from scipy.ndimage import gaussian_filter

        pattern = gaussian_filter(np.pad(pattern, math.ceil(3 * sigma)), sigma, mode="constant")
    return f"{kind}:{','.join(f'{key}={value:g}' for key, value in settings.items())}", pattern


def _read_planes(source: Source) -> tuple[str, Floats]:
    if isinstance(source, str | os.PathLike) and not split_source(source)[0].exists():
        raise InputError(
            f"The target {source} is neither a shape nor a file; give point, square:side=4, "
            "disc:radius=2 or an image of the target."
        )
    name, values = read_finite(source, "target")
    if values.ndim not in (2, 3):
        raise InputError(
            f"{name} is {shape_text(values.shape)}; give the target as rows x columns, or as "
            "bands x rows x columns."
        )
    if not values.any():
        raise InputError(f"{name} is zero everywhere; give what the target adds to the image.")
    return name, values.reshape(-1, *values.shape[-2:])


def _background(name: str, planes: Floats) -> Floats:
    """Each band's, or zeros. A cut-out has a level rim, where a true pattern falls away."""
    none, side = np.zeros(len(planes)), min(planes.shape[1:])
    if side < _SMALLEST_CUT_OUT:
        return none
    rim = np.ones(planes.shape[1:], bool)
    rim[1:-1, 1:-1] = False
    lows, levels, highs = np.quantile(planes[:, rim], [0.1, 0.5, 0.9], axis=1)
    ripple, level = np.max(highs - lows), np.abs(levels).max()
    contrast = np.abs(planes - levels[:, None, None]).max()
    if level <= _NEGLIGIBLE * contrast or ripple >= level / 2:
        return none
    if contrast > 2 * ripple:
        return np.asarray(levels)
    if 0 < contrast < level / 4:
        raise InputError(
            f"{name} is about {level:.4g} everywhere, and nothing stands out from its rim. If that "
            "is background, subtract it; if it is all target, pad the image with zeros."
        )
    return none


def _one_shape(name: str, values: Floats) -> tuple[Floats, Floats | None]:
    """The pattern, and its share in each band if there are several."""
    if len(values) == 1:
        return values[0], None
    spectra, sizes, patterns = np.linalg.svd(values.reshape(len(values), -1), full_matrices=False)
    if sizes[0] ** 2 < 0.9 * (sizes**2).sum():
        raise InputError(
            f"{name} has a different shape in each band; give one shape, scaled for each band."
        )
    sign = math.copysign(1, patterns[0].sum())
    return sign * sizes[0] * patterns[0].reshape(values.shape[1:]), sign * spectra[:, 0]


def _odd_square(pattern: Floats) -> Floats:
    reach = max(pattern.shape) // 2
    return np.pad(pattern, [(reach - n // 2, reach - (n - 1) // 2) for n in pattern.shape])


def _trimmed(pattern: Floats) -> Floats:
    middle = len(pattern) // 2
    inside = np.argwhere(np.abs(pattern) > _NEGLIGIBLE * np.abs(pattern).max())
    reach = np.abs(inside - middle).max()
    return pattern[middle - reach : middle + reach + 1, middle - reach : middle + reach + 1]
