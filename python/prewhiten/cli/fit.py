"""prewhiten fit"""

from pathlib import Path
from typing import Any

import click

from prewhiten.cli import options
from prewhiten.cli.launcher import over_ranks


@click.command()
@click.argument("absent")
@click.argument("present", required=False)
@options.fitting(repeat=False)
@options.output(
    "FILE", "An observer file (.npz), or the bare template (.npy, .fits).", required=True
)
@options.as_json
@over_ranks
def fit(absent: str, present: str | None, output: Path, as_json: bool, **settings: Any) -> None:
    """Fit an observer to cases without and with the signal.

    ABSENT and PRESENT are stacks of cases (NumPy, FITS, DICOM, MetaImage, NIfTI, TIFF, HDF5 or
    MATLAB), or folders with one case in each file. Give --read-noise or --measured.
    Under mpiexec, the ranks share the work.
    """
    from prewhiten import observers
    from prewhiten.arrays import shape_text
    from prewhiten.covariance.checkpoint import remove_checkpoints
    from prewhiten.io.atomic import require_writable
    from prewhiten.io.observer_file import require_observer_suffix
    from prewhiten.report.columns import read_line

    require_observer_suffix(output)
    require_writable(output, [absent, present, settings["signal"], settings["read_noise"]])
    checkpoint = Path(f"{output}.checkpoint") if settings["method"] == "blocks" else None
    observer = observers.fit(absent, present, checkpoint=checkpoint, **settings)
    observer.save(output)
    if checkpoint:
        remove_checkpoints(checkpoint)

    provenance = observer.provenance
    read = [provenance[name] for name in ("absent", "present") if provenance[name]]
    summary = {
        "observer": observer.name,
        "roi": str(observer.region) if observer.region else None,
        "shape": observer.template.shape,
        "read": read,
        "backend": provenance["backend"],
        **{key: provenance[key] for key in ("solver", "settings", "choice")},
        "backends": provenance["backends"],
        "tasks": provenance["tasks"],
        "output": str(output),
    }
    lines = [
        *map(read_line, read),
        f"Fitted {observer.name}: a template of {shape_text(observer.template.shape)}, "
        f"on the {provenance['backend']} kernels.",
    ]
    if settings_used := provenance["settings"]:
        lines.append("Settings: " + ", ".join(f"{key}={one}" for key, one in settings_used.items()))
    if choice := provenance["choice"]:
        lines.append(f"It chose {choice['chosen']}.")
    options.show(as_json, summary, "\n".join(lines), output)
