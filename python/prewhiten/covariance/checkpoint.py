"""Finished frames of a template, kept on disk so that a stopped fit can go on."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.io.atomic import staged_file
from prewhiten.io.sources import read_finite

__all__ = ["Checkpoint", "remove_checkpoints"]

_NAME = re.compile(r"[0-9a-f]{32}-frame-[0-9]+\.npy")


class Checkpoint:
    """A frame's file is named by a digest of all the `inputs`, so no other fit can take it."""

    def __init__(self, folder: Path, inputs: Iterable[Floats]) -> None:
        digest = hashlib.sha256()
        for values in inputs:
            digest.update(np.ascontiguousarray(values, "<f8").data)
        self._folder, self._digest = folder, digest.hexdigest()[:32]

    def _path(self, frame: int) -> Path:
        return self._folder / f"{self._digest}-frame-{frame}.npy"

    def load(self, frame: int) -> Floats | None:
        """The frame, unless it is missing or damaged."""
        try:
            return read_finite(self._path(frame), "")[1]
        except InputError:
            return None

    def save(self, frame: int, values: Floats) -> None:
        with staged_file(self._path(frame)) as file:
            np.save(file, values)


def remove_checkpoints(folder: Path) -> None:
    """Remove the frames, and the folder if nothing else is in it."""
    with suppress(OSError):
        for path in folder.iterdir():
            if _NAME.fullmatch(path.name):
                path.unlink()
        folder.rmdir()
