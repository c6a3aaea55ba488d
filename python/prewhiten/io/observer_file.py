"""The observer file: a template and a JSON description in an .npz archive, with no pickle."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.sources import read_finite

__all__ = ["read_observer", "require_observer_suffix", "write_observer"]

FORMAT_VERSION = 1


def require_observer_suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in (".npz", ".npy", ".fits"):
        raise InputError(
            f"{path.name} does not say what to write. End it in .npz for an observer file, or in "
            ".npy or .fits for the bare template."
        )
    return suffix


def write_observer(path: Path, template: Floats, description: dict[str, Any]) -> None:
    """Write the kind of file that the suffix names. Only .npz keeps the description."""
    suffix = require_observer_suffix(path)
    values = template.astype("<f8")
    with path.open("wb") as stream:
        if suffix == ".npz":
            text = json.dumps(description, indent=2, allow_nan=False)
            version = np.array(FORMAT_VERSION, "<i8")
            np.savez(stream, format_version=version, template=values, description=np.bytes_(text))
        elif suffix == ".npy":
            np.save(stream, values)
        else:
            from astropy.io import fits

            fits.writeto(stream, values, fits.Header({"CREATOR": "prewhiten"}))


def read_observer(source: str | os.PathLike[str]) -> tuple[Floats, dict[str, Any] | None]:
    """Return the template and its description, which a bare template lacks."""
    path = Path(source)
    is_archive = path.suffix.lower() == ".npz" and os.path.isfile(path)  # noqa: PTH113
    description = _read_description(path) if is_archive else None
    _, template = read_finite(f"{path}:template" if is_archive else path, "")
    if template.ndim not in (2, 3):
        raise InputError(
            f"{path} is {shape_text(template.shape)}, which is not a template; give the file that "
            "`prewhiten fit` wrote."
        )
    return template, description


def _read_description(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            version = int(archive["format_version"])
            if version == FORMAT_VERSION:
                return dict(json.loads(archive["description"].item()))
    except Exception as error:  # the libraries raise a dozen kinds for damaged files
        raise InputError(
            f"{path} is cut short, unreadable or not an observer file; give the file that "
            "`prewhiten fit` wrote."
        ) from error
    raise InputError(
        f"{path} has format version {version}, and this prewhiten reads version {FORMAT_VERSION}. "
        "Upgrade prewhiten."
    )
