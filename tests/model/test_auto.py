import math

import numpy as np
import pytest
import surprise
from surprise.model_selection import KFold, cross_validate

from helpers import all_pairs, assert_same_bits, dataset, fit, parse
from surprise_ext import KNNAuto, KNNBaseline, KNNBlend
from surprise_ext.evaluation import compare


@pytest.fixture(scope="module")
def auto(popular):
    return KNNAuto(random_state=0).fit(popular[0])


def test_best_params_build_the_same_model(auto, popular):
    trainset, testset = popular
    by_hand = KNNBaseline(**auto.best_params_, verbose=False).fit(trainset)
    assert auto.test(testset) == by_hand.test(testset)
    assert auto.test(testset) == [auto.predict(*row) for row in testset]

    best, options = auto.trials_.iloc[0], auto.best_params_["sim_options"]
    assert best.rmse == auto.trials_.rmse.min()
    assert (best.measure, best.user_based) == (options["name"], options["user_based"])
    assert (best.k, best.damping) == (by_hand.k, by_hand.damping)
    assert (auto.trials_.nunique() > 1).all()


def test_it_beats_the_baseline_and_most_popular(auto, popular):
    trainset, testset = popular
    baseline = surprise.BaselineOnly(verbose=False).fit(trainset)
    rmse = surprise.accuracy.rmse
    assert rmse(auto.test(testset)) < rmse(baseline.test(testset)) - 0.01
    ours, theirs = compare({"auto": auto}, None, [popular], top_n=10).top_precision
    assert ours > theirs


def test_lists_and_their_explanations(auto, popular):
    user = popular[0].to_raw_uid(0)
    for score in ("sum", "rating"):
        item, value = auto.recommend(user, score=score).iloc[0]
        terms = auto.explain(user, item, score)
        assert terms.contribution.sum() + terms.attrs["offset"] == pytest.approx(value)
        assert auto.recommend_all(1, [user], score).item[0] == item
        assert len(auto.recommend_for({item: 5}, 3, score)) == 3
    assert set(auto.similar(user, user_based=True).id) <= popular[0]._raw2inner_id_users.keys()
    assert set(auto.similar(item, user_based=False).id) <= popular[0]._raw2inner_id_items.keys()


def test_a_seed_fixes_the_search_whatever_the_unit_of_the_ratings(data):
    rows = [(user, item, 16 * rating) for user, item, rating, _ in data.raw_ratings]
    small = KNNAuto(3, n_threads=1).fit(data.build_full_trainset())
    large = KNNAuto(3, n_threads=2).fit(dataset(rows, (16, 80)).build_full_trainset())
    assert small.best_params_ == large.best_params_
    np.testing.assert_allclose(16 * small.trials_.rmse, large.trials_.rmse)


def test_an_endless_scale(data):
    trainset = dataset([row[:3] for row in data.raw_ratings], (0, math.inf)).build_full_trainset()
    assert "jaccard" in set(KNNAuto(0).fit(trainset).trials_.measure)


def test_inside_cross_validate(data):
    scores = [cross_validate(KNNAuto(0), data, cv=KFold(2, 0), n_jobs=n) for n in (1, 2)]
    assert scores[0]["test_rmse"].tolist() == scores[1]["test_rmse"].tolist()


@pytest.mark.parametrize("ratings", ["a:p=3", "a:p=5,q=3 b:p=4,q=1,r=2 c:q=4,r=5"])
def test_too_few_ratings_get_defaults(ratings):
    algo = KNNAuto().fit(parse(ratings))
    assert algo.trials_.empty
    assert algo.best_params_["damping"] > 0
    assert all(1 <= prediction.est <= 5 for prediction in algo.test(all_pairs(algo.trainset)))


def test_one_class_data(data):
    trainset = dataset([(*row[:2], 1) for row in data.raw_ratings], (0, 1)).build_full_trainset()
    assert (
        KNNAuto()
        .fit(trainset)
        .recommend("u1")
        .equals(fit(trainset, user_based=False).recommend("u1"))
    )


def test_it_offers_what_the_other_classes_offer(auto):
    assert auto.k == auto.best_params_["k"]
    assert_same_bits(auto.compute_similarities(), auto.sim)
    assert auto.neighbor_graph(5).shape == auto.sim.shape


@pytest.mark.parametrize("cls", [KNNAuto, KNNBlend])
def test_a_side_that_costs_far_too_much_is_left_out(cls):
    rng = np.random.default_rng(0)
    rows = [(u, i, rng.integers(1, 6)) for u in range(3000) for i in (-1, rng.integers(200))]
    with pytest.warns(UserWarning, match=f"{cls.__name__} leaves out the user-based side"):
        algo = cls(0).fit(dataset(rows))
    tried = (
        algo.trials_.user_based if cls is KNNAuto else algo.weights_.index.str.startswith("user-")
    )
    assert len(tried)
    assert not tried.any()
