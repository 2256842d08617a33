"""`@formula`: a few lines of NumPy as a measure."""

from __future__ import annotations

import functools
import inspect
import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, overload

from .._core import checks
from .measure import Measure, Option

# What every measure takes. A formula's own options need other names.
SHARED_KEYS = ["name", "user_based", "min_support", "shrinkage", "significance", "storage"]


@overload
def formula(function: Callable[..., Any], *, symmetric: bool = False) -> Formula: ...
@overload
def formula(*, symmetric: bool = False) -> Callable[[Callable[..., Any]], Formula]: ...
def formula(function: Any = None, *, symmetric: bool = False) -> Any:
    """Turn a function of `pair` into a measure, for `sim_options={"name": my_formula}`.

    It is called for many pairs at once. Everything below is a NumPy array or a number:

        pair.common                     the number of co-ratings
        pair.i, pair.j                  .count, .mean and .std of the two whole profiles
        pair.n_x, pair.n_y              how many are compared, and how many the other side has
        pair.global_mean, pair.scale    of the trainset
        pair.measure(name, **options)   a built-in measure, or "features" with features=frame
        pair.sum(term), pair.mean(term) of term(co) over each pair's co-ratings
        pair.mean_of_all(term)          of term(a, b) over every rating a of i and every b of j
        co.ri, co.rj                    the two ratings
        co.ti, co.tj                    their times: Unix seconds, or the numbers as given
        co.i, co.j, co.y                .count, .mean and .std of their three profiles

    Each of the five profiles also has `.get(series, default=nan)`: its value in a Series that is
    indexed by raw id. Categories can be compared with `==`.

    Work element by element: how pairs and co-ratings are grouped into arrays is not defined. An
    undefined step counts as 0, on pairs and inside a term, so 0.5 + 0/0 is 0.5. A term or a result
    that is still NaN counts as 0. A pair's value, such as a `pair.mean`, may be used inside a term
    over co-ratings.

    A formula that uses `pair.mean_of_all` has `min_support=0` by default, and takes at most 1,000
    distinct ratings.

    Args:
        function: It takes `pair`. Further arguments are options, and come from `sim_options`.
        symmetric: Compute only one of (i, j) and (j, i). A fit checks this on some pairs.

    Returns:
        The measure. Another formula can call it as `my_formula(pair)`.

    Raises:
        ValueError: From `fit`, if the function fails, gives an infinity, or does not work element
            by element.

    >>> from surprise_ext import KNNBasic, formula
    >>> @formula(symmetric=True)
    ... def agreement(pair, within=0):
    ...     return pair.mean(lambda co: abs(co.ri - co.rj) <= within)
    >>> options = {"name": agreement, "within": 1}
    >>> KNNBasic(sim_options=options, verbose=False).fit(ratings).similar("ann", 1)
        id  similarity  support
    0  bob         1.0        2
    """
    symmetric = checks.flag("symmetric", symmetric)
    if function is None:
        return functools.partial(Formula, symmetric=symmetric)
    return Formula(function, symmetric)


class Formula:
    """What `@formula` returns."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[..., Any], symmetric: bool) -> None:
        if not callable(function):
            raise TypeError(
                f"formula got {checks.shown(function)}. Write @formula or "
                "@formula(symmetric=True) above a function of one pair."
            )
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self.function, self.symmetric = function, symmetric
        self.measure = Measure(
            self.__name__,
            function,
            options=_options_of(self.__name__, function),
            zero_below=0,
            needs_baselines=True,  # for pair.measure("pearson_baseline")
            weighs_overlap=True,  # as far as we know
        )

    def __call__(self, pair: Any, *args: Any, **options: Any) -> Any:
        """So that one formula can build on another."""
        return self.function(pair, *args, **options)

    def __repr__(self) -> str:
        return f"<formula {self.__name__}>"

    def __deepcopy__(self, memo: Any) -> Formula:
        return self

    def __reduce__(self) -> Any:
        """By name if another process can import it. That of a script or notebook goes by value."""
        module = None if self.__module__ == "__main__" else sys.modules.get(self.__module__)
        if getattr(module, self.__qualname__, None) is self:
            return self.__qualname__
        code = import_module("cloudpickle").dumps(self.function)
        return from_plain, (code, self.symmetric, self.__name__, sys.version_info[:2])


def from_plain(code: bytes, symmetric: bool, name: str, python: tuple[int, int]) -> Formula:
    """Pickles refer to this function by its module and name."""
    if python != sys.version_info[:2]:  # its bytecode could crash this interpreter
        raise pickle.UnpicklingError(
            f"The formula {name} was saved as code of Python {python[0]}.{python[1]}. Open it "
            "with that version. A formula that stands in a module of its own opens in any."
        )
    return Formula(pickle.loads(code), symmetric)


def _options_of(name: str, function: Callable[..., Any]) -> dict[str, Option]:
    """Return a formula's further arguments, as options."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise TypeError(f"The formula {name} takes no argument. Give it one, the pair.")
    own = [p for p in parameters[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    for parameter in own:
        if parameter.name in SHARED_KEYS:
            raise ValueError(
                f"The formula {name} has an argument {parameter.name!r}, but that option is "
                "applied to every measure already. Give the argument another name."
            )

    def given(key: str, value: Any) -> Any:
        if value is inspect.Parameter.empty:
            raise ValueError(f"The formula {name} needs {key!r}. Give it in sim_options.")
        return value

    return {parameter.name: Option(parameter.default, given) for parameter in own}
