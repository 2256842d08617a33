"""Checks on what callers pass. A message names the value, the rule and the way out."""

import difflib
import importlib
import inspect
import math
import re
import reprlib
import sys
import warnings
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
import surprise

# Counts are capped here: none can matter beyond it, and it fits the compiled loops' integers.
LARGEST_COUNT = 2**31 - 1

# The arguments of Surprise's models without neighbours, each with the best known that takes it.
OF_OTHER_MODELS = {
    name: cls.__name__
    for cls in (surprise.CoClustering, surprise.NMF, surprise.SVDpp, surprise.SVD)
    for name in inspect.signature(cls).parameters
    if name != "verbose"
}

_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring, _SHORT.maxother = 2, 90, 90
_SHORT.maxlist = _SHORT.maxtuple = 12


def shown(value: Any) -> str:
    """A value's repr for a message, cut short if it is long."""
    text = _SHORT.repr(value)
    return text if len(text) <= 240 else f"{text[:240]}..."


def invalid(name: str, value: Any, wanted: str) -> ValueError:
    """Return the error for an argument that breaks its rule."""
    return ValueError(f"{name}={shown(value)} is not valid: give {wanted}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, Real)) and not isinstance(value, bool)  # Real is slow


def _is_finite(value: Any) -> bool:
    return abs(value) <= sys.float_info.max if isinstance(value, int) else math.isfinite(value)


def whole_number(name: str, value: Any, least: int) -> int:
    """Return the value as an int, or raise a ValueError that names it and its range."""
    if type(value) is int and least <= value <= LARGEST_COUNT:
        return value  # checked on every predict, so the usual case comes first
    if not (_is_number(value) and least <= value < math.inf and value == int(value)):
        raise invalid(name, value, f"a whole number of {least} or more")
    return min(int(value), LARGEST_COUNT)


def number(name: str, value: Any, least: float = 0, most: float = math.inf) -> float:
    """Return the value as a float, or raise a ValueError that names it and its range."""
    if type(value) in (int, float) and least <= value <= most and abs(value) < 1e300:
        return float(value)  # as above
    if not (_is_number(value) and least <= value <= most and _is_finite(value)):
        rule = f"a number from {least:g} to {most:g}"
        if most == math.inf:
            rule = "a finite number" + (f" of {least:g} or more" if least > -math.inf else "")
        raise invalid(name, value, rule)
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not (isinstance(value, int | np.bool_ | np.integer) and value in (0, 1)):
        raise invalid(name, value, "True or False, without quotes")
    return bool(value)


def choice(name: str, value: Any, allowed: Collection[str]) -> str:
    if not (isinstance(value, str) and value in allowed):
        hint, listed = did_you_mean(value, allowed), ", ".join(map(repr, allowed))
        raise ValueError(f"{name}={shown(value)} is not valid.{hint} Give one of {listed}.")
    return str(value)


def scale(name: str, value: Any) -> tuple[float, float]:
    """Return a rating scale as (lowest, highest), checked."""
    try:
        low, high = (float(bound) for bound in value if not isinstance(bound, str))
    except (TypeError, ValueError):
        low = high = math.nan
    if not low <= high:
        raise invalid(name, value, "(lowest, highest), such as (1, 5)")
    return low, high


def listed(name: str, values: Any) -> list[Any]:
    """Return a collection, or a frame's only column, as a list of plain values."""
    if isinstance(values, str | bytes) or (
        not isinstance(values, Iterable) and not hasattr(values, "columns")
    ):
        raise TypeError(
            f"{name}={shown(values)} is not valid: give a list, such as [{shown(values)}]."
        )
    if hasattr(values, "columns"):  # its iteration would give names or columns, and not values
        frame = values.to_pandas() if hasattr(values, "to_pandas") else values
        if frame.shape[1] != 1:
            raise ValueError(
                f"{name} is a frame with the columns {shown(list(frame.columns))}. Give one of "
                "them."
            )
        values = frame.iloc[:, 0]
    for method in ("tolist", "to_pylist"):
        if hasattr(values, method):
            return getattr(values, method)()
    return list(values)


def threshold(name: str, value: Any) -> float:
    """The least rating that counts. With None, every one does."""
    return -math.inf if value is None else number(name, value, -math.inf)


def algorithms(name: str, algos: Any) -> None:
    """Refuse anything but a dict of labels to algorithms."""
    example = "such as {'basic': KNNBasic()}."
    if not isinstance(algos, Mapping):
        raise TypeError(
            f"{name} is a {type(algos).__name__}. Give a dict of labels to algorithms, {example}"
        )
    if not algos:
        raise ValueError(f"{name} is empty. Give at least one, {example}")
    for label, algo in algos.items():
        if isinstance(algo, type) or not hasattr(algo, "fit"):
            raise TypeError(
                f"{name}[{shown(label)}] is {shown(algo)}. Give an instance, such as KNNBasic()."
            )


def argument(name: str) -> str:
    """Return an argument of the loader, as both Python and the command line spell it."""
    return f"{name}= (--{name.removeprefix('rating_').replace('_', '-')})"


def did_you_mean(value: Any, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known word, after a space; or nothing."""
    nearest = difflib.get_close_matches(str(value)[:100].lower(), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


class MistakenKeyError(ValueError, TypeError):
    """Also a TypeError, as Python raises for an unknown argument."""


def keys(
    where: str,
    given: Iterable[Any],
    known: Collection[str],
    elsewhere: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Refuse a key that is misspelt, or that belongs `elsewhere`.

    Any other unknown key only gets a warning, since a script may hand it to all of its models.
    """
    homes = {where: known, **(elsewhere or {})}
    for key in (key for key in given if key not in known):
        cause = f"{where} has no key {shown(key)}"
        own_homes = [home for home, names in homes.items() if key in names]
        if own_homes and key in OF_OTHER_MODELS:
            raise MistakenKeyError(
                f"{cause}. It is an argument of another model, {OF_OTHER_MODELS[key]}, so leave it "
                f"out. If it is meant for the baselines, give it to {own_homes[0]}."
            )
        if own_homes:
            raise MistakenKeyError(f"{cause}. Give it to {own_homes[0]}.")
        if key in OF_OTHER_MODELS:
            warn(
                f"{cause}, so it is ignored. It is an argument of another model, "
                f"{OF_OTHER_MODELS[key]}."
            )
            continue
        for home, names in homes.items():
            if near := difflib.get_close_matches(str(key)[:100].lower(), list(names), 1, 0.8):
                place = "" if home == where else f", for {home}"
                raise MistakenKeyError(f"{cause}. Did you mean {near[0]!r}{place}?")
        warn(f"{cause}, so it is ignored. The keys are {', '.join(known)}.")


def warn(message: str) -> None:
    """Issue a UserWarning that points at the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("surprise_ext."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Return an optional module, or raise an ImportError that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, from the '{extra}' extra of surprise-ext. Run: pip install "
            f'{package} (or, in a clone of surprise-ext: pip install ".[{extra}]")'
        ) from error


class DivergedError(ValueError):
    """A fit whose numbers have grown without bound. An evaluation gives it the worst score."""


def has_diverged(arrays: Iterable[np.ndarray], limit: float = 1e100) -> bool:
    """Return whether any number is NaN or beyond a limit, by default where products overflow."""
    return not all(
        -limit < array.min(initial=0) <= array.max(initial=0) < limit for array in arrays
    )


class NotFittedError(ValueError, AttributeError):
    """Also an AttributeError, which is what Surprise raises and what `hasattr` expects."""


def not_fitted(model: object) -> NotFittedError:
    return NotFittedError(f"This {type(model).__name__} is not fitted. Call fit(trainset) first.")


# Control characters, line and paragraph separators, marks that reverse the direction of text,
# lone surrogates, and the two non-characters that XML refuses.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Text that cannot break a line or a plot's file, or steer the terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def parameters_of(cls: type) -> dict[str, inspect.Parameter]:
    """Return a class's arguments by name, with those that it passes on as **kwargs."""
    parameters: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" not in vars(base) or base is object:
            continue
        own = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        for parameter in own:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                parameters.setdefault(parameter.name, parameter)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in own):
            break
    return parameters


def call_repr(
    instance: Any,
    settings: Mapping[str, Any] | None = None,
    default_options: Mapping[str, Mapping[str, Any]] | None = None,
) -> str:
    """Return the call that makes this object, without the arguments that are at their default.

    `settings` are the arguments' values, and by default the attributes of those names.
    `default_options` has the defaults within the arguments that are dicts, such as sim_options.
    """

    def differs(value: Any, default: Any) -> bool:
        if isinstance(value, list) and isinstance(default, tuple):
            value = tuple(value)
        return not (
            value is default or (isinstance(value, str | Real | tuple) and value == default)
        )

    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return (
                "{" + ", ".join(f"{key!r}: {text(member)}" for key, member in value.items()) + "}"
            )
        if len(shape := getattr(value, "shape", ())) == 2 and isinstance(shape, tuple):
            return f"<{type(value).__name__} of {shape[0]} x {shape[1]}>"
        if isinstance(value, np.random.RandomState):  # its repr differs from copy to copy
            return "<RandomState>"
        if hasattr(value, "fit") or hasattr(value, "get_n_folds"):
            return value.__name__ if isinstance(value, type) else repr(value)
        return shown(value)

    parameters, arguments = parameters_of(type(instance)), []
    settings = vars(instance) if settings is None else settings
    for name in (name for name in parameters if name in settings):
        value = settings[name]
        if (defaults := (default_options or {}).get(name)) is not None and isinstance(value, dict):
            value = {
                key: member for key, member in value.items() if differs(member, defaults.get(key))
            }
            if not value:
                continue
        if differs(value, parameters[name].default):
            arguments.append(f"{name}={text(value)}")
    return f"{type(instance).__name__}({', '.join(arguments)})"
