"""One side's similarities, and the graph of each x's nearest others."""

from __future__ import annotations

import threading
import weakref
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from .._core import saved
from .._core.lazy import cached_property
from .._core.neighbors import Lists, MatrixSource, Source
from .._core.parallel import Processes, Workers, job_bands
from .._core.rows import Rows, joined_rows, overlaps, span_several_groups, stack
from .._core.statistics import new_biases
from .._data.features import check_vectors
from .._data.ratings import Ratings
from .._kernels.similarities import Count
from .._measures.built_in import MEASURES
from .._measures.formula import Formula
from .._measures.formula_rows import settle_formula
from .._measures.measure import Baselines, Profiles
from .._measures.options import FEATURES, Options, parse_sim_options
from .._measures.rows import (
    KernelRows,
    Storage,
    TimesJaccard,
    built_in_rows,
    empty_dense,
    nearest_rows,
    storage_of,
    storage_of_rows,
)
from .._measures.storage import OnDemandSimilarities, from_plain
from ..datasets._side_files import features_table
from .custom import custom_matrix


class Neighbors:
    """The similarities of a measure (`options`), or those that were given (`sim`).

    A measure's matrix and the graph are caches: they are built when first needed, and can be built
    again. Once the user has the matrix, a graph is used only while the matrix is as it was.
    """

    def __init__(
        self,
        ratings: Ratings,
        user_based: bool,
        options: Options | None = None,
        baselines: Baselines | None = None,
        sim: Any = None,
    ) -> None:
        self.ratings, self.user_based = ratings, user_based
        self.options, self.baselines = options, baselines
        self.n_x = len(ratings.ids(user_based))
        self._sim = sim
        self._users_own = sim is not None  # then it may have been edited, and cannot be rebuilt
        self._storage: Storage | None = None
        self._on_demand: OnDemandSimilarities | None = None
        self._graph: tuple[int, Rows, Any] | None = None  # with its k, and `_checksum`
        self._transposed: tuple[Rows, Rows] | None = None
        self._among_likes: tuple[float, Neighbors] | None = None
        self._lock = threading.RLock()

    @classmethod
    def jaccard(cls, ratings: Ratings, user_based: bool) -> Neighbors:
        options = {"name": "jaccard", "user_based": user_based, "storage": "on_demand"}
        return cls(ratings, user_based, parse_sim_options(options))

    @classmethod
    def measured(
        cls,
        ratings: Ratings,
        options: Options,
        biases: tuple[Any, Any],
        workers: Workers,
        say: Callable[[str], None],
    ) -> Neighbors:
        """Return a measure's similarities, computed now. `biases` are bu and bi, if it needs them.

        `say` gets the lines that Surprise prints.
        """
        baselines = None
        if options.needs_baselines:
            bu, bi = (np.array(side, np.float64) for side in biases)
            baselines = (ratings.mean, bu, bi) if options.user_based else (ratings.mean, bi, bu)
        elif not options.is_custom and options.measure is FEATURES:
            ids = ratings.ids(options.user_based)
            table = features_table(options.own["features"], ids, verbose=workers.verbose)
            options = replace(options, own={"features": table})

        say(f"Computing the {options.label} similarity matrix...")
        if options.is_custom:
            neighbors = cls(ratings, options.user_based, sim=custom_matrix(options, ratings))
        else:
            neighbors = cls(ratings, options.user_based, options, baselines)
            if isinstance(options.name, Formula):
                neighbors.options = settle_formula(neighbors._profiles(), options)
            neighbors.storage(workers)
        say("Done computing similarity matrix.")
        return neighbors

    def storage(self, workers: Workers) -> Storage:
        """For reading many entries."""
        if self._storage is None:
            with self._lock:
                if self._sim is None:
                    self._sim = self._computed(workers)
                if self._storage is None:
                    self._storage = storage_of(self._sim, self.n_x)
        return self._storage

    def computed_matrix(self, workers: Workers) -> np.ndarray | None:
        """Return the measure's dense matrix, if it has one. A saved model leaves that out."""
        self.storage(workers)
        return self._sim if isinstance(self._sim, np.ndarray) and not self._users_own else None

    def keep_matrix(self, matrix: np.ndarray) -> None:
        """Take the `computed_matrix` of an equal model, in place of computing it."""
        self._sim = matrix

    def hand_out(self, workers: Workers) -> Any:
        """Return what the user gets as `algo.sim`."""
        if self._sim is None:
            self.storage(workers)
        self._users_own |= isinstance(self._sim, np.ndarray)
        return self._sim

    def _checksum(self) -> Any:
        """Return a value that changes with every edit that the user makes to the matrix."""
        if not self._users_own or isinstance(self._sim, Storage):
            return None
        if isinstance(self._sim, np.ndarray):
            return zlib.crc32(np.ascontiguousarray(self._sim).data)
        return joblib.hash(self._sim)

    @property
    def for_lists(self) -> Neighbors:
        """The similarities from which lists are made."""
        return self._weighted or self

    @cached_property
    def _weighted(self) -> Neighbors | None:
        if self.options and self.options.needs_overlap_in_lists:
            return WeightedNeighbors(self, self.ratings)
        return None

    def among_likes(self, least_like: float) -> Neighbors:
        """Return the similarities, each times the Jaccard index of the two profiles' likes."""
        kept = self._among_likes
        if kept is None or kept[0] != least_like:
            weighted = WeightedNeighbors(self, self.ratings.at_least(least_like))
            kept = self._among_likes = least_like, weighted
        return kept[1]

    def row_storage(self) -> Storage:
        """For reading each row once at most, which is no reason to build a matrix."""
        return self._measured() if self._sim is None else self.storage(Workers())

    def supported(self, min_support: int) -> tuple[Storage, Storage | None]:
        """Return the similarities and, if some must yet be left out, the pairs' co-ratings."""
        is_by_features = self.options is not None and self.options.measure is FEATURES
        if not min_support or is_by_features:
            return self.row_storage(), None
        return self.row_storage(), self._co_rating_counts

    @cached_property
    def _co_rating_counts(self) -> Storage:
        return KernelRows(Count(self.ratings.sorted_xr(self.user_based)), min_support=1)

    def _profiles(self) -> Profiles:
        xr = self.ratings.sorted_xr(self.user_based)
        return Profiles(
            xr, xr, self.ratings.scale, self.baselines, (self.ratings,), self.user_based
        )

    def _similarities(self, profiles: Profiles) -> OnDemandSimilarities:
        assert self.options is not None
        return OnDemandSimilarities(profiles, self.options)

    def _measured(self) -> OnDemandSimilarities:
        if self._on_demand is None:
            self._on_demand = self._similarities(self._profiles())
        return self._on_demand

    def _computed(self, workers: Workers) -> np.ndarray | OnDemandSimilarities:
        assert self.options is not None
        if not self.options.is_dense(self.n_x):
            self._measured()[0, 0]  # so that a mistake in a formula shows now
            return self._measured()
        matrix = empty_dense(self.n_x)
        if self.options.name in MEASURES:
            return built_in_rows(self._profiles(), self.options)._fill(matrix, workers)
        return self._similarities(self._profiles())._rows._fill(matrix, workers)

    def with_new_users(self, ratings: Ratings, bsl_options: dict[str, Any]) -> Storage:
        """Return user similarities in which the users of these ratings follow the known ones."""
        if self.options is None:
            raise ValueError(
                "A user-based model cannot compare a new user with others when its similarities "
                "are your own. Use a built-in measure, a @formula or an item-based model, or "
                "refit with the new user."
            )
        biases = None
        if self.baselines is not None:
            mean, _, item_biases = self.baselines
            biases = new_biases(ratings.ur, mean, item_biases, bsl_options)
        return self._similarities(self._profiles().with_new_users(ratings, biases))

    def nearest(self, xs: np.ndarray, k: int, workers: Workers) -> Rows:
        """Return these rows of the graph. A few rows do not cost everybody's."""
        if (graph := self._kept(k)) is not None:
            return graph.take(xs)
        distinct, places = np.unique(xs, return_inverse=True)
        if len(distinct) == self.n_x:
            return self.graph(k, workers).take(xs)
        return nearest_rows(self.row_storage(), distinct, k, workers).take(places)

    def graph(self, k: int, workers: Workers) -> Rows:
        """Return each x's k most similar others, best first. It is kept for the next call."""
        with self._lock:
            if (graph := self._kept(k)) is None:
                graph = self.keep(k, self.new_graph(k, workers))
            return graph

    def transposed_graph(self, k: int, workers: Workers) -> Rows:
        graph, both = self.graph(k, workers), self._transposed
        if both is None or both[0] is not graph:
            both = self._transposed = graph, graph.transpose()
        return both[1]

    def keep(self, k: int, graph: Rows) -> Rows:
        self._graph = k, graph, self._checksum()
        return graph

    def _kept(self, k: int) -> Rows | None:
        if self._graph is None:
            return None
        kept_k, graph, checksum = self._graph
        if checksum != self._checksum():
            return None
        if kept_k > k:
            return self.keep(k, graph.where(graph.places() < k))
        return graph if kept_k == k else None

    def new_graph(self, k: int, workers: Workers, n_jobs: int | None = None) -> Rows:
        """With n_jobs, as joblib tasks. A task carries arrays and nothing else: the ratings if
        similarities are on demand, or its own rows of a matrix."""
        storage, xs = self.row_storage(), np.arange(self.n_x)
        if n_jobs in (None, 1) or storage._is_at_hand:
            return nearest_rows(storage, xs, k, workers)
        bands = [xs[a:b] for a, b in job_bands(storage._row_costs(xs), n_jobs)]
        if isinstance(storage, OnDemandSimilarities):
            plain = storage._to_plain()
            tasks = (joblib.delayed(_nearest_on_demand)(plain, band, k) for band in bands)
        else:
            blocks = (np.array([storage._read(Source.row, x) for x in band]) for band in bands)
            jobs = zip(blocks, bands, strict=True)
            tasks = (joblib.delayed(_nearest_dense)(block, band, k) for block, band in jobs)
        return stack(list(Processes(n_jobs, "Neighbours", workers.verbose).run(tasks, len(bands))))

    def to_plain(self) -> dict[str, Any]:
        """Return the `neighbors` field of the save format."""
        sim = self._sim if self._users_own else None
        is_on_demand = isinstance(sim, OnDemandSimilarities)
        return {
            "user_based": self.user_based,
            "options": None if self.options is None else self.options.to_plain(),
            "baselines": self.baselines,
            "sim": None if is_on_demand else sim,
            "on_demand": self._sim._to_plain() if is_on_demand else None,
            "graph": self._graph_to_plain(),
            "list_graph": None if self.for_lists is self else self.for_lists._graph_to_plain(),
        }

    def _graph_to_plain(self) -> tuple[int, Any] | None:
        if self._graph is None:
            return None
        k = self._graph[0]
        graph = self._kept(k)
        return None if graph is None else (k, graph.arguments())

    @classmethod
    def from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> Neighbors:
        options = None if plain["options"] is None else parse_sim_options(plain["options"])
        user_based, sim = plain["user_based"], plain["sim"]
        n_x, n_y = len(ratings.ids(user_based)), len(ratings.ids(not user_based))
        _check_baselines(plain["baselines"], n_x, n_y)
        if plain["on_demand"]:
            sim = _open_on_demand(plain["on_demand"], n_y)
        neighbors = cls(ratings, user_based, options, plain["baselines"], sim)
        for holder, graph in (
            (neighbors, plain["graph"]),
            (neighbors.for_lists, plain["list_graph"]),
        ):
            if graph:
                k, arguments = graph
                holder.keep(k, saved.open_rows("the graph", arguments, n_x, n_x))
        return neighbors

    def check(self, user_based: bool, may_be_larger: bool = False) -> None:
        """Refuse what no fit of this side gives. A matrix of the user's may hold any numbers."""
        is_on_side = self.options is None or self.options.user_based == user_based
        saved.require(is_on_side and self.user_based == user_based, "the sides disagree")
        has_source = self.options is not None or self._sim is not None
        saved.require(has_source, "there is neither a measure nor a matrix")
        if self.options is not None and self.options.needs_baselines:
            saved.require(self.baselines is not None, "the measure's baselines are missing")
        if self.options is not None and self.options.measure is FEATURES:
            check_vectors(self.options.own["features"])
        for part in self.baselines or ():
            saved.check_finite("the baselines", part)
        if self._users_own and isinstance(self._sim, np.ndarray | OnDemandSimilarities):
            shape = self._sim.shape
            is_large_enough = may_be_larger and len(shape) == 2 and min(shape) >= self.n_x
            is_square = shape == (self.n_x, self.n_x)
            saved.require(is_square or is_large_enough, f"sim has the shape {shape}")
        for k, graph, _ in filter(None, (self._graph, self.for_lists._graph)):
            saved.require(graph.counts.max(initial=0) <= k, f"the graph has rows longer than {k}")
            saved.require(not graph.n_repeats(), "the graph names a neighbour twice")
            if self._users_own and isinstance(self._sim, np.ndarray):  # it may hold infinity
                saved.require(not np.isnan(graph.values).any(), "the graph holds NaN")
            else:
                saved.check_finite("the graph", graph.values)


