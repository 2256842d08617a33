"""What is particular to KNNBlend."""

import pickle

import numpy as np
import pandas as pd
import pytest
import surprise

from helpers import all_pairs, as_rows, dataset, fit, parse, random_frame
from surprise_ext import SVD, AlgoBase, KNNAuto, KNNBaseline, KNNBasic, KNNBlend
from surprise_ext.blend._weights import ridge_weights
from surprise_ext.evaluation import compare

FRAME = random_frame(60, 40, 0.3)


class Oracle(AlgoBase):
    """Knows every rating, also the held-out ones."""

    truth = FRAME.set_index(["user", "item"]).rating.to_dict()

    def predict(self, uid, iid, r_ui=None, clip=True, verbose=False):
        return surprise.Prediction(uid, iid, r_ui, self.truth.get((uid, iid), 3), {})


def test_it_beats_knn_auto_on_real_ratings(popular):
    auto, blend = (
        surprise.accuracy.rmse(cls(0).fit(popular[0]).test(popular[1]))
        for cls in (KNNAuto, KNNBlend)
    )
    assert blend < auto - 0.005


def test_the_weights_find_the_part_that_knows():
    parts = {"oracle": Oracle(), "svd": SVD(random_state=0), ("any", 1): KNNBasic()}
    blend = KNNBlend(0, parts=parts).fit(FRAME)
    assert blend.weights_["oracle"] > 0.8
    assert abs(blend.weights_["svd"]) < 0.3
    assert ("any", 1) in list(blend.weights_.index)
    assert not any(hasattr(part, "trainset") for part in parts.values())

    terms = blend.explain("u1", "i1", "rating").set_index("term")
    assert terms.weight.equals(blend.weights_)
    svd = SVD(random_state=0).fit(blend.trainset).predict("u1", "i1", clip=False).est
    assert terms.value["svd"] == pytest.approx(svd - terms.attrs["offset"])

    pairs = all_pairs(blend.trainset)[::9]
    assert pickle.loads(pickle.dumps(blend)).test(pairs) == [blend.predict(*p) for p in pairs]
    with pytest.raises(ValueError, match="'oracle' cannot estimate"):
        blend.recommend_for(["i1"], score="rating")


def test_parts_that_differ_only_in_k_share_a_fit():
    parts = {k: KNNBaseline(k, sim_options={"name": "jmsd"}, damping=k / 10) for k in (2, 9)}
    blend = KNNBlend(0, parts=parts).fit(FRAME)
    assert len(blend._fit_.parts) == 1
    terms = blend.explain("u1", "i1", "rating")
    for k, part in parts.items():
        alone = part.fit(FRAME).predict("u1", "i1", clip=False).est
        assert terms.value[terms.term == k].item() + terms.attrs["offset"] == pytest.approx(alone)


def test_the_weights_are_learned_on_ratings_that_the_parts_did_not_see():
    rng = np.random.default_rng(0)
    noise = FRAME.assign(rating=rng.integers(1, 6, len(FRAME)))
    memoriser = SVD(n_epochs=200, reg_all=0, random_state=0)
    assert abs(KNNBlend(0, parts={"svd": memoriser}).fit(noise).weights_["svd"]) < 0.2


def test_unknown_ids_get_sensible_estimates(popular):
    trainset = popular[0]
    blend = KNNBlend(0, parts={"knn": KNNBaseline()}).fit(trainset)
    means = {i: np.mean([r for _, r in rows]) for i, rows in trainset.ir.items()}
    worst, best = (trainset.to_raw_iid(pick(means, key=means.get)) for pick in (min, max))
    low, usual, high = (blend.predict("?", item).est for item in (worst, "?", best))
    assert low < usual < high
    assert abs(usual - trainset.global_mean) < 0.5


def test_weights_are_not_stretched_to_profiles_unlike_any_that_they_saw():
    frame = random_frame(150, 30, 0.9)
    blend = KNNBlend(0).fit(frame)
    assert blend.predict("?", "?").est == pytest.approx(frame.rating.mean())
    assert not blend.explain("?", "i1", "rating").contribution.any()
    scores = blend.recommend_for({"i1": 3}, 30, "rating").score
    assert abs(scores.mean() - frame.rating.mean()) < 0.2


def test_what_is_usual_for_a_new_user_is_learned_where_there_are_many():
    visitors = pd.DataFrame({"user": range(300), "item": "i1", "rating": 5})
    blend = KNNBlend(0).fit(pd.concat([FRAME.drop(columns="timestamp"), visitors]))
    terms = blend.explain("?", "i1", "rating")
    assert terms.contribution.any()
    assert blend.predict("?", "i1").est > 4.8


