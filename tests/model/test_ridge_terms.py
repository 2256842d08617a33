"""What comes next, what is bought again, what sells now and what is alike, by their definitions."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest

from helpers import as_rows, random_features, random_frame, random_log
from references import feature_cosine
from surprise_ext import KNNRidge, load_events
from surprise_ext.evaluation import compare
from surprise_ext.model_selection import LeaveLastOut, TimeSplit

LOG = random_log(500, 30, 20).assign(kind=lambda log: np.where(log.index % 4, "view", "buy"))
WEIGHTS = {"view": 1, "buy": 3}
FEATURES = random_features([*LOG.item.unique()[1:], "new", "newer"])
ITEMS = [*LOG.item.unique(), "new", "newer"]
PLAIN = {"reg": 5, "reg_scale": 0.5, "activity": 0, "popularity": 0, "rank": 0, "random_state": 0}
TERMS = {"again": 0.7, "bestsellers": 2, "order": 3, "content": 40}
OFF = PLAIN | dict.fromkeys(TERMS, 0) | {"half_life": math.inf, "trend": 0}


def events():
    return load_events(LOG, weights=WEIGHTS)


def regressions(gram, cross, k, reg, reg_scale):
    links = np.zeros(gram.shape)
    for j in range(len(gram)):
        others = [i for i in range(len(gram)) if i != j and cross[i, j] > 0]
        near = sorted(others, key=lambda i: -round(cross[i, j] / math.sqrt(gram[i, i]), 11))[:k]
        penalties = np.diag(reg + reg_scale * gram.diagonal()[near])
        links[near, j] = np.linalg.solve(gram[np.ix_(near, near)] + penalties, cross[near, j])
    return links


def reference_terms(k, half_life, trend):
    """Each term as users by items, without its weight."""
    log = LOG.assign(u=pd.factorize(LOG.user)[0], i=pd.factorize(LOG.item)[0])
    x, h, q = np.zeros((3, LOG.user.nunique(), len(ITEMS)))
    before, targets = np.zeros((2, len(log), len(ITEMS)))
    for row, event in enumerate(log.itertuples()):
        own = log[log.u == event.u]
        n_later = (own.date > event.date).sum()
        x[event.u, event.i] = targets[row, event.i] = 1
        h[event.u, event.i] += WEIGHTS[event.kind] * 0.5 ** (n_later / half_life)
        q[event.u, event.i] += WEIGHTS[event.kind] * 0.5 ** (n_later / 1.5)
        for earlier in own[own.date < event.date].itertuples():
            between = ((own.date > earlier.date) & (own.date < event.date)).sum()
            before[row, earlier.i] += 0.5 ** (between / 2) * (between < 10)

    counts, start = x.sum(axis=0), log.date.sort_values().iloc[-math.ceil(len(log) / 10)]
    shares = np.bincount(log.i[log.date >= start], minlength=len(ITEMS)) / (log.date >= start).sum()
    t = ((shares * counts.sum() + 5) / (counts + 5)) ** trend
    cosines = np.array([[feature_cosine(FEATURES, i, j) * (i != j) for j in ITEMS] for i in ITEMS])
    return {
        "together": t * (h @ regressions(x.T @ x, x.T @ x, k, 5, 0.5)),
        "again": t * h,
        "order": t * (q @ regressions(before.T @ before, before.T @ targets, k, 50, 0.5)),
        "content": t * (h @ (cosines**2 * (counts + 1) ** 0.25 / 100)),
        "bestsellers": np.outer(h.sum(axis=1), shares),
    }


def scores_of(model):
    pairs = [(user, item, 0) for user in LOG.user.unique() for item in ITEMS]
    return np.reshape([p.est for p in model.test(pairs)], (-1, len(ITEMS)))


@pytest.mark.parametrize(("k", "half_life", "trend"), [(100, math.inf, 0), (4, 6, 0.5)])
def test_each_term_and_their_sum_follow_the_definition(k, half_life, trend):
    terms = reference_terms(k, half_life, trend)
    for on in [*({name: weight} for name, weight in TERMS.items()), TERMS]:
        settings = OFF | on | {"half_life": half_life, "trend": trend}
        model = KNNRidge(k, **settings, features=FEATURES).fit(events())
        expected = terms["together"] + sum(weight * terms[name] for name, weight in on.items())
        np.testing.assert_allclose(scores_of(model), expected, atol=1e-9, err_msg=str(on))

    best = model.recommend_all(3, include_seen=True).score
    np.testing.assert_allclose(best, -np.sort(-expected)[:, :3].ravel())
    user, item = LOG.user[0], ITEMS[1]
    parts = model.explain(user, item).groupby("term").contribution.sum()
    for name, weight in (TERMS | {"together": 1}).items():
        assert parts.get(name, 0) == pytest.approx(weight * terms[name][0, 1])


def test_a_visitor_with_the_same_events_gets_the_same_list():
    model = KNNRidge(**OFF | TERMS | {"half_life": 3}, features=FEATURES)
    model.fit(load_events(LOG.drop(columns="kind")))
    own = LOG[LOG.user == "u1"]
    listed = model.recommend_for(own.item.tolist(), times=own.date, include_seen=True)
    pd.testing.assert_frame_equal(listed, model.recommend("u1", include_seen=True))


def test_an_item_with_only_features_is_a_full_member():
    model = KNNRidge(**OFF | {"content": 1}, features=FEATURES).fit(events())
    assert model.recommend("u1", candidates=["new"]).item.tolist() == ["new"]
    assert len(model.similar("new")) == 10
    assert len(model.recommend_for(["new"])) == 10
    explained = model.explain("u1", "new").contribution.sum()
    assert model.predict("u1", "new").est == pytest.approx(explained)
    assert explained > 0


def test_a_new_item_keeps_links_among_many_popular_ones_like_it():
    items = [f"i{n}" for n in range(400)]
    features = pd.DataFrame({"brand": ["a", "b"] * 200 + ["a"]}, [*items, "new"])
    log = pd.DataFrame({"user": np.arange(4000) // 8, "item": items * 10})
    model = KNNRidge(**OFF | {"content": 1}, features=features).fit(log)
    assert len(model.recommend_all(1, candidates=["new"])) > 0


def test_the_search_tries_what_the_data_can_tell_and_finds_the_repeats():
    log = load_events(random_log(3000, 100, 60))
    features = random_features([f"i{n}" for n in range(60)])
    model = KNNRidge(cv=TimeSplit(), features=features, include_seen=True, random_state=0).fit(log)
    assert (model.trials_[list(TERMS)].nunique() > 1).all()
    assert model.trials_.content.min() > 0
    lists = model.recommend_all()
    assert lists.equals(model.recommend_all(include_seen=True))
    assert not lists.equals(model.recommend_all(include_seen=False))
    for same in (KNNRidge(**model.best_params_).fit(log), pickle.loads(pickle.dumps(model))):
        assert as_rows(same.recommend_all()) == as_rows(lists)


def test_order_is_learned_where_only_order_tells():
    """Everyone walks a ring one way, so the items behind and ahead go together equally."""
    rng = np.random.default_rng(0)
    rows = [
        (u, (s + t) % 40, t) for u, s in enumerate(rng.integers(40, size=400)) for t in range(3)
    ]
    algos = {
        order: KNNRidge(**PLAIN, half_life=math.inf, order=order, curves=False, cv=LeaveLastOut())
        for order in (0, None)
    }
    log = pd.DataFrame(rows, columns=["user", "item", "time"])
    log = pd.concat([log, log[log.time == 2].assign(item=(log.item + 1) % 40, time=3)])
    without, learned = compare(algos, log, LeaveLastOut(), top_n=1).top_hit[:2]
    assert without < 0.7
    assert learned > 0.95


def test_a_setting_that_is_left_at_none_is_always_searched():
    frame, fixed = random_frame(70, 30, 0.25), PLAIN | {"half_life": 5, "trend": 0}
    assert KNNRidge(**fixed, cv=TimeSplit()).fit(frame).trials_.order.nunique() > 1
    model = KNNRidge(**fixed, cv="random").fit(frame)
    assert model.trials_.empty
    assert not any(model.best_params_[name] for name in TERMS)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"content": 1}, "Give features="),
        ({"order": 1}, "order needs times"),
        ({"again": -1}, "again=-1"),
    ],
)
def test_a_term_without_its_data_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        KNNRidge(**settings).fit(random_frame().drop(columns="timestamp"))
