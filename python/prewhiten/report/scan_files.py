"""The files that a scan leaves in its folder."""

import json
import math
from dataclasses import asdict, fields
from pathlib import Path

from astropy.io import fits

from prewhiten.display.candidates import FLUX_UNITS
from prewhiten.io.tables import save_table
from prewhiten.report.names import short_names
from prewhiten.report.page import PAGE
from prewhiten.report.scan_figures import contrast_png, snr_png
from prewhiten.report.scan_page import scan_page
from prewhiten.scanning import Candidate, Scan

__all__ = ["SCAN_FILES", "write_scan"]

_MAPS = {"snr": "Signal-to-noise ratio", "flux": "Flux", "error": "One-sigma error of the flux"}
SCAN_FILES = (
    *(f"{name}.fits" for name in _MAPS),
    *("candidates.csv", "contrast.csv", "results.json", "snr.png", "contrast.png", PAGE),
)


def write_scan(folder: Path, scan: Scan) -> None:
    """Write `SCAN_FILES` straight into `folder`."""
    for name in _MAPS:
        fits.writeto(folder / f"{name}.fits", getattr(scan, name), _header(scan, name))
    _write_tables(folder, scan)
    text = json.dumps(scan.to_dict(), indent=2, allow_nan=False)
    (folder / "results.json").write_text(text + "\n", encoding="ascii")
    pictures = {"snr.png": snr_png(scan), "contrast.png": contrast_png(scan)}
    for name, png in pictures.items():
        (folder / name).write_bytes(png)
    scan_page(scan, *pictures.values()).write(folder / PAGE)


def _write_tables(folder: Path, scan: Scan) -> None:
    """Every row names its units, so that they survive when tables are joined."""
    last = "separation_pixels", "separation_unit", "flux_unit"
    units = scan.separation_unit, scan.flux_unit
    save_table(
        folder / "candidates.csv",
        [*(field.name for field in fields(Candidate)), *last],
        (
            (
                *(asdict(one) | {"removed": int(one.removed)}).values(),
                math.dist((one.row, one.column), scan.center),
                *units,
            )
            for one in scan.candidates
        ),
    )
    curve, scale = vars(scan.contrast), scan.method["pixel_scale"]
    pixels = (curve["separation"] * (1 if scale is None else 1000 / scale)).round(9)
    save_table(
        folder / "contrast.csv",
        [*curve, *last],
        ((*point, *units) for point in zip(*curve.values(), pixels, strict=True)),
    )


def _header(scan: Scan, name: str) -> fits.Header:
    method, (row, column) = scan.method, scan.center
    (cube,) = short_names([method["read"][0]["name"]]).values()
    cards: list[tuple[object, ...]] = [
        ("CONTENT", _MAPS[name]),
        ("CREATOR", f"prewhiten {method['version']}"),
        ("CUBE", ascii(cube)[1:-1]),  # a header holds only printable ASCII
        ("STARROW", row, "the star's row, counted from 0"),
        ("STARCOL", column, "the star's column, counted from 0"),
        ("STARFROM", method["center_from"]),
        ("FWHM", scan.fwhm, "[pixel] width of the PSF"),
        ("NORTHOFF", method["north_offset"], "[deg] added to every angle"),
    ]
    if name != "snr":
        # BUNIT takes only physical units, and these are ratios.
        cards.append(("FLUXUNIT", scan.flux_unit, FLUX_UNITS[scan.flux_unit]))
    if method["star_flux"] is not None:
        cards.append(("STARFLUX", method["star_flux"], "in multiples of the PSF"))
    if method["pixel_scale"] is not None:
        step = method["pixel_scale"] / 1000
        axes = ("XOFFSET", "east", column, -step), ("YOFFSET", "north", row, step)
        for axis, (kind, direction, star, signed_step) in enumerate(axes, 1):
            cards += [
                (f"CTYPE{axis}", kind, f"{direction} of the star"),
                (f"CUNIT{axis}", "arcsec"),
                (f"CRPIX{axis}", star + 1, "the star, counted from 1"),
                (f"CRVAL{axis}", 0.0),
                (f"CDELT{axis}", signed_step),
            ]
    cards.append(("COMMENT", f"Pixels that were not searched are {0 if name == 'snr' else 'NaN'}."))
    return fits.Header(cards)
