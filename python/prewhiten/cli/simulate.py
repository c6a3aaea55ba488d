"""prewhiten simulate"""

from dataclasses import Field, fields
from functools import cache
from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.cli.launcher import over_ranks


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
    import numpy as np

    from prewhiten import simulate as simulators
    from prewhiten.arrays import cases_text
    from prewhiten.io.atomic import require_writable, staged_folder

    given = {name: value for name, value in settings.items() if value is not None}
    require_writable(output, is_folder=True)
    absent, present = simulators.ao(scenario, **given)
    with staged_folder(output) as folder:
        np.save(folder / "absent.npy", absent)
        np.save(folder / "present.npy", present)
    files = {name: str(output / f"{name}.npy") for name in ("absent", "present")}
    shape = cases_text(absent.shape[:1], absent.shape[1:])
    text = f"Wrote {' and '.join(files.values())}: each {shape}."
    options.show(as_json, {"scenario": scenario, "shape": absent.shape, **files}, text)
