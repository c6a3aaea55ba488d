"""prewhiten scan"""

from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options


@click.command()
@click.argument("cube")
@click.option(
    "--psf", required=True, metavar="FILE", help="The image of a point source, on the cube's grid."
)
@click.option(
    "--angles",
    metavar="FILE",
    help="Degrees by which to turn each frame anticlockwise to align the sky. Without them, "
    "sources stand still.",
)
@click.option(
    "--train",
    metavar="ENSEMBLE",
    help="Learn the background from these cases, which hold no source.  [default: from the cube]",
)
@click.option(
    "--read-noise",
    callback=options.number_or_file,
    metavar="X|FILE",
    help="The training cases are noiseless expected counts, and this is the read noise in "
    "electrons.",
)
@click.option(
    "--center",
    type=options.pair,
    metavar="R,C",
    help="The star's row and column, from 0.  [default: measured]",
)
@click.option(
    "--star-flux",
    type=float,
    metavar="F",
    help="The star's flux in multiples of the PSF, to give fluxes relative to the star.",
)
@click.option(
    "--pixel-scale",
    type=float,
    metavar="MAS",
    help="Milliarcseconds a pixel, to give separations in arcseconds.",
)
@click.option(
    "--north-offset", default=0.0, metavar="DEG", help="Add this to every angle to put north up."
)
@options.threads
@options.memory
@options.output("DIR", "Write the maps, the tables and report.html here.", required=True)
@options.as_json
def scan(cube: str, output: Path, as_json: bool, **settings: Any) -> None:
    """Search an image sequence for point sources of unknown position.

    CUBE is frames x rows x columns, with the star in one place.
    """
    from prewhiten import scanning
    from prewhiten.io.atomic import require_writable_folder, staged_folder
    from prewhiten.report.page import PAGE
    from prewhiten.report.scan_files import SCAN_FILES, write_scan
    from prewhiten.report.scan_page import scan_text

    inputs = [cube, *(settings[name] for name in ("psf", "angles", "train", "read_noise"))]
    require_writable_folder(output, SCAN_FILES, inputs)
    result = scanning.scan(cube, **settings)
    with staged_folder(output, inputs) as folder:
        write_scan(folder, result)
    options.show(as_json, result.to_dict(), scan_text(result), output / PAGE)
