"""prewhiten fit"""

from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options


@click.command()
@click.argument("absent")
@click.argument("present", required=False)
@options.fitting(repeat=False)
@options.output(
    "FILE", "An observer file (.npz), or the bare template (.npy, .fits).", required=True
)
@options.as_json
def fit(absent: str, present: str | None, output: Path, as_json: bool, **settings: Any) -> None:
    """Fit an observer to cases without and with the signal.

    ABSENT and PRESENT are .npy, .npz or FITS files with the cases along the first axis, or folders
    with one case in each file. Give --read-noise or --measured.
    """
    from prewhiten import observers
    from prewhiten.arrays import shape_text
    from prewhiten.io.atomic import staged_file
    from prewhiten.io.observer_file import require_observer_suffix
    from prewhiten.report.columns import read_line

    require_observer_suffix(output)
    with staged_file(output, [absent, present, settings["signal"], settings["read_noise"]]) as file:
        observer = observers.fit(absent, present, **settings)
        observer.write(file)

    provenance = observer.provenance
    read = [provenance[name] for name in ("absent", "present") if provenance[name]]
    summary = {
        "observer": observer.name,
        "roi": str(observer.region) if observer.region else None,
        "shape": observer.template.shape,
        "read": read,
        "backend": provenance["backend"],
        "solver": provenance["solver"],
        "tasks": [1],  # for each process: this one did the whole fit as one task
        "output": str(output),
    }
    lines = [
        *map(read_line, read),
        f"Fitted {observer.name}: a template of {shape_text(observer.template.shape)}, "
        f"on the {provenance['backend']} kernels.",
    ]
    options.show(as_json, summary, "\n".join(lines), output)
