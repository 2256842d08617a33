"""Surprise's other submodules under our name, so that a script changes one word throughout.

Each is Surprise's module itself or, where we have classes of our own, a copy with those. The
`.pyi` files that have no module beside them show the common ones to editors and type checkers.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_KNNS = dict.fromkeys(["KNNBaseline", "KNNBasic", "KNNWithMeans", "KNNWithZScore"], "knns")
_BASE = {"AlgoBase": "_model.bases"}
_ALGORITHMS = ["baseline_only", "co_clustering", "matrix_factorization", "optimize_baselines"]
_ALGORITHMS += ["predictions", "random_pred", "slope_one"]

# For each submodule, the names that are ours, and the modules that have them.
SUBMODULES: dict[str, dict[str, str]] = {
    **{
        name: {} for name in ("accuracy", "builtin_datasets", "dump", "reader", "trainset", "utils")
    },
    **{f"prediction_algorithms.{name}": {} for name in _ALGORITHMS},
    "dataset": {"Dataset": "_data.dataset"},
    "prediction_algorithms": _KNNS | _BASE,
    "prediction_algorithms.algo_base": _BASE,
    "prediction_algorithms.knns": _KNNS | _BASE | {"SymmetricAlgo": "_model.bases"},
}


class _Finder:
    """An import hook that knows these names and no others."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, submodule = name.partition(".")
        if package != "surprise_ext" or submodule not in SUBMODULES:
            return None
        return ModuleSpec(name, self, is_package=submodule == "prediction_algorithms")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        """Fill the module with Surprise's names, and then with ours."""
        submodule = module.__name__.partition(".")[2]
        theirs = import_module(f"surprise.{submodule}")
        if not SUBMODULES[submodule]:
            sys.modules[module.__name__] = theirs
            return
        names = {
            name: value
            for name, value in vars(theirs).items()
            if name == "__all__" or name[:2] != "__"
        }
        vars(module).update(names, __doc__=theirs.__doc__)
        for name, home in SUBMODULES[submodule].items():
            setattr(module, name, getattr(import_module(f"surprise_ext.{home}"), name))
        for child in (name for name in SUBMODULES if name.startswith(f"{submodule}.")):
            setattr(module, child.rpartition(".")[2], import_module(f"surprise_ext.{child}"))


sys.meta_path.insert(0, _Finder())
