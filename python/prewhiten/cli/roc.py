"""prewhiten roc"""

from pathlib import Path

import click

from prewhiten.cli import options
from prewhiten.errors import InputError


@click.command()
@click.argument("scores", metavar="SCORES.csv")
@options.false_alarm
@options.output("DIR", "Write report.html, with its tables and pictures, here.")
@options.as_json
def roc(scores: str, false_alarm: float, output: Path | None, as_json: bool) -> None:
    """Measure and compare observers from a table of their scores.

    The table has a column `truth` (0 or 1), optionally `group`, and a column for each observer.
    """
    from prewhiten import stats
    from prewhiten.io.tables import read_scores
    from prewhiten.report.account import scores_line
    from prewhiten.report.text import findings_text
    from prewhiten.stats.findings import Findings, Panel
    from prewhiten.stats.operating_point import checked_false_alarm

    checked_false_alarm(false_alarm)
    if output:
        from prewhiten.io.atomic import require_writable_folder, staged_folder
        from prewhiten.report.files import SCORES_FILES, earlier_files_line, write_scores
        from prewhiten.report.page import PAGE

        require_writable_folder(output, SCORES_FILES, [scores])
    table = read_scores(scores)
    try:
        results = {
            name: stats.roc(
                *classes, groups=table.groups, objects=table.objects, false_alarm=false_alarm
            )
            for name, classes in table.scores.items()
        }
        comparisons = stats.compare(table.scores, groups=table.groups, objects=table.objects)
    except InputError as error:
        raise InputError(f"{scores}: {error}") from error

    cautions = list(dict.fromkeys(c for one in results.values() for c in stats.cautions(one)))
    findings = Findings([Panel("", results, comparisons)], cautions)
    summary = {
        "results": [{"observer": n, "roi": None} | one.to_dict() for n, one in results.items()],
        "comparisons": [one.to_dict() | {"roi": None} for one in comparisons],
        "cautions": cautions,
    }
    text, page = findings_text(findings, [scores_line(scores, findings.first)]), None
    if output:
        with staged_folder(output, [scores]) as folder:
            write_scores(folder, findings, table.scores, scores, summary)
        page = output / PAGE
        text += earlier_files_line(output, None)
    options.show(as_json, summary, text, page)
