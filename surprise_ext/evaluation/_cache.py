"""A study's finished runs on disk, each under a key of everything that its result depends on."""

from __future__ import annotations

import os
import pickle
import sys
import sysconfig
import tempfile
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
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
    *("_fitted_", "trainset", "verbose", "n_threads", "n_jobs", "joblib_verbose", "pre_dispatch"),
    *("param_distributions", "cv_results"),
    *("best_estimator", "best_params", "best_score", "best_index"),
}
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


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
            parts = map(ratings_to_plain, (fold.train, fold.pasts, fold.held, held))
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
    count by their code, and by every global and enclosed value that it names. So the key errs
    towards running again: a counter that the code raises changes it too.
    """
    if isinstance(value, str | os.PathLike) and os.path.isfile(path := os.path.expanduser(value)):
        return str(path), joblib.hash(Path(path).read_bytes())  # such as the file of `features`
    if isinstance(value, str | bytes | int | float | np.generic | np.random.RandomState | None):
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
        names = [name for inner in _with_inner_code(code) for name in inner.co_names]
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
        return code, value.__defaults__, value.__kwdefaults__, read
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if callable(member) or not name.startswith(("__", "_abc"))
        }
        return value.__bases__, members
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
            name: vars(value)[name] for name in sorted(vars(value).keys() - IDLE_SETTINGS)
        }
    with suppress(Exception):
        return joblib.hash(value)
    return repr(value)


def _with_inner_code(code: CodeType) -> list[CodeType]:
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [code, *(inner for outer in nested for inner in _with_inner_code(outer))]


def _is_of_a_library(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    is_known = name.partition(".")[0] in ("surprise", "surprise_ext", *sys.builtin_module_names)
    is_installed = LIBRARY_FOLDERS & set(Path(path).parts) or path.startswith(
        sysconfig.get_path("stdlib")
    )
    return name != "__main__" and bool(is_known or is_installed)
