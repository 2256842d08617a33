"""A function or a DataFrame as the measure."""

import numpy as np
import pandas as pd
import pytest
import surprise
from surprise.model_selection import GridSearchCV, KFold

from helpers import assert_same_bits, fit, parse
from surprise_ext import KNNBasic, similarities

TRAINSET = parse("a:p=5,q=3 b:p=4,q=1,r=2 c:q=4,r=5")
FRAME = pd.DataFrame(
    [[1, 0.9, 0.8, 0.7], [0.6, 1, 0.5, 0.4], [0.3, 0.2, 1, 0.1], [0.15, 0.25, 0.35, 1]],
    index=list("zcba"),
    columns=list("zcba"),
)


def test_a_function_gets_surprises_arguments(split):
    ours = fit(split[0], surprise.similarities.msd, min_support=3, user_based=False)
    assert ours.test(split[1]) == fit(split[0], "msd", min_support=3, user_based=False).test(
        split[1]
    )


def test_a_function_cannot_change_the_trainset():
    fit(TRAINSET, lambda n_x, yr, min_support: yr[0].clear() or np.eye(n_x))
    assert len(TRAINSET.ir[0]) == 2


def test_a_frame_is_aligned_by_raw_id_and_may_be_asymmetric():
    algo = fit(TRAINSET, FRAME[list("bazc")])
    assert algo.sim.tolist() == [[1, 0.35, 0.25], [0.1, 1, 0.2], [0.4, 0.5, 1]]
    assert algo.predict("a", "r").est == pytest.approx((0.35 * 2 + 0.25 * 5) / 0.6)
    assert algo.recommend("a").score.tolist() == pytest.approx([0.25 * 5])  # b's 2 is a dislike
    all_count = fit(TRAINSET, FRAME[list("bazc")], args={"threshold": None})
    assert all_count.recommend("a").score.tolist() == pytest.approx([0.35 * 2 + 0.25 * 5])
    with pytest.raises(ValueError, match="item-based"):
        algo.recommend_for({"p": 5})


def test_the_shared_options_apply():
    assert fit(TRAINSET, FRAME, min_support=2).sim[0].tolist() == [1, 0.35, 0]
    options = {"shrinkage": 2, "significance": 3}
    own = fit(TRAINSET, similarities.jaccard, **options)
    np.testing.assert_allclose(own.sim, fit(TRAINSET, "jaccard", **options).sim)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda *_: np.ones((2, 3)), r"shape \(2, 3\).*shape \(3, 3\)"),
        (lambda *_: None, "returned a NoneType"),
        (lambda *_: np.diag([1, np.inf, 1]), "'b' and 'b' is inf"),
        (FRAME.replace(0.25, np.nan), "'a' and 'c' is nan"),
        (FRAME.drop(columns="z"), r"shape \(4, 3\)"),
        (FRAME.drop(index="b", columns="b"), "'b' is missing"),
        (FRAME.rename(index={"z": "a"}), "'a' stands twice"),
        (FRAME.astype(object).assign(a="x"), "only numbers"),
        (np.eye(3), "is a ndarray"),
    ],
)
def test_what_is_wrong_is_named(measure, message):
    with pytest.raises(ValueError, match=message):
        fit(TRAINSET, measure)


@pytest.mark.parametrize("measure", [FRAME, similarities.jaccard])
def test_on_demand_is_refused(measure):
    with pytest.raises(ValueError, match="need dense storage"):
        fit(TRAINSET, measure, storage="on_demand")


def test_both_work_in_a_parallel_search(data):
    users = sorted({row[0] for row in data.raw_ratings})
    names = [pd.DataFrame(1.0, users, users), lambda n, *_: np.ones((n, n))]
    grid = {"sim_options": {"name": [*names, similarities.tmj, "tmj"]}, "verbose": [False]}
    search = GridSearchCV(KNNBasic, grid, cv=KFold(2, 0), n_jobs=2)
    search.fit(data)
    scores = search.cv_results["mean_test_rmse"]
    assert_same_bits(scores[::2], scores[1::2])
    assert scores[0] != scores[2]
