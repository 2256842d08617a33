"""The models of latent factors: SVD, SVDpp and NMF."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import surprise
from surprise import Trainset
from surprise.utils import get_rng

from .._core import checks, memory
from .._core.neighbors import CallbackSource
from .._core.parallel import one_blas_thread
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._data.trainset import snapshot
from .._kernels.classic import Factors
from .._measures.rows import Storage, TimesJaccard
from .._model.fitted import FittedAttribute
from .._neighbors.graph import Neighbors
from ._base import Classic, ClassicFit, bands_of
from ._new_users import UsualUser


class _FactorModel(Classic):
    """Its estimate is mean + b_u + b_i + q_i . p_u."""

    _steps_ = ("sgd",)
    _unknown_reason_ = "User and item are unknown."
    _least_factor_ = -math.inf
    _factors_: tuple[str, ...] = ("pu", "qi")  # in the order in which they are drawn
    _epoch_line_ = "Processing epoch"

    pu, qi, bu, bi = (FittedAttribute() for _ in range(4))

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        raise NotImplementedError

    def _drawn_(self, rng: np.random.RandomState, shape: tuple[int, int]) -> np.ndarray:
        mean = checks.number("init_mean", self.init_mean, -math.inf)
        return rng.normal(mean, checks.number("init_std_dev", self.init_std_dev), shape)

    def _estimates_unknown_(self) -> bool:
        return bool(self.biased)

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
            if checks.has_diverged(values.values()):
                raise checks.DivergedError(
                    f"{type(self).__name__} diverged in epoch {epoch}: its factors grow without "
                    "bound. Lower the learning rates, or give ratings on a smaller scale. A "
                    "tuning loop goes on past such a setting if it scores with cross_validate."
                )
        return values

    def sgd(self, trainset: Trainset) -> None:
        """Learn the factors and set them as attributes. This is the step of Surprise's `fit`.

        >>> from surprise_ext import SVD
        >>> algo = SVD(n_factors=2).fit(ratings)
        >>> algo.sgd(algo.trainset)
        """
        for name, value in self._learned_(snapshot(trainset, self._needs_ir_)).items():
            setattr(self, name, value)

    def _step_(self, name: str) -> dict[str, float]:
        """Return the learning rate and the regularisation of one attribute, checked."""
        rate, reg = (
            checks.number(key, getattr(self, key), -math.inf)
            for key in (f"lr_{name}", f"reg_{name}")
        )
        return {"rate": rate, "reg": reg}

    def _new_kernel_(self, fit: ClassicFit) -> Factors:
        return self._kernel_with_(fit, fit.ratings.ur, fit.of_users("bu"), fit.of_users("pu"))

    def _kernel_with_(self, fit: ClassicFit, ur: Rows, bu: Any, pu: Any) -> Factors:
        """Return the kernel of the fitted items and of these users."""
        item_factors = [fit.of_items(name) for name in self._factors_ if name != "pu"]
        if self._estimates_unknown_():
            return Factors(ur, fit.ratings.mean, bu, fit.of_items("bi"), pu, *item_factors)
        return Factors(ur, 0, np.zeros(ur.n_rows), np.zeros(ur.n_columns), pu, *item_factors)

    def _kernel_for_visitors_(self, fit: ClassicFit, ur: Rows) -> Factors:
        """A user's vector is their bias and then their factors. An item's is 1 and its factors."""
        qi, is_biased = np.asarray(fit.of_items("qi")), self._estimates_unknown_()
        vectors = np.zeros((ur.n_rows, 1 + qi.shape[1]))
        without_users = self._kernel_with_(fit, ur, vectors[:, 0], vectors[:, 1:])
        targets = ur.values - without_users.many(ur.owners(), ur.indices)
        items = np.column_stack([np.full(len(targets), float(is_biased)), qi[ur.indices]])
        least = np.append(-math.inf, np.full(qi.shape[1], self._least_factor_))
        with one_blas_thread:
            usual = self._usual_user_(fit)
            for user, (first, stop) in enumerate(pairwise(ur.indptr)):
                vectors[user] = usual.fitted_to(items[first:stop], targets[first:stop], least)
        return self._kernel_with_(fit, ur, vectors[:, 0], vectors[:, 1:])

    def _usual_user_(self, fit: ClassicFit) -> UsualUser:
        if not fit.usual_user:
            vectors = np.column_stack([fit.of_users("bu"), fit.of_users("pu")])
            rated = vectors[fit.ratings.user_counts > 0]
            fit.usual_user.append(UsualUser.among(rated, fit.ratings.values))
        return fit.usual_user[0]

    def _neighbors_(self, fit: ClassicFit) -> Neighbors:
        return Neighbors(fit.ratings, False, sim=_cosines(fit.of_items("qi")))

    def _side_(self, fit: ClassicFit, user_based: bool | None) -> Neighbors:
        """Return the cosines of the items' factors, or of the users', times the Jaccard index.

        The factors of a rarely rated item are still near their random start, so without the index
        it would be like any other item by chance.
        """
        user_based = user_based is not None and checks.flag("user_based", user_based)
        cosines = _cosines(fit.of_users("pu") if user_based else fit.of_items("qi"))
        weighted = TimesJaccard(cosines, fit.ratings.sorted_xr(user_based))
        return Neighbors(fit.ratings, user_based, sim=weighted)


def _cosines(factors: Any) -> Storage:
    vectors = np.asarray(factors, np.float64)
    lengths, n = np.linalg.norm(vectors, axis=1, keepdims=True), len(vectors)
    units, zeros = vectors / np.where(lengths, lengths, 1), np.zeros(n)
    products = Factors(Rows(np.zeros(n + 1), [], [], n), 0, zeros, zeros, units, units)
    storage = Storage(n, lambda: CallbackSource(lambda x: products.rows([x]), n))
    storage._is_at_hand = True
    return storage


def _keeping_shared_rates(stock_init: Callable[..., None]) -> Callable[..., None]:
    """Return Surprise's `__init__`, but one that also keeps `lr_all` and `reg_all`."""

    @functools.wraps(stock_init, assigned=["__name__"])
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        given = inspect.signature(stock_init).bind(self, *args, **kwargs)
        given.apply_defaults()
        self.lr_all, self.reg_all = given.arguments["lr_all"], given.arguments["reg_all"]
        self._own_rates_ = [name for name in _rates_of(self) if given.arguments[name] is not None]

    return init


