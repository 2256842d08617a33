"""A measure of the user's own: a function like Surprise's, or a DataFrame labelled by raw id."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._core.checks import shown
from .._core.lazy import pd
from .._core.memory import empty_matrix
from .._data.ratings import Ratings
from .._data.trainset import lists_of
from .._kernels.similarities import One, PairLoop
from .._measures.options import Options


def custom_matrix(options: Options, ratings: Ratings) -> np.ndarray:
    """Return the matrix by inner id, as an array of our own. Row x holds x's view of the others."""
    raw_ids = ratings.ids(options.user_based).raw.tolist()
    n_x = len(raw_ids)
    sim = empty_matrix(
        n_x,
        n_x,
        "A function or a DataFrame as the measure needs dense storage, and a matrix",
        "Name a built-in measure, which can use storage='on_demand'.",
    )
    if isinstance(options.name, pd.DataFrame):
        _copy_frame(options.name, raw_ids, sim)
        min_support = options.min_support
    else:
        _refuse_bare_formula(options)
        yr = dict(lists_of(ratings.yr(options.user_based)))
        _copy_result(options.name(n_x, yr, options.min_support), options.label, sim)
        min_support = 0  # the function's own job

    for x, row in enumerate(sim):
        if not np.isfinite(row).all():
            other = np.isfinite(row).argmin()
            raise ValueError(
                f"The similarity of {shown(raw_ids[x])} and {shown(raw_ids[other])} is "
                f"{row[other]}. Every similarity must be a finite number; use 0 for an unknown one."
            )
    if min_support or options.discounts_small_overlaps:
        kernel = One(ratings.sorted_xr(options.user_based))
        factors = PairLoop(kernel, min_support, options.shrinkage, options.significance)
        for x in range(n_x):
            sim[x] *= factors.row(x)
    return sim


def _refuse_bare_formula(options: Options) -> None:
    with suppress(ValueError):  # a compiled function may not tell its arguments
        parameters = inspect.signature(options.name).parameters
        takes_one = len(parameters) == 1 and not str(*parameters.values()).startswith("*")
        if takes_one or list(parameters)[:1] == ["pair"]:
            raise TypeError(
                f"The measure {options.label} takes a pair, so it is a formula. Write @formula "
                "above it, after: from surprise_ext import formula"
            )


def _copy_result(result: Any, label: str, sim: np.ndarray) -> None:
    matrix = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
    if matrix.shape != sim.shape or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"The measure {label} returned a {type(result).__name__} of shape {matrix.shape} and "
            f"dtype {matrix.dtype}. It must return real numbers in the shape {sim.shape}."
        )
    sim[:] = matrix


def _copy_frame(frame: pd.DataFrame, raw_ids: Sequence[Any], sim: np.ndarray) -> None:
    if frame.shape[0] != frame.shape[1]:
        raise ValueError(
            f"The similarity DataFrame has shape {frame.shape}. It must be square, with the same "
            "raw ids as its index and its columns."
        )
    rows, columns = _find(raw_ids, frame.index, "index"), _find(raw_ids, frame.columns, "columns")
    try:
        values = frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The similarity DataFrame must hold only numbers: {error}") from None
    for x, row in enumerate(rows):
        sim[x] = values[row, columns]


def _find(raw_ids: Sequence[Any], labels: pd.Index, axis: str) -> np.ndarray:
    """Return the place of each raw id among a frame's labels."""
    if not labels.is_unique:
        raise ValueError(
            f"The id {labels[labels.duplicated()].tolist()[0]!r} stands twice in the similarity "
            f"DataFrame's {axis}. Give each id once."
        )
    place_of = {label: place for place, label in enumerate(labels)}
    if missing := [raw_id for raw_id in raw_ids if raw_id not in place_of]:
        alike = [label for label in place_of if str(label) == str(missing[0])]
        hint = f" It has {alike[0]!r}, of another type." if alike else ""
        raise ValueError(
            f"The id {shown(missing[0])} is missing from the similarity DataFrame's {axis} "
            f"({len(missing):,} missing in all).{hint} Label it with every raw id of the trainset."
        )
    return np.array([place_of[raw_id] for raw_id in raw_ids])
