"""A shop's pages: the home page, guests' orders, product pages, and emails with repeats."""

import math

import numpy as np
import pandas as pd
import pytest

from helpers import random_frame
from surprise_ext import SVD, KNNBasic, KNNBlend, KNNRidge, load_events, load_model
from surprise_ext._neighbors import popularity
from surprise_ext.cli import main
from surprise_ext.evaluation import backtest
from surprise_ext.model_selection import TimeSplit

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

START = pd.Timestamp("2024-01-01")
FIXED = {"reg": 5, "reg_scale": 1, "activity": 0, "popularity": 0, "rank": 0, "curves": False}
FIXED |= {"half_life": math.inf, "trend": 0, "bestsellers": 0, "order": 0}
AISLES = ["tea", "soap", "pasta", "nappy"]


def orders(n_orders=600, seed=0):
    """Each order stays in one aisle. A quarter are guests'."""
    rng, rows = np.random.default_rng(seed), []
    for order in range(n_orders):
        user, aisle = None if order % 4 == 0 else f"c{rng.integers(50)}", rng.choice(AISLES)
        for number in rng.choice(6, rng.integers(2, 5), replace=False):
            moment = START + pd.Timedelta(hours=3 * order)
            rows.append((order, user, f"{aisle}{number}", moment, f"Best {aisle} no {number}"))
    return pd.DataFrame(rows, columns=["order", "user", "item", "time", "description"])


LOG = orders()
END = LOG.time.max()


def with_orders(*more):
    rows = [
        (10_000 + number, user, item, END, f"Best {item}")
        for number, (user, items) in enumerate(more)
        for item in items
    ]
    return pd.concat([LOG, pd.DataFrame(rows, columns=LOG.columns)], ignore_index=True)


def jaccard():
    return KNNBasic(sim_options={"name": "jaccard", "user_based": False}, verbose=False)


def ridge(**settings):
    return KNNRidge(**FIXED | settings, verbose=False)


@pytest.mark.parametrize("make", [jaccard, ridge, SVD])
def test_the_home_page_follows_its_formula(make, monkeypatch):
    monkeypatch.setattr(popularity, "HALF_LIVES", (7,))
    ages = (END - LOG.time) / pd.Timedelta("7D")
    weights = 0.5**ages / np.sqrt(LOG.groupby("order").item.transform("size"))
    expected = weights.groupby(LOG.item).sum().sort_values(ascending=False)
    found = make().fit(LOG).popular(5)
    assert found.item.tolist() == expected.index[:5].tolist()
    assert found.score.tolist() == pytest.approx(expected[:5].tolist())


def test_the_home_page_takes_the_rules_and_ends_a_filled_list():
    model = jaccard().fit(LOG)
    everything = model.popular(99).item.tolist()
    assert model.recommend("stranger", 99, fill=True).item.tolist() == everything
    assert model.popular(2, exclude=everything[:1]).item.tolist() == everything[1:3]
    assert model.popular(candidates=everything[5:7]).item.tolist() == everything[5:7]
    aisles = {item: item[:-1] for item in everything}
    assert model.popular(groups=aisles, max_per_group=1).item.map(aisles).is_unique


@pytest.mark.parametrize("make", [jaccard, KNNBlend])
def test_without_dates_the_home_page_counts_likes(make):
    frame = random_frame(60, 20, 0.4).drop(columns="timestamp")
    found = make(**({} if make is jaccard else {"threshold": 2})).fit(frame).popular(20)
    likes = frame[frame.rating >= 2].item.value_counts()
    assert dict(zip(found.item, found.score, strict=True)) == likes.to_dict()


def test_christmas_is_over_in_february_whatever_a_stray_date_says():
    rng, rows = np.random.default_rng(0), []
    for day in pd.date_range("2022-02-10", "2024-02-10"):
        for _ in range(40 if day.month == 12 else 6):
            season = "christmas" if day.month == 12 else f"month{day.month}"
            rows.append((f"c{rng.integers(300)}", f"{season}-{rng.integers(10)}", day))
    rows.append(("c1", "christmas-1", pd.Timestamp("2042-01-01")))
    log = pd.DataFrame(rows, columns=["user", "item", "date"])
    assert jaccard().fit(log).popular(5).item.str.startswith("month2").all()


def test_guests_orders_count_and_guests_get_no_list(tmp_path):
    log = with_orders(*[(None, ["torch", "battery"])] * 60)
    ridge().fit(log).save(tmp_path / "m")
    for model in (load_model(tmp_path / "m"), ridge().fit(log).updated(log)):
        assert model.similar("torch", by="basket").id.tolist() == ["battery"]
        assert model.similar("torch", by="basket").support[0] == 60
        assert model.recommend_for_cart(["torch"], n=1).item[0] == "battery"
        assert set(model.popular(2).item) == {"torch", "battery"}
        assert set(model.recommend_all().user) == set(LOG.user.dropna())
    newer = ridge().fit(LOG).updated(log[len(LOG) :])
    assert set(newer.popular(2).item) == {"torch", "battery"}
    newer.without(items=["torch"]).save(tmp_path / "m")
    assert b"torch" not in (tmp_path / "m").read_bytes()


def test_no_guest_from_after_a_cut_reaches_the_fit():
    trainset, _ = next(TimeSplit().split(with_orders(*[(None, ["torch", "battery"])] * 60)))
    model = ridge().fit(trainset)
    assert "torch" not in model.popular(99).item.tolist()
    rows = model._fit_.ratings.rows
    assert 0 < rows.guests.seconds.max() <= rows.seconds.max()


