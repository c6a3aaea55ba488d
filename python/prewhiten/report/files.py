"""The files that a report leaves in its folder."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.evaluation import Evaluation, Result
from prewhiten.io.atomic import staged_folder
from prewhiten.io.tables import save_table
from prewhiten.report.figures import demo_png, regions_png, roc_png
from prewhiten.report.names import file_stems
from prewhiten.report.page import PAGE
from prewhiten.report.rasters import template_sheet
from prewhiten.report.sections import evaluation_page, scores_page
from prewhiten.simulate.study import Demo
from prewhiten.stats import Roc
from prewhiten.stats.findings import Findings

if TYPE_CHECKING:
    from prewhiten.scanning import Scan

__all__ = [
    "EVALUATION_FILES",
    "SCORES_FILES",
    "earlier_files_line",
    "write_evaluation",
    "write_report",
    "write_scores",
]

SCORES_FILES = ("results.json", "results.csv", "curves.csv", "roc.png", PAGE)
EVALUATION_FILES = (*SCORES_FILES, "scores.csv", "regions.png")  # and two for each observer

type EvaluationOrScan = Evaluation | Scan  # not evaluated when a signature is inspected


def write_report(result: EvaluationOrScan, folder: str | os.PathLike[str]) -> Path:
    """Write what `prewhiten evaluate -o` or `scan -o` writes, and return the path of report.html.

    The files appear together or not at all, and never in place of the cases that were read.
    Any that an earlier report left, and that this one does not replace, are named in a warning.
    """
    # Here, so that the commands which need neither do not wait for SciPy's filters and astropy.
    from prewhiten.report.scan_files import write_scan
    from prewhiten.scanning import Scan

    if not isinstance(result, Evaluation | Scan):
        raise InputError(
            f"The result is a {type(result).__name__}; give what evaluate, demo or scan returned."
        )
    if isinstance(result, Scan):
        inputs = [*(one["name"] for one in result.method["read"]), *result.method["inputs"]]
    else:
        inputs = result.results[0].fitted.inputs
    with staged_folder(folder, inputs) as scratch:
        if isinstance(result, Scan):
            write_scan(scratch, result)
        else:
            write_evaluation(scratch, result)
    if isinstance(result, Evaluation) and (line := earlier_files_line(Path(folder), result)):
        warnings.warn(line.strip(), stacklevel=2)
    return Path(folder, PAGE)


def write_evaluation(folder: Path, evaluation: Evaluation) -> None:
    """Write the page, the tables, the pictures and each observer straight into `folder`."""
    results = evaluation.results
    _write_numbers(folder, {one.label: one for one in results}, evaluation.to_dict())
    _save_records(folder / "results.csv", [_result_record(one) for one in results])
    save_table(folder / "scores.csv", *_score_table(evaluation))
    for result, stem in zip(results, file_stems(results), strict=True):
        result.fitted.write(folder / f"{stem}.npz")
        (folder / f"{stem}.png").write_bytes(template_sheet(result.fitted))

    regions = dict.fromkeys(one.fitted.region for one in results if one.fitted.region)
    image = regions_png(evaluation.image, evaluation.difference, list(regions))
    (folder / "regions.png").write_bytes(image)
    (folder / "roc.png").write_bytes(roc_png(evaluation.findings().panels))
    if isinstance(evaluation, Demo):
        (folder / "demo.png").write_bytes(demo_png(evaluation))
    evaluation_page(evaluation, image).write(folder / PAGE)


def write_scores(
    folder: Path,
    findings: Findings,
    scores: Mapping[str, tuple[Floats, Floats]],
    source: str,
    summary: dict[str, Any],
) -> None:
    """Write what applies to the bare `scores` that were read from the table `source`."""
    results = findings.panels[0].results
    _write_numbers(folder, results, summary)
    records = [{"observer": name, "roi": None} | _record(one) for name, one in results.items()]
    _save_records(folder / "results.csv", records)
    (folder / "roc.png").write_bytes(roc_png(findings.panels))
    scores_page(findings, scores, source).write(folder / PAGE)


def earlier_files_line(folder: Path, evaluation: Evaluation | None) -> str:
    """A line that names an earlier report's files, which this one has not replaced, or nothing."""
    stems = {path.stem for path in folder.glob("*.npz") if path.with_suffix(".png").exists()}
    names = {"demo.png", *EVALUATION_FILES} - {*(EVALUATION_FILES if evaluation else SCORES_FILES)}
    if evaluation:
        stems -= {*file_stems(evaluation.results)}
    if isinstance(evaluation, Demo):
        names.remove("demo.png")
    names |= {stem + suffix for stem in stems for suffix in (".npz", ".png")}
    kept = sorted(name for name in names if (folder / name).exists())
    return f"\nKept in {folder}, and not from this run: {', '.join(kept)}" if kept else ""


