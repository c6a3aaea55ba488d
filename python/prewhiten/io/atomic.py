"""Output that appears whole or not at all, and never in place of an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prewhiten.errors import InputError
from prewhiten.io.formats import has_known_suffix
from prewhiten.io.sources import split_source

__all__ = ["require_writable", "staged_file", "staged_folder"]


def require_writable(
    path: str | os.PathLike[str], inputs: Iterable[object] = (), *, is_folder: bool = False
) -> None:
    """Try the output before long work, and leave no trace that a killed process would keep."""
    target = Path(path)
    with _reporting(path), suppress(_TrialOverError):
        if not is_folder:
            _require_replaceable(target, inputs)
        with _staging(target if is_folder else target.resolve().parent, ()):
            raise _TrialOverError


class _TrialOverError(Exception):
    """Ends a staging as a failure does."""


@contextmanager
def staged_folder(folder: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` if the block ends without error.

    Otherwise `folder` stays as it was, or is not made. Paths among `inputs` are protected.
    """
    with _reporting(folder), _staging(Path(folder), inputs) as scratch:
        yield scratch


@contextmanager
def staged_file(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block ends without error."""
    target = Path(path)
    with _reporting(path):
        _require_replaceable(target, inputs)
        real = target.resolve()  # a link stays, and the file behind it is replaced
        with _staging(real.parent, ()) as scratch:
            yield scratch / target.name
            (scratch / target.name).rename(scratch / real.name)


@contextmanager
def _reporting(output: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"{output} cannot be written ({cause or error}); choose another place."
        ) from error


@contextmanager
def _staging(folder: Path, inputs: Iterable[object]) -> Iterator[Path]:
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".prewhiten-", dir=folder) as scratch:
            yield Path(scratch)
            _publish(sorted(Path(scratch).iterdir()), folder, list(inputs))
    except BaseException:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        raise


def _publish(files: list[Path], folder: Path, inputs: list[object]) -> None:
    for file in files:
        _require_replaceable(folder / file.name, inputs)
        with file.open("rb") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(folder / file.name, file)  # a private file stays private
    for file in files:
        file.replace(folder / file.name)


def _require_replaceable(target: Path, inputs: Iterable[object]) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is a folder or a device, not a file; choose another name.")
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        path = split_source(source)[0]
        if _is_same(target, path):
            raise InputError(f"{target} is also an input; choose another name for the output.")
        if path.is_dir() and has_known_suffix(target) and _is_same(target.parent, path):
            raise InputError(
                f"{target} would lie among the cases in {path}, and be read as one of them; "
                "choose another folder for the output."
            )


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)
