"""prewhiten demo"""

from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options


@click.command()
@options.scenario
@click.option(
    "--sequences",
    default=512,
    type=click.IntRange(min=2),
    metavar="L",
    help="Sequences to train on, and as many to test on.",
)
@click.option("--read-noise", default=1.0, metavar="X", help="In electrons.")
@options.seed
@options.threads
@options.output("DIR", "Where to write the report.", default="prewhiten-demo")
@options.as_json
def demo(output: Path, as_json: bool, **settings: Any) -> None:
    """Search simulated telescope images for a planet, with three observers.

    This is the study of Caucci, Barrett and Rodriguez (2009). It needs 2 GB of memory.
    """
    from prewhiten.io.atomic import require_writable_folder, staged_folder
    from prewhiten.report.files import EVALUATION_FILES, earlier_files_line, write_evaluation
    from prewhiten.report.page import PAGE
    from prewhiten.report.text import evaluation_text
    from prewhiten.simulate import study

    require_writable_folder(output, EVALUATION_FILES)
    result = study.demo(**settings)
    with staged_folder(output) as folder:
        write_evaluation(folder, result)
    text = evaluation_text(result) + earlier_files_line(output, result)
    text += f"\nWrote {output / 'demo.png'}"
    options.show(as_json, result.to_dict(), text, output / PAGE)