def _write_numbers(folder: Path, results: Mapping[str, Roc], summary: dict[str, Any]) -> None:
    text = json.dumps(summary, indent=2, allow_nan=False)
    (folder / "results.json").write_text(text + "\n", encoding="ascii")
    points = ((name, *point) for name, one in results.items() for point in _corners(one))
    header = ("observer", "false_positive_fraction", "true_positive_fraction")
    save_table(folder / "curves.csv", header, points)


def _corners(result: Roc) -> Iterable[tuple[float, float]]:
    """The curve, without the points inside its level and upright runs."""
    x, y = result.false_positive_fraction, result.true_positive_fraction
    is_kept = np.r_[True, (x[:-2] != x[2:]) & (y[:-2] != y[2:]), True]
    return zip(x[is_kept].tolist(), y[is_kept].tolist(), strict=True)


def _save_records(path: Path, records: Sequence[dict[str, object]]) -> None:
    save_table(path, list(records[0]), (record.values() for record in records))


def _result_record(result: Result) -> dict[str, object]:
    ideal = result.ideally_trained
    figure = (ideal.d_prime, ideal.interval) if ideal else (None, None)
    record: dict[str, object] = {
        "observer": result.observer,
        "roi": result.roi,
        "dataset": result.dataset,
        **_record(result),
        **_with_limits("ideally_trained_d_prime", *figure),
    }
    if found := result.lroc:
        record |= _with_limits("lroc_area", found.area, found.area_interval)
        record["localised_fraction"] = found.localised_fraction
    return record


def _record(result: Roc) -> dict[str, object]:
    return {
        **_with_limits("auc", result.auc, result.auc_interval),
        "auc_error": _finite(result.auc_error),
        **_with_limits("d_prime", result.d_prime, result.d_prime_interval),
        "unbiased_d_prime": _finite(result.unbiased_d_prime),
        "false_alarm": result.false_alarm,
        "threshold": result.threshold,
        **_with_limits("detection_rate", result.detection_rate, result.detection_rate_interval),
        "absent_count": result.absent_count,
        "present_count": result.present_count,
        "group_count": result.group_count,
    }


def _with_limits(
    name: str, value: float | None, interval: tuple[float, float] | None
) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {name: _finite(value), f"{name}_low": _finite(low), f"{name}_high": _finite(high)}


def _finite(value: float | None) -> float | None:
    """As in JSON, what is undefined or infinite is left empty: no spreadsheet reads `-inf`."""
    return value if value is not None and np.isfinite(value) else None


def _score_table(evaluation: Evaluation) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
    """The table that `prewhiten roc` reads."""
    absent, present = evaluation.groups
    table: dict[str, list[Any]] = {
        "truth": [0] * len(absent) + [1] * len(present),
        "group": [*absent.tolist(), *present.tolist()],
    }
    if evaluation.objects is not None:
        table["object"] = [None] * len(absent) + evaluation.objects.tolist()
    for result in evaluation.results:
        table[result.label] = np.concatenate([result.absent_scores, result.present_scores]).tolist()
    return list(table), zip(*table.values(), strict=True)
