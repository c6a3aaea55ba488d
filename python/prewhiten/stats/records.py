"""Results as plain values that strict JSON can hold."""

import math
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

__all__ = ["json_fields"]


def json_fields(result: DataclassInstance) -> dict[str, Any]:
    """Every field but the arrays. Intervals become lists; NaN and infinity become None."""
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    return {
        name: _plain(value) for name, value in values.items() if not isinstance(value, np.ndarray)
    }


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(limit) for limit in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
