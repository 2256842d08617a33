"""The models that are made of averages: BaselineOnly, SlopeOne and CoClustering."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import surprise
from surprise.utils import get_rng

from .._core import checks, memory, statistics
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._kernels.classic import Clusters, Factors, Slopes, co_cluster_sums, fill_slopes
from .._model.fitted import FittedAttribute
from .._model.subclasses import is_ours
from ._base import Classic, ClassicFit, bands_of


class BaselineOnly(Classic, surprise.BaselineOnly):
    """The mean of all ratings, plus a bias of the user and one of the item. It has Surprise's bits.

    >>> from surprise_ext import BaselineOnly
    >>> BaselineOnly(verbose=False).fit(ratings).recommend("ann", n=1).item.tolist()
    ['Heat']
    """

    _steps_ = ("compute_baselines",)

    bu, bi = FittedAttribute(), FittedAttribute()

    def _learned_(self, ratings: Ratings) -> dict[str, Any]:
        if is_ours(self):  # a subclass may read keys of its own
            checks.keys("bsl_options", self.bsl_options, statistics.BSL_KEYS)
        method = statistics.parse_bsl_options(self.bsl_options)["method"]
        if self.verbose:
            print(f"Estimating biases using {method}...\n", end="")  # in one piece, beside threads
        return dict(zip(("bu", "bi"), ratings.biases(self.bsl_options), strict=True))

    def compute_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the users' and the items' biases, as in Surprise.

        >>> [len(biases) for biases in BaselineOnly(verbose=False).fit(ratings).compute_baselines()]
        [5, 4]
        """
        if self.bu is None:
            self._fitted_ = self._fit_.with_values(**self._learned_(self._fit_.ratings))
        return self.bu, self.bi

    def _new_kernel_(self, fit: ClassicFit) -> Factors:
        return _sums_of_biases(fit, fit.ratings.ur, fit.of_users("bu"))

    def _kernel_for_visitors_(self, fit: ClassicFit, ur: Rows) -> Factors:
        bu = statistics.new_biases(ur, fit.ratings.mean, fit.of_items("bi"), self.bsl_options)
        return _sums_of_biases(fit, ur, bu)


def _sums_of_biases(fit: ClassicFit, ur: Rows, bu: Any) -> Factors:
    """Return the kernel of a factor model that has no factors."""
    pu, qi = np.empty((ur.n_rows, 0)), np.empty((ur.n_columns, 0))
    return Factors(ur, fit.ratings.mean, bu, fit.of_items("bi"), pu, qi)


