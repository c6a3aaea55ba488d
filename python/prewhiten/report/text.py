"""Results as plain-text tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from prewhiten.display import printable
from prewhiten.report.account import choices, method_lines, observer_settings
from prewhiten.stats.findings import IDEAL_NOTE, Findings

if TYPE_CHECKING:
    from prewhiten.evaluation import Evaluation

__all__ = ["evaluation_text", "findings_text"]


def findings_text(findings: Findings, preamble: Sequence[str], more: Sequence[str] = ()) -> str:
    """The figures, then `more`. Cautions come last, where a terminal leaves them in view."""
    ideal, paired = findings.ideally_trained(), findings.comparisons()
    parts = [
        _lines(preamble),
        findings.figures().text(),
        *(table.text() for table in (ideal, paired) if table),
        _lines(findings.notes() + [IDEAL_NOTE] * bool(ideal)),
        *more,
        _lines([f"Caution: {sentence}" for sentence in findings.cautions]),
    ]
    return "\n\n".join(filter(None, parts))


def evaluation_text(evaluation: Evaluation) -> str:
    """What was read and held out, each observer's settings, then the figures."""
    lines = method_lines(evaluation, folders=True)
    lines += [
        f"Settings of {name}: {settings}"
        for name, settings in observer_settings(evaluation.results).items()
    ]
    lines += [f"{label} chose {choice}." for label, choice in choices(evaluation.results).items()]
    table, note = evaluation.localisation()
    return findings_text(evaluation.findings(), lines, [table.text(), note] if table else [])


def _lines(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))
