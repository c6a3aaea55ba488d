"""A scan as text for the terminal, and as a page."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from prewhiten.display import Table, printable
from prewhiten.display.candidates import (
    FLUX_UNITS,
    LIKELY,
    SHOWN,
    candidate_notes,
    candidates_table,
    star_lines,
)
from prewhiten.report.columns import read_line
from prewhiten.report.names import short_names
from prewhiten.report.page import Page, Picture, Section, versions
from prewhiten.scanning import Scan

__all__ = ["scan_page", "scan_text"]

_LIMIT_ROWS = 6
_BACKGROUNDS = {
    "separable": "Learned from the sequence itself, separable in time and space",
    "trained": "Learned from the training cases",
}


def scan_text(scan: Scan) -> str:
    """Cautions come last, where a terminal leaves them in view."""
    summary = scan.to_dict()
    parts = [
        "\n".join(_method_lines(summary, {})),
        candidates_table(summary).text(),
        "\n".join(candidate_notes(summary)),
        "\n".join(f"Caution: {printable(sentence)}" for sentence in scan.cautions),
    ]
    return "\n\n".join(filter(None, parts))


def scan_page(scan: Scan, snr_png: bytes, contrast_png: bytes) -> Page:
    summary = scan.to_dict()
    names = short_names(one["name"] for one in summary["read"])
    verdict, reading = candidate_notes(summary)
    sections = [
        Section(
            "Candidates",
            f"{reading} Rows and columns count from 0. The false alarm is the chance that noise "
            "alone gives such a peak anywhere in the searched area.",
            [verdict, candidates_table(summary)],
        ),
        Section(
            "Signal-to-noise map",
            f"The cross is the star, and grey was not searched. Up to {SHOWN} candidates are "
            f"circled: in solid blue if their false alarm is below {LIKELY:g}. North is up if the "
            "angles and their offset say where it is.",
            [Picture(snr_png, "The S/N map, with candidates circled", 620)],
        ),
        Section(
            "Contrast",
            "A source at the limit is detected half the time. The threshold is the S/N that is as "
            "rare as 5 sigma, given the few independent samples on a ring.",
            [Picture(contrast_png, "The detection limit against separation", 620), _limits(scan)],
        ),
        Section("Settings", "", [Table.of_facts(_settings(summary))]),
        Section("Versions", "", [Table.of_facts(versions())]),
    ]
    return Page("Scan report", _method_lines(summary, names), scan.cautions, sections)


def _method_lines(summary: Mapping[str, Any], names: Mapping[str, str]) -> list[str]:
    read = [one | {"name": names.get(one["name"], one["name"])} for one in summary["read"]]
    lines = [*map(read_line, read), *star_lines(summary)]
    if (used := summary["frames_used"]) < read[0]["case_shape"][0]:
        lines.append(f"Neighbouring frames were averaged, which left {used:,}.")
    return lines


def _limits(scan: Scan) -> Table:
    """A few points of the curve, closer together near the star, where it is steep."""
    curve, count = scan.contrast, len(scan.contrast.limit)
    shown = sorted({round(count**power) - 1 for power in np.linspace(0, 1, _LIMIT_ROWS)})
    rows = [
        (f"{curve.separation[k]:.4g}", f"{curve.limit[k]:.3g}", f"{curve.threshold[k]:.1f}")
        for k in shown[:count]
    ]
    limit = f"Limit ({FLUX_UNITS[scan.flux_unit]})"
    return Table((f"Separation ({scan.separation_unit})", limit, "Threshold"), {"": rows})


def _settings(summary: Mapping[str, Any]) -> dict[str, str]:
    scale, star = summary["pixel_scale"], summary["star_flux"]
    return {
        "Background": _BACKGROUNDS[summary["covariance"]],
        "Pixel scale": "Not given" if scale is None else f"{scale:g} milliarcseconds",
        "Star's flux": "Not given, so fluxes are multiples of the PSF as it was given"
        if star is None
        else f"{star:g} times the PSF",
        "Offset to north": f"{summary['north_offset']:g} degrees",
    }