class WeightedNeighbors(Neighbors):
    """A measure that ignores how much two profiles overlap, times their Jaccard index.

    Without that, a pair with a single co-rating in common would lead every list.
    """

    def __init__(self, plain: Neighbors, overlapping: Ratings) -> None:
        super().__init__(overlapping, plain.user_based, plain.options, plain.baselines)
        self._plain = weakref.proxy(plain)  # a cycle would keep a dropped model's matrix in memory
        self._rows: tuple[Storage, Storage] | None = None

    def _checksum(self) -> Any:
        return self._plain._checksum()

    def row_storage(self) -> Storage:
        values, both = self._plain.row_storage(), self._rows
        if both is None or both[0] is not values:
            both = self._rows = values, TimesJaccard(values, self._profiles().xr)
        return both[1]

    def with_new_users(self, ratings: Ratings, bsl_options: dict[str, Any]) -> Storage:
        xr = stack([self._profiles().xr, ratings.by_user])
        return TimesJaccard(self._plain.with_new_users(ratings, bsl_options), xr)


def _check_baselines(baselines: Baselines | None, n_x: int, n_y: int) -> None:
    if baselines is not None:
        _, bx, by = baselines
        saved.check_shape("the baselines", bx, (n_x,))
        saved.check_shape("the baselines", by, (n_y,))


