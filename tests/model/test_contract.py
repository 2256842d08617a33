"""What every public model promises. A new one joins by a line in MODELS."""

import copy
import pickle
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Generic

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.base
import surprise

import surprise_ext
from helpers import CLASSES, all_pairs, as_rows, dataset, parse, random_features, random_frame
from surprise_ext import KNNAuto, KNNBasic, KNNBlend, KNNRidge, formula, load_model, load_ratings
from surprise_ext._core import parallel
from surprise_ext._neighbors import scorers
from surprise_ext.model_selection import LeaveLastOut
from surprise_ext.ridge import _scorer as linear


@formula
def lopsided(pair):
    return pair.sum(lambda co: 1 / (1 + abs(co.ri - co.rj))) / pair.i.count


def knn(cls, name, user_based, storage="auto", **arguments):
    options = {"name": name, "user_based": user_based, "storage": storage}
    return cls(7, sim_options=options, **arguments)


KNNS = {
    f"{cls.__name__}-{'user' if side else 'item'}": partial(knn, cls, name, side)
    for cls, name in zip(CLASSES, ["jaccard", lopsided, "tmj", "rp3beta"], strict=True)
    for side in (True, False)
}
FIXED = {"reg": 3, "reg_scale": 0.5, "activity": 0.5, "popularity": 0.1, "random_state": 0}
TERMS = {"rank": 3, "broad": 0.2, "half_life": 4, "trend": 0.5}
TERMS |= {"again": 1, "bestsellers": 1, "order": 2, "content": 5}
FRAME = random_frame(40, 24, 0.3)
USERS, ITEMS = FRAME.user.unique().tolist(), FRAME.item.unique().tolist()
FEATURES = random_features(ITEMS)
MODELS = {
    **KNNS,
    "KNNAuto": partial(KNNAuto, 0),
    "KNNBlend": partial(KNNBlend, 0),
    "KNNRidge-tuned": partial(KNNRidge, 5, random_state=0),
    "KNNRidge-broad": partial(KNNRidge, 5, rank=4, broad=0.5, threshold=2, **FIXED),
    "KNNRidge-whole": partial(KNNRidge, None, rank=0, **FIXED),
    "KNNRidge-terms": partial(KNNRidge, 5, **TERMS, **FIXED, features=FEATURES, curves=False),
    "KNNRidge-curves": partial(
        KNNRidge, 5, **TERMS, **FIXED, features=FEATURES, curves=True, cv=LeaveLastOut(0.3)
    ),
    "KNNBlend-times": partial(KNNBlend, 0, times=True),
    "KNNBasic-features": partial(
        KNNBasic, sim_options={"name": "features", "features": FEATURES, "user_based": False}
    ),
}
# These have no neighbours, so they explain no list.
CLASSIC = {
    name: partial(getattr(surprise_ext, name), 4, random_state=0)
    for name in ("SVD", "SVDpp", "NMF", "CoClustering")
}
CLASSIC |= {"SlopeOne": surprise_ext.SlopeOne, "BaselineOnly": surprise_ext.BaselineOnly}
MODELS |= CLASSIC
NEED_TIMES = ["KNNRidge-terms", "KNNRidge-curves", "KNNBlend-times"]
HISTORY = {"i3": 5, "i0": 2, "i7": 4}
GROUPS = pd.Series({item: place % 4 for place, item in enumerate(ITEMS[:20])})
PAIRS = random_frame(40, 24, 0.6, seed=3)[["user", "item"]]
LATER = pd.DataFrame(
    {
        "user": ["u1", "new", "new", FRAME.user[0]],
        "item": ["fresh", "i1", "fresh", FRAME.item[0]],
        "rating": [5, 4, 2, 6 - FRAME.rating[0]],
        "timestamp": range(1000, 1004),
    }
)

each_model = pytest.mark.parametrize("name", MODELS)
each_with_neighbors = pytest.mark.parametrize("name", [n for n in MODELS if n not in CLASSIC])
each_plain_model = pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in [*NEED_TIMES, "KNNBasic-features"]]
)
each_score = pytest.mark.parametrize("score", ["sum", "rating"])


def new(name, **arguments):
    model = MODELS[name]()
    vars(model).update(verbose=False, **arguments)
    return model


@cache
def fitted(name):
    """Shared between tests, which must leave it as it is."""
    return new(name).fit(FRAME)


def has_neighbors(model):
    return type(model).__name__ not in CLASSIC


def has_similar(model):
    return has_neighbors(model) or hasattr(model, "qi")


