"""A measure's whole matrix, from ratings in the form that Surprise's similarity functions take."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._core import checks
from .._core.parallel import Workers, thread_count
from .._core.tuples import flatten
from .._data.cleaning import check_values, merged_rows, warn_of_repeats
from .kernel_rows import built_in_rows
from .options import parse_sim_options
from .profiles import Baselines, Profiles
from .storage import empty_dense

Yr = Mapping[Any, Iterable[tuple[int, float]]]


def matrix_of(
    name: str,
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any,
    own: Mapping[str, Any] | None = None,
    baselines: tuple[float, Any, Any] | None = None,
    /,
    *,
    shrinkage: float = 0,
    significance: float = 0,
) -> np.ndarray:
    shared = {"min_support": min_support, "shrinkage": shrinkage, "significance": significance}
    options = parse_sim_options({"name": name, **shared, **(own or {})})
    matrix = empty_dense(checks.whole_number("n_x", n_x, 0))
    if not isinstance(yr, Mapping):
        raise TypeError(f"yr is a {type(yr).__name__}. Give a dict of y: [(x, rating), ...].")
    lists = {y: listed for y, pairs in yr.items() if (listed := list(pairs))}
    ys, rows = list(lists), flatten(lists.values(), len(matrix))
    check_values(rows.values, lambda at: f"x={rows.indices[at]} for y={ys[rows.owners()[at]]!r}")
    if n_repeats := rows.n_repeats():
        warn_of_repeats(n_repeats)
        rows = merged_rows(rows)
    if not ys:
        return np.eye(len(matrix))

    if rating_scale is None:
        rating_scale = rows.values.min(), rows.values.max()
    xr, scale = rows.transpose(), checks.scale("rating_scale", rating_scale)
    profiles = Profiles(xr, xr, scale, baselines and _checked(baselines, len(matrix), ys))
    return built_in_rows(profiles, options)._fill(matrix, Workers(thread_count(None)))


def _checked(baselines: tuple[float, Any, Any], n_x: int, ys: list[Any]) -> Baselines:
    def of(name: str, biases: Any, ids: Any) -> np.ndarray:
        biases, ids = np.asarray(biases, np.float64), np.asarray(ids)
        has_all = (
            ids.dtype.kind in "iu" and biases.ndim == 1 and 0 <= min(ids) <= max(ids) < len(biases)
        )
        if not (has_all and np.isfinite(biases[ids]).all()):
            raise ValueError(
                f"{name}={checks.shown(biases)} is not valid: give one finite number for each "
                f"inner id of a{'n' * (name[0] == 'x')} {name[0]}."
            )
        return biases[ids]

    mean = checks.number("global_mean", baselines[0], -np.inf)
    return mean, of("x_biases", baselines[1], range(n_x)), of("y_biases", baselines[2], ys)
