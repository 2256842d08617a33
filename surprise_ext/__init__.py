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

from . import _startup  # isort: skip  # noqa: F401 (first, since the other imports take a second)

from surprise import (
    NMF,
    SVD,
    AlgoBase,
    BaselineOnly,
    CoClustering,
    NormalPredictor,
    Prediction,
    PredictionImpossible,
    Reader,
    SlopeOne,
    SVDpp,
    Trainset,
    accuracy,
    dump,
    get_dataset_dir,
)

from . import datasets, evaluation, model_selection, similarities
from ._data.dataset import Dataset
from ._measures.formula import formula
from .auto import KNNAuto
from .blend import KNNBlend
from .datasets import load_events, load_ratings
from .knns import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
from .ridge import KNNRidge

__version__ = "0.2.0"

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
    "load_ratings",
    "model_selection",
    "similarities",
]
