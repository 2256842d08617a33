"""A visitor's list from the models without neighbours, beside their formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from helpers import parse, random_frame
from surprise_ext import NMF, SVD, BaselineOnly, CoClustering, KNNBlend, SlopeOne, SVDpp

FRAME = random_frame(60, 30, 0.4)
VISIT = {"i3": 5, "i0": 1, "i7": 4, "i9": 1, "i12": 5}


def scores_of(model, visit=VISIT):
    """The visitor's score of every item, by inner id."""
    scores = model.recommend_for(visit, 99, include_seen=True).set_index("item").score
    return scores[list(model.trainset._raw2inner_id_items)].to_numpy()


def inner(model):
    return [model.trainset.to_inner_iid(item) for item in VISIT], np.array(list(VISIT.values()))


@pytest.mark.parametrize(
    ("cls", "biased"), [(SVD, True), (SVD, False), (SVDpp, True), (NMF, False), (NMF, True)]
)
def test_factors_minimise_the_penalised_error(cls, biased):
    model = cls(3, random_state=0, **{} if cls is SVDpp else {"biased": biased}).fit(FRAME)
    items, ratings = inner(model)
    offsets = model.trainset.global_mean + model.bi if biased else np.zeros(30)
    if cls is SVDpp:
        offsets += model.qi @ model.yj[items].sum(axis=0) / np.sqrt(len(items))
    users = np.c_[model.bu, model.pu] if biased else model.pu
    vectors = np.c_[np.ones(30), model.qi] if biased else model.qi
    precision = np.linalg.inv(np.cov(users.T, ddof=0)) * FRAME.rating.var(ddof=0) / 2

    def loss(user):
        misses, gap = (offsets + vectors @ user)[items] - ratings, user - users.mean(axis=0)
        return misses @ misses + gap @ precision @ gap

    bounds = [(None, None)] * biased + [(0 if cls is NMF else None, None)] * 3
    best = minimize(loss, users.mean(axis=0), bounds=bounds, tol=1e-14).x
    assert scores_of(model) == pytest.approx(offsets + vectors @ best, abs=1e-4)


def test_nmf_keeps_a_visitors_factors_non_negative():
    model = NMF(4, random_state=0).fit(FRAME)
    by_first_factor = pd.Series(model.qi[:, 0], model.trainset._raw2inner_id_items).rank(pct=True)
    visit = pd.Series(np.where(by_first_factor > 0.5, 1, 5), by_first_factor.index)
    factors = np.linalg.lstsq(model.qi, scores_of(model, visit.to_dict()), rcond=None)[0]
    assert factors.min() == pytest.approx(0, abs=1e-9)


def test_baseline_only_takes_one_step_of_als():
    model = BaselineOnly({"reg_u": 3}).fit(FRAME)
    items, ratings = inner(model)
    baselines = model.trainset.global_mean + model.bi
    assert scores_of(model) == pytest.approx(baselines + (ratings - baselines[items]).sum() / 8)


def test_slope_one_gives_a_known_users_ratings_their_own_estimates():
    model, own = SlopeOne().fit(FRAME), FRAME[FRAME.user == "u1"]
    pd.testing.assert_frame_equal(
        model.recommend_for(own.set_index("item").rating), model.recommend("u1")
    )


def test_co_clustering_picks_the_cluster_with_the_least_error():
    model = CoClustering(random_state=0).fit(FRAME)
    items, ratings = inner(model)
    of_item = model.item_mean - model.avg_cltr_i[model.cltr_i]
    by_cluster = model.avg_cocltr[:, model.cltr_i] - model.avg_cltr_u[:, None] + of_item
    by_cluster += ratings.mean()
    best = ((by_cluster[:, items] - ratings) ** 2).sum(axis=1).argmin()
    assert scores_of(model) == pytest.approx(by_cluster[best])


@pytest.mark.parametrize("model", [SVD(), SVD(0), SVD(init_std_dev=0), SVDpp(), NMF()])
@pytest.mark.parametrize("ratings", ["a:p=5,q=1", "a:p=5,q=1 b:p=2,r=3"])
def test_fewer_users_than_factors_will_do(model, ratings):
    lists = model.fit(parse(ratings)).recommend_for({"p": 4}, include_seen=True)
    assert len(lists) > 1
    assert np.isfinite(lists.score).all()


def test_a_visitor_is_estimated_as_well_as_after_a_refit(popular):
    frame = pd.DataFrame(popular[0].build_testset(), columns=["user", "item", "rating"])
    visitors = frame.user.unique()[::10]
    model = SVD(random_state=0).fit(frame[~frame.user.isin(visitors)])
    refitted = SVD(random_state=0).fit(frame)
    held = [row for row in popular[1] if row[0] in visitors]
    scores = {
        user: model.recommend_for(own.set_index("item").rating, 500).set_index("item").score
        for user, own in frame[frame.user.isin(visitors)].groupby("user")
    }
    misses = [np.clip(scores[user][item], 0.5, 5) - rating for user, item, rating in held]
    after_refit = [prediction.est - prediction.r_ui for prediction in refitted.test(held)]
    assert np.mean(np.square(misses)) ** 0.5 < np.mean(np.square(after_refit)) ** 0.5 + 0.01


def test_a_blend_asks_its_svd_for_a_visitors_estimates():
    blend = KNNBlend(0, parts={"svd": SVD(3, random_state=0)}).fit(FRAME)
    assert len(blend.recommend_for(VISIT, 3, "rating")) == 3
