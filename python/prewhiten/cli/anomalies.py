"""prewhiten anomalies"""

from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


@click.command()
@click.argument("image")
@click.option(
    "--target",
    default="point",
    metavar="SHAPE|FILE",
    help="point, square:side=4, disc:radius=2, or an image of the target. The learned "
    "detectors blur a shape by a sigma of 0.6 pixels; point:blur=1 sets that.",
)
@click.option("--polarity", default="bright", metavar="NAME", help="bright, dark or both.")
@click.option(
    "--false-alarm",
    default=0.001,
    metavar="P",
    help="The chance that a position without a target raises an alarm.",
)
@click.option(
    "--calibrate",
    metavar="IMAGE",
    help="Set the threshold on this similar image, which holds no target.  [default: by a robust "
    "fit to IMAGE's own scores]",
)
@click.option(
    "--gaussian", is_flag=True, help="Take the Gaussian threshold, too low for real images."
)
@click.option(
    "--detector",
    default="learned",
    metavar="NAME",
    help="learned (a learned filter over the local clutter), learned-global (that filter alone), "
    "doubly-stochastic or autoregressive.",
)
@click.option(
    "--neighbours",
    type=int,
    metavar="1|2",
    help="For the last two: predict a point from its row only.  [default: from all around]",
)
@click.option(
    "--noise",
    type=float,
    metavar="X",
    help="For the last two: the white noise's sigma.  [default: estimated]",
)
@click.option(
    "--window",
    type=int,
    metavar="N",
    help="Estimate local parameters in N x N pixels.  [default: just around the target; 21 for "
    "doubly-stochastic]",
)
@click.option(
    "--spectrum",
    type=_numbers,
    metavar="X,X,...",
    help="The target's contrast in each band.  [default: equal]",
)
@click.option(
    "--nodata",
    type=float,
    metavar="X",
    help="The value of missing pixels, or nan for none.  [default: the file's, or detected]",
)
@options.output("DIR", "Write score.tif, anomalies.csv and report.html here.", required=True)
@options.as_json
def anomalies(image: str, output: Path, as_json: bool, **settings: Any) -> None:
    """Search one image for small targets, at a stated false-alarm rate.

    IMAGE is rows x columns, or bands x rows x columns.
    """
    from prewhiten.fields.anomalies import find_anomalies
    from prewhiten.io.atomic import require_writable_folder, staged_folder
    from prewhiten.report.anomalies import ANOMALY_FILES, anomalies_text, write_anomalies
    from prewhiten.report.page import PAGE

    inputs = image, settings["target"], settings["calibrate"]
    require_writable_folder(output, ANOMALY_FILES, inputs)
    result = find_anomalies(image, **settings)
    with staged_folder(output, inputs) as folder:
        write_anomalies(folder, result)
    options.show(
        as_json, result.to_dict() if as_json else {}, anomalies_text(result), output / PAGE
    )
