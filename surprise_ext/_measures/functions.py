"""The registry's measures as functions in Surprise's form, for `surprise_ext.similarities`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._core import checks
from .._core.parallel import Workers, thread_count
from .._core.ratings import check_values, merge_repeats, warn_of_repeats
from .._core.rows import flatten
from .options import parse_sim_options
from .profiles import Profiles
from .registry import MEASURES
from .storage import OnDemandSimilarities, empty_dense

Yr = Mapping[Any, Iterable[tuple[int, float]]]


def _matrix(n_x: int, yr: Yr, rating_scale: Any, sim_options: dict[str, Any]) -> np.ndarray:
    options = parse_sim_options(sim_options)
    matrix = empty_dense(checks.whole_number("n_x", n_x, 0))
    if not isinstance(yr, Mapping):
        raise TypeError(f"yr is a {type(yr).__name__}. Give a dict of y: [(x, rating), ...].")
    rows = flatten([pairs for pairs in map(list, yr.values()) if pairs], len(matrix))
    check_values(rows, lambda y, x: f"x={x} for y={[key for key in yr if yr[key]][y]!r}")
    merged = merge_repeats(rows)
    if n_repeats := len(rows.values) - len(merged.values):
        warn_of_repeats(n_repeats)
    if not merged.n_rows:
        return np.eye(len(matrix))

    if rating_scale is None:
        rating_scale = merged.values.min(), merged.values.max()
    xr = merged.transpose()
    profiles = Profiles(xr, xr, checks.scale("rating_scale", rating_scale))
    return OnDemandSimilarities(profiles, options)._fill(matrix, Workers(thread_count(None)))


def ratio_sparse(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, overlap_weight: float = 0.5
) -> np.ndarray:
    options = {"min_support": min_support, "overlap_weight": overlap_weight}
    return _matrix(n_x, yr, rating_scale, {"name": "ratio_sparse", **options})


def _published(name: str) -> Callable[..., np.ndarray]:
    def plain(n_x: int, yr: Yr, min_support: int, rating_scale: Any = None) -> np.ndarray:
        return _matrix(n_x, yr, rating_scale, {"name": name, "min_support": min_support})

    function: Any = ratio_sparse if name == "ratio_sparse" else plain
    function.__module__ = "surprise_ext.similarities"  # where pickle will look for it
    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{MEASURES[name].summary}.\n\n"
        "Returns the n_x by n_x matrix. `yr` maps each y to its (x, rating) pairs, and pairs with\n"
        "fewer than `min_support` co-ratings get 0. `rating_scale` defaults to the ratings' range."
    )
    return function


FUNCTIONS = {name: _published(name) for name, m in MEASURES.items() if not m.needs_baselines}
