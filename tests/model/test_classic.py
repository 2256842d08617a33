"""The algorithms without neighbours, beside Surprise's and beside their formulas."""

import copy
import itertools
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import surprise

import surprise_ext
from helpers import (
    HAS_STOCK_BITS,
    all_pairs,
    as_rows,
    assert_same_bits,
    parse,
    random_frame,
    random_log,
    random_trainset,
)
from surprise_ext import NMF, SVD, BaselineOnly, CoClustering, SlopeOne, SVDpp
from surprise_ext._core import memory
from surprise_ext.evaluation import compare, evaluate_ranking
from surprise_ext.model_selection import GridSearchCV, ShuffleSplit, cross_validate

TRAINSET, FRAME = random_trainset(40, 30, 0.3), random_frame(40, 30, 0.3)
FACTORS = ["pu", "qi", "bu", "bi"]
CLUSTERS = ["cltr_u", "cltr_i", "user_mean", "item_mean", "avg_cltr_u", "avg_cltr_i", "avg_cocltr"]
LOUD = {"random_state": 1, "verbose": True}
CASES = [
    ("SVD", LOUD, FACTORS),
    ("SVD", {"biased": False, "n_factors": 13, "lr_pu": 0.02, "reg_qi": 0.1, **LOUD}, FACTORS),
    ("SVD", {"n_factors": 0, "lr_bi": 0.03, **LOUD}, FACTORS),
    ("SVDpp", LOUD, [*FACTORS, "yj"]),
    ("SVDpp", {"lr_yj": 0.03, "reg_yj": 0.3, "reg_pu": 0.1, "n_factors": 3, **LOUD}, ["yj"]),
    ("NMF", LOUD, FACTORS),
    ("NMF", {"biased": True, "reg_pu": 0.2, "n_epochs": 8, **LOUD}, FACTORS),
    ("SlopeOne", {}, ["freq", "dev", "user_mean"]),
    ("CoClustering", LOUD, CLUSTERS),
    ("CoClustering", {"n_cltr_u": 50, "n_cltr_i": 2, **LOUD}, CLUSTERS),
    ("BaselineOnly", {}, ["bu", "bi"]),
    ("BaselineOnly", {"bsl_options": {"method": "sgd"}}, ["bu", "bi"]),
]
each_class = pytest.mark.parametrize("cls", [SVD, SVDpp, NMF, SlopeOne, CoClustering, BaselineOnly])


@pytest.mark.parametrize(("name", "settings", "attributes"), CASES)
def test_it_has_surprises_numbers_lines_and_details(name, settings, attributes, capsys):
    ours, theirs = (getattr(module, name)(**settings) for module in (surprise_ext, surprise))
    printed = [(algo.fit(TRAINSET), capsys.readouterr().out)[1] for algo in (ours, theirs)]
    assert isinstance(ours, type(theirs))
    assert printed[0] == printed[1]
    for attribute in attributes:
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-9)
    found, expected = (algo.test(all_pairs(TRAINSET)) for algo in (ours, theirs))
    assert [p._replace(est=0) for p in found] == [p._replace(est=0) for p in expected]
    assert [p.est for p in found] == pytest.approx([p.est for p in expected], abs=1e-9)
    single = [ours.predict(*pair) for pair in all_pairs(TRAINSET)]
    assert found == single
    assert [type(p.est) for p in found] == [type(p.est) for p in expected]
    assert [type(p.est) for p in single] == [type(p.est) for p in expected]


def test_nmf_has_surprises_bits_where_round_off_would_grow():
    trainset = random_trainset(40, 30, 0.3, levels=(0, 1))
    ours, theirs = (cls(biased=True, random_state=0).fit(trainset) for cls in (NMF, surprise.NMF))
    if not HAS_STOCK_BITS:
        pytest.skip("Surprise's own arithmetic differs here")
    assert_same_bits(ours.pu, theirs.pu)
    assert_same_bits(ours.qi, theirs.qi)


