"""prewhiten evaluate"""

from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.cli.launcher import over_ranks


@click.command()
@click.argument("absent")
@click.argument("present")
@options.fitting(repeat=True)
@click.option(
    "--test",
    nargs=2,
    metavar="ABSENT PRESENT",
    help="Test on these cases, instead of holding some out.",
)
@click.option(
    "--versus",
    nargs=2,
    metavar="ABSENT PRESENT",
    help="Compare with another reconstruction of the same cases, by a paired test.",
)
@click.option("--groups", metavar="FILE", help="A label for each case; related cases share one.")
@click.option("--train-fraction", default=0.5, metavar="F", help="The share to train on.")
@options.false_alarm
@click.option(
    "--localize",
    type=float,
    metavar="RADIUS",
    help="Also search the whole images with each region's template, and give the localisation "
    "ROC. A peak within RADIUS pixels of the region's place is correct.",
)
@click.option("--trials", default=10_000, metavar="N", help="Noisy draws of each noiseless class.")
@options.seed
@options.output("DIR", "Write report.html, its tables and the observers here.")
@options.as_json
@over_ranks
def evaluate(
    absent: str, present: str, output: Path | None, as_json: bool, **settings: Any
) -> None:
    """Measure how well observers detect, on held-out cases.

    ABSENT and PRESENT are as for fit. If they are equally long, cases with the same index count as
    a pair. Give --read-noise or --measured.
    """
    from prewhiten import evaluation
    from prewhiten.io.atomic import require_writable_folder, staged_folder
    from prewhiten.report.text import evaluation_text

    inputs = [absent, present, *(settings["test"] or ()), *(settings["versus"] or ())]
    inputs += [settings[name] for name in ("signal", "read_noise", "groups")]
    if output:
        from prewhiten.report.files import EVALUATION_FILES, earlier_files_line, write_evaluation

        require_writable_folder(output, EVALUATION_FILES, inputs)
    result = evaluation.evaluate(absent, present, **settings)
    text = evaluation_text(result)
    if output:
        with staged_folder(output, inputs) as folder:
            write_evaluation(folder, result)
        text += earlier_files_line(output, result)
    options.show(as_json, result.to_dict(), text, output and output / "report.html")
