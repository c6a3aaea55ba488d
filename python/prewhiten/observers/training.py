"""What an observer is fitted on, checked where it enters."""

from dataclasses import dataclass, replace
from typing import Self, TypeGuard

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble, group_frames
from prewhiten.io.exposures import long_exposures
from prewhiten.io.region import Region, RegionLike
from prewhiten.io.sources import Source, read, read_floats, require_finite
from prewhiten.stats.splits import CaseGroups

__all__ = ["Training", "is_plain_noise", "read_absent", "read_classes", "require_noise_model"]

_MOST_NOISE = 1e150  # its square is still finite


def require_noise_model(read_noise: Source | None, measured: bool) -> None:
    if (read_noise is not None) == bool(measured):
        raise InputError(
            "Give exactly one of read_noise (--read-noise), for noiseless expected counts, and "
            "measured (--measured), for images that already hold noise."
        )


def read_absent(source: Source, frames: int | None, role: str = "absent") -> Ensemble:
    stored = group_frames(read(source, role), frames)
    shape = stored.values.shape
    if len(shape) not in (3, 4):
        raise InputError(
            f"{stored.name} is {shape_text(shape)}{', which is one case' * (len(shape) == 2)}. "
            "Give cases x rows x columns, or cases x frames x rows x columns, with 2 cases or more."
        )
    if shape[0] < 2:
        raise InputError(
            f"{stored.name} is {shape_text(shape)}, which is one case; give 2 cases or more."
        )
    return Ensemble.of(stored, case_axes=len(shape) - 1)


def read_classes(
    absent: Source, present: Source, frames: int | None, role: str = ""
) -> tuple[Ensemble, Ensemble]:
    """Read both classes. `present` has an object axis if it has one more axis than `absent`."""
    cases = read_absent(absent, frames, f"{role}absent")
    stored = group_frames(read(present, f"{role}present"), frames)
    shape, axes = stored.values.shape, len(cases.case_shape)
    if shape[-axes:] != cases.case_shape or len(shape) - axes not in (1, 2):
        raise InputError(
            f"{stored.name} is {shape_text(shape)}, but {cases.name} holds {cases}. Give it the "
            f"shape cases x {shape_text(cases.case_shape)}, or give a single image as the signal."
        )
    others = Ensemble.of(stored, axes)
    if others.chosen.size < 2:
        raise InputError(
            f"{stored.name} is {shape_text(shape)}, which is one case. Give 2 cases or more, or "
            "give the signal itself."
        )
    return cases, others


@dataclass(frozen=True, eq=False)
class Training:
    """The cases, the signal if it is known, and the noise model."""

    absent: Ensemble
    present: Ensemble | None
    signal: Floats | None  # shaped like a case
    read_noise: Floats | None  # electrons: a number, an image or a case; None for measured images
    groups: CaseGroups | None = None  # by default, classes of equal length are paired by index

    @classmethod
    def of(
        cls,
        absent: Ensemble,
        present: Ensemble | None,
        *,
        signal: Source | None,
        read_noise: Source | None,
        roi: RegionLike | None,
    ) -> Self:
        """Read the signal and the read noise, and cut everything to the region."""
        region = None if roi is None else Region.parse(roi, absent.image_shape)
        absent = absent.within(region)
        pattern = sigma = None
        if signal is not None:
            pattern = _fit_to_case(*read_floats(signal, "signal"), absent)
            pattern = np.ascontiguousarray(np.broadcast_to(pattern, absent.case_shape))
        if read_noise is not None:
            sigma = _read_noise(read_noise, absent)
        return cls(absent, None if present is None else present.within(region), pattern, sigma)

    @property
    def classes(self) -> list[Ensemble]:
        return [self.absent] if self.present is None else [self.absent, self.present]

    @property
    def read_variance(self) -> Floats | None:
        """σ² for each pixel of a case, flat."""
        if self.read_noise is None:
            return None
        variance = np.empty(self.absent.case_shape)
        variance[...] = self.read_noise**2
        return variance.ravel()

    @property
    def long_exposure_noise(self) -> Floats | None:
        """The noise of a single readout: the frames' root mean square, if theirs differ."""
        if self.read_noise is None or self.read_noise.ndim < 3:
            return self.read_noise
        noise: Floats = np.sqrt(np.mean(self.read_noise**2, axis=0))
        return noise

    def long_exposure(self, room: int, threads: int) -> Self:
        """The frames summed on the chip, and so read out once. They may take `room` bytes."""
        if not self.absent.is_sequence:
            return self
        return replace(
            self,
            absent=long_exposures(self.absent, room // 2, threads),
            present=None
            if self.present is None
            else long_exposures(self.present, room // 2, threads),
            signal=None if self.signal is None else self.signal.sum(axis=0),
            read_noise=self.long_exposure_noise,
        )


def is_plain_noise(source: object) -> TypeGuard[float]:
    """Whether it is one number, which needs no reading and has no fault."""
    return (
        isinstance(source, float | int) and type(source) is not bool and 0 <= source < _MOST_NOISE
    )


def _read_noise(source: Source, cases: Ensemble) -> Floats:
    if is_plain_noise(source):
        return np.array(source, np.float64)
    name, sigma = read_floats(source, "The read noise")
    sigma = _fit_to_case(name, sigma, cases) if sigma.ndim else require_finite(name, sigma)
    if isinstance(source, bool) or not 0 <= sigma.min() <= sigma.max() < _MOST_NOISE:
        raise InputError(
            f"{name} is negative or out of range; give a standard deviation in electrons."
        )
    return sigma


def _fit_to_case(name: str, values: Floats, cases: Ensemble) -> Floats:
    """Check an image or a whole case, and cut it to the cases' region if it is not yet cut."""
    given = values.shape
    if cases.region and given[-2:] == cases.region.image_shape:
        values = values[..., *cases.region.slices]
    if values.shape not in (cases.case_shape, cases.image_shape):
        raise InputError(
            f"{name} is {shape_text(given)}, but {cases.name} holds {cases}. Give it the shape of "
            "a case or of one frame."
        )
    return require_finite(f"{name}, cut to the region," if cases.region else name, values)
