"""Making data sparser, and scoring algorithms as it gets so."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
from surprise.utils import get_rng

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
from .._data.dataset import ArrayDataset, ratings_of
from .._data.feedback import AUTO
from .._judging.fold import Fold
from .._judging.plan import Plan
from ..datasets._load import as_dataset
from ..model_selection._folds import folds_of, splitter_for
from ._comparison import Algorithms, Comparison, entrants_of, has_k, parse_ks, several
from ._experiments import by_dataset

# The levels at which Feng et al. tested the ratio measure.
USUAL_SPARSITIES = (0.97, 0.975, 0.98, 0.985, 0.99, 0.995, 0.999)


class Grid:
    """A dataset's users x items grid. A repeated pair fills one cell, and is removed whole."""

    def __init__(self, data: Any) -> None:
        data = as_dataset(data)
        self.ratings, self.reader = ratings_of(data), data.reader
        if not len(self.ratings):
            raise ValueError("The Dataset has no ratings. Give it at least one.")
        self.size, self.n_filled = math.prod(self.ratings.shape), len(self.ratings)
        self.sparsity = 1 - self.n_filled / self.size

    def cells_at(self, sparsity: float) -> int:
        return round((1 - sparsity) * self.size)

    def allows(self, sparsity: float, least_cells: int) -> bool:
        return sparsity >= self.sparsity - 1e-12 and self.cells_at(sparsity) >= least_cells

    def check(self, sparsity: float, least_cells: int) -> None:
        if not self.allows(checks.number("sparsity", sparsity, 0, 1), least_cells):
            raise ValueError(
                f"sparsity={sparsity} cannot be reached. The data's own is {self.sparsity:.4f} "
                f"({self.sparsity:.2%}) and ratings can only be removed: give at least that, and "
                f"leave {least_cells} or more of its {self.size:,} cells filled."
            )

    def thinned(self, sparsity: float, random_state: Any) -> ArrayDataset:
        keep = get_rng(random_state).permutation(self.n_filled) < self.cells_at(sparsity)
        ratings = self.ratings.select(np.flatnonzero(keep)).renumbered()
        return ArrayDataset(ratings, copy.copy(self.reader))


def thin(data: Any, sparsity: float, random_state: Any = None) -> ArrayDataset:
    """Return a Dataset with ratings removed at random until this share of the grid is empty.

    The grid is that of the original users and items. Some may lose all their ratings, so the
    result's own grid can be smaller and less empty.

    Args:
        data: A Dataset, a DataFrame or a sparse matrix. It is left as it is.
        sparsity: From 0 to 1.
        random_state: Decides which ratings go.

    Raises:
        ValueError: If the data is sparser than that already, or no rating would be left.

    >>> from surprise_ext.evaluation import thin
    >>> len(thin(ratings, 0.75, random_state=0).raw_ratings)
    5
    """
    grid = Grid(data)
    grid.check(sparsity, least_cells=1)
    return grid.thinned(sparsity, random_state)


