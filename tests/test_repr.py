"""A repr is the call that makes the object, without the defaults."""

import pandas as pd
import pytest

import surprise_ext
from helpers import random_frame
from surprise_ext import KNNAuto, KNNBasic, model_selection

CALLS = [
    "KNNBasic()",
    "KNNWithMeans(k=5, sim_options={'name': 'jaccard', 'user_based': False}, damping=0.2)",
    "KNNWithZScore(min_k=2, verbose=False)",
    "KNNBaseline(bsl_options={'reg_u': 5})",
    "SVD()",
    "SVD(n_factors=5, lr_all=0.1, lr_bu=0.005)",
    "SVDpp(reg_all=0.1, reg_yj=0.1)",
    "NMF(biased=True, lr_bu=0.1)",
    "SlopeOne()",
    "BaselineOnly(bsl_options={'method': 'sgd'})",
    "KNNAuto(random_state=1)",
    "KNNBlend(parts={'near': KNNBasic(k=3)})",
    "KNNRidge(k=None, reg=3, cv=TimeSplit(n_splits=2))",
    "KFold(n_splits=3, random_state=0)",
    "RepeatedKFold(n_repeats=2)",
    "ShuffleSplit(test_size=0.1)",
    "LeaveOneOut()",
    "LeaveLastOut(n=2)",
    "PredefinedKFold()",
    "GridSearchCV(algo_class=KNNBasic, param_grid={'k': [1, 2]}, measures=['mae'], cv=3)",
    "RandomizedSearchCV(algo_class=KNNBasic, param_distributions={'k': [1, 2]}, n_iter=1)",
]


@pytest.mark.parametrize("call", CALLS)
def test_a_repr_gives_the_call_back(call):
    names = {
        name: getattr(module, name)
        for module in (surprise_ext, model_selection)
        for name in module.__all__
    }
    assert repr(eval(call, names)) == call


def test_a_fit_changes_no_repr_and_a_frame_is_not_printed():
    assert repr(KNNAuto(1).fit(random_frame())) == "KNNAuto(random_state=1)"
    algo = KNNBasic(sim_options={"name": pd.DataFrame([[1, 0], [0, 1]])})
    assert repr(algo) == "KNNBasic(sim_options={'name': <DataFrame of 2 x 2>})"
