"""Making data sparser, and the ratio paper's experiment."""

import copy
import math
import time
from collections.abc import Iterable
from itertools import compress, product
from typing import Any

import pandas as pd
from joblib import delayed
from surprise import Dataset
from surprise.model_selection import train_test_split
from surprise.utils import get_rng

from .._core import checks
from .._core.parallel import run_jobs
from ..datasets._dataset import dataset_of
from ._metrics import rating_scores
from ._runs import Algorithms, check_algorithms, check_dataset, fitted_copy

PAPER_SPARSITIES = (0.97, 0.975, 0.98, 0.985, 0.99, 0.995, 0.999)


class Grid:
    """A dataset's users x items grid. A repeated pair fills one cell, and is removed whole."""

    def __init__(self, data: Dataset) -> None:
        check_dataset(data)
        if not getattr(data, "raw_ratings", None):
            raise ValueError("The Dataset has no ratings of its own. Load them from one file.")
        self.data = data
        us, users = pd.factorize(pd.Series([row[0] for row in data.raw_ratings], dtype=object))
        its, items = pd.factorize(pd.Series([row[1] for row in data.raw_ratings], dtype=object))
        self.cell_of, cells = pd.factorize(us * len(items) + its)
        self.size, self.n_filled = len(users) * len(items), len(cells)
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

    def thinned(self, sparsity: float, random_state: Any) -> Dataset:
        keep = get_rng(random_state).permutation(self.n_filled) < self.cells_at(sparsity)
        raw_ratings = list(compress(self.data.raw_ratings, keep[self.cell_of].tolist()))
        return dataset_of(raw_ratings, copy.copy(self.data.reader))


def thin(data: Dataset, sparsity: float, random_state: Any = None) -> Dataset:
    """A new Dataset with ratings removed at random, until this share (such as 0.995) of the
    original users x items grid is empty."""
    grid = Grid(data)
    grid.check(sparsity, least_cells=1)
    return grid.thinned(sparsity, random_state)


def sweep(
    algos: Algorithms,
    data: Dataset,
    sparsities: Iterable[float] | None = None,
    ks: Iterable[int] | None = None,
    seeds: Iterable[int] | int = (0,),
    *,
    n_jobs: int | None = 1,
    verbose: bool = False,
) -> pd.DataFrame:
    """For each sparsity and seed: thin the data, split it 80/20, and score each algorithm.

    One row for each run: algorithm, sparsity, k, seed, rmse, mae, coverage and seconds. An
    algorithm is fitted once for all the ks; one that has no k scores the same at each.

    Args:
        sparsities: By default those of the paper's levels, 97% to 99.9%, that the data allows.
        ks: By default each algorithm's own.
        seeds: The seeds, or how many.
        n_jobs: As in joblib.
        verbose: Show progress on stderr.
    """
    check_algorithms(algos)
    grid = Grid(data)
    levels = _default_levels(grid) if sparsities is None else _several("sparsities", sparsities)
    for level in levels:
        grid.check(level, least_cells=2)
    if not isinstance(seeds, Iterable):
        seeds = range(checks.whole_number("seeds", seeds, 1))
    seeds = _several("seeds", seeds)
    for seed in seeds:
        checks.whole_number("seed", seed, 0)
    ks = None if ks is None else [checks.whole_number("k", k, 1) for k in _several("ks", ks)]

    tasks = (
        delayed(_run)(algos, grid.thinned(level, seed), level, ks, seed)
        for level, seed in product(levels, seeds)
    )
    runs = run_jobs(tasks, len(levels) * len(seeds), n_jobs, "Sweeping", verbose, log=True)
    return pd.DataFrame([row for rows in runs for row in rows])


def _several(name: str, values: Any) -> list[Any]:
    listed = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    if not listed:
        raise ValueError(f"{name} is empty. Give at least one value.")
    return listed


def _default_levels(grid: Grid) -> list[float]:
    levels = [level for level in PAPER_SPARSITIES if grid.allows(level, least_cells=2)]
    state = f"The data is already {grid.sparsity:.2%} sparse, with {grid.n_filled:,} ratings"
    if not levels:
        raise ValueError(f"{state}, and allows no level from 97% to 99.9%. Give other sparsities.")
    if skipped := [f"{level:.1%}" for level in PAPER_SPARSITIES if level not in levels]:
        checks.warn(f"{state}, so these levels are skipped: {', '.join(skipped)}.")
    return levels


def _run(
    algos: Algorithms, data: Dataset, sparsity: float, ks: list[int] | None, seed: int
) -> list[dict[str, Any]]:
    trainset, testset = train_test_split(data, test_size=0.2, random_state=seed)
    rows = []
    for label, unfitted in algos.items():
        algo, fit_seconds = fitted_copy(unfitted, trainset)
        scores: dict[str, float] = {}
        own_k: Any = getattr(algo, "k", math.nan)
        for k in ks or [own_k]:
            if hasattr(algo, "k"):
                algo.k, scores = k, {}
            if not scores:
                start = time.perf_counter()
                predictions = algo.test(testset)
                seconds = fit_seconds + time.perf_counter() - start
                scores = rating_scores(algo, predictions) | {"seconds": seconds}
            rows.append({"algorithm": label, "sparsity": sparsity, "k": k, "seed": seed, **scores})
    return rows
