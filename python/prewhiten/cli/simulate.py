"""prewhiten simulate"""

from dataclasses import Field, fields
from functools import cache
from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.cli.launcher import launch, over_ranks


@click.group()
def simulate() -> None:
    """Make data whose truth is known."""


def _pair(text: str) -> tuple[float, float]:
    row, comma, column = text.partition(",")
    if not comma:
        raise ValueError(f"{text!r} is not ROW,COLUMN")
    return float(row), float(column)


def _setting_option(setting: "Field[Any]") -> click.Option:
    name, description = setting.name.replace("_", "-"), setting.metadata["help"]
    if setting.type is bool:
        return click.Option([f"--{name}/--no-{name}"], default=None, help=description)
    if setting.type in (int, float):
        return click.Option([f"--{name}"], type=setting.type, metavar="X", help=description)
    return click.Option([f"--{name}"], type=_pair, metavar="R,C", help=description)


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
    from prewhiten.io.atomic import require_writable

    given = {name: value for name, value in settings.items() if value is not None}
    require_writable(output, is_folder=True)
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

    if launch().rank == 0:  # too quick to share
        _write_classes(simulators.ct(**settings), output, as_json, kernel=settings["kernel"])


def _write_classes(classes: tuple[Any, Any], output: Path, as_json: bool, **described: str) -> None:
    import numpy as np

    from prewhiten.arrays import cases_text
    from prewhiten.io.atomic import staged_folder

    files, shape = (
        {name: output / f"{name}.npy" for name in ("absent", "present")},
        classes[0].shape,
    )
    with staged_folder(output) as folder:
        for file, cases in zip(files.values(), classes, strict=True):
            np.save(folder / file.name, cases)
    paths = {name: str(file) for name, file in files.items()}
    text = f"Wrote {' and '.join(paths.values())}: each {cases_text(shape[:1], shape[1:])}."
    options.show(as_json, {**described, "shape": shape, **paths}, text)
