"""Checks of what a saved model holds. Each error says which part is wrong, and shows no id."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .rows import Rows

LARGEST = 1e150  # a product of two such numbers is still finite


def require(is_true: Any, otherwise: str) -> None:
    if not is_true:
        raise ValueError(otherwise)


def check_shape(name: str, array: Any, shape: tuple[int | None, ...], kinds: str = "iuf") -> None:
    """Refuse anything but an array of this shape and these kinds of dtype. None is any length."""
    require(isinstance(array, np.ndarray), f"{name} is no array")
    require(array.dtype.kind in kinds, f"{name} has the type {array.dtype}")
    has_shape = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(has_shape, f"{name} has the shape {array.shape}, where {shape} is needed")


def check_finite(name: str, values: Any) -> None:
    array = np.asarray(values)
    least, most = float(array.min(initial=0)), float(array.max(initial=0))
    require(-LARGEST <= least <= most <= LARGEST, f"{name} holds NaN or a number that is too large")


def check_numbers(name: str, array: Any, shape: tuple[int | None, ...]) -> None:
    check_shape(name, array, shape)
    check_finite(name, array)


def check_codes(name: str, codes: Any, length: int, n: int) -> None:
    """Refuse anything but so many whole numbers in range(n)."""
    check_shape(name, codes, (length,), "iu")
    is_in_range = not length or 0 <= codes.min() <= codes.max() < n
    require(is_in_range, f"{name} holds a number outside range({n})")


def check_columns(name: str, table: Mapping[Any, Any]) -> None:
    """Refuse a table whose columns differ in length."""
    shapes = {np.shape(column) for column in table.values()}
    are_alike = len(shapes) <= 1 and all(len(shape) == 1 for shape in shapes)
    require(are_alike, f"the columns of {name} differ in shape")


def open_rows(name: str, arguments: Any, n_rows: int, n_columns: int) -> Rows:
    """Return the Rows of these arguments, which must have this shape."""
    indptr, indices, values, width = arguments
    check_shape(f"the offsets of {name}", indptr, (n_rows + 1,), "iu")
    check_shape(f"the indices of {name}", indices, (None,), "iu")
    check_shape(f"the values of {name}", values, indices.shape)
    require(width == n_columns, f"{name} has {width} columns, where {n_columns} are needed")
    return Rows(indptr, indices, values, width)
