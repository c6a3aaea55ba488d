"""Room for the filtered cube: in memory if it fits, else in a mapped file."""

import math
import mmap
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

__all__ = ["WorkingCopy"]

Singles = NDArray[np.float32]


class WorkingCopy:
    """`values` is bands x frames x pixels. At most `room` bytes of it stay in memory."""

    def __init__(self, shape: tuple[int, int, int], room: int, resources: ExitStack) -> None:
        self.values: Singles
        self._mapping: mmap.mmap | None = None
        if 4 * math.prod(shape) <= room:
            self.values = np.empty(shape, np.float32)
            return
        file = resources.enter_context(tempfile.TemporaryFile(prefix="prewhiten-"))  # noqa: SIM115
        for _ in range(shape[0] * shape[1]):  # now, since a full disk would kill a mapped write
            file.write(bytes(4 * shape[2]))
        file.flush()
        self._mapping = mmap.mmap(file.fileno(), 0)
        self.values = np.frombuffer(self._mapping, np.float32).reshape(shape)

    def release(self) -> None:
        """Hand mapped pages back. The file keeps what was written to them."""
        if self._mapping is not None:
            self._mapping.madvise(mmap.MADV_DONTNEED)

    def runs(self, chunks: list[slice]) -> Iterator[slice]:
        """All frames or, if mapped, a chunk at a time: touching a page maps its neighbours."""
        for run in chunks if self._mapping is not None else [slice(None)]:
            yield run
            self.release()

    def piece(self, band: int, chunks: list[slice], pixels: slice) -> Singles:
        """Frames x pixels, to be read."""
        if self._mapping is None:
            return self.values[band, :, pixels]
        return np.concatenate([self.values[band, run, pixels].copy() for run in self.runs(chunks)])