def sweep(
    algos: Algorithms,
    data: Any,
    sparsities: Iterable[float | None] | Mapping[Hashable, Any] | None = None,
    ks: Iterable[int] | None = None,
    seeds: Iterable[int] | int = (0,),
    *,
    n_jobs: int | None = 1,
    verbose: bool = False,
    top_n: int | None = None,
    threshold: Any = AUTO,
) -> pd.DataFrame:
    """For each sparsity and seed: thin the data, hold out a fifth, and score each algorithm.

    Ratings are split at random, and a log as in `compare`.
    An algorithm of ours is fitted once for all the ks (`KNNRidge` and a subclass for each). One
    that has no k scores the same at each.

    Args:
        algos: As in `compare`.
        data: As in `compare`; or a dict of names to data sets, as in `study`. Then `sparsities`
            and `threshold` may be dicts too, with one value for each data set.
        sparsities: By default those from 97% to 99.9% that the data allows; or, for sparser
            data, all, a half and a quarter of it. A level of None or 0 is the data as it is.
        ks: Numbers of neighbours. By default each algorithm's own.
        seeds: The seeds, or how many.
        n_jobs, verbose, top_n, threshold: As in `compare`.

    Returns:
        A row for each run: algorithm, sparsity, k, seed, rmse, mae, coverage and seconds. With
            a dict of data sets, a column dataset comes first.

    Raises:
        ValueError: For a sparsity that cannot be reached, or as `compare` does.

    >>> from surprise_ext.evaluation import sweep
    >>> sweep({"jaccard": model}, ratings, [None, 0.6])[["sparsity", "k", "mae"]].round(2)
       sparsity   k   mae
    0      0.45  40  1.92
    1      0.60  40  1.50
    """
    algos = entrants_of(algos, random_state=0)
    if not isinstance(seeds, Iterable):
        seeds = range(checks.whole_number("seeds", seeds, 1))
    seeds, ks = several("seeds", seeds), parse_ks(ks)
    for seed in seeds:
        checks.whole_number("seed", seed, 0)
    has_names = isinstance(data, Mapping) and not hasattr(data, "shape")  # a DOK matrix is a dict
    datasets = data if has_names else {"": data}
    if not datasets:
        raise ValueError("data is an empty dict. Give it data sets, such as {'demo': load_demo()}.")
    if not (sparsities is None or isinstance(sparsities, Mapping)):
        sparsities = several("sparsities", sparsities)  # an iterator could be read only once
    given_levels = by_dataset("sparsities", sparsities, datasets)
    thresholds = by_dataset("threshold", threshold, datasets)

    experiments = {}
    for name in datasets:  # so that a mistake in the last one shows before any work
        grid = Grid(datasets[name])
        levels = _checked_levels(grid, given_levels[name])
        plan = Plan(thresholds[name], top_n=top_n).for_data(grid.ratings.rows)
        experiments[name] = grid, levels, plan.resolved(grid.ratings, algos.values())
    tables = []
    for name, (grid, levels, plan) in experiments.items():
        processes = Processes(n_jobs, f"Sweeping {name}".strip(), verbose, log=True)
        table = _sweep_grid(algos, grid, levels, plan, ks, seeds, processes)
        if has_names:
            table.insert(0, "dataset", [name] * len(table))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _checked_levels(grid: Grid, sparsities: Any) -> list[float]:
    given = _default_levels(grid) if sparsities is None else several("sparsities", sparsities)
    levels = [grid.sparsity if level is None or level == 0 else level for level in given]
    for level in levels:
        grid.check(level, least_cells=2)
    return levels


def _sweep_grid(
    algos: Algorithms,
    grid: Grid,
    levels: list[float],
    plan: Plan,
    ks: list[int] | None,
    seeds: list[int],
    processes: Processes,
) -> pd.DataFrame:
    """Return the rows of `sweep` for one data set."""

    def fold(level: float, seed: int) -> Fold:
        thinned = grid.thinned(level, seed)
        return folds_of(splitter_for(None, thinned, seed, plan, n_folds=1), thinned).first

    points, comparison = list(product(levels, seeds)), Comparison(algos, plan, ks, grid.ratings)
    comparison.run((fold(*point) for point in points), len(points), ["fold"], processes)
    scores = {(name["algorithm"], name.get("k")): found for name, found in comparison.rows("fold")}
    rows = []
    for place, (level, seed) in enumerate(points):
        for label, algo in comparison.entrants:
            if not ks:
                own_k = getattr(algo, "k", None) if has_k(algo) else math.nan
                by_k = [(own_k, scores[label, None])]
            elif has_k(algo):
                by_k = [(k, scores[label, k]) for k in ks]
            else:  # its one run stands beside each k of the others
                by_k = [(k, scores[label, math.nan]) for k in ks]
            for k, by_point in by_k:
                point = {"algorithm": label, "sparsity": level, "k": k, "seed": seed}
                rows.append(point | by_point[place])
    return pd.DataFrame(rows)


def _default_levels(grid: Grid) -> list[float]:
    """Return the usual sparsities that the data allows."""
    levels = [level for level in USUAL_SPARSITIES if grid.allows(level, least_cells=2)]
    state = f"The data is already {grid.sparsity:.2%} sparse, with {grid.n_filled:,} ratings"
    if not levels:
        shares = [share for share in (1, 0.5, 0.25) if share * grid.n_filled >= 2]
        if not shares:
            raise ValueError(f"{state}. Give at least two, so that one can be held out.")
        return [1 - share * (1 - grid.sparsity) for share in shares]
    if skipped := [f"{level:.1%}" for level in USUAL_SPARSITIES if level not in levels]:
        checks.warn(f"{state}, so these levels are skipped: {', '.join(skipped)}.")
    return levels
