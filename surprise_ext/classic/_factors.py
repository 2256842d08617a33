"""The models of latent factors: SVD, SVDpp and NMF."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
import surprise
from surprise import Trainset
from surprise.utils import get_rng

from .._core import checks, memory
from .._core.neighbors import CallbackSource
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._data.trainset import snapshot
from .._kernels.classic import Factors
from .._measures.rows import Storage
from .._model.fitted import FittedAttribute
from .._neighbors.graph import Neighbors
from ._base import Classic, ClassicFit, bands_of


class _FactorModel(Classic):
    """Its estimate is mean + b_u + b_i + q_i . p_u."""

    _steps_ = ("sgd",)
    _unknown_reason_ = "User and item are unknown."
    _stock_: type  # Surprise's class
    _factors_: tuple[str, ...] = ("pu", "qi")  # in the order in which they are drawn
    _epoch_line_ = "Processing epoch"

    pu, qi, bu, bi = (FittedAttribute() for _ in range(4))

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        raise NotImplementedError

    def _drawn_(self, rng: np.random.RandomState, shape: tuple[int, int]) -> np.ndarray:
        mean = checks.number("init_mean", self.init_mean, -math.inf)
        return rng.normal(mean, checks.number("init_std_dev", self.init_std_dev), shape)

    def _estimates_unknown_(self) -> bool:
        return bool(getattr(self, "biased", True))

    def _random_start_(self, rng: np.random.RandomState, ratings: Ratings) -> dict[str, Any]:
        n, (n_users, n_items) = checks.whole_number("n_factors", self.n_factors, 0), ratings.shape
        memory.require(24 * n * (n_users + n_items), f"n_factors={n:,}", "Give fewer factors.")
        sizes = {name: n_users if name == "pu" else n_items for name in self._factors_}
        return {name: self._drawn_(rng, (size, n)) for name, size in sizes.items()}

    def _learned_(self, ratings: Ratings) -> dict[str, Any]:
        values = self._random_start_(get_rng(self.random_state), ratings)
        values |= {"bu": np.zeros(len(ratings.users)), "bi": np.zeros(len(ratings.items))}
        kernel = Factors(ratings.ur, ratings.mean if self._estimates_unknown_() else 0, **values)
        for epoch in self._epochs_(self._epoch_line_):
            self._run_epoch_(kernel, ratings, values)
            if not all(np.isfinite(array).all() for array in values.values()):
                raise ValueError(
                    f"{type(self).__name__} diverged in epoch {epoch}: its factors are no longer "
                    "finite. Lower the learning rates, or give ratings on a smaller scale."
                )
        return values

    def sgd(self, trainset: Trainset) -> None:
        """Learn the factors and set them as attributes. This is the step of Surprise's `fit`.

        >>> from surprise_ext import SVD
        >>> algo = SVD(n_factors=2).fit(ratings)
        >>> algo.sgd(algo.trainset)
        """
        for name, value in self._learned_(snapshot(trainset)).items():
            setattr(self, name, value)

    def _step_(self, name: str) -> dict[str, float]:
        """Return the learning rate and the regularisation of one attribute, checked."""
        rate, reg = (
            checks.number(key, getattr(self, key), -math.inf)
            for key in (f"lr_{name}", f"reg_{name}")
        )
        return {"rate": rate, "reg": reg}

    def _new_kernel_(self, fit: ClassicFit) -> Factors:
        ratings, factors = fit.ratings, map(fit.get, self._factors_)
        if self._estimates_unknown_():
            return Factors(ratings.ur, ratings.mean, fit.get("bu"), fit.get("bi"), *factors)
        no_biases = np.zeros(len(ratings.users)), np.zeros(len(ratings.items))
        return Factors(ratings.ur, 0, *no_biases, *factors)

    def _neighbors_(self, fit: ClassicFit) -> Neighbors:
        return self._side_(fit, False)

    def _side_(self, fit: ClassicFit, user_based: bool | None) -> Neighbors:
        """Return the cosines of the items' factors, or of the users'."""
        user_based = user_based is not None and checks.flag("user_based", user_based)
        vectors = np.asarray(fit.get("pu" if user_based else "qi"), np.float64)
        lengths, n = np.linalg.norm(vectors, axis=1, keepdims=True), len(vectors)
        units, zeros = vectors / np.where(lengths, lengths, 1), np.zeros(n)
        cosines = Factors(Rows(np.zeros(n + 1), [], [], n), 0, zeros, zeros, units, units)
        storage = Storage(n, lambda: CallbackSource(lambda x: cosines.rows([x]), n))
        storage._is_at_hand = True
        return Neighbors(fit.ratings, user_based, sim=storage)

    def __repr__(self) -> str:
        """A rate that only follows `lr_all` or `reg_all` at its default is left out."""
        plain, usual = copy.copy(self), vars(self._stock_())
        for name in (name for name in usual if name.startswith(("lr_", "reg_"))):
            if np.array_equal(getattr(plain, name), usual[name]):
                delattr(plain, name)
        return checks.call_repr(plain)


class SVD(_FactorModel, surprise.SVD):
    """Matrix factorisation by stochastic gradient descent, with Surprise's arguments.

    With the same seed, `pu`, `qi`, `bu`, `bi` and the estimates are Surprise's within 1e-9. Lists
    are ranked by the estimates, and `similar` is the cosine of the factors. A fit that diverges
    raises a ValueError.

    >>> from surprise_ext import SVD
    >>> SVD(n_factors=3, random_state=0).fit(ratings).recommend("ann", n=1).item.tolist()
    ['Heat']
    """

    _stock_ = surprise.SVD

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        steps = [self._step_(name) for name in ("bu", "bi", "pu", "qi")]
        for band in bands_of(ratings.ur, 10 + self.n_factors):
            kernel.svd_epoch(*band, bool(self.biased), *steps)


class SVDpp(_FactorModel, surprise.SVDpp):
    """SVD++, which also learns from which items a user has rated. See `SVD`.

    An epoch takes time in proportion to the number of ratings, so `cache_ratings` has no effect.

    >>> from surprise_ext import SVDpp
    >>> SVDpp(n_factors=3).fit(ratings).yj.shape
    (4, 3)
    """

    _stock_ = surprise.SVDpp
    _factors_ = ("pu", "qi", "yj")
    _epoch_line_ = " processing epoch"

    yj = FittedAttribute()

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        steps = [self._step_(name) for name in ("bu", "bi", "pu", "qi", "yj")]
        for band in bands_of(ratings.ur, 10 + 2 * self.n_factors):
            kernel.svdpp_epoch(*band, *steps)


class NMF(_FactorModel, surprise.NMF):
    """Matrix factorisation with factors that stay non-negative. See `SVD`.

    >>> from surprise_ext import NMF
    >>> bool((NMF(n_factors=3).fit(ratings).qi >= 0).all())
    True
    """

    _stock_ = surprise.NMF

    def _drawn_(self, rng: np.random.RandomState, shape: tuple[int, int]) -> np.ndarray:
        low, high = (
            checks.number("init_low", self.init_low),
            checks.number("init_high", self.init_high),
        )
        return rng.uniform(low, high, shape)

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        n = values["pu"].shape[1]
        sums = [np.zeros((size, 2 * n)) for size in ratings.shape]
        for band in bands_of(ratings.ur, 10 + 3 * n):
            kernel.nmf_sums(*band, bool(self.biased), self._step_("bu"), self._step_("bi"), *sums)
        counts = ratings.user_counts, ratings.item_counts
        for name, both, count in zip(("pu", "qi"), sums, counts, strict=True):
            factors, reg = values[name], checks.number(f"reg_{name}", getattr(self, f"reg_{name}"))
            by_ratings, by_estimates = both[:, :n], both[:, n:] + (count * reg)[:, None] * factors
            with np.errstate(all="ignore"):  # a fit that diverges is refused afterwards
                moves = (factors != 0) & (count > 0)[:, None]
                factors *= np.where(moves, by_ratings / by_estimates, 1)
