"""Baskets, lists for a cart, and what is bought together."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from helpers import as_rows, fit, random_frame
from surprise_ext import KNNRidge, load_events, load_model
from surprise_ext.cli import main


def shop(n_baskets=700, seed=0):
    """Everybody buys everything in time, but a basket follows one of six recipes."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(n_baskets):
        user, recipe = rng.integers(25), rng.integers(6)
        items = {*(5 * recipe + rng.choice(5, 4, replace=False)), user, rng.integers(30)}
        date = pd.Timestamp("2024-01-01") + pd.Timedelta(hours=3 * number)
        rows += [(f"u{user}", f"i{item}", f"n{number}", date) for item in sorted(items)]
    return pd.DataFrame(rows, columns=["user", "item", "invoice", "date"])


LOG, CART = shop(), ["i10", "i11"]
FIXED = {"reg": 5, "reg_scale": 1, "activity": 0, "popularity": 0, "rank": 0, "half_life": np.inf}
FIXED |= {"trend": 0, "order": 0, "bestsellers": 0, "random_state": 0}
WEIGHTS = {"cart_again": 0.5, "cart_bestsellers": 0.25}
MODEL = KNNRidge(**FIXED, **WEIGHTS).fit(LOG)


def results(model):
    lists = [model.recommend_for_cart(CART, user, 99, explain=2) for user in (None, "u3")]
    return [as_rows(frame) for frame in (*lists, model.similar_all(3, by="basket"))]


def test_the_score_is_the_formula():
    table = pd.crosstab(LOG.invoice, LOG.item).loc[LOG.invoice.unique()]
    x, items = table.to_numpy(float), list(table.columns)
    ages = LOG.date.max() - LOG.groupby("invoice").date.first().loc[table.index]
    weights = x.sum(axis=1) ** -0.5 * 0.5 ** (ages / pd.Timedelta("90D")).to_numpy().clip(max=4)
    gram, links = x.T @ (x * (weights / weights.mean())[:, None]), np.zeros((30, 30))
    for j in range(30):
        near = [i for i in range(30) if i != j and gram[i, j] > 0]
        among = gram[np.ix_(near, near)]
        links[near, j] = np.linalg.solve(among + np.diag(20 + among.diagonal()), gram[near, j])
    held, n_baskets = (
        Counter(zip(LOG.user, LOG.item, strict=True)),
        LOG.groupby("user").invoice.nunique(),
    )
    repeats = {j: sum(n - 1 for (_, item), n in held.items() if item == j) for j in items}
    chances = {j: sum(n_baskets[user] - 1 for user, item in held if item == j) for j in items}
    usual = (sum(repeats.values()) + 1) / (sum(chances.values()) + 1)

    found = MODEL.recommend_for_cart(CART, "u3", 99)
    assert len(found) > 20
    assert set(CART).isdisjoint(found.item)
    for item, score in as_rows(found):
        j, loyalty = items.index(item), (repeats[item] / usual + 20) / (chances[item] + 20)
        own = held["u3", item] / (n_baskets["u3"] + 4) * loyalty**0.25
        together = sum(links[items.index(one), j] for one in CART)
        assert score == pytest.approx(together + 0.5 * own + 0.25 * x[-70:, j].mean())


def test_baskets_find_what_users_cannot():
    assert set(MODEL.recommend_for_cart(CART, n=3).item) == {"i12", "i13", "i14"}
    near = MODEL.similar("i27", 4, by="basket")
    assert set(near.id) == {"i25", "i26", "i28", "i29"}
    both = LOG[LOG.item.isin(["i27", near.id[0]])].groupby("invoice").size()
    assert near.support[0] == (both == 2).sum()
    assert len(MODEL.similar("i27", 99, by="basket", min_support=near.support.min())) == 4


def test_a_basket_is_a_users_number_or_else_a_time():
    numbered = LOG.assign(invoice=LOG.groupby("user").date.rank(method="dense").astype(int))
    for log in (
        numbered,
        LOG.drop(columns="invoice"),
        LOG.assign(invoice=LOG.invoice.where(LOG.user > "u2")),
    ):
        assert results(KNNRidge(**FIXED, **WEIGHTS).fit(load_events(log))) == results(MODEL)


def test_explanations_add_up():
    lists = MODEL.recommend_for_cart(CART, "u3", explain=9)
    assert [sum(part for _, part in reasons) for reasons in lists.because] == pytest.approx(
        lists.score
    )
    assert set(lists.terms.explode()) == {"basket", "again", "bestsellers"}


