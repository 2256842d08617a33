"""The way up from older save formats.

To change what a saved state holds, raise FORMAT_VERSION, add a step here, and add a file to
tests/saved. docs/architecture.md lists the fields of the current format.
"""

from __future__ import annotations

from datetime import date
from pickle import UnpicklingError
from typing import Any

import numpy as np

from ._core.lazy import pd
from ._core.tuples import flatten

FORMAT_VERSION = 5

# The arguments that a class has gained, with the value that leaves an older object as it was.
_TERMS = ["again", "bestsellers", "order", "content"]
_GAINED: dict[str, dict[str, Any]] = {
    "KNNRidge": dict.fromkeys([*_TERMS, "features", "cart_again", "cart_bestsellers"])
    | {"include_seen": False, "curves": False},
    "KNNBlend": {"times": False},
    "TimeSplit": {"at": None},
    "BaseSearchCV": {"threshold": None, "include_seen": False, "_is_quiet": False, "_seed": None},
}
_FIRST_SETTINGS = ["reg", "reg_scale", "activity", "popularity", "rank", "broad"]
_IGNORE_OVERLAP = ["cosine", "msd", "pearson", "adjusted_cosine", "constrained_pearson"]
_IGNORE_OVERLAP += ["variance_weighted_pearson", "spearman"]
_KNN_VALUES = ["n_x", "n_y", "xr", "yr", "bu", "bi", "bx", "by", "means", "sigmas", "overall_sigma"]
_MOST_UNNAMED = 10**6

# The forms of values that only the model file of format 4 has. A date without a time was a `date`.
EARLIER_FORMS: dict[str, Any] = {
    "scalar": lambda array: array[0],
    "date": lambda text: date.fromisoformat(text) if len(text) == 10 else pd.Timestamp(text),
    "period": lambda text: pd.Timedelta(text),
}


class NewerFormatError(UnpicklingError, ValueError):
    pass


def refuse_newer(version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model was saved in format version {version}, by a newer surprise-ext. This one "
            f"reads up to version {FORMAT_VERSION}. Upgrade surprise-ext to open it."
        )


def with_all_arguments(state: dict[str, Any], cls: type) -> dict[str, Any]:
    """Return an object's attributes, with those that its class has gained since it was saved."""
    for base in cls.__mro__:
        state = _GAINED.get(base.__name__, {}) | state
    return state


def upgraded(state: dict[str, Any], cls: type) -> dict[str, Any]:
    """Return the state of a model of this class, in the current format."""
    state = with_all_arguments(state, cls)
    refuse_newer(version := state.pop("_format_version"))
    if version == 1:
        state = _auto_from_1(state) if "_rater" in state else _knn_from_1(state)
    if version <= 2 and state["_fit"]:
        state = _from_2(state)
    if version <= 3:
        state = _from_3(state)
    if version <= 4:
        state = _from_4(state)
        if "damping" in state and not cls.__module__.startswith("surprise_ext."):
            added = ("damping", "n_threads", "threshold")  # these attributes were always ours
            state["_added_settings_"] = {name: state.get(name) for name in added}
    return state


def upgraded_ratings(plain: dict[str, Any]) -> dict[str, Any]:
    """Bring saved ratings up to date. It works in place, since several models may share them."""
    if "schema" not in plain:
        events = plain.pop("events", None)
        plain["schema"] = {"kind": "events", "weights": events.pop("weights")} if events else {}
        plain["schema"]["is_scale_found"] = True
        plain["source"] = None if events is None else events | {"quantities": None, "labels": {}}
        plain["zone"] = plain["day_form"] = None
        for part in filter(None, (plain, plain["source"])):
            if part["times"] is not None and part["times"].dtype.kind in "iu":
                part["times"] = part["times"].astype(np.int64)
    if "feedback" not in plain["schema"] and plain["schema"].get("duplicates") == "mean":
        plain["schema"]["duplicates"] = None  # it was the default, under which updates replaced
    if "unnamed" not in plain:
        sides = zip(("users", "items"), ("us", "its"), plain["shape"], strict=True)
        plain["unnamed"] = tuple(
            _find_unnamed(plain[ids], plain[column], n, plain["ir"] is not None)
            for ids, column, n in sides
        )
    return plain


def _find_unnamed(
    inner_of: dict[Any, int], rated: np.ndarray, n: int, is_of_trainset: bool
) -> np.ndarray:
    """Return the inner ids without a raw id, as far as a Trainset built by hand can explain them.

    Formats 1 to 4 did not list them. Any others are damage, for which the ratings are refused.
    """
    if not 0 <= n <= len(inner_of) + _MOST_UNNAMED:
        return np.empty(0, np.intp)
    unnamed = np.setdiff1d(np.arange(n), np.fromiter(inner_of.values(), np.intp))
    return unnamed if is_of_trainset or not len(unnamed) else np.setdiff1d(unnamed, rated)


