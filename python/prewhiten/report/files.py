"""The files that a report leaves in its folder."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.evaluation import Evaluation
from prewhiten.io.tables import save_table
from prewhiten.report.figures import demo_figure, roc_figure
from prewhiten.simulate.study import Demo
from prewhiten.stats import Roc

__all__ = ["write_evaluation", "write_figures"]


def _write_numbers(folder: Path, results: Mapping[str, Roc], summary: dict[str, Any]) -> None:
    text = json.dumps(summary, indent=2, allow_nan=False)
    (folder / "results.json").write_text(text + "\n", encoding="ascii")
    points = (
        (name, *point)
        for name, result in results.items()
        for point in zip(result.false_positive_fraction, result.true_positive_fraction, strict=True)
    )
    header = ("observer", "false_positive_fraction", "true_positive_fraction")
    save_table(folder / "curves.csv", header, points)


def write_figures(folder: Path, results: Mapping[str, Roc], summary: dict[str, Any]) -> None:
    """Write results.json, curves.csv and roc.png."""
    _write_numbers(folder, results, summary)
    roc_figure(results).savefig(folder / "roc.png")


def write_evaluation(folder: Path, evaluation: Evaluation) -> None:
    """Write the figures, scores.csv and each observer. The demo's picture is demo.png."""
    results = {result.label: result for result in evaluation.results}
    if isinstance(evaluation, Demo):
        _write_numbers(folder, results, evaluation.to_dict())
        demo_figure(evaluation).savefig(folder / "demo.png")
    else:
        write_figures(folder, results, evaluation.to_dict())
    save_table(folder / "scores.csv", *_score_table(evaluation))
    for result in evaluation.results:
        region = "_" + result.roi.replace(":", "-").replace(",", "_") if result.roi else ""
        result.fitted.write(folder / f"{result.observer}{region}.npz")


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
