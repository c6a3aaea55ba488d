"""Options that several commands share, and printing a result."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def number_or_file(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else float(text)
    except ValueError:
        if text and not text.strip("0123456789,. "):
            raise click.BadParameter(f"{text!r} is not a number; write it like 1.5") from None
        return text


def pair(text: str) -> tuple[float, float]:
    row, comma, column = text.partition(",")
    if not comma:
        raise ValueError(f"{text!r} is not ROW,COLUMN")
    return float(row), float(column)


def _only_one(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Any:
    if len(values) > 1:
        raise click.BadParameter("a fit takes one; evaluate compares several")
    return values[0] if values else None


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
threads = click.option(
    "--threads", type=int, metavar="N", help="Threads to use.  [default: one for each core]"
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    help="Memory for each process, such as 64M.  [default: what is free]",
)
seed = click.option("--seed", default=0, metavar="N", help="Decides everything random.")
frames = click.option(
    "--frames", type=int, metavar="N", help="Regroup a stack of images into sequences of N."
)
false_alarm = click.option(
    "--false-alarm",
    default=0.01,
    metavar="P",
    help="Give the threshold and the detection rate at this false-alarm rate.",
)
scenario = click.option(
    "--scenario", default="settling", metavar="NAME", help="paper, steady or settling."
)


def output(metavar: str, description: str, **settings: Any) -> Decorator:
    path = click.Path(path_type=Path)
    return click.option("-o", "--output", type=path, metavar=metavar, help=description, **settings)


def fitting(*, repeat: bool) -> Decorator:
    """The options of fit. With `repeat`, there may be several observers and regions."""
    more = " Repeat it for several." * repeat
    options = [
        click.option(
            "--read-noise",
            callback=number_or_file,
            metavar="X|FILE",
            help="The cases are noiseless expected counts, and this is the read noise in "
            "electrons: a number, or an image of them.",
        ),
        click.option("--measured", is_flag=True, help="The cases already hold noise."),
        click.option("--signal", metavar="FILE", help="The signal, if it is known."),
        click.option(
            "--observer",
            multiple=True,
            callback=None if repeat else _only_one,
            metavar="NAME",
            help="hotelling (the default with --read-noise), auto (the default with --measured), "
            "spatial-hotelling, matched-filter, npw, npwe, cho-lg, cho-dog or cho-gabor. Settings "
            f"follow a colon: cho-lg:width=9.3,count=5.{more}",
        ),
        click.option(
            "--roi",
            multiple=True,
            callback=None if repeat else _only_one,
            metavar="R0:R1,C0:C1",
            help=f"Use these rows and columns, as Python slices them.{more}",
        ),
        frames,
        click.option(
            "--method",
            default="factored",
            metavar="NAME",
            help="factored, or blocks: the paper's own schedule, which is far slower.",
        ),
        threads,
        memory,
        click.option(
            "--shared-files", is_flag=True, help="Under mpiexec, every rank reads the files itself."
        ),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def show(as_json: bool, summary: dict[str, Any], text: str, written: Path | None = None) -> None:
    """Print the result as JSON or as text."""
    if as_json:
        text = json.dumps(summary, allow_nan=False)
    elif written is not None:
        text += f"\nWrote {written}"
    click.echo(text, nl=False)
    click.echo()  # apart, since unbuffered output reports a full disk only at the next write