def _rates_of(model: _WithSharedRates) -> dict[str, str]:
    """Return each rate, such as lr_bu, with the argument that it follows unless it is given."""
    learned = ("bu", "bi", *model._factors_)
    return {f"{kind}_{name}": f"{kind}_all" for kind in ("lr", "reg") for name in learned}


class _WithSharedRates(_FactorModel):
    """SVD and SVDpp, whose rates follow `lr_all` and `reg_all` unless they are given their own."""

    _needs_ir_ = False

    # For a subclass whose __init__ goes straight to Surprise's.
    lr_all = reg_all = None
    _own_rates_: Sequence[str] = ()

    def _settings_(self) -> dict[str, Any]:
        settings = super()._settings_()
        for rate, shared in _rates_of(self).items():
            is_shared = rate not in self._own_rates_ and rate in settings and shared in settings
            if is_shared and np.array_equal(settings[rate], settings[shared]):
                settings[rate] = None
        return settings

    def _take_settings_(self, other: Any, names: list[str]) -> None:
        super()._take_settings_(other, [*names, *_rates_of(self), "_own_rates_"])


class SVD(_WithSharedRates, surprise.SVD):
    """Matrix factorisation by stochastic gradient descent, with Surprise's arguments.

    With the same seed, `pu`, `qi`, `bu`, `bi` and the estimates are Surprise's within 1e-9. Lists
    are ranked by the estimates, and `similar` is the cosine of the factors times the Jaccard
    index. A fit that diverges raises a ValueError; in an evaluation, it gets the worst score.

    >>> from surprise_ext import SVD
    >>> SVD(n_factors=3, random_state=0).fit(ratings).recommend("ann", n=1).item.tolist()
    ['Heat']
    """

    __init__ = _keeping_shared_rates(surprise.SVD.__init__)

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        steps = [self._step_(name) for name in ("bu", "bi", "pu", "qi")]
        for band in bands_of(ratings.ur, 10 + self.n_factors):
            kernel.svd_epoch(*band, bool(self.biased), *steps)


class SVDpp(_WithSharedRates, surprise.SVDpp):
    """SVD++, which also learns from which items a user has rated. See `SVD`.

    An epoch takes time in proportion to the number of ratings, so `cache_ratings` has no effect.

    >>> from surprise_ext import SVDpp
    >>> SVDpp(n_factors=3).fit(ratings).yj.shape
    (4, 3)
    """

    __init__ = _keeping_shared_rates(surprise.SVDpp.__init__)
    _factors_ = ("pu", "qi", "yj")
    _epoch_line_ = " processing epoch"

    yj = FittedAttribute()

    def _estimates_unknown_(self) -> bool:
        return True  # it has no setting `biased`

    def _run_epoch_(self, kernel: Factors, ratings: Ratings, values: dict[str, Any]) -> None:
        steps = [self._step_(name) for name in ("bu", "bi", "pu", "qi", "yj")]
        for band in bands_of(ratings.ur, 10 + 2 * self.n_factors):
            kernel.svdpp_epoch(*band, *steps)


class NMF(_FactorModel, surprise.NMF):
    """Matrix factorisation with factors that stay non-negative. See `SVD`.

    Such factors cannot give a negative rating, so `fit` refuses one with a ValueError.

    >>> from surprise_ext import NMF
    >>> bool((NMF(n_factors=3).fit(ratings).qi >= 0).all())
    True
    """

    _least_factor_ = 0

    def _learned_(self, ratings: Ratings) -> dict[str, Any]:
        if (lowest := ratings.extremes[0]) < 0:
            raise ValueError(
                f"NMF needs ratings of 0 or more, and the lowest is {lowest:g}. Add {-lowest:g} to "
                "every rating and to the scale, or use SVD."
            )
        return super()._learned_(ratings)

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