class SlopeOne(Classic, surprise.SlopeOne):
    """The user's mean, plus how much better the item is rated than the user's other items.

    Half stars count as they are, where Surprise cuts them to whole numbers. `freq` and `dev` take
    16 bytes for each pair of items. If they cannot fit, `fit` raises a MemoryError at once.

    >>> from surprise_ext import SlopeOne
    >>> print(SlopeOne().fit(ratings).predict("ann", "Jaws").est.round(2))
    4.0
    """

    _needs_ir_ = False

    freq, dev, user_mean = (FittedAttribute() for _ in range(3))

    def _estimates_unknown_(self) -> bool:
        return False

    def _sorted_by_(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return items

    def _runs_beside_others_(self) -> bool:
        return False  # it uses every thread itself, and its tables are large

    def _learned_(self, ratings: Ratings) -> dict[str, Any]:
        n, ur, ir = len(ratings.items), ratings.ur, ratings.by_item
        way_out = "Use fewer items, or an item-based k-NN class, which needs no such table."
        memory.require(16 * n**2, f"SlopeOne's table of {n:,} x {n:,} items", way_out)
        freq, dev = np.empty((n, n), np.intp), np.empty((n, n))
        costs = ir.sums_by_column(ur.counts) + n
        self._workers_().run(partial(fill_slopes, ir, ur, freq, dev), costs, "Slopes")
        return {"freq": freq, "dev": dev, "user_mean": statistics.means(ur).tolist()}

    def _new_kernel_(self, fit: ClassicFit) -> Slopes:
        return _slopes(fit, fit.ratings.ur, fit.of_users("user_mean"))

    def _kernel_for_visitors_(self, fit: ClassicFit, ur: Rows) -> Slopes:
        return _slopes(fit, ur, statistics.means(ur))


def _slopes(fit: ClassicFit, ur: Rows, user_mean: Any) -> Slopes:
    n = ur.n_columns  # any further items were added by hand
    freq, dev = np.asarray(fit.get("freq"))[:n, :n], np.asarray(fit.get("dev"))[:n, :n]
    return Slopes(ur, user_mean, freq, dev)


class CoClustering(Classic, surprise.CoClustering):
    """Clusters of users and of items, and the mean rating where each two of them meet.

    Half stars count as they are, where Surprise cuts them to whole numbers. On whole numbers it has
    Surprise's bits.

    >>> from surprise_ext import CoClustering
    >>> CoClustering(2, 2, random_state=0).fit(ratings).avg_cocltr.shape
    (2, 2)
    """

    _steps_ = ("compute_averages",)
    _gives_float64_ = False
    _AVERAGES_ = ("avg_cltr_u", "avg_cltr_i", "avg_cocltr")

    cltr_u, cltr_i, user_mean, item_mean = (FittedAttribute() for _ in range(4))
    avg_cltr_u, avg_cltr_i, avg_cocltr = (FittedAttribute() for _ in range(3))

    def _sizes_(self) -> tuple[int, int]:
        of_users = checks.whole_number("n_cltr_u", self.n_cltr_u, 1)
        of_items = checks.whole_number("n_cltr_i", self.n_cltr_i, 1)
        memory.require(32 * of_users * of_items, "The table of co-clusters", "Give fewer clusters.")
        return of_users, of_items

    def _random_start_(self, rng: np.random.RandomState, ratings: Ratings) -> dict[str, Any]:
        sides = zip(("cltr_u", "cltr_i"), self._sizes_(), ratings.shape, strict=True)
        return {name: rng.randint(n, size=size).astype(np.intp) for name, n, size in sides}

    def _learned_(self, ratings: Ratings) -> dict[str, Any]:
        values = self._random_start_(get_rng(self.random_state), ratings)
        values["user_mean"], values["item_mean"] = map(statistics.means, (ratings.ur, ratings.ir))
        values |= self._averages_(ratings, values["cltr_u"], values["cltr_i"])
        is_settled = False
        for _ in self._epochs_("Processing epoch"):
            if not is_settled:
                before = dict(values)
                for name, rows in (("cltr_u", ratings.ur), ("cltr_i", ratings.ir)):
                    best = Clusters(ratings.ur, ratings.mean, **values).best_clusters
                    bands = bands_of(rows, 5 * max(self._sizes_()))
                    values[name] = np.concatenate([best(rows, name == "cltr_u", *b) for b in bands])
                values |= self._averages_(ratings, values["cltr_u"], values["cltr_i"])
                is_settled = all(np.array_equal(values[name], before[name]) for name in values)
        return values

    def _averages_(self, ratings: Ratings, cltr_u: Any, cltr_i: Any) -> dict[str, np.ndarray]:
        """Return the mean rating of each cluster. An empty one has the mean of all ratings."""
        sums, counts = co_cluster_sums(ratings.ur, cltr_u, cltr_i, *self._sizes_())
        parts = [(sums.sum(1), counts.sum(1)), (sums.sum(0), counts.sum(0)), (sums, counts)]
        means = (np.where(n, total / np.maximum(n, 1), ratings.mean) for total, n in parts)
        return dict(zip(self._AVERAGES_, means, strict=True))

    def compute_averages(self, cltr_u: np.ndarray, cltr_i: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the means of the users' clusters, the items' and the co-clusters, as in Surprise.

        >>> algo = CoClustering(2, 3).fit(ratings)
        >>> [means.shape for means in algo.compute_averages(algo.cltr_u, algo.cltr_i)]
        [(2,), (3,), (2, 3)]
        """
        return tuple(self._averages_(self._fit_.ratings, cltr_u, cltr_i).values())

    def _new_kernel_(self, fit: ClassicFit) -> Clusters:
        cltr_u, user_mean = fit.of_users("cltr_u"), fit.of_users("user_mean")
        return self._clusters_(fit, fit.ratings.ur, cltr_u, user_mean)

    def _kernel_for_visitors_(self, fit: ClassicFit, ur: Rows) -> Clusters:
        """Each joins the cluster that fits their ratings best."""
        user_mean = statistics.means(ur)
        undecided = self._clusters_(fit, ur, np.zeros(ur.n_rows, np.intp), user_mean)
        return self._clusters_(fit, ur, undecided.best_clusters(ur, True, 0, ur.n_rows), user_mean)

    def _clusters_(self, fit: ClassicFit, ur: Rows, cltr_u: Any, user_mean: Any) -> Clusters:
        return Clusters(
            ur,
            fit.ratings.mean,
            cltr_u=cltr_u,
            cltr_i=fit.of_items("cltr_i"),
            user_mean=user_mean,
            item_mean=fit.of_items("item_mean"),
            **{name: fit.get(name) for name in self._AVERAGES_},
        )
