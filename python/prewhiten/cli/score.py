"""prewhiten score"""

import math
import re
from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.errors import InputError

_BINARY = re.compile(rb"[\x00-\x08\xfe\xff]")


def _require_table_name(output: Path) -> None:
    """A MetaImage header keeps its pixels in another file, usually .raw, but of any name."""
    from prewhiten.io.formats import has_known_suffix

    suffix = output.suffix.lower()
    if has_known_suffix(output) or suffix in (".raw", ".zraw"):
        raise InputError(f"{output} is named like an array, but scores are text; end it in .csv.")
    if suffix != ".csv" and output.exists():
        with output.open("rb") as file:
            if _BINARY.search(file.read(1 << 16)):
                raise InputError(f"{output} holds data that is not text; choose another name.")


@click.command()
@click.argument("observer_file", metavar="OBSERVER")
@click.argument("cases", nargs=-1, required=True)
@click.option("--threshold", type=float, metavar="T", help="Call scores above T present.")
@options.frames
@options.threads
@options.memory
@options.output("FILE.csv", "Write the scores here, instead of printing them.")
@options.as_json
def score(
    observer_file: str,
    cases: tuple[str, ...],
    threshold: float | None,
    frames: int | None,
    threads: int | None,
    memory: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Score cases with a fitted observer. Higher means present.

    Each of CASES is a file with one case or many, or a folder with one case in each file.
    """
    from prewhiten.io.atomic import require_writable, staged_file
    from prewhiten.io.tables import save_table
    from prewhiten.observers import load
    from prewhiten.parallel import local_team
    from prewhiten.report.columns import columns, read_line

    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"The threshold is {threshold}; give a finite number.")
    if output:
        require_writable(output, [observer_file, *cases])
        _require_table_name(output)
    observer = load(observer_file)
    read: list[dict[str, Any]] = []
    table: dict[str, list[Any]] = {"file": [], "case": [], "score": []}
    for source in cases:
        ensemble = observer.read_cases(source, frames)
        scores = observer.score_ensemble(ensemble, local_team(threads, memory)).ravel()
        read.append(ensemble.summary)
        table["file"] += [ensemble.file_of(case) or source for case in range(len(scores))]
        table["case"] += range(len(scores))
        table["score"] += scores.tolist()
    summary = {"scores": table["score"], "files": table["file"], "read": read}
    lines = [*map(read_line, read)]
    if threshold is not None:
        summary["detected"] = [value > threshold for value in table["score"]]
        table["detected"] = [*map(int, summary["detected"])]
        lines.append(f"{sum(table['detected'])} of {len(table['score'])} exceed the threshold.")

    rows = zip(*table.values(), strict=True)
    if output:
        with staged_file(output, [observer_file, *cases]) as file:
            save_table(file, list(table), rows)
    else:
        lines += ["", columns(list(table), ([*map(str, row)] for row in rows))]
    options.show(as_json, summary, "\n".join(lines), output)
