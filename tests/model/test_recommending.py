"""Lists, explanations and damping, against their definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest

import references
from helpers import (
    all_pairs,
    as_rows,
    dataset,
    each_class,
    each_side,
    each_storage,
    fit,
    parse,
    random_trainset,
)
from surprise_ext import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
from surprise_ext._measures.built_in import MEASURES
from surprise_ext._neighbors import scorers
from surprise_ext._neighbors.graph import Neighbors

each_score = pytest.mark.parametrize("score", ["sum", "rating"])
TRAINSET = random_trainset(20, 16, 0.35)
USERS, ITEMS = list(TRAINSET._raw2inner_id_users), list(TRAINSET._raw2inner_id_items)
IGNORE_OVERLAP = {"cosine", "msd", "pearson", "adjusted_cosine", "constrained_pearson", "spearman"}
IGNORE_OVERLAP.add("variance_weighted_pearson")
NEWCOMER = {"i3": 4.5, "i0": 1, "i7": 5, "i9": 2}


def profile(u):
    return dict(TRAINSET.ur[u])


def weight(rating, threshold):
    """A dislike weighs nothing, and at most a third of the ratings are dislikes."""
    ratings = sorted(rating for *_, rating in TRAINSET.all_ratings())
    is_dislike = threshold == "auto" and rating < min(3, ratings[len(ratings) // 3])
    return 0 if is_dislike else rating


def sum_scores(algo, rated, own_row, skip=None):
    """The sum for each unrated item. `own_row` is the user's similarities, if user-based."""
    scores = {}
    for j in set(range(len(ITEMS))) - set(rated):
        if algo.sim_options["user_based"]:
            votes = [
                (s, profile(v).get(j, 0)) for v, s in references.nearest(own_row, algo.k, skip)
            ]
        else:
            votes = [(s, rated.get(i, 0)) for i, s in references.nearest(algo.sim[j], algo.k, j)]
        terms = [similarity * weight(rating, algo.threshold) for similarity, rating in votes]
        if sum(terms) > 0:
            scores[ITEMS[j]] = sum(terms)
    return scores


def estimates(algo, rated, own_row, bias):
    """The damped estimate of each unrated item that has a neighbour."""
    mu, user_based, result = TRAINSET.global_mean, algo.sim_options["user_based"], {}

    def centre_and_scale(ratings, baseline):
        if isinstance(algo, KNNBasic):
            return (mu if algo.damping else 0), 1
        if isinstance(algo, KNNBaseline):
            return baseline(), 1
        sigma = np.std(ratings) or getattr(algo, "overall_sigma", 0)
        return np.mean(ratings), sigma if isinstance(algo, KNNWithZScore) else 1

    def of_item(i):
        return centre_and_scale([r for _, r in TRAINSET.ir[i]], lambda: mu + bias + algo.bi[i])

    def of_user(ratings, b, j):
        return centre_and_scale(list(ratings.values()), lambda: mu + b() + algo.bi[j])

    for j in set(range(len(ITEMS))) - set(rated):
        if user_based:
            offset, scale = of_user(rated, lambda: bias, j)
            voters = [
                (own_row[v], r, *of_user(profile(v), lambda v=v: algo.bu[v], j))
                for v, r in TRAINSET.ir[j]
            ]
        else:
            offset, scale = of_item(j)
            voters = [(algo.sim[j, i], r, *of_item(i)) for i, r in rated.items()]
        votes = [(sim, (r - centre) / sigma) for sim, r, centre, sigma in voters]
        if (shift := references.weighted_deviation(votes, algo.k, algo.damping)) is not None:
            result[ITEMS[j]] = offset + scale * shift
    return result


def assert_lists(frame, expected):
    assert list(frame.columns) == ["item", "score"]
    assert dict(frame.to_numpy()) == pytest.approx(expected)
    order = [(-score, ITEMS.index(item)) for item, score in frame.to_numpy()]
    assert order == sorted(order)


