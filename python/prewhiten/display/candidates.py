"""A scan in words and as a table, from the plain values of `Scan.to_dict`."""

import math
from collections.abc import Mapping
from typing import Any

from prewhiten.display.tables import Table
from prewhiten.display.words import escaped

__all__ = [
    "FLUX_UNITS",
    "LIKELY",
    "SHOWN",
    "candidate_notes",
    "candidates_table",
    "scan_html",
    "star_lines",
]

FLUX_UNITS = {"star": "relative to the star", "PSF": "PSF units"}
LIKELY = 0.01  # the false-alarm probability below which a candidate is set apart from the noise
SHOWN = 10  # candidates, in a table or a picture
_LEAST_CHANCE = 1e-12  # no noise model can be trusted further into its tail


def star_lines(scan: Mapping[str, Any]) -> list[str]:
    """Where the star is, and what was made of the PSF and the angles."""
    origin = scan["center_from"]
    width = f"The PSF is {scan['fwhm']:.2f} pixels wide (FWHM)"
    turn, (row, column) = scan["rotation"], scan["center"]
    return [
        f"The star's centre is at row {row:.2f}, column {column:.2f} ({origin}).",
        f"{width}. With no angles, sources stand still."
        if turn is None
        else f"{width}, and the sky turns by {turn:.1f} degrees.",
    ]


def candidates_table(scan: Mapping[str, Any], most: int = SHOWN) -> Table:
    header = (
        "#",
        "Row",
        "Column",
        f"Separation ({scan['separation_unit']})",
        "Angle (deg)",
        "Flux / star" if scan["flux_unit"] == "star" else "Flux (PSF units)",
        "S/N",
        "False alarm",
    )
    rows = [
        (
            str(rank),
            f"{one['row']:.2f}",
            f"{one['column']:.2f}",
            *(_measured(one[k], one[f"{k}_error"]) for k in ("separation", "angle", "flux")),
            f"{one['snr']:.1f}",
            _chance(one["false_alarm"]),
        )
        for rank, one in enumerate(scan["candidates"][:most], 1)
    ]
    return Table(header, {"": rows}, labels=0)


def candidate_notes(scan: Mapping[str, Any], most: int = SHOWN) -> list[str]:
    """How many candidates to believe, and how to read their table."""
    found = scan["candidates"]
    likely = sum(one["false_alarm"] < LIKELY for one in found)
    subject = {0: "No candidate has", 1: "1 candidate has"}.get(likely, f"{likely} candidates have")
    cut = f" These are the best {most} of {len(found):,} peaks." * (len(found) > most)
    return [
        f"{subject} a false-alarm probability below {LIKELY:g}, over the whole field.{cut}",
        "Angles are east of north, and errors are one sigma.",
    ]


def scan_html(scan: Mapping[str, Any]) -> str:
    """A fragment for a notebook."""
    parts = [
        f"<p>{escaped(' '.join(star_lines(scan)))}</p>",
        *(f"<p><strong>Caution:</strong> {escaped(one)}</p>" for one in scan["cautions"]),
        candidates_table(scan).html(),
        f"<p>{escaped(' '.join(candidate_notes(scan)))}</p>",
    ]
    return "\n".join(["<div>", *parts, "</div>"])


def _measured(value: float, error: float) -> str:
    """Both to the error's second digit.

    >>> _measured(16.7812, 0.0561), _measured(2.345e-5, 1.2e-6)
    ('16.781 +/- 0.056', '(2.34 +/- 0.12)e-5')
    """
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.4g}"
    power = math.floor(math.log10(max(abs(value), error)))
    if not -3 < power < 6:
        return f"({_measured(value / 10**power, error / 10**power)})e{power}"
    digits = min(max(1 - math.floor(math.log10(error)), 0), 6)
    return f"{value:z.{digits}f} +/- {error:.{digits}f}"


def _chance(probability: float) -> str:
    return f"< {_LEAST_CHANCE:g}" if probability < _LEAST_CHANCE else f"{probability:.2g}"
