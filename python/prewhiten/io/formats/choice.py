"""Which array to read, where a file can hold several."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError

__all__ = ["pick", "pick_image", "require_unnamed", "source_text", "split_source"]

_MOST_LISTED = 30


def split_source(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split ``file.npz:name`` into the path and the name of an array in it."""
    if not os.fspath(source):  # as a Path, it would be the working folder
        raise InputError("A file's name is empty; give a path.")
    path, colon, wanted = os.fspath(source).rpartition(":")
    # Path.exists would raise for a name that is too long.
    if colon and not os.path.exists(source) and os.path.exists(path):  # noqa: PTH110
        return Path(path), wanted
    return Path(source), None


def source_text(path: Path, name: str) -> str:
    """``path:name`` as it would be typed."""
    return shlex.quote(f"{path}:{name}")


def require_unnamed(path: Path, wanted: str | None) -> None:
    if wanted is not None:
        raise InputError(f"{path} holds a single array; leave out ':{wanted}'.")


def pick(path: Path, shapes: Mapping[str, Sequence[int]], wanted: str | None) -> str:
    """The name of the only array, or of the wanted one."""
    if not shapes:
        raise InputError(f"{path} holds no image data; give a file with an array of numbers in it.")
    first = next(iter(shapes))
    if wanted is None and len(shapes) == 1:
        return first
    if wanted is not None and wanted in shapes:
        return wanted
    problem = f"holds {len(shapes)} arrays" if wanted is None else f"has no array {wanted!r}"
    raise InputError(
        f"{path} {problem}. Pick one of {_listing(shapes)} by its name, "
        f"as in {source_text(path, first)}"
    )


def pick_image(path: Path, shapes: Mapping[str, Sequence[int]], wanted: str | None) -> str:
    """As `pick`, but numbers and lists beside images, such as a dose, are read only by name."""
    images = {name: shape for name, shape in shapes.items() if sum(n > 1 for n in shape) > 1}
    return pick(path, images if images and wanted not in shapes else shapes, wanted)


def _listing(shapes: Mapping[str, Sequence[int]]) -> str:
    texts = {name: shape_text(shape) for name, shape in list(shapes.items())[:_MOST_LISTED]}
    more = f" and {len(shapes) - len(texts)} more" * (len(shapes) > len(texts))
    if len(texts) > 1 and len(alike := set(texts.values())) == 1:
        return f"{', '.join(texts)} (each {alike.pop()}){more}"
    return ", ".join(f"{name} ({text})" for name, text in texts.items()) + more