def test_tiny_and_constant_data_get_the_baseline():
    trainset = parse("a:p=5,q=3 b:p=4,q=1,r=2 c:q=4,r=5")
    baseline = surprise.BaselineOnly({"reg_u": 4, "reg_i": 4}, verbose=False).fit(trainset)
    pairs = all_pairs(trainset)
    estimates = [p.est for p in KNNBlend().fit(trainset).test(pairs)]
    assert estimates == pytest.approx([p.est for p in baseline.test(pairs)])
    assert KNNBlend().fit(FRAME.assign(rating=2)).predict("u1", "i1").est == 2


def test_the_unit_of_the_ratings_plays_no_part():
    small, large = (
        KNNBlend(0).fit(
            dataset(FRAME.iloc[:, :3].assign(rating=FRAME.rating * unit), (unit, 5 * unit))
        )
        for unit in (1, 1024)
    )
    assert large.predict("u1", "i1").est == pytest.approx(1024 * small.predict("u1", "i1").est)


def test_sums_and_similar_use_jaccard():
    blend, jaccard = KNNBlend(0).fit(FRAME), fit(FRAME, user_based=False)
    assert blend.recommend_all().equals(jaccard.recommend_all())
    assert blend.similar("i1").equals(jaccard.similar("i1"))


@pytest.mark.parametrize("parts", [{}, [SVD()], {"svd": SVD}])
def test_bad_parts_are_named(parts):
    with pytest.raises((TypeError, ValueError), match="parts"):
        KNNBlend(parts=parts).fit(FRAME)


def test_the_regression_recovers_known_weights():
    rng = np.random.default_rng(0)
    columns = np.column_stack(
        [rng.normal(5, [1, 100, 1], (20_000, 3)), np.full(20_000, 7), np.ones(20_000)]
    )
    target = columns @ [2, -0.03, 0, 0, 1] + rng.normal(0, 0.1, 20_000)
    weights = ridge_weights(columns, np.zeros(5, bool), target)
    np.testing.assert_allclose(weights, [2, -0.03, 0, 0, 1], atol=0.03)


@pytest.fixture(scope="module")
def moody():
    """Each user rates in two sittings a year apart, and is a star kinder in one of them."""
    frame = random_frame(80, 40, 0.4)
    sitting = frame.timestamp % 2
    return frame.assign(
        rating=frame.rating / 2 + sitting, timestamp=1.6e9 + 3e7 * sitting + frame.index % 5
    )


def test_times_lower_the_error_where_a_sitting_has_a_mood(moody):
    algos = {times: KNNBlend(0, times=times) for times in (False, True)}
    without, timed = compare(algos, moody, 2, random_state=0, threshold=2).rmse
    assert without**2 - timed**2 > 2 / 3 * 0.5**2  # most of the variance of the mood


def test_a_time_reaches_predict_explain_and_test_alike(moody):
    train, test = moody[:-20], moody[-20:]
    model, plain = (KNNBlend(0, times=times).fit(train) for times in (True, False))
    rows = as_rows(test.astype(object))
    singles = [model.predict(user, item, rating, time=time) for user, item, rating, time in rows]
    assert [p.est for p in model.test(test)] == pytest.approx([p.est for p in singles])
    triples = [row[:3] for row in rows]
    assert [p.est for p in model.test(triples)] == pytest.approx(
        [p.est for p in plain.test(triples)]
    )

    user, item, _, time = rows[0]
    terms = model.explain(user, item, "rating", time=pd.Timestamp(time, unit="s"))
    estimate = model.predict(user, item, clip=False, time=time).est
    assert terms.contribution.sum() + terms.attrs["offset"] == pytest.approx(estimate)
    own = train[train.user == user]
    misses = own.rating - [
        model.explain(user, rated, "rating").attrs["offset"] for rated in own.item
    ]
    weights = np.exp(-abs(own.timestamp - time) / 10)
    value = terms.set_index("term").value["ratings within 10 s"]
    assert value == pytest.approx((weights * misses).sum() / (weights.sum() + 3))
    with pytest.raises(ValueError, match="no effect"):
        plain.predict(user, item, time=time)
    with pytest.raises(ValueError, match="needs times"):
        KNNBlend(times=True).fit(train.drop(columns="timestamp"))
