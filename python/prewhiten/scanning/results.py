"""What a scan found."""

from dataclasses import asdict, dataclass
from typing import Any

from prewhiten.arrays import Floats
from prewhiten.display.candidates import scan_html

__all__ = ["Candidate", "ContrastCurve", "Scan"]


@dataclass(frozen=True)
class Candidate:
    """A peak of the S/N map. Errors are one sigma, and allow for a measured centre's.

    Attributes
    ----------
    row, column, position_error
        In the derotated map, in pixels. The error is the root mean square of theirs.
    separation, separation_error
        From the star, in the scan's `separation_unit`.
    angle, angle_error
        Degrees east of north, where north is towards higher rows and east towards lower columns.
    flux, flux_error
        In the scan's `flux_unit`.
    false_alarm
        The chance that noise alone gives a peak as significant anywhere in the searched area.
    removed
        Whether it was fitted and subtracted before the background was estimated.
    """

    row: float
    column: float
    position_error: float
    separation: float
    separation_error: float
    angle: float
    angle_error: float
    flux: float
    flux_error: float
    snr: float
    false_alarm: float
    removed: bool


@dataclass(frozen=True, eq=False)
class ContrastCurve:
    """The flux that would be detected half the time, at each separation, in the scan's units."""

    separation: Floats
    limit: Floats  # threshold x noise
    noise: Floats  # the median error of a flux on that ring
    threshold: Floats  # the S/N that is as rare as 5 sigma, given the ring's few samples


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """Maps with a frame's shape, derotated about the star, and what was found in them.

    Attributes
    ----------
    snr, flux, error
        Where nothing was searched, `snr` is 0 and the others are NaN.
    candidates
        Most significant first.
    center, fwhm
        The star's row and column, and the PSF's width in pixels.
    separation_unit, flux_unit
        "pixels" or "arcsec"; "PSF" for multiples of the PSF as it was given, or "star".
    cautions
        Sentences that a reader of the results should see.
    method
        What was read, and the settings.
    """

    snr: Floats
    flux: Floats
    error: Floats
    candidates: list[Candidate]
    contrast: ContrastCurve
    center: tuple[float, float]
    fwhm: float
    separation_unit: str
    flux_unit: str
    cautions: list[str]
    method: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """All but the maps, as strict JSON values."""
        named = ("center", "fwhm", "separation_unit", "flux_unit", "cautions")
        return {
            "candidates": [asdict(one) for one in self.candidates],
            "contrast": {name: one.tolist() for name, one in vars(self.contrast).items()},
            **{name: getattr(self, name) for name in named},
            **self.method,
        }

    def __repr__(self) -> str:
        best = "".join(
            f", the best with S/N {one.snr:.1f} at {one.row:.1f},{one.column:.1f}"
            for one in self.candidates[:1]
        )
        return f"<Scan: {len(self.candidates)} candidates{best}>"

    def _repr_html_(self) -> str:
        return scan_html(self.to_dict())
