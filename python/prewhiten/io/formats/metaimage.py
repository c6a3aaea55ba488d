"""MetaImage: an .mhd header with its data files, or both in one .mha file."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import SimpleITK

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.failures import require_room
from prewhiten.io.formats.values import grey, scaled, shape_from_xy
from prewhiten.io.stored import Stored

__all__ = ["read"]

_itk: Any = SimpleITK  # its functions have no annotations


def read(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    if str(path) != str(path).encode(errors="replace").decode():  # SimpleITK would crash
        raise InputError(f"{path} has a name that is not UTF-8, which SimpleITK needs; rename it.")
    fields, listed, header_bytes = _header(path)
    sizes = [int(size) for size in fields["DimSize"].split()][: int(fields["NDims"])]
    require_room(sizes, 1)
    files = _data_files(path, fields["ElementDataFile"], listed, sizes)
    with _complaints_raised():
        image = _itk.ReadImage(str(path), imageIO="MetaImageIO")
    values = _itk.GetArrayFromImage(image)
    if fields.get("CompressedData", "").startswith(("T", "t", "1")):
        start = max(int(fields.get("HeaderSize", 0)), 0) if files else header_bytes
        _require_whole_streams(files or [path], start, values.nbytes)
    if image.GetNumberOfComponentsPerPixel() > 1:
        values = grey(name, values)
    return scaled(
        Stored.of(name, values.reshape(shape_from_xy(image.GetSize()))),
        float(fields.get("ElementToIntensityFunctionSlope", 1)),
        float(fields.get("ElementToIntensityFunctionOffset", 0)),
    )


def _header(path: Path) -> tuple[dict[str, str], list[str], int]:
    """The fields, any list of files below them, and where they end. ITK keeps these to itself."""
    fields = {}
    with path.open("rb") as stream:
        lines = (os.fsdecode(line).strip() for line in stream)
        for line in lines:
            key, _, value = (part.strip() for part in line.partition("="))
            fields[key] = value
            if key == "ElementDataFile" and {"NDims", "DimSize"} <= fields.keys():
                listed = [*filter(None, lines)] if value.startswith("LIST") else []
                return fields, listed, stream.tell()
    raise ValueError("it lacks NDims, DimSize or ElementDataFile")


def _data_files(path: Path, entry: str, listed: list[str], sizes: list[int]) -> list[Path]:
    """ITK leaves slices blank if the header names too few files, and does not name a lost one."""
    if entry.upper() == "LOCAL":
        return []
    if entry.startswith("LIST"):
        axes = int(entry.removeprefix("LIST").strip(" Dd") or len(sizes) - 1)
        names, needed = iter(listed), prod(sizes[axes:])
    elif "%" in entry:
        needed = sizes[-1]
        names = _numbered(entry, needed)
    else:
        names, needed = iter([entry]), 1
    files = []
    for count in range(needed):
        if (file := next(names, None)) is None:
            raise InputError(
                f"{path} names {count} data files, but its DimSize needs {needed}; correct it."
            )
        if not (path.parent / file).is_file():
            raise InputError(
                f"{path} keeps its values in {path.parent / file}, which does not exist; "
                "copy that file too, or correct ElementDataFile."
            )
        files.append(path.parent / file)
    return files


def _require_whole_streams(files: list[Path], start: int, size: int) -> None:
    """Where compressed data ends early or is damaged, ITK returns whatever was in memory."""
    zlib_or_gzip = 32 + zlib.MAX_WBITS
    found = sum(len(zlib.decompress(file.read_bytes()[start:], zlib_or_gzip)) for file in files)
    if found < size:
        raise EOFError(f"its header needs {size:,} bytes, and there are {found:,}")


def _numbered(entry: str, count: int) -> Iterator[str]:
    """The files of ``slice%03d.raw [first [last [step]]]``, with MetaIO's defaults."""
    pattern, *words = entry.rsplit(maxsplit=3)
    numbers = [int(word) for word in words]
    first = numbers[0] if numbers else 1
    last = numbers[1] if len(numbers) > 1 else first + count - 1
    step = numbers[2] if len(numbers) > 2 else (last - first) // count if numbers[1:] else 1
    if step < 1:
        raise ValueError("ElementDataFile needs a first number, a last one and a step above 0")
    return (pattern % number for number in range(first, last + 1, step))


@contextmanager
def _complaints_raised() -> Iterator[None]:
    """MetaIO tells the cause only to the C standard error."""
    with tempfile.TemporaryFile() as held:
        terminal, failure = os.dup(2), None
        try:
            os.dup2(held.fileno(), 2)
            yield
        except RuntimeError as error:
            failure = error
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
        held.seek(0)
        said = held.read().decode(errors="replace")
    if failure:
        raise ValueError(said or str(failure).splitlines()[-1]) from failure
