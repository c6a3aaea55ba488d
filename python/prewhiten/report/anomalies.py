"""What a search for anomalies prints, and the files that it leaves in its folder."""

import json
import math
from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

from prewhiten.arrays import shape_text
from prewhiten.display import Table, printable, setting_text
from prewhiten.fields.alarms import Anomalies, Anomaly
from prewhiten.io.raster import block_cache, raster_writer
from prewhiten.io.tables import save_table
from prewhiten.report.anomaly_figures import close_ups_png, overview_png
from prewhiten.report.page import PAGE, Page, Picture, Section, versions

__all__ = ["ANOMALY_FILES", "anomalies_text", "write_anomalies"]

ANOMALY_FILES = ("score.tif", "anomalies.csv", "anomalies.png", "results.json", PAGE)
_ROWS_IN_TEXT, _ROWS_IN_PAGE = 10, 50
_WRITTEN_ROWS = 256
_CACHE = 2**27
_SOURCES = {
    "tail fit": "from a fit to the tail of the scores",
    "quantile": "from a quantile of the scores",
    "Gaussian": "for a Gaussian background",
}


def anomalies_text(result: Anomalies) -> str:
    lines = [*map(printable, _summary(result))]
    if result.anomalies:
        lines += ["", _table(result.anomalies[:_ROWS_IN_TEXT]).text()]
        lines += [_rest(result, _ROWS_IN_TEXT), ""]
    lines += [f"Caution: {printable(caution)}" for caution in result.cautions]
    return "\n".join(lines)


def write_anomalies(folder: Path, result: Anomalies) -> None:
    """Write `ANOMALY_FILES` straight into `folder`."""
    header = [field.name for field in fields(Anomaly)]
    save_table(folder / "anomalies.csv", header, map(attrgetter(*header), result.anomalies))
    summary = {name: value for name, value in result.to_dict().items() if name != "anomalies"}
    text = json.dumps(summary, indent=2, allow_nan=False)
    (folder / "results.json").write_text(text + "\n", encoding="ascii")
    with block_cache(_CACHE, [result.image]):
        _write_score(folder / "score.tif", result)
        overview = overview_png(result)
    (folder / "anomalies.png").write_bytes(overview)
    _page(result, overview).write(folder / PAGE)


def _write_score(path: Path, result: Anomalies) -> None:
    score, place = result.score, result.image.georeferencing
    with raster_writer(path, score.shape, score.dtype, place, math.nan) as write:
        for top in range(0, len(score), _WRITTEN_ROWS):
            write(score[top : top + _WRITTEN_ROWS], top, 0)


def _summary(result: Anomalies) -> list[str]:
    method, count = result.method, len(result.anomalies)
    bands, *sides = method["shape"]
    polarity = "bright or dark" if result.polarity == "both" else result.polarity
    source = _SOURCES[method["threshold_source"]]
    if method["calibrated_on"]:
        source += f" of {method['calibrated_on']}"
    return [
        f"Read {method['image']}: {bands} band{'s' * (bands > 1)} of {shape_text(sides)}.",
        f"Target {method['target']}, {polarity}; detector {method['detector']}.",
        f"Threshold {result.threshold:.2f} at a false-alarm rate of {result.false_alarm:g}, "
        f"{source}.",
        f"{result.alarms:,} of {method['positions']:,} positions exceed it, in {count:,} "
        f"object{'s' * (count != 1)}; chance alone would give "
        f"{result.expected_false_alarms:,.{0 if result.expected_false_alarms > 10 else 2}f} "
        "positions.",
    ]


def _table(anomalies: Sequence[Anomaly]) -> Table:
    rows = [
        [
            *map(str, (rank, one.polarity, one.row, one.column)),
            *(f"{value:.10g}" for value in (one.x, one.y) if value is not None),
            f"{one.score:.2f}",
            str(one.pixels),
        ]
        for rank, one in enumerate(anomalies, 1)
    ]
    on_map = ["x", "y"] if any(one.x is not None for one in anomalies) else []
    return Table(["rank", "polarity", "row", "column", *on_map, "score", "pixels"], {"": rows}, 2)


def _rest(result: Anomalies, shown: int) -> str:
    more = len(result.anomalies) - shown
    return f"{more:,} more are in anomalies.csv." if more > 0 else "These are in anomalies.csv."


def _page(result: Anomalies, overview: bytes) -> Page:
    method = result.method
    found: list[Picture | Table | str] = []
    if result.anomalies:
        close_ups = Picture(close_ups_png(result), "The image around the strongest objects", 900)
        found = [close_ups, _table(result.anomalies[:_ROWS_IN_PAGE]), _rest(result, _ROWS_IN_PAGE)]
    facts = {"Map coordinates": method["crs"] or "none"} | {
        name.replace("_", " ").capitalize(): setting_text(value)
        for name, value in method["model"].items()
    }
    sections = [
        Section(
            "Image and score",
            "Rings mark the strongest objects. The score is blank at nodata, and 0 where the "
            "filter would touch nodata or the edge.",
            [Picture(overview, "The image with the anomalies ringed, and the score", 900)],
        ),
        Section(
            "Anomalies",
            "Strongest first. Rows and columns count from 0. Those just above the threshold are "
            "mostly the false alarms that the rate allows.",
            found,
        ),
        Section("Method", "", [Table.of_facts(facts | versions())]),
    ]
    return Page("Anomalies", _summary(result), result.cautions, sections)
