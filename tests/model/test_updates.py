"""What `updated` and `without` renew in each model, and what they keep."""

import pickle
from itertools import pairwise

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
from surprise_ext import SVD, KNNAuto, KNNBaseline, KNNBlend, KNNRidge, load_events, load_ratings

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
    assert blend.updated(LATE).weights_.equals(blend.weights_)
    assert len(blend.weights_)
    assert blend.updated(LATE).predict("u3", "i3").est != blend.predict("u3", "i3").est


def test_ridge_keeps_its_regressions_and_renews_the_rest(tmp_path):
    settings = FIXED | {"trend": 0, "again": 1, "bestsellers": 2, "order": 0}
    model = KNNRidge(**settings).fit(load_events(LOG[:700], weights=WEIGHTS))
    LOG[700:].to_csv(tmp_path / "today.csv", index=False)
    newer = pickle.loads(pickle.dumps(model)).updated(tmp_path / "today.csv")
    assert_same(newer, model.updated(LOG[700:]))
    assert newer.similar_all(min_support=0).similarity.equals(
        model.similar_all(min_support=0).similarity
    )

    anew = KNNRidge(**settings).fit(load_events(LOG, weights=WEIGHTS))
    for item in LOG.item.unique():
        ours, theirs = (
            one.explain("u1", item).query("term != 'together'") for one in (newer, anew)
        )
        assert ours.contribution.tolist() == pytest.approx(theirs.contribution.tolist())


def pairs_of(model):
    return sorted(model.trainset.build_testset())


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("seed", range(12))
def test_any_overlapping_and_repeated_updates_give_one_model(seed, tmp_path):
    """Each export holds whole days. The log has true repeats within a day, and returns."""
    rng = np.random.default_rng(seed)
    log = LOG.assign(quantity=np.where(np.arange(len(LOG)) % 13, 2, -2), order=LOG.index // 3)
    day = (log.date - log.date.min()).dt.days
    settings = FIXED | {"trend": 0.5, "again": 1, "bestsellers": 2, "order": 1}
    model = first = KNNRidge(**settings).fit(load_events(log[day < 30], weights=WEIGHTS))
    ends = [30, *sorted(rng.integers(31, 60, 4)), 60]
    for start, end in pairwise(ends):
        batch = log[(day >= start - rng.integers(20)) & (day < end)]
        batch.to_csv(tmp_path / "batch.csv", index=False)
        for _ in range(rng.integers(1, 3)):
            model = model.updated(batch if rng.integers(2) else tmp_path / "batch.csv")
    assert_same(model, first.updated(log[day >= 30]))
    assert pairs_of(model) == pairs_of(fit(load_events(log, weights=WEIGHTS)))


def test_ratings_and_batches_without_times_can_be_given_twice():
    assert_same(fit(FRAME).updated(FRAME), fit(FRAME))
    plain = LOG[["user", "item"]]
    once = fit(load_events(plain[:500])).updated(plain[500:])
    assert pairs_of(once.updated(plain[500:])) == pairs_of(once)
    assert pairs_of(once) == pairs_of(fit(load_events(plain)))


def test_the_later_rating_stays_whichever_comes_first():
    model = fit(pd.DataFrame({"user": "a", "item": ["p", "q"], "rating": [5, 1], "time": [20, 20]}))
    more = pd.DataFrame({"user": "a", "item": ["p", "q"], "rating": [2, 3], "time": [10, 30]})
    assert pairs_of(model.updated(more)) == [("a", "p", 5), ("a", "q", 3)]


def test_a_declared_scale_holds_and_a_found_one_grows():
    far = pd.DataFrame({"user": ["u1"], "item": ["new"], "rating": [45]})
    assert fit(FRAME).updated(far).trainset.rating_scale == (1, 45)
    with pytest.warns(UserWarning, match="outside the rating scale"):
        newer = fit(load_ratings(FRAME, rating_scale=(1, 5))).updated(far)
    assert newer.trainset.rating_scale == (1, 5)


@pytest.mark.parametrize("others", [None, "parts"])
def test_without_leaves_no_feature_in_a_file(others, tmp_path):
    frame, features = FRAME.replace({"i3": "gone-item"}), random_features(["gone-item", "i1", "i2"])
    features.loc["gone-item", "brand"] = "gone-brand"
    features = pd.concat([features, random_features(sorted({*frame.item} - {*features.index}))])
    models = [KNNRidge(**FIXED, features=features).fit(frame)]
    models.append(fit(frame, "features", user_based=False, features=features))
    if others:
        models = [KNNBlend(0, parts={"knn": models[1], "svd": SVD(2).fit(frame)}).fit(frame)]
    for model in models:
        model.without(items=["gone-item"]).save(tmp_path / "m")
        assert b"gone-" not in (tmp_path / "m").read_bytes()
        model.save(tmp_path / "m")
        assert b"gone-brand" in (tmp_path / "m").read_bytes()


def test_without_keeps_the_links_between_other_items():
    model = KNNRidge(**FIXED | {"rank": 3, "broad": 1, "trend": 0, "order": 1}).fit(FRAME)
    less, columns = model.without(items=["i3", "unknown"]), ["item", "id", "similarity"]
    expected = model.similar_all(99).query("item != 'i3' and id != 'i3'")
    assert sorted(as_rows(less.similar_all(99)[columns])) == sorted(as_rows(expected[columns]))
    with pytest.raises(ValueError, match="No rating would be left"):
        model.without(users=FRAME.user)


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
