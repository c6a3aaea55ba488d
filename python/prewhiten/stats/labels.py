"""Turns the labels that a caller gives for groups and objects into a `Design`."""

from collections.abc import Collection, Hashable, Mapping, Set
from typing import TypeGuard

import numpy as np

from prewhiten.arrays import Indices
from prewhiten.errors import InputError
from prewhiten.stats.design import Design, Grouping

__all__ = ["Groups", "Labels", "design_from_labels"]

Labels = Collection[Hashable]
Groups = Labels | tuple[Labels, Labels]


def design_from_labels(
    absent_count: int, present_count: int, groups: Groups | None, objects: Labels | None
) -> Design:
    """Check the labels against the number of scores in each class. `roc` lists their forms."""
    if groups is None:
        numbers = np.arange(absent_count + present_count)
    else:
        numbers = _numbered(_label_each_score(groups, absent_count, present_count), "groups")
    grouping = Grouping(numbers[:absent_count], numbers[absent_count:], int(numbers.max()) + 1)
    for name, count in zip(("absent", "present"), grouping.class_counts, strict=True):
        if count < 2:
            raise InputError(
                f"The {name} scores are all in one group; give at least two groups in each "
                "class, or no groups if the scores are independent."
            )
    crossed = None if objects is None else _object_grouping(objects, present_count)
    return Design(grouping, crossed, grouped=groups is not None)


def _label_each_score(groups: Groups, absent_count: int, present_count: int) -> list[Hashable]:
    if isinstance(groups, tuple) and len(groups) == 2 and all(map(_is_sequence, groups)):
        absent, present = (_as_list(labels, "groups") for labels in groups)
        if (len(absent), len(present)) == (absent_count, present_count):
            return absent + present
        given = f"{len(absent)} absent and {len(present)} present labels"
    else:
        labels = _as_list(groups, "groups")
        if len(labels) == absent_count + present_count:
            return labels
        if len(labels) == absent_count == present_count:
            return labels + labels
        given = f"{len(labels)} labels"
    raise InputError(
        f"groups has {given} for {absent_count} absent and {present_count} present scores; give "
        "a label for each pair (if the classes are equally long), a label for each score "
        "(absent first), or a tuple (absent_labels, present_labels)."
    )


def _object_grouping(objects: Labels, present_count: int) -> Grouping | None:
    labels = _as_list(objects, "objects")
    if len(labels) != present_count:
        raise InputError(
            f"objects has {len(labels)} labels for {present_count} present scores; "
            "give one for each present score."
        )
    numbers = _numbered(labels, "objects")
    count = int(numbers.max()) + 1
    return Grouping(None, numbers, count) if count > 1 else None  # a lone object is not random


def _is_sequence(labels: object) -> TypeGuard[Labels]:
    if isinstance(labels, np.ndarray):
        return labels.ndim > 0
    return isinstance(labels, Collection) and not isinstance(labels, str | bytes | Set | Mapping)


def _as_list(labels: object, name: str) -> list[Hashable]:
    if not _is_sequence(labels):
        raise InputError(f"{name} is {labels!r:.60}; give a list or an array of labels.")
    return list(labels.tolist() if isinstance(labels, np.ndarray) else labels)


def _numbered(labels: list[Hashable], name: str) -> Indices:
    """Number the distinct labels from zero, in order of first appearance."""
    try:
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    except TypeError as error:
        raise InputError(
            f"{name} holds something that cannot be a label ({error}); "
            "give a 1-D array of numbers or strings."
        ) from error
    for label in numbers:
        if label is None or (isinstance(label, float | np.floating) and np.isnan(label)):
            raise InputError(
                f"{name} holds {label} at index {labels.index(label)}; give every case a label."
            )
    return np.fromiter(map(numbers.__getitem__, labels), np.intp, len(labels))