def upgraded_table(plain: tuple[Any, ...]) -> tuple[Any, ...]:
    """Format 3 took a column of features as a vector if it held floats, and else as categories."""
    if len(plain) == 6:
        return plain
    kinds = {}
    for label, cells in zip(*plain[3:], strict=True):
        first = next((cell for cell in cells if np.ndim(cell) and len(cell)), [None])[0]
        is_float = cells.dtype.kind == "f" or isinstance(first, float | np.floating)
        if any(np.ndim(cell) or (cell is not None and cell == cell) for cell in cells):
            kinds[label] = "a vector" if is_float else "categories"
    if "a vector" not in kinds.values():
        kinds = dict.fromkeys(plain[3], "categories")
    return *plain, {"kinds": kinds}


def _from_4(state: dict[str, Any]) -> dict[str, Any]:
    """Format 5 leaves the name `_fit` to subclasses, and keeps SVD's `lr_all` and `reg_all`."""
    state.setdefault("threshold", None)  # only KNNRidge knew of dislikes
    state["_fit_"] = state.pop("_fit")
    if "lr_pu" in state:  # SVD or SVDpp
        state |= {"lr_all": state["lr_pu"], "reg_all": state["reg_pu"], "_own_rates_": []}
    return state


def _from_3(state: dict[str, Any]) -> dict[str, Any]:
    """Format 4 has other defaults, so an older model gets its own written out."""
    if "half_life" in state:  # KNNRidge
        state["cv"] = "random" if state["cv"] is None else state["cv"]
        if all(state[name] is not None for name in _FIRST_SETTINGS):
            state |= {name: 0 for name in ("bestsellers", "order") if state[name] is None}
    elif _ignores_overlap(state.get("sim_options", {})):  # its lists were not weighted by overlap
        state["sim_options"] = state["sim_options"] | {"significance": 0}
    if fit := state["_fit"]:
        if "solved" in fit:
            fit |= dict.fromkeys(["in_baskets", "next", "two_steps", "flow"])
            fit["params"] = fit["params"] | {"curves": False}
        for neighbors in filter(None, [fit.get("neighbors"), *fit["jaccard"]]):
            neighbors["list_graph"] = None
    return state


def _ignores_overlap(sim_options: dict[str, Any]) -> bool:
    name, has_discount = sim_options.get("name", "msd"), sim_options.get("significance")
    return isinstance(name, str) and name.lower() in _IGNORE_OVERLAP and not has_discount


def _from_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 3 adds fields. Their values here leave every result as it was."""
    fit = dict(state["_fit"])
    if "solved" in fit:  # KNNRidge
        further = dict.fromkeys(_TERMS, 0)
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


def _knn_from_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 is the model's attributes, with Surprise's Trainset among them."""
    if state.get("trainset") is None:
        return {**state, "_fit": None}
    trainset, user_based = state.pop("trainset"), bool(state["sim_options"]["user_based"])
    values = {name: state.pop(name) for name in _KNN_VALUES if name in state}
    for name in ("xr", "yr"):
        if values.get(name) is trainset.ur or values.get(name) is trainset.ir:
            del values[name]
    if (flat := state.pop("_flat", None)) is not None:
        values["flat"] = flat

    ratings, options = _ratings_from_1(trainset), state.pop("_options", None)
    baselines = None
    if options and options["name"] == "pearson_baseline":
        bx, by = (values[name].copy() for name in ("bu", "bi")[:: 1 if user_based else -1])
        baselines = np.mean(ratings["values"]), bx, by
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
        "ratings": ratings,
        "trainset": trainset,
        "jaccard": [],
        "user_based": user_based,
        "known_without_ratings": tuple(
            frozenset(x for x, pairs in lists.items() if not pairs)
            for lists in (trainset.ur, trainset.ir)
        ),
        "neighbors": neighbors if sim is not None or on_demand else None,
        "values": values,
        "yr": None,
        "trials": {},
    }
    return {**state, "_fit": fit}


def _ratings_from_1(trainset: Any) -> dict[str, Any]:
    ur = flatten([trainset.ur.get(u, ()) for u in range(trainset.n_users)], trainset.n_items)
    ir = flatten([trainset.ir.get(i, ()) for i in range(trainset.n_items)], trainset.n_users)
    plain: dict[str, Any] = {
        "us": ur.owners(),
        "its": ur.indices,
        "values": ur.values,
        "times": None,
    }
    plain |= {"users": dict(trainset._raw2inner_id_users), "shape": (ur.n_rows, ir.n_rows)}
    plain |= {"items": dict(trainset._raw2inner_id_items), "ir": ir.arguments()}
    return plain | {"scale": tuple(map(float, trainset.rating_scale))}


def _auto_from_1(state: dict[str, Any]) -> dict[str, Any]:
    """It held two models, which have been upgraded by now: one for ratings and one for lists."""
    rater, ranker, trials = state.pop("_rater"), state.pop("_ranker"), state.pop("_trials", {})
    state = {name: state[name] for name in state if name not in ("trainset", "bu", "bi")}
    if rater is None:
        return {**state, "_fit": None}
    fit = rater._fit_.to_plain() | {"trainset": rater.trainset, "trials": trials}
    if ranker is not None:
        fit["jaccard"] = [ranker._fit_.neighbors.to_plain()]
    return {**state, "k": rater.k, "min_k": rater.min_k, "damping": rater.damping, "_fit": fit}