def test_nmf_refuses_negative_ratings():
    with pytest.raises(ValueError, match=r"lowest is -10\. Add 10"):
        NMF().fit(parse("a:p=-10,q=3 b:p=10", (-10, 10)))


@each_class
@pytest.mark.parametrize("clicks", [FRAME[["user", "item"]], FRAME.assign(rating=1), random_log()])
def test_lists_from_clicks_are_refused(cls, clicks):
    model = cls().fit(clicks)
    for call in (model.recommend_all, lambda: model.recommend_for(["i1"])):
        with pytest.raises(ValueError, match=r"noise\. Use KNNRidge"):
            call()


def test_half_stars_are_not_cut():
    trainset = parse("a:p=4.5,q=2 b:p=3.5 c:p=1.5,q=1")
    assert SlopeOne().fit(trainset).predict("b", "q").est == 3.5 - (2.5 + 0.5) / 2
    assert CoClustering(1, 1).fit(trainset).avg_cocltr.item() == 12.5 / 5


def test_a_table_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(memory, "fits", lambda size: False)
    with pytest.raises(MemoryError, match=r"30 x 30 items.*k-NN"):
        SlopeOne().fit(TRAINSET)


@pytest.mark.parametrize("cls", [SVD, SVDpp])
def test_a_fit_that_diverges_is_an_error_and_leaves_the_earlier_one(cls):
    algo = cls().fit(TRAINSET)
    before, algo.lr_bu = algo.pu, 50
    with pytest.raises(ValueError, match=r"diverged.*Lower the learning rates"):
        algo.fit(TRAINSET)
    assert algo.pu is before


@pytest.mark.parametrize(
    "algo", [SVD(-1), SVD(n_epochs=1.5), SVDpp(lr_all="a"), NMF(reg_pu=None), CoClustering(0)]
)
def test_a_bad_setting_is_named(algo):
    with pytest.raises(ValueError, match="is not valid"):
        algo.fit(TRAINSET)


def test_edits_take_effect_and_a_wrong_shape_is_refused():
    ours, theirs = (cls(3, random_state=0).fit(TRAINSET) for cls in (SVDpp, surprise.SVDpp))
    for algo in (ours, theirs):
        algo.predict("u1", "i1")
        algo.yj[:] = 0.1
        algo.bi = algo.bi + 1
    assert ours.predict("u1", "i1").est == pytest.approx(theirs.predict("u1", "i1").est)
    ours.qi = ours.qi[:5]
    with pytest.raises(ValueError, match="shape"):
        ours.predict("u1", "i1")


@each_class
def test_lists_are_ranked_by_the_estimates(cls):
    model = cls().fit(FRAME)
    unseen = [
        item for item in FRAME.item.unique() if item not in set(FRAME.item[FRAME.user == "u1"])
    ]
    scored = [[item, model.predict("u1", item, clip=False).est] for item in unseen]
    expected = sorted(scored, key=lambda row: -row[1])
    assert as_rows(model.recommend("u1", 5)) == expected[:5]
    pairs = pd.DataFrame({"user": "u1", "item": [row[0] for row in expected[2:]]})
    assert as_rows(model.recommend_all(3, candidates=pairs)[["item", "score"]]) == expected[2:5]


def test_similar_is_the_cosine_of_the_factors_times_the_jaccard_index():
    model, item = SVD(5, random_state=0).fit(TRAINSET), TRAINSET.to_inner_iid("i1")
    units = model.qi / np.linalg.norm(model.qi, axis=1, keepdims=True)
    raters = [{user for user, _ in TRAINSET.ir[other]} for other in TRAINSET.all_items()]
    jaccard = [len(raters[item] & other) / len(raters[item] | other) for other in raters]
    expected = np.sort(units @ units[item] * jaccard)[::-1][1:4]
    assert model.similar("i1", 3).similarity.tolist() == pytest.approx(expected)
    assert model.similar_all(99).support.min() == 1
    assert model.get_neighbors(item, 3) == np.argsort(-units @ units[item])[1:4].tolist()
    assert model.similar("u1", 3, user_based=True).id.str.startswith("u").all()