def results(model):
    calls = [model.recommend_all(3, score=score, fill=True) for score in ("sum", "rating")]
    calls += [model.recommend_for(HISTORY, score=score) for score in ("sum", "rating")]
    calls += [model.recommend("u1", recent=["i2"], explain=2 if has_neighbors(model) else 0)]
    if has_similar(model):
        calls += [model.similar_all(2), model.similar_all(2, min_support=3)]
    calls += [model.recommend_all(3, exclude=PAIRS, groups=GROUPS, max_per_group=1, fill=True)]
    return model.test(all_pairs(model.trainset)), [as_rows(frame) for frame in calls]


def test_every_public_model_has_joined():
    values = (getattr(surprise_ext, name) for name in surprise_ext.__all__)
    ours = {cls for cls in values if hasattr(cls, "recommend_all")}
    assert ours == {type(new(name)) for name in MODELS}
    assert all(issubclass(cls, surprise.AlgoBase) for cls in ours)


@each_model
def test_an_unfitted_model_says_so(name):
    model = new(name)
    for call in (lambda: model.predict("u1", "i1"), model.recommend_all, model.similar_all):
        with pytest.raises(ValueError, match="not fitted"):
            call()


@each_model
@pytest.mark.parametrize(
    ("method", "share"), [("fit", 0), ("fit", 0.3), ("fit", 0.7), ("fit", 1), ("updated", 0.8)]
)
def test_an_interrupted_fit_changes_nothing(name, method, share):
    """Ctrl-C strikes at one of the fit's own calls, from the first to the last."""
    other, calls = random_frame(30, 20, 0.4, seed=5), []

    def refit(model, stop_at):
        def count(frame, event, _):
            if event == "call" and frame.f_globals["__name__"].startswith("surprise_ext"):
                if frame.f_code.co_name not in ("__enter__", "__exit__", "<genexpr>"):
                    calls.append(1)
                if len(calls) == stop_at:
                    raise KeyboardInterrupt

        calls.clear()
        sys.settrace(count)
        try:
            getattr(model, method)(other)
        finally:
            sys.settrace(None)

    model = copy.copy(fitted(name))
    model.n_threads = 1
    refit(copy.copy(model), None)
    refit(copy.copy(model), None)  # now with whatever the first has cached
    before = dict(vars(model))
    with pytest.raises(KeyboardInterrupt):
        refit(model, max(1, int(share * len(calls)) - 2))
    assert all(vars(model)[key] is before[key] for key in {*before, *vars(model)})
    assert results(model) == results(fitted(name))


@each_model
def test_a_refused_fit_changes_nothing(name):
    model = copy.deepcopy(fitted(name))
    model.sim_options["user_based"] = not model.sim_options["user_based"]
    with pytest.raises(ValueError, match="nan"):
        model.fit(dataset([("a", "p", 1), ("b", "p", np.nan)]))
    assert results(model) == results(fitted(name))


@each_model
def test_threads_and_bands_change_nothing(name, monkeypatch):
    expected = results(fitted(name))
    monkeypatch.setattr(parallel, "SMALLEST_BAND", 1)
    monkeypatch.setattr(scorers, "QUERIES_AT_ONCE", 100)
    monkeypatch.setattr(linear, "SCORES_AT_ONCE", 100)
    monkeypatch.setattr(linear, "TERMS_AT_ONCE", 100)
    assert results(new(name, n_threads=3).fit(FRAME)) == expected


@pytest.mark.parametrize("name", KNNS)
def test_storage_changes_nothing(name):
    dense = KNNS[name](storage="dense", verbose=False).fit(FRAME)
    on_demand = KNNS[name](storage="on_demand", verbose=False).fit(FRAME)
    assert results(on_demand) == results(dense)
    assert isinstance(dense.sim, np.ndarray)
    assert not isinstance(on_demand.sim, np.ndarray)


@each_model
def test_saving_changes_nothing(name):
    cold = pickle.dumps(new(name).fit(FRAME))
    expected = results(fitted(name))
    assert results(pickle.loads(cold)) == expected
    assert results(pickle.loads(pickle.dumps(fitted(name)))) == expected
    assert results(pickle.loads(pickle.dumps(new(name))).fit(FRAME)) == expected


@each_model
def test_the_model_file_changes_nothing(name, tmp_path):
    """Only a model with a formula needs a pickle."""
    has_code, expected = name.startswith("KNNWithMeans"), results(fitted(name))
    for model in (new(name).fit(FRAME), fitted(name), new(name)):
        model.save(tmp_path / "m")
        assert zipfile.is_zipfile(tmp_path / "m") != has_code
        opened = load_model(tmp_path / "m", allow_code=has_code)
        assert results(opened if model._fitted_ else opened.fit(FRAME)) == expected