def test_the_rules_hold():
    whole = MODEL.recommend_for_cart(CART, "u3", 99).item.tolist()
    pairs = pd.DataFrame({"user": ["u3", "u4"], "item": whole[:2]})
    assert MODEL.recommend_for_cart(CART, "u3", 3, exclude=pairs).item.tolist() == whole[1:4]
    groups = dict.fromkeys(whole[:3], "one")
    capped = MODEL.recommend_for_cart(CART, "u3", 2, groups=groups, max_per_group=1)
    assert capped.item.tolist() == [whole[0], whole[3]]
    newer = MODEL.updated(LOG[:3].assign(user="new"))
    only_new = newer.recommend_for_cart(CART, "new", 99, include_seen=False, fill=True)
    assert set(only_new.item) == set(LOG.item) - {*CART, *LOG.item[:3]}


@pytest.mark.filterwarnings("ignore:Ratings of items not in")
@pytest.mark.parametrize("cart", [[], ["?"], ["?", "i1"]])
@pytest.mark.parametrize("user", [None, "?", "u3"])
def test_nobody_is_left_without_a_list(cart, user):
    assert len(MODEL.recommend_for_cart(cart, user, fill=True, explain=1)) == 10
    if user != "u3" and "i1" not in cart:
        with pytest.raises(KeyError, match="fill=True"):
            MODEL.recommend_for_cart(cart, user)


def test_the_weights_are_tuned_and_can_be_given_again():
    regulars, strangers = (
        KNNRidge(**FIXED).fit(log) for log in (LOG, LOG.assign(user=LOG.invoice.str[-1]))
    )
    assert regulars.best_params_["cart_again"] > 0
    assert strangers.best_params_["cart_again"] <= 0.25
    assert results(KNNRidge(**regulars.best_params_).fit(LOG)) == results(regulars)


def test_saving_updates_and_without_cover_baskets(tmp_path):
    MODEL.save(tmp_path / "m")
    assert results(load_model(tmp_path / "m")) == results(MODEL)
    later = LOG.tail(1).assign(user="new", item="fresh", date=pd.Timestamp("2025-01-01"))
    newer = MODEL.updated(later)
    assert "fresh" in set(newer.recommend_for_cart(CART, "new").item)
    assert results(newer)[2] == results(MODEL)[2]
    less = newer.without(users=["new"], items=["i12"])
    less.save(tmp_path / "m")
    assert b'"i12"' not in (tmp_path / "m").read_bytes()
    assert set(less.recommend_for_cart(CART, n=2).item) == {"i13", "i14"}


def test_a_huge_basket_teaches_nothing():
    stock = pd.DataFrame({"user": "shop", "item": [f"i{n}" for n in range(1500)], "invoice": "all"})
    model = KNNRidge(5, **FIXED).fit(pd.concat([LOG, stock.assign(date=LOG.date[0])]))
    assert model.similar("i99", by="basket").empty
    assert len(model.similar("i9", by="basket"))


def test_a_model_without_baskets_says_so():
    single = LOG.drop_duplicates("invoice")
    for model in (KNNRidge(**FIXED).fit(single), KNNRidge(**FIXED).fit(random_frame())):
        assert "cart_again" not in model.best_params_
        with pytest.raises(ValueError, match="no baskets"):
            model.recommend_for_cart(["i1"])
    with pytest.raises(ValueError, match="no baskets"):
        fit(LOG).similar("i1", by="basket")
    with pytest.raises(ValueError, match="'basket'"):
        MODEL.similar("i1", by="cart")


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)
    assert main(["train", "log.csv", "--output", "m"]) == 0
    assert "\nCart " in capsys.readouterr().out
    model = load_model("m")
    own, *rules = model.backtest_["carts"]["rows"]
    assert [rule["algorithm"] for rule in rules] == ["bestsellers", "own_list"]
    assert all(own["top_ndcg"] > rule["top_ndcg"] > 0 for rule in rules)
    for line, expected in [
        ("recommend --cart i10,i11", model.recommend_for_cart(CART).item),
        ("recommend --cart i10,i11 --user u3 --explain", model.recommend_for_cart(CART, "u3").item),
        ("recommend --cart= --user who --fill", model.recommend_for_cart([], fill=True).item),
        ("similar --item i1 --by basket", model.similar("i1", by="basket").id),
    ]:
        assert main([*line.split(), "--model", "m", "--output", "o.csv"]) == 0
        assert pd.read_csv("o.csv").iloc[:, 0].unique().tolist() == expected.tolist()
