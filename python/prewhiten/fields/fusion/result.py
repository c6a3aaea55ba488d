"""What `fuse` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from prewhiten.fields.fusion.model import Model
from prewhiten.io.raster import Georeferencing, open_raster

__all__ = ["Fusion"]


@dataclass(frozen=True, eq=False)
class Fusion:
    """A fused image and the model behind it. NumPy takes it for the image."""

    model: Model = field(repr=False)
    shape: tuple[int, ...]
    georeferencing: Georeferencing | None = field(repr=False)
    output: Path | None
    notes: tuple[str, ...]  # what the user should know about this result
    summary: dict[str, Any] = field(repr=False)
    _values: NDArray[Any] | None = field(repr=False)

    @property
    def image(self) -> NDArray[Any]:
        """Floats, with NaN for nodata. If the image went to a file, it is read back."""
        if self._values is not None:
            return self._values
        nodata = self.summary["nodata"]
        raster = open_raster(str(self.output), nodata=np.nan if nodata is None else nodata)
        return raster.read().reshape(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.image, dtype) if copy else np.asarray(self.image, dtype)