@each_model
def test_without_leaves_nothing_of_a_user_or_an_item(name, tmp_path):
    secret = FRAME[FRAME.user == "u2"].assign(user="secret-user")
    model = new(name).fit(pd.concat([secret, FRAME], ignore_index=True))
    before = results(model)
    less = model.without(users=["secret-user"], items=["i9"])
    less.save(tmp_path / "m")
    assert b"secret-user" not in (tmp_path / "m").read_bytes()
    assert results(model) == before
    assert sorted(less.trainset.build_testset()) == sorted(
        FRAME[FRAME.item != "i9"].iloc[:, :3].itertuples(index=False, name=None)
    )
    assert "i9" not in set(less.recommend_all(99, fill=True).item)
    assert results(load_model(tmp_path / "m", allow_code=True)) == results(less)


@each_plain_model
def test_every_form_of_the_data_gives_the_same_model(name):
    frame = FRAME[["user", "item", "rating"]].sort_values(["user", "item"])
    frame = frame.assign(
        user=pd.factorize(frame.user)[0], item=pd.factorize(frame.item, sort=True)[0]
    )
    matrix = scipy.sparse.coo_array((frame.rating, (frame.user, frame.item)))
    stock = surprise.Dataset.load_from_df(frame, surprise.Reader())
    kept = frame.copy()
    forms = frame, matrix, load_ratings(frame), stock, stock.build_full_trainset()
    first, *others = (
        as_rows(new(name).fit(data).recommend_all(2, score="rating")) for data in forms
    )
    assert first
    assert all(lists == first for lists in others)
    assert frame.equals(kept)


@each_model
@each_score
def test_batches_agree_with_single_calls(name, score):
    model = fitted(name)
    pairs = all_pairs(model.trainset)[::7]
    assert model.test(pairs) == [model.predict(*pair) for pair in pairs]
    assert as_rows(model.recommend_all(3, USERS[:9], score)[["user", "item", "score"]]) == [
        [user, *row] for user in USERS[:9] for row in as_rows(model.recommend(user, 3, score))
    ]
    if not has_similar(model):
        return
    everyone = model.similar_all(2)
    for first, rows in everyone.groupby(everyone.columns[0]):
        assert as_rows(rows.iloc[:, 1:4]) == as_rows(model.similar(first, 2))


@each_with_neighbors
@each_score
def test_explanations_add_up(name, score):
    model = fitted(name)
    lists = model.recommend_all(2, USERS[:6], score, explain=2)
    assert len(lists) > 6
    for user, item, value, _, because, *_ in as_rows(lists):
        terms = model.explain(user, item, score)
        assert terms.contribution.sum() + terms.attrs["offset"] == pytest.approx(value, rel=1e-10)
        largest = terms.nlargest(2, "contribution")
        assert [label for label, _ in because] == largest.iloc[:, 0].tolist()
        assert [share for _, share in because] == pytest.approx(largest.contribution.tolist())
        if score == "rating":
            assert model.predict(user, item, clip=False).est == pytest.approx(value, rel=1e-10)


@each_model
@each_score
def test_filters_hold(name, score):
    model, seen = fitted(name), set(FRAME.item[FRAME.user == "u1"])
    filters = {"candidates": [*ITEMS[:16], "not for sale"], "exclude": ITEMS[:3]}
    allowed, has_own = set(ITEMS[3:16]), False
    for call, own in [
        (partial(model.recommend, "u1"), seen),
        (lambda n, **more: model.recommend_all(n, ["u1"], **more), seen),
        (partial(model.recommend_for, HISTORY), set(HISTORY)),
    ]:
        whole = call(99, score=score).item.tolist()
        assert whole
        assert own.isdisjoint(whole)
        expected = [item for item in whole if item in allowed]
        assert call(3, score=score, **filters).item.tolist() == expected[:3]

        again = call(99, score=score, include_seen=True).item.tolist()
        assert [item for item in again if item not in own] == whole
        has_own = has_own or not own.isdisjoint(again)

        filled = call(99, score=score, fill=True, **filters)
        assert sorted(filled.item) == sorted(allowed - own)
        assert filled.item[filled.source == "model"].tolist() == expected
        assert filled.source.map(["model", "similar", "popular"].index).is_monotonic_increasing
    assert has_own
    if not has_similar(model):
        return

    whole = model.similar("i5", 99, user_based=False).id.tolist()
    near = model.similar("i5", 2, user_based=False, **filters).id.tolist()
    assert near == [item for item in whole if item in allowed][:2]


