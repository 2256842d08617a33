"""A study's finished runs on disk, each under a key of everything that its result depends on."""

from __future__ import annotations

import dis
import os
import pickle
import sys
import sysconfig
import tempfile
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np

from .. import __version__
from .._core.lazy import pd
from .._data.dataset import TimedTestset
from .._data.trainset import ratings_to_plain
from .._judging.fold import Fold
from .._measures.formula import Formula

# Attributes that change no result, or that are one.
IDLE_SETTINGS = {
    *("_fitted", "trainset", "verbose", "n_threads", "n_jobs", "joblib_verbose", "pre_dispatch"),
    *(
        "param_distributions",
        "best_estimator",
        "cv_results",
        "best_params",
        "best_score",
        "best_index",
    ),
}
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Cache:
    """One pickle for each fit. It is read and written by the calling process alone."""

    def __init__(self, folder: Any, algos: Mapping[Hashable, Any]) -> None:
        self.folder = Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._algos = {id(algo): joblib.hash(_essence(algo, [])) for algo in algos.values()}
        self._folds: WeakKeyDictionary[Fold, str] = WeakKeyDictionary()

    def key(self, algo: Any, fold: Fold, question: Any) -> str:
        """Return the name of a run. `question` is what is asked of the fitted algorithm."""
        if fold not in self._folds:
            held = fold.carrier.held if isinstance(fold.carrier, TimedTestset) else fold.held
            parts = [
                ratings_to_plain(part)
                for ratings in (fold.train, fold.held, held)
                for part in (ratings, ratings.unmerged)
            ]
            self._folds[fold] = joblib.hash([joblib.hash(part) for part in parts])
        of_algo = self._algos.get(id(algo)) or _essence(algo, [])
        return joblib.hash((__version__, of_algo, self._folds[fold], repr(question)))

    def load(self, key: Any) -> Any:
        """Return the scores, or None if they are not there or cannot be read."""
        with suppress(Exception), open(self.folder / f"{key}.pickle", "rb") as file:
            return pickle.load(file)
        return None

    def save(self, key: str, scores: Any) -> None:
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".draft", delete=False) as file:
            import_module("cloudpickle").dump(scores, file)
        os.replace(file.name, self.folder / f"{key}.pickle")


def _essence(value: Any, above: list[int]) -> Any:
    """Return plain values that change whenever this object's behaviour may.

    Pickle names a function and leaves out its code. Here the user's own functions and classes
    count by their code, and by the global and enclosed values that it reads.
    """
    if value is None or isinstance(
        value, str | bytes | int | float | np.generic | np.random.RandomState
    ):
        return value
    if id(value) in above:
        return above.index(id(value))
    of = partial(_essence, above=[*above, id(value)])
    if isinstance(value, pd.DataFrame | pd.Series):
        return of([*value.axes, value.to_numpy()])
    if isinstance(value, np.ndarray | pd.Index):
        array = np.asarray(value)
        return joblib.hash(array.tolist() if array.dtype == object else array)
    if isinstance(value, Mapping):
        return [(of(key), of(value[key])) for key in value]
    if isinstance(value, list | tuple):
        return [of(member) for member in value]
    if isinstance(value, set | frozenset):
        return sorted(joblib.hash(of(member)) for member in value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, of(value.co_consts)
    if isinstance(value, FunctionType | type | ModuleType) and _is_of_a_library(value):
        return getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)
    return of(_parts_of(value))


def _parts_of(value: Any) -> Any:
    """Return what decides how one of the user's functions, classes or objects behaves."""
    if isinstance(value, FunctionType):
        code = value.__code__
        names = [name for member_value in _with_inner_code(code) for name in member_value.co_names]
        read = {name: value.__globals__[name] for name in names if name in value.__globals__}
        read |= {
            name: cell.cell_contents
            for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True)
        }
        for name, module in list(read.items()):
            if isinstance(module, ModuleType) and not _is_of_a_library(module):
                read[name] = {
                    member: vars(module)[member] for member in names if member in vars(module)
                }
        return code, value.__defaults__, value.__kwdefaults__, _without_records(read, [value])
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if callable(member) or not name.startswith(("__", "_abc"))
        }
        return value.__bases__, _without_records(members, list(members.values()))
    if isinstance(value, Formula):
        return value.function, value.symmetric
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, property | staticmethod | classmethod):
        return value.fget if isinstance(value, property) else value.__func__
    if isinstance(value, ModuleType):
        return value.__name__
    if getattr(value, "__dict__", None) and not isinstance(value, np.ufunc):
        return type(value), {
            name: member_value
            for name, member_value in sorted(vars(value).items())
            if name not in IDLE_SETTINGS
        }
    with suppress(Exception):
        return joblib.hash(value)
    return repr(value)


def _without_records(values: dict[str, Any], functions: list[Any]) -> dict[str, Any]:
    """Leave out what these functions write to, such as a counter or a log. It is no setting."""
    codes = [
        code
        for function in functions
        if isinstance(function, FunctionType)
        for code in _with_inner_code(function.__code__)
    ]
    written = set()
    for code in codes:
        for step, following in pairwise(dis.get_instructions(code)):
            name = str(step.argval)
            is_log = isinstance(values.get(name), list | set) and following.argval in (
                "append",
                "add",
                "extend",
            )
            if is_log or step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
                written.add(name)
    return {name: value for name, value in values.items() if name not in written}


def _with_inner_code(code: CodeType) -> list[CodeType]:
    inner = (
        inner_code
        for constant in code.co_consts
        if isinstance(constant, CodeType)
        for inner_code in _with_inner_code(constant)
    )
    return [code, *inner]


def _is_of_a_library(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    is_known = name.partition(".")[0] in ("surprise", "surprise_ext", *sys.builtin_module_names)
    return name != "__main__" and (is_known or path.startswith(LIBRARIES))