@pytest.mark.parametrize("log", [LOG.drop(columns="user"), LOG.assign(user=None)])
def test_orders_without_customers_give_what_is_bought_together(log, tmp_path):
    log.to_csv(tmp_path / "log.csv", index=False)
    for source in (log, tmp_path / "log.csv"):
        model = ridge().fit(load_events(source)).updated(source)
        assert model.similar("tea0", 5, by="basket").id.str.startswith("tea").sum() == 5
        assert len(model._fit_.ratings.rows) == len(log)


def test_numbered_orders_without_customers_or_dates_are_held_out_whole():
    tables = backtest(ridge(), LOG[["order", "item"]]).tables
    assert tables["product pages"].top_hit[0] == 1


@pytest.mark.parametrize("columns", [["order", "kind"], ["order"], ["kind"]])
@pytest.mark.parametrize("viewers", [50, 1])
def test_views_and_bots_do_not_switch_carts_off(columns, viewers):
    rng, n_views = np.random.default_rng(1), 10 * len(LOG)
    views = pd.DataFrame({"item": rng.choice(LOG.item, n_views), "kind": "view"})
    views["user"] = [f"c{user}" for user in rng.integers(viewers, size=n_views)]
    views["time"] = START + pd.to_timedelta(7 + 120 * np.arange(n_views), "s")
    log = pd.concat([LOG.assign(kind="buy"), views])[["user", "item", "time", *columns]]
    weights = {"view": 1, "buy": 5} if "kind" in columns else None
    model = ridge().fit(load_events(log, weights=weights, missing=""))
    assert model.similar("tea0", 5, by="basket").id.str.startswith("tea").sum() == 5


@pytest.mark.parametrize(("make", "by"), [(jaccard, None), (ridge, None), (ridge, "basket")])
def test_no_link_rests_on_one_customer(make, by):
    model = make().fit(with_orders(*[("household", ["cigarettes", "rare nappy"])] * 3))
    assert model.similar("rare nappy", by=by).empty
    assert model.similar("rare nappy", by=by, min_support=0).id.tolist() == ["cigarettes"]
    pages = model.similar_all(30, by=by, fill=True)
    assert (pages.support[pages.source == "model"] >= 2).all()
    assert (pages.groupby("item").id.nunique() == 25).all()
    assert not (pages.item == pages.id).any()


def test_two_baskets_of_one_customer_are_no_support_though_another_has_both_items():
    apart = [("other", ["cigarettes", "tea0"]), ("other", ["rare nappy", "tea0"])]
    model = ridge().fit(with_orders(*[("household", ["cigarettes", "rare nappy"])] * 2, *apart))
    assert "cigarettes" not in model.similar("rare nappy", by="basket").id.tolist()
    assert "cigarettes" in model.similar("rare nappy", by="basket", min_support=1).id.tolist()


def test_a_link_from_features_needs_no_support_and_the_model_keeps_their_titles():
    titles = LOG.drop_duplicates("item").set_index("item").description.rename("title")
    titles["new"] = "Best pasta of all"
    model = ridge(features=titles.to_frame(), content=1).fit(LOG)
    assert model.similar("new", 5, min_support=2).id.str.startswith("pasta").sum() == 5
    assert model.titles_ == titles.to_dict()


def test_the_logs_own_titles_are_kept_shown_and_fill_a_rare_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = with_orders(("household", ["cigarettes", "rare nappy"]))
    log.loc[3, "description"] = "damaged"
    log.to_csv("log.csv", index=False)
    with_orders(("c1", ["torch"])).tail(1).assign(order=10**5).to_csv("more.csv", index=False)
    for line in [
        "train log.csv --algo KNNBasic --output m",
        "update m more.csv --output m",
        "similar --model m --all --fill -n 5 --output pages.csv",
        "recommend --model m --popular --output home.csv",
    ]:
        assert main(line.split()) == 0
    page = pd.read_csv("pages.csv").query("item == 'rare nappy'")
    assert page.title.str.startswith("Best nappy").all()
    assert set(page.source) == {"similar"}
    assert pd.read_csv("home.csv").title.str.startswith("Best").all()
    model = load_model("m")
    assert model.titles_["torch"] == "Best torch"
    assert "torch" not in model.without(items=["torch"]).titles_


def test_a_name_that_changes_from_row_to_row_is_no_title(tmp_path):
    LOG.drop(columns="description").assign(name=LOG.user).to_csv(tmp_path / "f.csv", index=False)
    assert main(f"train {tmp_path}/f.csv --algo KNNBasic --output {tmp_path}/m".split()) == 0
    assert load_model(tmp_path / "m").titles_ == {}


def test_repeats_are_marked_and_a_visitors_items_are_not_listed():
    model = ridge(again=4, include_seen=True).fit(LOG[:300])
    lists = model.recommend_all(users=["c1", "c2", "stranger"], fill=True)
    had = set(zip(LOG.user[:300], LOG.item[:300], strict=True))
    assert lists.seen.tolist() == [pair in had for pair in zip(lists.user, lists.item, strict=True)]
    assert 0 < lists.seen.sum() < len(lists)
    assert "seen" not in model.recommend("c1", include_seen=False)
    assert "tea0" not in model.recommend_for(["tea0"], fill=True).item.tolist()
    assert model.recommend_for(["tea0"], include_seen=True).item[0] == "tea0"
