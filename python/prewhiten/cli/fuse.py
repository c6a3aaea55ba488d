"""prewhiten fuse"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options


def _numbers_or_file(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        if not text.strip("0123456789,.- "):
            raise click.BadParameter(f"{text!r} is not a list of numbers like 1.5,2") from None
        return text
    return values[0] if len(values) == 1 else values


def _setting(name: str, metavar: str, description: str) -> Callable[[Any], Any]:
    return click.option(name, callback=_numbers_or_file, metavar=metavar, help=description)


@click.command()
@click.argument("coarse", nargs=-1, required=True)
@click.argument("fine")
@_setting(
    "--blur",
    "G|FILE",
    "The coarse sensor's gain at its Nyquist frequency, or its filter on the fine grid.",
)
@_setting("--noise", "X,...", "Standard deviation of the noise, for all bands or for each.")
@_setting("--mix", "W,...", "The weight of each band in the fine image.")
@click.option("--bias", type=float, metavar="X", help="What the fine image adds to that mix.")
@click.option(
    "--fine-noise",
    type=float,
    metavar="X",
    help="Standard deviation of the fine image's noise.",
)
@click.option(
    "--unseen", type=float, metavar="X", help="Like --covariance, for what only FINE shows."
)
@_setting("--weights", "K,K,K,K", "Gibbs weights: right, down, down-right and down-left.")
@_setting("--covariance", "X|FILE", "The scale of differences between neighbours, bands x bands.")
@click.option(
    "--site-weights",
    metavar="edges|FILE",
    help="Vary the Gibbs weights by site: by the fine image's edges, or by an image of factors.",
)
@_setting("--ratio", "R[,R]", "Fine pixels for each coarse one, if they are not georeferenced.")
@_setting("--offset", "R,C", "Where the centre of the first coarse pixel lies on the fine grid.")
@click.option("--nodata", type=float, metavar="X", help="Marks missing data, in place of any tag.")
@click.option(
    "--exact-gaps", is_flag=True, help="Give nodata no weight instead of filling it in. Slower."
)
@click.option("--periodic", is_flag=True, help="The images wrap around at their edges.")
@click.option("--dtype", metavar="TYPE", help="Such as float32.  [default: that of COARSE]")
@options.threads
@options.memory
@options.output("FILE", "Write the fused bands to this .tif or .npy file.", required=True)
@options.as_json
def fuse(coarse: tuple[str, ...], fine: str, output: Path, as_json: bool, **settings: Any) -> None:
    """Sharpen coarse bands with a fine image of the same scene.

    COARSE is one file with all the bands, or several files. The result has their units, and the
    grid of FINE. Settings that are left out are estimated from the images.
    """
    from prewhiten.fields import fusion

    summary = fusion.fuse(list(coarse), fine, output, **settings).summary
    options.show(as_json, summary, _text(summary), output)


def _text(summary: dict[str, Any]) -> str:
    from prewhiten.arrays import shape_text

    def listed(values: Iterable[float]) -> str:
        return ", ".join(f"{value:.3g}" for value in values)

    blur = summary["blur"]
    if blur["kind"] == "given":
        blur_text = f"the given {shape_text(blur['shape'])} filter"
    else:
        blur_text = f"gain {blur['gain']:.2f} at the coarse Nyquist frequency"
    row, column = summary["offset"]
    nodata = "" if summary["nodata"] is None else f", nodata {summary['nodata']:g}"
    return "\n".join(
        [
            *(f"Read {one['file']}: {shape_text(one['shape'])}" for one in summary["read"]),
            f"Sampling  {shape_text(summary['ratio'])} fine pixels, offset {row:g},{column:g}",
            f"Blur      {blur_text}",
            f"Noise     {listed(summary['noise'])}",
            f"Mix       {listed(summary['mix'])}, with noise {summary['fine_noise']:.3g}",
            f"Weights   {listed(summary['weights'])}",
            f"Result    {shape_text(summary['shape'])} of {summary['dtype']}{nodata}",
            *summary["notes"],
        ]
    )