@each_class
def test_a_method_that_cannot_apply_says_so(cls):
    model = cls().fit(FRAME)
    calls = [lambda: model.explain("u1", "i1"), lambda: model.recommend("u1", explain=1)]
    for call in calls if hasattr(model, "qi") else [*calls, model.similar_all]:
        with pytest.raises(ValueError, match=f"{cls.__name__} .* cannot .*[Uu]se"):
            call()


@each_class
def test_a_subclass_is_respected(cls):
    class Mine(cls):
        def fit(self, trainset):
            self.favourite = trainset.to_inner_iid("i7")
            return super().fit(trainset)

        def estimate(self, u, i):
            return 9 if i == self.favourite else super().estimate(u, i)

    model = Mine().fit(TRAINSET)
    assert set(model.recommend_all(1, include_seen=True).item) == {"i7"}
    assert model.test([("u1", "i7", 1)])[0].est == 5
    assert len(cross_validate(Mine(), FRAME, cv=2)["test_rmse"]) == 2


def test_a_subclass_may_take_surprises_steps_itself():
    class Constant(SVD):
        def sgd(self, trainset):
            super().sgd(trainset)
            self.bu, self.bi, self.pu = 0 * self.bu, 0 * self.bi, 0 * self.pu

    class ByHand(Constant):
        def fit(self, trainset):
            surprise.AlgoBase.fit(self, trainset)
            self.sgd(trainset)
            return self

    for cls in (Constant, ByHand):
        assert cls().fit(TRAINSET).predict("u1", "i1").est == TRAINSET.global_mean


@pytest.mark.parametrize("name", ["SVD", "NMF", "CoClustering"])
@pytest.mark.parametrize("seed", [None, 3, "state"])
def test_threads_change_no_result_wherever_the_seed_comes_from(name, seed, monkeypatch):
    data = surprise.Dataset.load_from_df(FRAME.iloc[:, :3], surprise.Reader())
    found = []
    for module, n_threads in ((surprise, 1), (surprise_ext, 1), (surprise_ext, 3)):
        monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
        np.random.seed(0)
        algo = getattr(module, name)(
            random_state=np.random.RandomState(1) if seed == "state" else seed
        )
        cv = module.model_selection.ShuffleSplit(5)  # which draws between the fits
        scores = module.model_selection.cross_validate(algo, data, cv=cv)["test_mae"]
        search = module.model_selection.GridSearchCV(type(algo), {"n_epochs": [1, 2, 3]}, cv=2)
        search.fit(data)
        last = algo.predict("u1", "i1").est
        found.append([*scores, *search.cv_results["mean_test_mae"], last, np.random.rand()])
    assert found[1] == found[2]
    assert found[2] == pytest.approx(found[0], abs=1e-9)


def test_folds_run_side_by_side_and_stop_together(monkeypatch):
    barrier, fit, calls = threading.Barrier(2, timeout=20), SVD._learned_, itertools.count()

    def meet(self, ratings):
        is_first = next(calls) == 0
        barrier.wait()
        if is_first:
            raise KeyboardInterrupt
        return fit(self, ratings)

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(SVD, "_learned_", meet)
    with pytest.raises(KeyboardInterrupt):  # the other fit would take days
        GridSearchCV(SVD, {"n_epochs": [10**9]}, cv=ShuffleSplit(2)).fit(FRAME)


def test_a_saved_model_of_surprises_class_can_be_judged(split):
    stock, ours = (cls(5, random_state=0).fit(split[0]) for cls in (surprise.SVD, SVD))
    stock = pickle.loads(pickle.dumps(stock))
    assert evaluate_ranking(stock, split[1]) == pytest.approx(evaluate_ranking(ours, split[1]))
    table = compare({"stock": copy.copy(stock), "ours": ours}, FRAME, 2, top_n=3)
    assert table.top_ndcg[0] == table.top_ndcg[1]
    assert set(table.ranked_by[:2]) == {"estimate"}
