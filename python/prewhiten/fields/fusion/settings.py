"""The parameters that the user fixes, checked where they enter."""

from dataclasses import dataclass

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError, real_number
from prewhiten.fields.fusion.blur import Blur, GivenBlur, SensorBlur, gaussian_width
from prewhiten.io.sources import Source, read_finite

__all__ = ["Settings", "checked_settings", "numbers"]


@dataclass(frozen=True, eq=False)
class Settings:
    """The fields of `Model`. None is to be estimated."""

    blur: Blur | None = None
    noise: Floats | None = None
    mix: Floats | None = None
    bias: float | None = None
    fine_noise: float | None = None
    unseen: float | None = None
    weights: Floats | None = None
    covariance: Floats | None = None

    @property
    def is_complete(self) -> bool:
        """Whether nothing but the means need be estimated."""
        left = {name for name, value in vars(self).items() if value is None}
        return left <= {"bias", "unseen"}


def checked_settings(
    bands: int,
    *,
    blur: Source | None,
    noise: Source | None,
    mix: Source | None,
    bias: float | None,
    fine_noise: float | None,
    unseen: float | None,
    weights: Source | None,
    covariance: Source | None,
) -> Settings:
    return Settings(
        None if blur is None else _blur(blur),
        None if noise is None else _noise(noise, bands),
        None if mix is None else numbers("mix", mix, bands),
        None if bias is None else real_number("bias", bias),
        None if fine_noise is None else _deviation("fine_noise", fine_noise),
        None if unseen is None else real_number("unseen", unseen, 0, kind="a variance"),
        None if weights is None else _weights(weights),
        None if covariance is None else _covariance(covariance, bands),
    )


def numbers(role: str, source: Source, count: int) -> Floats:
    """`count` finite numbers, for which one may stand."""
    name, values = read_finite(source, role)
    if values.size not in (1, count):
        wanted = "one" if count == 1 else f"{count}, or one for all"
        raise InputError(f"{name} holds {values.size} numbers; give {wanted}.")
    return np.broadcast_to(values.ravel(), count).copy()


def _deviation(role: str, value: float) -> float:
    return real_number(role, value, 0, exclusive=True, kind="a standard deviation")


def _noise(source: Source, bands: int) -> Floats:
    return np.array([_deviation("noise", one) for one in numbers("noise", source, bands).tolist()])


def _blur(source: Source) -> Blur:
    name, kernel = read_finite(source, "blur")
    if kernel.ndim == 0:
        if not 0 < kernel.item() <= 1:
            raise InputError(
                f"{name} is {kernel.item():g}; give the gain at the coarse Nyquist frequency, "
                "above 0 and at most 1, or the filter itself as an array."
            )
        return SensorBlur(gaussian_width(kernel.item()))
    if kernel.ndim == 1:
        kernel = np.outer(kernel, kernel)
    if kernel.ndim != 2:
        raise InputError(f"{name} is {shape_text(kernel.shape)}; give a filter of rows x columns.")
    if kernel.sum() <= 1e-6 * np.abs(kernel).sum():
        raise InputError(f"{name} sums to {kernel.sum():g}; give a low-pass filter.")
    return GivenBlur(kernel / kernel.sum())


def _weights(source: Source) -> Floats:
    weights = numbers("weights", source, 4)
    # Either diagonal, or both, leaves the two colours of a chessboard apart.
    if weights.min() < 0 or np.count_nonzero(weights) < 2 or not weights[:2].any():
        raise InputError(
            f"weights are {', '.join(f'{weight:g}' for weight in weights)}; they must be 0 or more "
            "and link all pixels, as the first two do when above 0."
        )
    return weights


def _covariance(source: Source, bands: int) -> Floats:
    name, matrix = read_finite(source, "covariance")
    if matrix.size in (1, bands) and matrix.shape != (bands, bands):
        matrix = np.diag(np.broadcast_to(matrix.ravel(), bands))
    if matrix.shape != (bands, bands):
        raise InputError(f"{name} is {shape_text(matrix.shape)}; give {bands} x {bands} numbers.")
    if not np.allclose(matrix, matrix.T, atol=0) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError(f"{name} is not a covariance; give a symmetric, positive definite matrix.")
    return matrix