@each_model
def test_nobody_is_left_without_a_list(name):
    model = fitted(name)
    lists = [model.recommend("new", 4, fill=True), model.recommend_for([], 4, fill=True)]
    lists.append(model.recommend_all(4, ["new"], fill=True, explain=1)[lists[0].columns])
    assert all(frame.equals(lists[0]) for frame in lists)
    assert lists[0].source.tolist() == ["popular"] * 4
    assert model.recommend_all(5, fill=True).user.value_counts().tolist() == [5] * len(USERS)


@each_plain_model
@pytest.mark.parametrize(
    "data",
    [parse("a:p=3"), parse("a:p=5,q=3 b:r=2"), FRAME.assign(rating=3), FRAME[["user", "item"]]],
    ids=["one", "apart", "constant", "one-class"],
)
def test_odd_data_gives_finite_results(name, data):
    model = new(name)
    model.threshold = None
    model.fit(data)
    assert np.isfinite([p.est for p in model.test(all_pairs(model.trainset))]).all()
    assert model.test([]) == []
    if name in CLASSIC and len({rating for *_, rating in model.trainset.all_ratings()}) == 1:
        return  # their lists are refused
    for score in ("sum", "rating"):
        lists = model.recommend_all(
            2, score=score, fill=True, include_seen=True, explain=has_neighbors(model)
        )
        assert lists.user.nunique() == model.trainset.n_users
        assert np.isfinite(lists.score).all()
        assert model.recommend_all(candidates=[], score=score, explain=1).empty


@each_model
def test_no_ratings_are_refused(name):
    with pytest.raises(ValueError, match="no ratings"):
        new(name).fit(dataset([]))


@each_model
def test_eight_threads_share_a_model(name):
    def serve(model, user):
        lists = [model.recommend(user, score=how, fill=True) for how in ("sum", "rating")]
        lists.append(model.recommend_for(HISTORY))
        if has_neighbors(model):
            lists += [model.explain(user, "i2").fillna(0)]
            lists += [model.similar_all(1), model.recommend(user, recent=["i2"], candidates=stock)]
        return list(map(as_rows, lists)), model.test([(user, item, 3) for item in ITEMS])

    stock = pd.Index(ITEMS[:15])
    shared, interval = pickle.loads(pickle.dumps(new(name).fit(FRAME))), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(partial(serve, shared), USERS[:16]))
    finally:
        sys.setswitchinterval(interval)
    assert together == [serve(fitted(name), user) for user in USERS[:16]]


@each_model
def test_a_fit_is_a_snapshot(name):
    trainset = load_ratings(FRAME).build_full_trainset()
    model = new(name).fit(trainset)
    trainset.ur[0].append((trainset.n_items - 1, 5.0))
    trainset.ir[trainset.n_items - 1].append((0, 5.0))
    assert model.trainset is trainset
    expected = results(fitted(name))
    assert results(model) == expected
    assert results(pickle.loads(pickle.dumps(model))) == expected


@each_model
def test_an_override_of_estimate_is_respected(name):
    class Backwards(type(new(name))):
        def estimate(self, u, i):
            return 5 - i / 10

    model = copy.copy(fitted(name))
    model.__class__ = Backwards
    unseen = [item for item in ITEMS if item not in set(FRAME.item[FRAME.user == "u1"])]
    assert model.recommend("u1", 3, "rating").item.tolist() == unseen[:3]
    assert model.test([("u1", ITEMS[2], 3)])[0].est == 4.8
    with pytest.raises(ValueError, match=r"overrides estimate|no neighbours"):
        model.explain("u1", "i1", "rating")


@each_model
def test_its_settings_make_the_same_model(name):
    model = fitted(name)
    for twin in (sklearn.base.clone(model), type(model)(**model.get_params())):
        assert not hasattr(twin, "trainset")
        assert results(twin.fit(FRAME)) == results(model)


@each_model
def test_no_private_name_is_one_that_a_subclass_would_choose(name):
    model = fitted(name)
    results(model)
    private = [member for member in set(dir(model)) - set(dir(Generic)) if member[0] == "_"]
    assert [member for member in private if not member.endswith("_")] == []


@each_model
def test_both_cross_validations_take_it(name):
    scores = [
        module.cross_validate(new(name), load_ratings(FRAME), ["fcp"], LeaveLastOut(3))["test_fcp"]
        for module in (surprise.model_selection, surprise_ext.model_selection)
    ]
    assert scores[1] == pytest.approx(scores[0], abs=1e-12)


def plain_list(ranked, n, allowed, cap):
    """The first n allowed items, skipping one whose group is full."""
    listed = []
    for item in ranked:
        same = [other for other in listed if GROUPS.get(other, other) == GROUPS.get(item, item)]
        if item in allowed and len(same) < (cap or n) and len(listed) < n:
            listed.append(item)
    return listed


