"""Fast, exact and explainable neighbourhood recommenders for Surprise.

Surprise's other top-level names are here too, so that a script changes only its import. The
examples in this package's docstrings use these ratings and this model:

>>> import pandas as pd
>>> from surprise_ext import KNNBasic
>>> ratings = pd.DataFrame({
...     "user": "ann bob bob cat ann dan cat bob eve dan eve".split(),
...     "item": "Alien Alien Up Jaws Up Heat Alien Jaws Up Jaws Heat".split(),
...     "rating": [5, 4, 3, 2, 3, 5, 4, 4, 1, 3, 4],
...     "timestamp": range(11),
... })
>>> options = {"name": "jaccard", "user_based": False}
>>> model = KNNBasic(sim_options=options, verbose=False).fit(ratings)
"""

from . import _startup  # isort: skip  # noqa: F401 (first, since the other imports take a while)

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from surprise import (
    NormalPredictor,
    Prediction,
    PredictionImpossible,
    Reader,
    Trainset,
    accuracy,
    get_dataset_dir,
)

if TYPE_CHECKING:
    from . import datasets, dump, evaluation, model_selection, similarities
    from ._data.dataset import Dataset
    from ._measures.formula import formula
    from ._model.bases import AlgoBase
    from ._model.file import load_model
    from .auto import KNNAuto
    from .blend import KNNBlend
    from .classic import NMF, SVD, BaselineOnly, CoClustering, SlopeOne, SVDpp
    from .datasets import load_events, load_ratings
    from .knns import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
    from .ridge import KNNRidge

__version__ = "0.5.0"

# Our own names are imported from these modules when they are first asked for.
_HOMES = {
    "_data.dataset": ["Dataset"],
    "_measures.formula": ["formula"],
    "_model.bases": ["AlgoBase"],
    "_model.file": ["load_model"],
    "auto": ["KNNAuto"],
    "blend": ["KNNBlend"],
    "classic": ["NMF", "SVD", "BaselineOnly", "CoClustering", "SlopeOne", "SVDpp"],
    "datasets": ["load_events", "load_ratings"],
    "knns": ["KNNBaseline", "KNNBasic", "KNNWithMeans", "KNNWithZScore"],
    "ridge": ["KNNRidge"],
}

__all__ = [
    "NMF",
    "SVD",
    "AlgoBase",
    "BaselineOnly",
    "CoClustering",
    "Dataset",
    "KNNAuto",
    "KNNBaseline",
    "KNNBasic",
    "KNNBlend",
    "KNNRidge",
    "KNNWithMeans",
    "KNNWithZScore",
    "NormalPredictor",
    "Prediction",
    "PredictionImpossible",
    "Reader",
    "SVDpp",
    "SlopeOne",
    "Trainset",
    "accuracy",
    "datasets",
    "dump",
    "evaluation",
    "formula",
    "get_dataset_dir",
    "load_events",
    "load_model",
    "load_ratings",
    "model_selection",
    "similarities",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f".{home}", __name__), name))
    if name.isidentifier() and not name.startswith("_") and find_spec(f".{name}", __name__):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
