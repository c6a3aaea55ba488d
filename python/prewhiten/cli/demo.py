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
@options.output("DIR", "Where to write the figure and the results.", default="prewhiten-demo")
@options.as_json
def demo(output: Path, as_json: bool, **settings: Any) -> None:
    """Search simulated telescope images for a planet, with three observers.

    This is the study of Caucci, Barrett and Rodriguez (2009). It needs 2 GB of memory.
    """
    from prewhiten.io.atomic import require_writable, staged_folder
    from prewhiten.report.files import write_evaluation
    from prewhiten.report.text import evaluation_text
    from prewhiten.simulate import study

    require_writable(output, is_folder=True)
    result = study.demo(**settings)
    with staged_folder(output) as folder:
        write_evaluation(folder, result)
    title = (
        f"Simulated the {result.scenario} scenario: a planet {result.settings.contrast:g} "
        f"magnitudes fainter than its star, with {settings['read_noise']:g} e- of read noise."
    )
    text = f"{title}\n{evaluation_text(result)}"
    options.show(as_json, result.to_dict(), text, output / "demo.png")
