"""prewhiten simulate"""

from dataclasses import Field, fields
from functools import cache
from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.cli.launcher import over_ranks
from prewhiten.cli.simulate_field import field

_CLASS_FILES = {name: f"{name}.npy" for name in ("absent", "present")}


@click.group()
def simulate() -> None:
    """Make data whose truth is known."""


simulate.add_command(field)


def _setting_option(setting: Field[Any]) -> click.Option:
    name, description = setting.name.replace("_", "-"), setting.metadata["help"]
    if setting.type is bool:
        return click.Option([f"--{name}/--no-{name}"], default=None, help=description)
    if setting.type in (int, float):
        return click.Option([f"--{name}"], type=setting.type, metavar="X", help=description)
    return click.Option([f"--{name}"], type=options.pair, metavar="R,C", help=description)


@cache
def _setting_options() -> list[click.Parameter]:
    from prewhiten.simulate import AoSettings

    return [*map(_setting_option, fields(AoSettings))]


class _WithSettings(click.Command):
    """Has an option for each of the simulator's settings, made only when this command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return super().get_params(ctx) + _setting_options()


@simulate.command(cls=_WithSettings)
@options.scenario
@click.option("--sequences", default=512, metavar="L", help="Independent atmospheres to draw.")
@options.seed
@options.threads
@options.output("DIR", "Write absent.npy and present.npy here.", required=True)
@options.as_json
@over_ranks
def ao(scenario: str, output: Path, as_json: bool, **settings: Any) -> None:
    """Simulate a star with and without a planet, through adaptive optics.

    The images are noiseless expected photo-electrons. The options after --help replace the
    scenario's settings.
    """
    from prewhiten import simulate as simulators
    from prewhiten.io.atomic import require_writable_folder

    given = {name: value for name, value in settings.items() if value is not None}
    require_writable_folder(output, _CLASS_FILES.values())
    _write_classes(simulators.ao(scenario, **given), output, as_json, scenario=scenario)


@simulate.command()
@click.option("--scans", default=40, metavar="N", help="Scans of each class.")
@click.option("--kernel", default="sharp", metavar="NAME", help="sharp or smooth.")
@options.seed
@options.output("DIR", "Write absent.npy and present.npy here.", required=True)
@options.as_json
def ct(output: Path, as_json: bool, **settings: Any) -> None:
    """Simulate noisy CT scans of water, without and with four low-contrast inserts."""
    from prewhiten import simulate as simulators
    from prewhiten.io.atomic import require_writable_folder

    require_writable_folder(output, _CLASS_FILES.values())
    _write_classes(simulators.ct(**settings), output, as_json, kernel=settings["kernel"])


@simulate.command()
@click.option("--planets/--no-planets", default=True, help="Whether to add three planets.")
@options.seed
@options.output("DIR", "Write cube.fits, angles.fits and psf.fits here.", required=True)
@options.as_json
def adi(output: Path, as_json: bool, planets: bool, seed: int) -> None:
    """Simulate one noisy sequence in which the sky turns, for scan."""
    from astropy.io import fits

    from prewhiten.arrays import shape_text
    from prewhiten.io.atomic import require_writable_folder, staged_folder
    from prewhiten.simulate import rotating_sky

    require_writable_folder(output, ("cube.fits", "angles.fits", "psf.fits"))
    sequence = rotating_sky.adi(planets=planets, seed=seed)
    with staged_folder(output) as folder:
        for name, values in sequence._asdict().items():
            fits.writeto(folder / f"{name}.fits", values)
    paths = {name: str(output / f"{name}.fits") for name in sequence._fields}
    truth = rotating_sky.PLANETS if planets else ()
    shape, scale = sequence.cube.shape, rotating_sky.PIXEL_SCALE
    lines = [
        f"Wrote {', '.join(paths.values())}: {shape_text(shape)}, at {scale:.2f} mas a pixel.",
        *(
            "A planet at row {:g}, column {:g} has {:.1e} of the star's flux.".format(*one)
            for one in truth
        ),
    ]
    listed = [dict(zip(("row", "column", "flux"), one, strict=True)) for one in truth]
    summary = {"shape": shape, "pixel_scale": scale, "planets": listed, **paths}
    options.show(as_json, summary, "\n".join(lines))


@simulate.command()
@click.option("--ratio", default=4, metavar="R", help="Fine pixels along each coarse one.")
@options.seed
@options.output("DIR", "Write coarse.tif, fine.tif and truth.tif here.", required=True)
@options.as_json
def scene(output: Path, as_json: bool, ratio: int, seed: int) -> None:
    """Simulate farmland in coarse colour and in fine grey, for fuse."""
    from prewhiten.arrays import shape_text
    from prewhiten.io.atomic import require_writable_folder, staged_folder
    from prewhiten.io.raster import quantized, write_raster
    from prewhiten.simulate import landscape

    require_writable_folder(output, ("coarse.tif", "fine.tif", "truth.tif"))
    images = landscape.scene(ratio=ratio, seed=seed)._asdict()
    with staged_folder(output) as folder:
        for name, values in images.items():
            write_raster(folder / f"{name}.tif", quantized(values, "uint16", None))
    paths = {name: str(output / f"{name}.tif") for name in images}
    lines = [f"Wrote {paths[name]}: {shape_text(values.shape)}" for name, values in images.items()]
    options.show(as_json, {"ratio": ratio, **paths}, "\n".join(lines))


def _write_classes(classes: tuple[Any, Any], output: Path, as_json: bool, **described: str) -> None:
    import numpy as np

    from prewhiten.arrays import cases_text
    from prewhiten.io.atomic import staged_folder

    shape = classes[0].shape
    with staged_folder(output) as folder:
        for file, cases in zip(_CLASS_FILES.values(), classes, strict=True):
            np.save(folder / file, cases)
    paths = {name: str(output / file) for name, file in _CLASS_FILES.items()}
    text = f"Wrote {' and '.join(paths.values())}: each {cases_text(shape[:1], shape[1:])}."
    options.show(as_json, {**described, "shape": shape, **paths}, text)
