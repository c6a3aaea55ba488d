"""prewhiten simulate field"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.cli.options import Decorator

_MOST_POSITIONS = 20  # in the text


def _one_or_two(kind: type) -> Callable[[str], Any]:
    def number_or_pair(text: str) -> Any:
        values = tuple(map(kind, text.split(",")))
        return values[0] if len(values) == 1 else values

    return number_or_pair


def _for_each_axis(name: str, description: str) -> Decorator:
    return click.option(name, type=_one_or_two(float), metavar="X|V,H", help=description)


@click.command()
@click.option(
    "--shape", type=_one_or_two(int), metavar="N|R,C", help="Rows and columns.  [default: 256]"
)
@click.option(
    "--model", default="cascade", metavar="NAME", help="cascade, three-term or double-root."
)
@_for_each_axis(
    "--correlation", "The correlation maps' mean: vertical, horizontal.  [default: 0.8]"
)
@_for_each_axis("--spread", "Their standard deviation.  [default: 0.1]")
@_for_each_axis("--hidden-correlation", "Between neighbours in those maps.  [default: 0.98]")
@click.option("--mean", type=float, metavar="X", help="The field's mean.  [default: 0]")
@click.option("--sigma", type=float, metavar="X", help="Its standard deviation.  [default: 1]")
@click.option("--noise", default=0.0, metavar="X", help="Add white noise of this sigma.")
@click.option("--like", metavar="IMAGE", help="Estimate the shape and the maps from this image.")
@click.option("--window", type=int, metavar="N", help="The estimates' window.  [default: 21]")
@click.option("--cases", type=int, metavar="N", help="Write an ensemble of N independent fields.")
@click.option("--targets", default=0, metavar="N", help="Add one in the middle, or N at random.")
@click.option("--target", metavar="SHAPE|FILE", help="As for anomalies.  [default: point]")
@click.option("--amplitude", type=float, metavar="X", help="The targets' contrast.  [default: 5]")
@options.seed
@options.output("FILE", "Write this .npy or .tif file.", required=True)
@options.as_json
def field(output: Path, as_json: bool, **settings: Any) -> None:
    """Simulate a texture whose correlations vary from place to place."""
    import numpy as np

    from prewhiten.arrays import shape_text
    from prewhiten.io.atomic import require_writable, staged_file
    from prewhiten.io.raster import open_raster, require_raster_name, write_raster
    from prewhiten.simulate import field_with_truth

    inputs = settings["like"], settings["target"]
    require_raster_name(output)
    require_writable(output, inputs)
    like = settings["like"] = None if settings["like"] is None else open_raster(settings["like"])
    truth = field_with_truth(**settings)
    with staged_file(output, inputs) as path:
        write_raster(path, truth.image, like.georeferencing if like else None)

    valid = ~np.isnan(truth.image)
    maps = {
        name: {"mean": float(values[valid].mean()), "variance": float(values[valid].var())}
        for name, values in (("vertical", truth.vertical), ("horizontal", truth.horizontal))
    }
    lines = [f"A {settings['model']} field of {shape_text(truth.image.shape)}."]
    lines += [
        f"{name.capitalize()} correlation: mean {one['mean']:.3f}, variance {one['variance']:.4f}."
        for name, one in maps.items()
    ]
    lines.append(f"{truth.clipped_share:.1%} of the correlations were clipped at 0.99.")
    if positions := truth.positions.tolist():
        listed = " ".join(f"{row},{column}" for row, column in positions[:_MOST_POSITIONS])
        lines.append(f"Targets at {listed}{' ...' * (len(positions) > _MOST_POSITIONS)}")
    summary = {"model": settings["model"], "shape": truth.image.shape, "file": str(output), **maps}
    summary |= {"clipped_share": truth.clipped_share, "positions": positions}
    options.show(as_json, summary, "\n".join(lines), output)
