"""The save format, and the way up from older ones. docs/architecture.md lists its fields.

A saved model names its public class. The rest is arrays, built-in values and the user's own
objects, so that private modules are free to move. To change what a state holds, raise
FORMAT_VERSION, convert older states in `upgraded`, and add a file to tests/saved.
"""

from __future__ import annotations

from collections.abc import Callable
from pickle import UnpicklingError
from typing import Any

import numpy as np

from .._core.lazy import is_frame, pd
from .._data.ids import index_of
from .._data.trainset import flattened, known_without_ratings, ratings_to_plain
from .fitted import FittedAttribute

FORMAT_VERSION = 3
TABLE = "surprise-ext table"  # the first entry of a saved DataFrame


class NewerFormatError(UnpicklingError, ValueError):
    pass


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state as it is saved."""
    return {**_with_features(state, _plain_table, {}), "_format_version": FORMAT_VERSION}


def _with_features(state: Any, convert: Callable[[Any], Any], done: dict[int, Any]) -> Any:
    """Return nested dicts with each entry "features" converted. A dict without any is kept.

    A pickled DataFrame may not open with another pandas, so it is saved as arrays.
    """
    if type(state) is not dict or id(state) in done:
        return done.get(id(state), state)
    done[id(state)], changed = state, {}
    for key, value in state.items():
        if type(key) is str and key == "features":
            new = done.setdefault(id(value), convert(value))
        else:
            new = _with_features(value, convert, done)
        if new is not value:
            changed[key] = new
    done[id(state)] = state | changed if changed else state
    return done[id(state)]


def _plain_table(table: Any) -> Any:
    """Return a DataFrame as a tuple of its labels and its columns' arrays."""
    if not is_frame(table) or table.index.nlevels > 1:
        return table

    def as_array(column: Any) -> np.ndarray:
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy()
        if column.dtype.kind == "f":
            return column.to_numpy(float, na_value=np.nan)
        return column.astype(object).to_numpy(na_value=None)

    index, columns = table.index, [as_array(column) for _, column in table.items()]
    counts_rows = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    rows = len(index) if counts_rows else index.tolist()
    return TABLE, rows, index.name, list(table.columns), columns


def _table(plain: Any) -> Any:
    """Return the DataFrame of such a tuple."""
    if not (type(plain) is tuple and plain and type(plain[0]) is str and plain[0] == TABLE):
        return plain
    _, index, name, labels, columns = plain
    rows = pd.RangeIndex(index) if isinstance(index, int) else index_of(index)
    table = pd.DataFrame(
        {place: pd.Series(column, dtype=column.dtype) for place, column in enumerate(columns)}
    )
    return table.set_axis(labels, axis=1).set_axis(rows.rename(name))


def upgraded(state: dict[str, Any], cls: type) -> dict[str, Any]:
    """Return the state of a model of this class, in the current format."""
    state = dict(_with_features(state, _table, {}))
    version = state.pop("_format_version")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model was saved in format version {version}, by a newer surprise-ext. This one "
            f"reads up to version {FORMAT_VERSION}. Upgrade surprise-ext to open it."
        )
    if version == 1:
        state = _auto_from_1(state) if "_rater" in state else _knn_from_1(state, cls)
    return _from_2(state) if version <= 2 and state["_fit"] else state


def _from_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 3 adds fields. Their values here leave every result as it was."""
    fit = dict(state["_fit"])
    if "solved" in fit:  # KNNRidge
        further = dict.fromkeys(["again", "bestsellers", "order", "content"], 0)
        fit |= {
            "params": fit["params"] | further | {"include_seen": False},
            "following": None,
            "alike": None,
        }
    elif "parts" in fit:  # KNNBlend
        fit["time_weights"] = np.empty(0)
    else:
        fit.setdefault("bsl_options", dict(state.get("bsl_options", {})))
    return state | {"_fit": fit}


def _knn_from_1(state: dict[str, Any], cls: type) -> dict[str, Any]:
    """Format 1 is the model's attributes, with Surprise's Trainset among them."""
    if state.get("trainset") is None:
        return {**state, "_fit": None}
    trainset, user_based = state.pop("trainset"), bool(state["sim_options"]["user_based"])
    names = [name for name in state if isinstance(getattr(cls, name, None), FittedAttribute)]
    values = {name: state.pop(name) for name in names}
    for name in ("xr", "yr"):
        if values.get(name) is trainset.ur or values.get(name) is trainset.ir:
            del values[name]
    if (flat := state.pop("_flat", None)) is not None:
        values["flat"] = flat

    ratings, options = flattened(trainset), state.pop("_options", None)
    baselines = None
    if options and options["name"] == "pearson_baseline":
        bx, by = (values[name].copy() for name in ("bu", "bi")[:: 1 if user_based else -1])
        baselines = ratings.mean, bx, by
    # A matrix is kept, since nothing tells whether it was edited.
    sim, on_demand = state.pop("sim", None), state.pop("_on_demand", None)
    neighbors = {
        "user_based": user_based,
        "options": options,
        "baselines": on_demand["baselines"] if on_demand else baselines,
        "sim": sim,
        "on_demand": None if options else on_demand,
        "graph": state.pop("_graph", None),
    }
    fit = {
        "ratings": ratings_to_plain(ratings),
        "trainset": trainset,
        "jaccard": [],
        "user_based": user_based,
        "known_without_ratings": known_without_ratings(trainset),
        "neighbors": neighbors if sim is not None or on_demand else None,
        "values": values,
        "yr": None,
        "trials": {},
    }
    return {**state, "_fit": fit}


def _auto_from_1(state: dict[str, Any]) -> dict[str, Any]:
    """It held two models, which have been upgraded by now: one for ratings and one for lists."""
    rater, ranker, trials = state.pop("_rater"), state.pop("_ranker"), state.pop("_trials", {})
    state = {name: state[name] for name in state if name not in ("trainset", "bu", "bi")}
    if rater is None:
        return {**state, "_fit": None}
    fit = rater._fit.to_plain() | {"trainset": rater.trainset, "trials": trials}
    if ranker is not None:
        fit["jaccard"] = [ranker._fit.neighbors.to_plain()]
    return {**state, "k": rater.k, "min_k": rater.min_k, "damping": rater.damping, "_fit": fit}
