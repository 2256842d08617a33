"""What `updated` renews in each model, and what it keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest

from helpers import (
    all_pairs,
    as_rows,
    each_class,
    each_side,
    fit,
    random_features,
    random_frame,
    random_log,
)
from surprise_ext import KNNAuto, KNNBaseline, KNNBlend, KNNRidge, load_events

FRAME = random_frame(40, 24, 0.3).sort_values("timestamp", kind="stable")
EARLY = FRAME[:-40][lambda frame: (frame.user != "u3") & (frame.item != "i3")]
LATE = FRAME.drop(EARLY.index)
LOG = random_log().sort_values("date").assign(kind=["view", "view", "buy"] * 300)
WEIGHTS = {"view": 1, "buy": 5}
FIXED = {"reg": 5, "reg_scale": 1, "activity": 0, "popularity": 0, "rank": 0, "half_life": 5}


def assert_same(model, other):
    pairs = all_pairs(other.trainset)
    assert model.test(pairs) == other.test(pairs)
    assert as_rows(model.recommend_all()) == as_rows(other.recommend_all())


@each_class
@each_side
def test_a_knn_is_a_fit_to_all_the_data(cls, user_based):
    model = fit(EARLY, "pearson_baseline", cls, user_based=user_based)
    assert_same(
        model.updated(LATE),
        fit(pd.concat([EARLY, LATE]), "pearson_baseline", cls, user_based=user_based),
    )


def test_auto_and_blend_do_not_search_again():
    auto, blend = KNNAuto(0).fit(EARLY), KNNBlend(0).fit(EARLY)
    newer = auto.updated(LATE)
    same = KNNBaseline(**auto.best_params_, verbose=False).fit(pd.concat([EARLY, LATE]))
    assert newer.trials_.equals(auto.trials_)
    assert newer.test(all_pairs(same.trainset)) == same.test(all_pairs(same.trainset))
    assert blend.updated(LATE).weights_.equals(blend.weights_) and len(blend.weights_)
    assert blend.updated(LATE).predict("u3", "i3").est != blend.predict("u3", "i3").est


def test_ridge_keeps_its_regressions_and_renews_the_rest(tmp_path):
    settings = FIXED | {"trend": 0, "again": 1, "bestsellers": 2, "order": 0}
    model = KNNRidge(**settings).fit(load_events(LOG[:700], weights=WEIGHTS))
    LOG[700:].to_csv(tmp_path / "today.csv", index=False)
    newer = pickle.loads(pickle.dumps(model)).updated(tmp_path / "today.csv")
    assert_same(newer, model.updated(LOG[700:]))
    assert newer.similar_all().similarity.equals(model.similar_all().similarity)

    anew = KNNRidge(**settings).fit(load_events(LOG, weights=WEIGHTS))
    for item in LOG.item.unique():
        ours, theirs = (
            one.explain("u1", item).query("term != 'together'") for one in (newer, anew)
        )
        assert ours.contribution.tolist() == pytest.approx(theirs.contribution.tolist())


def test_events_that_are_given_twice_count_twice_and_ratings_once():
    model = fit(load_events(LOG, weights=WEIGHTS), user_based=False)
    twice = model.updated(LOG).trainset
    assert [2 * value for _, value in model.trainset.ur[0]] == [value for _, value in twice.ur[0]]
    assert_same(fit(FRAME).updated(FRAME), fit(FRAME))


def test_new_features_make_a_new_product_listable():
    features = random_features(FRAME.item.unique())
    added = features.iloc[:1].set_axis(["new"])
    ridge = KNNRidge(**FIXED, content=1, features=features).fit(FRAME)
    newer = ridge.updated(None, added)
    assert ridge.recommend("u1", candidates=["new"]).empty
    assert_same(newer, KNNRidge(**newer.best_params_).fit(FRAME))
    assert len(newer.recommend("u1", candidates=["new"])) == 1

    sold = pd.DataFrame({"user": ["u2"], "item": ["new"], "rating": [5]})
    assert len(newer.updated(sold).recommend("u1", candidates=["new"])) == 1
    knn = fit(FRAME, "features", user_based=False, features=features).updated(sold, added)
    assert knn.similar("new", 1).similarity.item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("events", "features", "cause"),
    [
        (LATE[["user", "item"]], None, "no rating column"),
        (load_events(LOG, weights=WEIGHTS), None, "these are events"),
        (LATE.assign(rating=np.nan), None, "rating"),
        (LATE, random_features(["i1"]), "without features"),
    ],
)
def test_data_of_another_kind_is_refused(events, features, cause):
    for model in (fit(EARLY), KNNRidge(**FIXED).fit(EARLY)):
        with pytest.raises(ValueError, match=cause):
            model.updated(events, features)
