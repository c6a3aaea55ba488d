"""The hidden folder in which output is written, and moving that output into place."""

import fcntl
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

__all__ = ["publish", "require_space", "scratch_for", "side_files"]

# A GIS keeps a TIFF's statistics, overviews and mask in these. They override what the file holds.
_SIDE_SUFFIXES = ".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr"


@contextmanager
def scratch_for(folder: Path) -> Iterator[Path]:
    """Yield a new folder on the disk of `folder`, which need not exist yet.

    It is locked while in use, so one that is not locked was left by a killed process.
    """
    home = next(filter(os.path.lexists, (folder, *folder.parents)))
    # Other machines may not see the lock, so each clears only its own.
    prefix = f".prewhiten-{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"
    for other in home.glob(f"{prefix}*"):
        with suppress(OSError), _locked(other, os.O_RDONLY, wait=False):
            shutil.rmtree(other)
    with ExitStack() as locks:
        while True:
            scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
            with suppress(OSError):  # a file system without locks keeps its leftovers
                locks.enter_context(_locked(scratch, os.O_RDONLY))
            if scratch.exists():  # or else another writer cleared it before it was locked
                break
        try:
            yield scratch
        except OSError as error:
            if not error.errno:  # NumPy and GDAL do not pass on the system's reason
                for file in scratch.iterdir():
                    require_space(file)
            raise
        finally:
            # Not TemporaryDirectory, whose finalizer would also run when a forked child exits.
            shutil.rmtree(scratch, ignore_errors=True)


def require_space(file: Path, size: int = 1) -> None:
    """Raise the system's own error unless `file` could grow by `size` bytes."""
    with file.open("ab", buffering=0) as stream:
        end = stream.tell()
        if size > 1 and hasattr(os, "posix_fallocate"):  # macOS lacks it
            os.posix_fallocate(stream.fileno(), end, size)
        stream.write(b"\0")
        stream.truncate(end)


def side_files(file: Path) -> list[Path]:
    """The files that describe `file`, and would misdescribe whatever replaced it."""
    suffixes = _SIDE_SUFFIXES if file.suffix.lower() in (".tif", ".tiff") else ()
    return [*filter(Path.is_file, (Path(f"{file}{suffix}") for suffix in suffixes))]


def publish(scratch: Path, folder: Path) -> None:
    """Move the files of `scratch` into `folder`, once all of them are safely on disk."""
    # A page comes last, so a folder that has one is complete.
    files = sorted(scratch.iterdir(), key=lambda file: (file.suffix == ".html", file))
    for file in files:
        require_space(file)  # NumPy and GDAL ignore a failure to write their last buffer
        with file.open("rb") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(folder / file.name, file)  # a private file stays private
    folder.mkdir(parents=True, exist_ok=True)
    names = [file.name for file in files]
    outdated = [side.name for name in names for side in side_files(folder / name)]
    if len(files) == 1 and not outdated:
        files[0].replace(folder / files[0].name)
        return
    with _taking_turns(folder):
        _exchange(names, outdated, scratch, folder)


def _exchange(names: list[str], outdated: list[str], scratch: Path, folder: Path) -> None:
    """All old files leave before a new one comes, so that no moment has files of both runs.

    They wait in plain sight, where a process that is killed just now leaves them.
    """
    previous = folder / f"previous-{scratch.name.rpartition('-')[2]}"
    leaving = dict.fromkeys([*names[::-1], *outdated])
    moves = [(folder / name, previous / name) for name in leaving if os.path.lexists(folder / name)]
    moves += [(scratch / name, folder / name) for name in names]
    begun = []
    try:
        previous.mkdir()
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        with suppress(OSError):
            previous.rmdir()
        raise
    previous.replace(scratch / previous.name)  # to be removed with it


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Keep out other threads and processes that publish to `folder`."""
    path = folder / ".prewhiten-lock"
    with ExitStack() as locks:
        with suppress(OSError):  # a file system without locks
            # Each holder removes the file, so whoever waited for that one must lock the next.
            while not os.fstat(locks.enter_context(_locked(path, os.O_RDWR | os.O_CREAT))).st_nlink:
                locks.close()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path, flags: int, *, wait: bool = True) -> Iterator[int]:
    descriptor = os.open(path, flags | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        try:
            yield descriptor
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
    finally:
        os.close(descriptor)
