"""The stored values of a DICOM file: left on disk if they are plain, and decoded otherwise."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from prewhiten.errors import InputError
from prewhiten.io.formats.dicom_headers import PIXEL_FIELDS, Header
from prewhiten.io.formats.values import grey
from prewhiten.io.lazy import FileArray, LazyArray
from prewhiten.io.limits import require_room
from prewhiten.io.stored import Stored

__all__ = ["images_of"]


@dataclass(frozen=True, eq=False)
class _LowBits(LazyArray):
    """The bits above BitsStored may hold anything, such as an overlay."""

    words: FileArray
    unused_bits: int

    def read_into(self, run: NDArray[Any], start: int) -> None:
        self.words.read_into(run, start)
        if self.unused_bits:
            run <<= self.unused_bits
            run >>= self.unused_bits  # this extends any sign

    def load(self) -> NDArray[Any]:
        values = np.empty(self.shape, self.dtype)
        self.read_into(values.reshape(-1), 0)
        return values


def images_of(path: Path, header: Header, shape: tuple[int, int, int]) -> list[Stored]:
    """One for each frame, after any modality table."""
    name, plain = str(path), header.plain
    if plain is None:
        return [Stored.of(name, image) for image in _decoded(path, header.dataset, shape)]
    image, size = (shape[1:], plain.dtype), math.prod(shape[1:]) * plain.dtype.itemsize
    starts = range(plain.first_byte, plain.first_byte + shape[0] * size, size)
    frames = (FileArray(*image, path.absolute(), start) for start in starts)
    return [Stored(name, _LowBits(*image, frame, plain.unused_bits)) for frame in frames]


def _decoded(path: Path, dataset: Any, shape: tuple[int, int, int]) -> Any:
    if not dataset.file_meta.get("TransferSyntaxUID"):  # old files have no meta information
        dataset.file_meta.TransferSyntaxUID = {
            (True, True): uid.ImplicitVRLittleEndian,
            (False, True): uid.ExplicitVRLittleEndian,
            (False, False): uid.ExplicitVRBigEndian,
        }[dataset.original_encoding]
    syntax = dataset.file_meta.TransferSyntaxUID
    require_room(path, (*shape, dataset.SamplesPerPixel), -(-dataset.BitsAllocated // 8))
    try:
        values = pixel_array(dataset)
    except RuntimeError as error:
        if syntax not in uid.UncompressedTransferSyntaxes:
            _require_decoder(path, syntax, error)
        raise
    for field in PIXEL_FIELDS:  # the header outlives this call, and need not keep a second copy
        dataset.pop(field, None)
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        values = grey(str(path), apply_color_lut(values, dataset))
    elif dataset.SamplesPerPixel > 1:
        values = grey(str(path), values)
    images = values.reshape(shape)
    return apply_modality_lut(images, dataset) if dataset.get("ModalityLUTSequence") else images


def _require_decoder(path: Path, syntax: uid.UID, error: RuntimeError) -> None:
    if isinstance(error, NotImplementedError):
        raise InputError(
            f"{path} is encoded as '{syntax.name}', which pydicom cannot decode; "
            "export it uncompressed."
        ) from error
    if syntax != uid.RLELossless and "pylibjpeg" not in get_decoder(syntax).available_plugins:
        codec = "openjpeg" if syntax in uid.JPEG2000TransferSyntaxes else "libjpeg"
        raise InputError(
            f"{path} is compressed as '{syntax.name}', and no installed decoder can read it. "
            f"Install one with: pip install pylibjpeg pylibjpeg-{codec}"
        ) from error