@each_class
@each_side
@each_storage
@pytest.mark.parametrize("damping", [0, 0.7])
def test_scores_follow_their_definitions(cls, user_based, storage, damping):
    algo = fit(TRAINSET, cls=cls, args={"k": 4}, user_based=user_based, storage=storage)
    algo.damping = damping
    for u, user in enumerate(USERS[:6]):
        row, bias = algo.sim[u] if user_based else None, algo.bu[u] if cls is KNNBaseline else 0
        for algo.threshold in ("auto", None):
            assert_lists(algo.recommend(user, 99), sum_scores(algo, profile(u), row, skip=u))
        expected = estimates(algo, profile(u), row, bias)
        assert_lists(algo.recommend(user, 99, "rating"), expected)
        predicted = {item: algo.predict(user, item, clip=False).est for item in expected}
        assert predicted == pytest.approx(expected)
    testset = all_pairs(TRAINSET)
    assert algo.test(testset) == [algo.predict(*row) for row in testset]


@pytest.mark.parametrize(
    ("name", "cls", "user_based"),
    [(name, KNNBaseline, True) for name in MEASURES]
    + [
        ("jaccard", cls, side)
        for cls in (KNNBasic, KNNWithMeans, KNNWithZScore, KNNBaseline)
        for side in (True, False)
    ],
)
def test_a_new_user_meets_frozen_statistics(name, cls, user_based):
    algo = fit(TRAINSET, name, cls, args={"k": 50, "damping": 0.2}, user_based=user_based)
    before = algo.test(all_pairs(TRAINSET))
    rated = {ITEMS.index(item): rating for item, rating in NEWCOMER.items()}
    mu, bias, row = TRAINSET.global_mean, 0, None
    if cls is KNNBaseline:
        bias = sum(r - mu - algo.bi[i] for i, r in rated.items()) / (15 + len(rated))
    if user_based:
        data, row = references.Data(TRAINSET), []
        for v, other in enumerate(data.profiles):
            options = {"name": name, "baselines": bias and (mu, bias, algo.bu[v], algo.bi)}
            row.append(
                round(references.similarity(data, references.exact(rated), other, options), 13)
            )
    weighted = row
    if name in IGNORE_OVERLAP:
        shares = [len(rated.keys() & set(own)) / len({*rated, *own}) for own in data.profiles]
        weighted = [value * share for value, share in zip(row, shares, strict=True)]
    assert_lists(algo.recommend_for(NEWCOMER, 99), sum_scores(algo, rated, weighted))
    assert_lists(algo.recommend_for(NEWCOMER, 99, "rating"), estimates(algo, rated, row, bias))
    assert algo.test(all_pairs(TRAINSET)) == before


@each_storage
def test_item_based_a_known_users_ratings_give_their_list(storage):
    algo = fit(TRAINSET, user_based=False, storage=storage)
    for u, user in enumerate(USERS):
        ratings = {ITEMS[i]: r for i, r in reversed(TRAINSET.ur[u])}
        assert algo.recommend_for(pd.Series(ratings)).equals(algo.recommend(user))


@each_side
@each_score
def test_recommend_all_is_recommend_for_each(user_based, score, monkeypatch):
    monkeypatch.setattr(scorers, "QUERIES_AT_ONCE", 50)
    algo = fit(TRAINSET, cls=KNNWithMeans, user_based=user_based)
    for users in (None, ["u5", "u2"], []):
        frame = algo.recommend_all(3, users, score)
        assert list(frame.columns) == ["user", "item", "score", "rank"]
        assert frame.to_numpy().tolist() == [
            [user, *row, rank]
            for user in (USERS if users is None else users)
            for rank, row in enumerate(algo.recommend(user, 99, score).to_numpy()[:3], 1)
        ]


@each_score
def test_candidates_and_exclude(score):
    algo = fit(TRAINSET)
    first, second, third, *_ = algo.recommend("u1", 99, score).item
    rated = ITEMS[next(iter(profile(USERS.index("u1"))))]
    candidates = iter([third, rated, "not yet rated by anyone", first, second, third])
    assert algo.recommend("u1", 9, score, candidates, {second}).item.tolist() == [first, third]
    assert algo.recommend("u1", 1, score, exclude=[first]).item.tolist() == [second]
    assert algo.recommend("u1", 9, score, candidates=[]).empty
    with pytest.raises(TypeError, match=r"such as \['i1'\]"):
        algo.recommend("u1", exclude="i1")


def test_rating_score_skips_items_with_too_few_neighbours():
    algo = fit(TRAINSET, cls=KNNWithMeans, args={"min_k": 5})
    listed = set(algo.recommend("u1", 99, "rating").item)
    unrated = set(ITEMS) - {ITEMS[i] for i in profile(USERS.index("u1"))}
    assert listed == {i for i in unrated if algo.predict("u1", i).details["actual_k"] >= 5}
    assert listed != unrated


