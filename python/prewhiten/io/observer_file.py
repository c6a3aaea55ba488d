"""The observer file: a template and a JSON description in an .npz archive, with no pickle."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats.numpy import Archive
from prewhiten.io.sources import read_finite

__all__ = ["read_observer", "require_observer_suffix", "write_observer"]

FORMAT_VERSION = 1
_LONGEST_DESCRIPTION = 16 << 20  # bytes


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
    path, description = Path(source), None
    if path.suffix.lower() == ".npz" and os.path.isfile(path):  # noqa: PTH113
        description = _read_description(path)
    _, template = read_finite(source if description is None else f"{path}:template", "")
    if template.ndim not in (2, 3):
        raise InputError(
            f"{path} is {shape_text(template.shape)}, which is not a template; give the file that "
            "`prewhiten fit` wrote."
        )
    return template, description


def _checked(description: dict[str, Any]) -> dict[str, Any]:
    """Check the type of all that decides how cases are scored."""
    present = description["provenance"].get("present") or {}
    rows, columns = description["image_shape"]
    types = (
        (description["observer"], str),
        (description["long_exposure"], bool),
        (present.get("cases", []), list),
        (rows, int),
        (columns, int),
    )
    if not all(type(value) is kind for value, kind in types) or max(rows, columns) > sys.maxsize:
        raise TypeError("the description has a value of the wrong type")
    return description


def _read_description(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            archive = Archive(path, stream)
            version = int(archive.load("format_version", _LONGEST_DESCRIPTION))
            if version == FORMAT_VERSION:
                return _checked(
                    json.loads(archive.load("description", _LONGEST_DESCRIPTION).item())
                )
    except Exception as error:  # the libraries raise a dozen kinds for damaged files
        raise InputError(
            f"{path} is cut short, unreadable or not an observer file; give the file that "
            "`prewhiten fit` wrote."
        ) from error
    raise InputError(
        f"{path} has format version {version}, and this prewhiten reads version {FORMAT_VERSION}. "
        "Upgrade prewhiten."
    )
