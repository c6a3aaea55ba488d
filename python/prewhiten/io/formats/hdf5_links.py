"""Following the links of an HDF5 file, but never out of its folder as the library would."""

from pathlib import Path
from typing import Any

import h5py

from prewhiten.errors import InputError
from prewhiten.io.limits import beside

__all__ = ["member", "source_files"]

_MOST_LINKS = 16  # in a row, as in the library


def member(group: Any, name: str, depth: int = 0) -> Any:
    """As ``group.get(name)``."""
    if depth > _MOST_LINKS:
        raise ValueError("its links run in a circle")
    item = group.file if name.startswith("/") else group
    for step in (step for step in name.split("/") if step not in ("", ".")):
        link = item.get(step, getlink=True) if isinstance(item, h5py.Group) else None
        if link is None:
            return None
        if isinstance(link, h5py.ExternalLink):
            item = member(_other(item, link.filename), link.path, depth + 1)
        elif isinstance(link, h5py.SoftLink):
            item = member(item, link.path, depth + 1)
        else:
            item = item[step]
    if isinstance(item, h5py.Dataset):
        source_files(item, depth)
    return item


def source_files(dataset: Any, depth: int = 0) -> set[Path]:
    """The files that hold a dataset's values. The library gives zeros for a source that is lost."""
    home = Path(dataset.file.filename)
    if dataset.external:  # the library looks for them in the working folder
        raise InputError(
            f"{home} keeps the values of {dataset.name} in raw files, which are never read; "
            "save them in the file itself."
        )
    files = {home}
    if dataset.is_virtual:
        layout = dataset.id.get_create_plist()
        for index in range(layout.get_virtual_count()):
            file, name = layout.get_virtual_filename(index), layout.get_virtual_dsetname(index)
            if "%" in file + name:  # a pattern, which stands for names that were not checked
                raise ValueError(f"{dataset.name} is made from numbered datasets")
            source = member(dataset.file if file == "." else _other(dataset, file), name, depth + 1)
            if not isinstance(source, h5py.Dataset):
                raise ValueError(f"{dataset.name} is made from {file}:{name}, which is missing")
            files |= source_files(source, depth + 1)
    return files


def _other(item: Any, name: str) -> Any:
    """The file stays open as long as something in it is in use."""
    home, other = Path(item.file.filename), Path(name)
    if other.is_absolute() and not other.exists():  # moved; the library too looks by name alone
        name = other.name
    elif not (home.parent / other).exists() and other.exists():  # and in the working folder
        name = str(other.absolute())
    return h5py.File(beside(home, name), "r")