@each_class
@each_side
@each_storage
def test_explanations_add_up(cls, user_based, storage):
    args = {"k": 4, "min_k": 3, "damping": 0.3 * user_based}
    algo = fit(TRAINSET, cls=cls, args=args, user_based=user_based, storage=storage)
    for user in USERS[:3]:
        scores = dict(algo.recommend(user, 99).to_numpy())
        for item in ITEMS:
            frame = algo.explain(user, item, "rating")
            total = frame.contribution.sum() + frame.attrs["offset"]
            assert total == pytest.approx(algo.predict(user, item, clip=False).est)
        for item, score in scores.items():
            frame = algo.explain(user, item, "sum")
            assert frame.contribution.sum() + frame.attrs["offset"] == pytest.approx(score)


@each_storage
def test_similar_and_explain_name_neighbours_and_their_support(storage):
    algo = fit(parse("a:p=5,q=3 b:p=4,q=1,r=2 c:q=4,r=5 d:s=1 e:q=1,t=1"), storage=storage)
    assert algo.similar("a", 2).to_dict("list") == {
        "id": ["b", "c"],
        "similarity": [2 / 3, 1 / 3],
        "support": [2, 1],
    }
    assert algo.explain("a", "r", "rating").to_dict("list") == {
        "neighbor": ["b", "c"],
        "similarity": [2 / 3, 1 / 3],
        "support": [2, 1],
        "rating": [2, 5],
        "contribution": pytest.approx([4 / 3, 5 / 3]),
    }


def test_the_graph_is_kept_until_k_or_sim_changes(monkeypatch):
    algo, built, build = fit(TRAINSET, user_based=False), [], Neighbors.new_graph
    monkeypatch.setattr(Neighbors, "new_graph", lambda *args: built.append(args[1]) or build(*args))
    algo.neighbor_graph(40).data[:] = 0  # the caller's copy
    first = algo.recommend("u1")
    assert not first.empty
    assert algo.recommend("u1").equals(first)
    algo.k = 2
    assert not algo.recommend("u1").equals(first)
    algo.sim = np.eye(algo.n_x)
    assert algo.recommend("u1").empty
    assert built == [40, 2]


def test_one_user_based_list_does_not_cost_everybodys_graph(monkeypatch):
    expected = fit(TRAINSET).recommend_all(users=USERS)
    monkeypatch.delattr(Neighbors, "new_graph")
    assert (
        fit(TRAINSET).recommend("u1").item.tolist() == expected.item[expected.user == "u1"].tolist()
    )


def test_a_plain_list_of_items_is_at_the_top_of_the_scale():
    algo = fit(TRAINSET)
    assert algo.recommend_for(("i3", "i7")).equals(algo.recommend_for({"i3": 5, "i7": 5}))


