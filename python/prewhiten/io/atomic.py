"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prewhiten.errors import InputError

__all__ = ["staged_file", "staged_folder"]


@contextmanager
def staged_folder(folder: str | os.PathLike[str], *, name: Path | None = None) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` if the block ends without error.

    Otherwise `folder` stays as it was, or is not made. Messages call the output `name`.
    """
    target, name = Path(folder), name or Path(folder)
    missing: list[Path] = []
    try:
        missing = [path for path in (target, *target.parents) if not path.exists()]
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".prewhiten-", dir=target) as scratch:
            yield Path(scratch)
            _publish(sorted(Path(scratch).iterdir()), target)
        missing = []
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"{name} cannot be written ({cause or error}); choose another place."
        ) from error
    finally:
        for path in missing:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def staged_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block ends without error."""
    target = Path(path)
    _require_replaceable(target)
    with staged_folder(target.parent, name=target) as scratch:
        yield scratch / target.name


def _require_replaceable(path: Path) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (never raise)
        raise InputError(f"{path} is a folder or a device, not a file; choose another name.")


def _publish(files: list[Path], folder: Path) -> None:
    for file in files:
        _require_replaceable(folder / file.name)
        with file.open("rb") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(folder / file.name, file)  # a private file stays private
    for file in files:
        file.replace(folder / file.name)
