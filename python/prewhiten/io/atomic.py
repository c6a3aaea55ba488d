"""Output that appears whole or not at all, and never in place of an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from prewhiten.errors import InputError
from prewhiten.io.formats import has_known_suffix, is_dicom
from prewhiten.io.formats.choice import split_source
from prewhiten.io.scratch import publish, require_space, scratch_for, side_files

__all__ = [
    "input_paths",
    "require_writable",
    "require_writable_folder",
    "staged_file",
    "staged_folder",
]

Place = str | os.PathLike[str]


def input_paths(*sources: object) -> list[str]:
    """Those that name files, to be protected later from whatever the working folder is then."""
    return [str(Path(one).absolute()) for one in sources if isinstance(one, str | os.PathLike)]


def require_writable(path: Place, inputs: Iterable[object] = ()) -> None:
    """Try an output file before long work. This leaves nothing, and makes no folder."""
    with _reporting(path):
        _require_replaceable([Path(path)], inputs)
        _try_writing(_real(path).parent, _real(path).name)


def require_writable_folder(
    folder: Place, names: Iterable[str] = (), inputs: Iterable[object] = ()
) -> None:
    """Likewise for a folder, and for those of its files whose `names` are known beforehand."""
    with _reporting(folder):
        _require_replaceable([Path(folder, name) for name in names], inputs)
        _try_writing(_real(folder), "trial")


@contextmanager
def staged_folder(folder: Place, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` if the block ends without error.

    Otherwise `folder` stays as it was, or is not made. Paths among `inputs` are protected.
    """
    real = _real(folder)
    with _reporting(folder), scratch_for(real) as scratch:
        yield scratch
        _require_replaceable([Path(folder, file.name) for file in scratch.iterdir()], inputs)
        publish(scratch, real)


@contextmanager
def staged_file(path: Place, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block ends without error."""
    target, real = Path(path), _real(path)  # a link stays, and the file behind it is replaced
    with _reporting(path):
        _require_replaceable([target], inputs)
        with scratch_for(real.parent) as scratch:
            yield scratch / target.name
            (scratch / target.name).rename(scratch / real.name)
            publish(scratch, real.parent)


def _real(path: Place) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve has no OSError for a loop of links


def _try_writing(folder: Path, name: str) -> None:
    with scratch_for(folder) as scratch:
        mirror = scratch / folder.relative_to(scratch.parent)  # the folders that are yet to be made
        mirror.mkdir(parents=True, exist_ok=True)
        require_space(mirror / name)


@contextmanager
def _reporting(output: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_blocked = isinstance(error, FileExistsError | NotADirectoryError)
        cause = "a file is in the way" if is_blocked else error.strerror or error
        raise InputError(f"{output} cannot be written ({cause}); choose another place.") from error


def _require_replaceable(targets: list[Path], inputs: Iterable[object]) -> None:
    paths = [split_source(one)[0] for one in inputs if isinstance(one, str | os.PathLike)]
    folders = [*filter(os.path.isdir, paths)]
    for target in filter(has_known_suffix, targets):
        for folder in folders:
            if _identity(folder) in (_identity(target.parent), _identity(_real(target).parent)):
                raise InputError(
                    f"{target} would lie among the cases in {folder}, and be read as one of them; "
                    "choose another folder for the output."
                )

    existing = [*filter(Path.exists, targets), *chain(*map(side_files, targets))]
    given = {*map(_identity, paths)}
    # A folder's cases may be links to files elsewhere.
    cases = {_identity(path) for folder in folders if existing for path in folder.iterdir()}
    for target in existing:
        if not target.is_file():
            raise InputError(f"{target} is a folder or a device, not a file; choose another name.")
        identity = _identity(target)
        if identity in given or (
            identity in cases and (has_known_suffix(target) or is_dicom(target))
        ):
            raise InputError(f"{target} is also an input; choose another name for the output.")
        if not os.access(target, os.W_OK):  # renaming over it would succeed
            raise InputError(f"{target} is write-protected; remove it, or choose another name.")


def _identity(path: Path) -> tuple[int, int] | None:
    """What every link to a file has in common."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