def test_filling_takes_similar_items_and_then_lately_popular_ones():
    events = "b:p b:q c:p c:q d:p d:s e:s f:s g:old h:old i:old j:old k:old a:p m:new n:new"
    log = pd.DataFrame([event.split(":") for event in events.split()], columns=["user", "item"])
    log["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * log.index, "D")
    for frame, popular in [(log[["user", "item"]], ["old", "new"]), (log, ["new", "old"])]:
        lists = fit(frame, args={"k": 1}).recommend("a", fill=True)
        assert lists.item.tolist() == ["q", "s", *popular]
        assert lists.source.tolist() == ["model", "similar", "popular", "popular"]


def test_unknown_ids_get_a_hint():
    algo = fit(parse("1:8=5,9=1 2:8=4,7=2"))
    for call, hint in [
        (lambda: algo.recommend(1), '"1" is known'),
        (lambda: algo.recommend("x"), "recommend_for"),
        (lambda: algo.recommend_all(users=["x"]), "user 'x' is not in the trainset"),
        (lambda: algo.recommend("1", exclude=[7]), '"7" is known'),
        (lambda: algo.explain("1", "x"), "item 'x' is not in the trainset"),
        (lambda: algo.similar("8"), "compares users"),
        (lambda: algo.recommend_for({8: 5}), '"8" is known'),
    ]:
        with pytest.raises(KeyError, match=hint):
            call()
    with pytest.warns(UserWarning, match="ignored: 'x'"):
        assert algo.recommend_for({"9": 5, "x": 1}).equals(algo.recommend_for({"9": 5}))


def test_bad_arguments():
    algo = fit(TRAINSET, "ratio_sparse")
    for call, message in [
        (lambda: algo.recommend("u1", 0), "n=0"),
        (lambda: algo.recommend("u1", score="ratings"), "Did you mean 'rating'"),
        (lambda: algo.recommend_for({}), "at least one"),
        (lambda: algo.recommend_for({"i1": np.nan}), "item 'i1' is nan"),
        (lambda: algo.recommend_for({"i1": "5"}), "Give a number"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(ValueError, match="outside the model's rating scale"):
        algo.recommend_for({"i1": -1})


ONE_CLASS = "a:p=1,r=1 b:p=1,r=1,q=1 c:p=1,r=1,q=1 d:p=1,s=1,t=1"


@each_class
@each_storage
def test_hard_cases(cls, storage):
    def model(trainset):
        return fit(trainset, cls=cls, storage=storage)

    assert model(parse(ONE_CLASS, (0, 1))).recommend("a").item.tolist() == ["q", "s", "t"]
    algo = model(parse("a:p=5 b:p=5,hit=5 c:p=5,hit=5 d:p=5,hit=4 e:p=1,rare=5"))
    assert algo.recommend("a").item.tolist() == ["hit", "rare"]
    assert algo.recommend_for({"p": 5}).item.tolist() == ["hit", "rare"]
    assert model(parse("a:p=1 b:q=2 c:r=3")).similar("a").empty
    rows = [(2, "p", 1), (1, "q", 1), (0, "q", 1)]
    assert model(dataset(rows).build_full_trainset()).similar(0).id.tolist() == [1]


@each_class
@pytest.mark.parametrize("name", [name for name, measure in MEASURES.items() if measure.centred])
def test_a_centred_measure_on_one_class_data_is_refused(cls, name):
    algo = fit(parse(ONE_CLASS, (0, 1)), name, cls)
    for score in ("sum", "rating"):
        with pytest.raises(ValueError, match="jaccard"):
            algo.recommend("a", score=score)


@each_side
@each_storage
@pytest.mark.parametrize("name", ["msd", "pearson", "adjusted_cosine", "variance_weighted_pearson"])
def test_lists_weigh_a_measure_that_ignores_overlap_by_jaccard(name, user_based, storage):
    side = {"user_based": user_based, "storage": storage}
    algo, plain = fit(TRAINSET, name, **side), fit(TRAINSET, name, significance=0, **side)
    by_hand = fit(TRAINSET, name, **side)
    by_hand.sim = np.asarray(plain.sim) * np.asarray(fit(TRAINSET, **side).sim)
    for one in (algo, pickle.loads(pickle.dumps(algo))):
        assert one.recommend_all().equals(by_hand.recommend_all())
        assert one.similar_all().equals(by_hand.similar_all())
    assert not algo.recommend_all().equals(plain.recommend_all())
    assert algo.test(all_pairs(TRAINSET)) == plain.test(all_pairs(TRAINSET))
    assert (algo.neighbor_graph(3) != plain.neighbor_graph(3)).nnz == 0
    best = algo.recommend_all().iloc[0]
    assert algo.explain(best.user, best["item"]).contribution.sum() == pytest.approx(best.score)


def test_a_visitor_is_weighted_by_overlap_as_a_known_user_is():
    algo = fit(TRAINSET, "msd")
    own = {TRAINSET.to_raw_iid(i): r for i, r in TRAINSET.ur[TRAINSET.to_inner_uid("u1")]}
    assert_lists(algo.recommend_for(own, 99), dict(as_rows(algo.recommend("u1", 99))))


@each_side
@pytest.mark.parametrize("name", ["jaccard", "msd"])
def test_lists_follow_an_edit_of_sim(name, user_based):
    early, late = (fit(TRAINSET, name, user_based=user_based) for _ in range(2))
    sim, before = late.sim, late.recommend_all()
    for matrix in (early.sim, sim):
        matrix[:, ::2] = 0
    assert late.recommend_all().equals(early.recommend_all())
    assert not late.recommend_all().equals(before)


def test_ids_of_mixed_types_come_back_unchanged():
    items = [1, 2.5, ("t", 1), None]
    rows = [("a", "p", 5), ("b", "p", 5), *(("b", item, 3) for item in items)]
    listed = fit(dataset(rows).build_full_trainset()).recommend("a").item.tolist()
    assert list(map(repr, listed)) == list(map(repr, items))