@each_model
@each_score
def test_any_mix_of_rules_gives_the_plain_list(name, score):
    model, rng = fitted(name), np.random.default_rng(0)
    for _ in range(12):
        n, cap = int(rng.integers(1, 12)), [None, 1, 2][rng.integers(3)]
        mode = {"fill": bool(rng.integers(2)), "include_seen": bool(rng.integers(2))}
        shapes = [None, PAIRS.sample(300, random_state=rng), rng.choice(ITEMS, 12).tolist()]
        candidates, exclude = (shapes[rng.integers(3)] for _ in range(2))
        if exclude is candidates is not None:
            exclude = exclude[:5]
        rules = {"candidates": candidates, "exclude": exclude, "max_per_group": cap}
        rules["groups"] = GROUPS if cap else None

        def items_of(rule, user, default):
            if isinstance(rule, pd.DataFrame):
                return set(rule.item[rule.user == user])
            return set(default if rule is None else rule)

        lists = model.recommend_all(n, score=score, **mode, **rules)
        whole = model.recommend_all(99, USERS[:6], score, **mode)
        for user in USERS[:6]:
            allowed = items_of(candidates, user, ITEMS) - items_of(exclude, user, [])
            expected = plain_list(whole.item[whole.user == user], n, allowed, cap)
            assert lists.item[lists.user == user].tolist() == expected
        assert model.recommend(user, n, score, **mode, **rules).item.tolist() == expected


@each_with_neighbors
def test_similar_items_keep_min_support_and_the_cap(name):
    similar = partial(fitted(name).similar, "i5", user_based=False)
    whole = similar(99)
    least = int(whole.support.median())
    kept = whole if name == "KNNBasic-features" else whole[whole.support >= least]
    expected = plain_list(whole.id, 3, set(kept.id), 1)
    assert similar(3, min_support=least, groups=GROUPS, max_per_group=1).id.tolist() == expected


@each_model
@each_score
def test_recent_items_join_the_history_for_one_call(name, score):
    model = fitted(name)
    own = FRAME[FRAME.user == "u1"].sort_values("timestamp")
    visit = {item: 4 for item in ITEMS if item not in set(own.item)}
    visit = dict(list(visit.items())[:2])
    history = dict(zip(own.item, own.rating, strict=True)) | visit
    as_visitor = copy.copy(model)
    if name.endswith("-user") and score == "sum":  # a visitor has u1 as one more neighbour
        as_visitor.k += 1
    expected = as_visitor.recommend_for(history, score=score, times=[*own.timestamp, 1000, 1001])
    before = model.recommend("u1", score=score)
    pd.testing.assert_frame_equal(model.recommend("u1", score=score, recent=visit), expected)
    assert model.recommend("u1", score=score).equals(before)
    assert model.recommend("u1", score=score, recent=[]).equals(before)
    assert model.recommend("?", score=score, recent=visit).equals(
        model.recommend_for(visit, score=score)
    )


@each_model
def test_an_update_gives_a_new_model_and_leaves_the_old(name):
    model = fitted(name)
    before, newer = results(model), model.updated(LATER)
    assert results(model) == before
    assert type(newer) is type(model)
    assert results(pickle.loads(pickle.dumps(newer))) == results(newer)
    assert results(newer) != before
    assert newer.trainset.n_ratings == len(FRAME) + 3
    assert newer.trainset.ur[0][0] == (0, LATER.rating[3])
    assert {"i1", "fresh"}.isdisjoint(newer.recommend("new", 99).item)
    assert len(newer.recommend("new"))
    assert results(model.updated(LATER[:2]).updated(LATER[2:])) == results(newer)


@each_model
def test_the_callers_data_is_left_unchanged_and_is_not_kept(name):
    given = [FRAME, LATER, PAIRS, GROUPS, FEATURES]
    frame, later, pairs, groups, features = copies = [table.copy() for table in given]
    model, recent = new(name), ["i2", "i3"]
    if "features" in model.sim_options:
        model.sim_options = model.sim_options | {"features": features}
    elif getattr(model, "features", None) is not None:
        model.features = features
    model.fit(frame).updated(later)
    model.recommend(
        "u1",
        candidates=pairs,
        groups=groups,
        max_per_group=1,
        recent=recent,
    )
    assert all(table.equals(kept) for table, kept in zip(given, copies, strict=True))
    assert recent == ["i2", "i3"]
    frame["rating"], features["brand"] = 1, "same"
    assert results(model) == results(fitted(name))