def _open_on_demand(plain: dict[str, Any], n_y: int) -> OnDemandSimilarities:
    """Return similarities that were assigned. They may be of another fit, which had other ys."""
    indptr, indices, values, width = plain["xr"]
    saved.require(width <= max(n_y, len(indices)), f"sim declares {width} columns of ratings")
    xr = saved.open_rows("the ratings of sim", plain["xr"], len(indptr) - 1, width)
    saved.check_finite("the ratings of sim", values)
    saved.require(not xr.n_repeats(), "the ratings of sim repeat a pair")
    _check_baselines(plain["baselines"], xr.n_rows, width)
    for part in plain["baselines"] or ():
        saved.check_finite("the baselines of sim", part)
    return from_plain(plain)


class LinkedNeighbors(Neighbors):
    """Links between items that a model has learned, and those that come from features.

    Only the learned ones need support, by the users of `ratings`. If those stand for baskets, they
    must also be of two `customers`, of which each basket has one.
    """

    def __init__(
        self,
        ratings: Ratings,
        learned: Rows,
        alike: Rows | None = None,
        customers: np.ndarray | None = None,
    ) -> None:
        self._learned, self._alike = learned, alike
        self._customers = customers
        self._supported: tuple[int, Storage] | None = None
        super().__init__(ratings, False, sim=self._with_alike(learned))

    def _with_alike(self, learned: Rows) -> Storage:
        both = learned if self._alike is None else joined_rows(learned, self._alike).summed()
        return storage_of_rows(both)

    def supported(self, min_support: int) -> tuple[Storage, Storage | None]:
        if not min_support:
            return self.row_storage(), None
        kept = self._supported
        if kept is None or kept[0] != min_support:
            return self.keep_supported_links(min_support, self.supported_links(min_support)), None
        return kept[1], None

    def supported_links(self, min_support: int) -> Rows:
        """Return the learned links that have enough witnesses."""
        links, witnesses = self._learned, self.ratings.by_item
        links = links.where(overlaps(witnesses, links.owners(), links.indices) >= min_support)
        if self._customers is not None and min_support > 1:
            pairs = links.owners(), links.indices
            links = links.where(span_several_groups(witnesses, *pairs, self._customers))
        return links

    def keep_supported_links(self, min_support: int, links: Rows) -> Storage:
        storage = self._with_alike(links)
        self._supported = min_support, storage
        return storage


def _nearest_on_demand(plain: dict[str, Any], xs: np.ndarray, k: int) -> Rows:
    return nearest_rows(from_plain(plain), xs, k, Workers())


def _nearest_dense(rows: np.ndarray, xs: np.ndarray, k: int) -> Rows:
    return Lists(len(xs), rows.shape[1], k).nearest(MatrixSource(rows, xs[0]), xs)
