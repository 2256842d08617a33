"""The backtest's four pages beside plain pandas, its printed form, and its report."""

import json
import os
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import surprise
from scipy.stats import binomtest, norm

from surprise_ext import SVD, KNNBasic, KNNRidge, load_events, load_model
from surprise_ext.cli import _train, main
from surprise_ext.evaluation import backtest
from surprise_ext.evaluation._backtest.charts import lay_out_timeline
from surprise_ext.evaluation._backtest.words import WORDS
from surprise_ext.model_selection import TimeSplit

pytestmark = pytest.mark.filterwarnings("ignore:Left out", "ignore:No column is read")

SCRIPT = '<script>alert("tea & jam")</script>'
PERIOD = TimeSplit("14D")


def invent_orders(n_orders=900, n_customers=120):
    """An order keeps to one of eight sets of five products. A fifth are those of guests."""
    rng, rows = np.random.default_rng(0), []
    for order in range(n_orders):
        customer = int(rng.integers(n_customers))
        one_set = customer % 8 if rng.random() < 0.7 else rng.integers(8)
        name = None if order % 5 == 0 else f"customer{customer}"
        date = pd.Timestamp("2024-01-01") + pd.Timedelta(hours=2 * order)
        for item in 5 * one_set + rng.permutation(5)[: rng.integers(1, 6)]:
            rows.append((order, name, f"p{item}", f"Thing number {item}", 1, date))
    return pd.DataFrame(rows, columns=["order", "customer", "item", "title", "quantity", "date"])


LOG = invent_orders()
IS_HELD = LOG.date > LOG.date.max() - pd.Timedelta("14D")


class Parsed(HTMLParser):
    """The tags, the attributes and the text of a page."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], set(), []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)


def judge(model, log=LOG, n=3):
    return backtest(model, load_events(log), PERIOD, n)


def jaccard(user_based=False):
    return KNNBasic(sim_options={"name": "jaccard", "user_based": user_based})


@pytest.fixture(scope="module")
def result():
    return judge(KNNRidge(include_seen=True))


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)
    return lambda flags: main(f"train log.csv --period 14D --output m {flags}".split())


def test_all_four_pages_are_judged(result):
    assert list(result.tables) == ["new items", "all items", "carts", "product pages", "home page"]
    assert result.to_dict()["not_judged"] == {}


def test_the_home_page_is_judged_on_every_held_out_basket(result):
    baskets = LOG[IS_HELD].groupby("order").item.agg(set)
    popular = set(LOG[~IS_HELD].item.value_counts().index[:3])
    hits = result.tables["home page"].set_index("algorithm").top_hit
    assert result.to_dict()["home_page"]["judged"] == len(baskets)
    assert hits["most_popular"] == pytest.approx(np.mean([bool(popular & one) for one in baskets]))


def test_the_product_page_stands_beside_a_count_of_shared_baskets():
    """An item shares baskets only with the four others of its set, so a page of 4 is perfect."""
    result = judge(KNNRidge(), n=4)
    recalls = result.tables["product pages"].set_index("algorithm").top_recall
    sizes = LOG[IS_HELD].groupby("order").size()
    assert result.to_dict()["product_pages"]["judged"] == (sizes > 1).sum()
    assert recalls["shared_baskets"] == 1
    assert recalls["KNNRidge"] == 1
    assert recalls["bestsellers"] < 0.3


def test_the_share_of_hits_has_wilsons_interval(result):
    table = result.to_dict()["home_page"]
    row, n_baskets = table["rows"][0], table["judged"]
    test = binomtest(round(row["top_hit"] * n_baskets), n_baskets)
    expected = test.proportion_ci(2 * norm.cdf(2) - 1, "wilson")
    assert (row["hit_low"], row["hit_high"]) == pytest.approx(tuple(expected))


def test_the_text_leads_with_the_hits_of_the_lists_that_were_asked_for(result):
    own, *rules = result.tables["all items"].top_hit
    lines = str(result).splitlines()
    n = LOG[IS_HELD].customer[LOG.customer.isin(LOG[~IS_HELD].customer)].nunique()
    assert lines[0].startswith(f"{n * own:.0f} of {n} returning customers went on to buy")
    assert lines[1].endswith(f"it was {n * max(rules):.0f}.")
    assert len(lines) <= 20


def test_there_is_no_verdict_on_lists_that_were_not_asked_for():
    result = judge(SVD(n_epochs=1))
    assert result.gains.set_index("table").high["all items"].min() < 0
    assert result.remarks[0].startswith("Emails of new items")
    assert not any("with repeats" in remark for remark in result.remarks)


class PostageForSome(surprise.AlgoBase):
    """Postage leads a third of the lists, and stands in no others."""

    def estimate(self, user, item):
        if self.trainset.to_raw_iid(item) == "POST":
            return float(user % 3 == 0)
        return 1 / (2 + item)


def test_what_leads_the_most_lists_is_named_by_title():
    postage = LOG.dropna().head(1).assign(item="POST", title="Postage")
    result = judge(PostageForSome(), pd.concat([LOG, postage]), n=10)
    lines = dict(line.partition(": ")[::2] for line in str(result).splitlines())
    assert "Postage [POST]" in lines["Most often first"]
    assert "Postage" not in lines["Most listed"]
    assert "Thing number" in lines["Most listed"]
    assert "Postage" in Parsed(result.to_html()).text.partition("First in the most emails")[2]


@pytest.mark.parametrize("log", [LOG.assign(customer=LOG.order), LOG.drop(columns="customer")])
def test_without_returning_customers_the_other_pages_are_judged(log):
    result = judge(KNNRidge(), log)
    assert result.problem is None
    assert list(result.tables) == ["carts", "product pages", "home page"]
    assert " baskets held one of the cart's" in str(result).splitlines()[0]
    assert "Emails: not judged" in Parsed(result.to_html()).text


@pytest.mark.parametrize(
    ("model", "log", "left_out"),
    [
        (KNNRidge(), LOG.drop_duplicates("order"), {"carts", "product_pages"}),
        (KNNRidge(), LOG.drop(columns="date"), {"home_page"}),
        (jaccard(), LOG, {"carts"}),
        (SVD(n_epochs=2), LOG, {"carts"}),
        (surprise.BaselineOnly(), LOG, {"carts", "product_pages", "home_page"}),
    ],
)
def test_a_page_that_cannot_be_had_is_left_out(model, log, left_out):
    result = backtest(model, load_events(log))
    assert set(result.to_dict()["not_judged"]) == left_out
    assert Parsed(result.to_html()).text.count("not judged") == len(left_out)


def test_the_report_has_its_five_parts(result):
    page = Parsed(result.to_html())
    assert str(result).splitlines()[0] in page.text
    assert page.tags.count("figure") == len(result.tables) + 1
    assert f"rows {len(LOG):,}" in page.text
    assert "The cut" in page.text
    assert page.text.count("Their email, and why") == 3
    assert "Goes with Thing number" in page.text
    assert page.text.count("Together in") >= 3
    assert "of the 40 products" in page.text


def test_the_chart_over_time_parts_the_rows_at_the_cut(result):
    timeline = result._illustrations["timeline"]
    assert sum(timeline["held_out"]) == IS_HELD.sum()
    assert sum(timeline["trained_on"]) == (~IS_HELD).sum()
    assert not np.any(np.multiply(timeline["held_out"], timeline["trained_on"]))


def test_a_title_stays_text_and_the_page_loads_nothing():
    result = judge(KNNRidge(), LOG.assign(title=SCRIPT + LOG.title))
    for html in (result.to_html(), result._repr_html_()):
        page = Parsed(html)
        assert SCRIPT in page.text
        assert "script" not in page.tags
        assert page.attributes.isdisjoint({"src", "href"})


def test_a_notebook_gets_an_element_and_not_a_document(result):
    assert "body" not in Parsed(result._repr_html_()).tags


@pytest.mark.parametrize("model", [KNNRidge(), jaccard(user_based=True)])
def test_no_customer_is_named(model):
    result = judge(model)
    everything = result.to_html() + result.to_json() + repr(result)
    assert "Their email, and why" in everything
    assert not any(name in everything for name in LOG.customer.dropna())


def test_a_backtest_of_too_little_data_still_gives_a_page():
    result = backtest(KNNRidge(), load_events(LOG.dropna().head(1)))
    assert result.problem in Parsed(result.to_html()).text


def test_train_keeps_the_examples_out_of_the_model(train):
    assert train("--report r.HTML") == 0
    assert "Their email, and why" in Path("r.HTML").read_text("utf-8")
    kept = load_model("m").backtest_
    named = {item["title"] for table in kept["lists"] for item in table["most_listed"]}
    assert {title for title in LOG.title if f'"{title}"' in json.dumps(kept)} == named


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("private", ["log.csv", "products.csv", "m"])
def test_the_report_has_the_models_permissions(train, private):
    LOG[["item", "title"]].drop_duplicates().to_csv("products.csv", index=False)
    Path("m").touch()
    os.chmod(private, 0o600)
    assert train("--features products.csv --report r.html") == 0
    assert os.stat("r.html").st_mode & 0o777 == 0o600


def test_the_report_says_if_no_model_was_written(train, monkeypatch):
    def fail(*_):
        raise OSError("The disk is full.")

    monkeypatch.setattr(_train, "_save", fail)
    assert train("--report r.html") == 1
    assert "No model was written. The disk is full." in Path("r.html").read_text("utf-8")


def both_forms(result):
    return [" ".join(str(result).split()), Parsed(result.to_html()).text]


def test_a_hundred_or_more_are_given_as_a_share():
    result = backtest(KNNRidge(), load_events(LOG.drop(columns="customer")), TimeSplit("35D"), 1)
    assert str(result).startswith(f"{100 * result.tables['carts'].top_hit[0]:.0f} of 100 baskets")


def test_a_few_customers_are_too_little_data_to_tell():
    result = backtest(KNNRidge(), load_events(invent_orders(30, 6)))
    n_judged = result.to_dict()["lists"][0]["judged"]
    assert str(result).startswith("This is too little data to tell")
    assert "<h1>This is too little data to tell" in result.to_html()
    assert "Too few to tell" in result.to_html()
    for text in both_forms(result):
        assert f" of {n_judged} returning customers" in text
        assert "of 100" not in text


def test_the_answer_says_whom_it_is_out_of():
    earlier, later = LOG[~IS_HELD].dropna(), LOG[IS_HELD].dropna()
    later = later[later.customer.isin(earlier.customer)]
    had = set(zip(earlier.customer, earlier.item, strict=True))
    n_new = len({row.customer for row in later.itertuples() if (row.customer, row.item) not in had})
    n_returned = later.customer.nunique()
    for text in both_forms(judge(KNNRidge())):
        assert "returning customers who bought something new went on" in text
        assert f"the {n_new} customers who bought something new, of {n_returned} who" in text
        assert f"the other {n_returned - n_new}." in text


def test_sessions_have_visitors_and_views():
    minutes = pd.to_timedelta(LOG.groupby("order").cumcount(), unit="min")
    log = pd.DataFrame({"user": LOG.order, "item": LOG.item, "time": LOG.date + minutes})
    forms = both_forms(judge(KNNRidge(), log))
    for text in forms:
        assert "as their next step" in text
        assert "single views" in text
        for word in ("email", "customer", "basket", "bestseller", "product page", "their 1 item"):
            assert word not in text.lower()
    assert "no figure above says how good they are" in forms[1]
    assert "Their only item" in forms[1]


def test_ratings_without_dates_claim_no_order_and_show_dislikes():
    ratings = LOG.dropna().drop_duplicates(["customer", "item"])
    stars = 1 + ratings.item.str[1:].astype(int) % 5
    frame = pd.DataFrame({"user": ratings.customer, "item": ratings.item, "rating": stars})
    forms = both_forms(backtest(KNNRidge(), frame, threshold=4))
    for text in forms:
        assert "To like means a rating of 4 or more." in text
        for word in ("went on", "latest", "then ", "returning", "bestseller", "stars", "email"):
            assert word not in text.lower()
    assert "Rated 2, not liked" in forms[1]
    assert "Rated 4, liked" in forms[1]


def test_every_repeat_is_marked_whatever_its_reason():
    result = judge(KNNRidge(include_seen=True, again=0), n=10)
    n_repeats = 0
    for customer in result._illustrations["customers"]:
        had = {entry["title"] for entry in customer["had"]}
        marked = {one["title"] for one in customer["suggestions"] if one["is_repeat"]}
        assert marked >= had & {one["title"] for one in customer["suggestions"]}
        n_repeats += len(marked)
    assert n_repeats > 0
    assert result.to_html().count('class="repeat"') == n_repeats
    assert 'class="repeat"' not in judge(KNNRidge()).to_html()


def test_orders_without_customers_are_not_called_users(train, capsys):
    LOG.drop(columns="customer").to_csv("log.csv", index=False)
    assert train("--report r.html") == 0
    page = Parsed(Path("r.html").read_text("utf-8")).text
    assert "900 orders, 40 items" in capsys.readouterr().err
    assert "orders 900" in page
    assert "own list" not in page


def test_the_counts_of_guests_and_returns_add_up():
    log = pd.concat([LOG, LOG.dropna().head(7).assign(quantity=-1)])
    is_guest = LOG.customer.isna()
    printed, page = both_forms(judge(KNNRidge(), log))
    for text in (printed, page):
        assert f"{(IS_HELD & ~is_guest).sum()} rows and {(IS_HELD & is_guest).sum()} of" in text
    assert f"{is_guest.sum()} rows of guests" in page
    assert "7 returns" in page
    assert f"That leaves {(~is_guest).sum():,} of the {len(log):,} rows." in page
    assert "Nothing." not in page


def test_each_best_rule_is_named_with_its_measure(result):
    table = result.tables["all items"].iloc[1:].set_index("algorithm")
    assert "Best rule by hits" in str(result)
    assert f"best rule by NDCG, {WORDS['buy'].name_rule(table.top_ndcg.idxmax())}" in str(result)


def test_a_missing_cart_is_put_down_to_the_model_or_to_the_data():
    of_model = judge(jaccard()).to_dict()["not_judged"]
    of_data = judge(KNNRidge(), LOG.drop_duplicates("order")).to_dict()["not_judged"]
    assert of_model == {"carts": "Only a KNNRidge completes carts."}
    assert of_data["carts"] == of_data["product_pages"]


def test_steady_sales_give_level_bars_up_to_both_ends():
    days = pd.date_range("2024-01-01", periods=200).repeat(10)
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": rng.integers(50, size=2000), "item": np.arange(2000) % 37})
    result = backtest(jaccard(), load_events(log.assign(date=days)), TimeSplit("30D"))
    columns = lay_out_timeline(result._illustrations["timeline"]).columns
    assert columns[-1].n_rows < columns[1].n_rows
    assert columns[-1].width < columns[1].width
    assert [one.trained_on + one.held_out for one in columns] == pytest.approx([100] * len(columns))


def test_a_long_title_keeps_its_end():
    page = Parsed(judge(KNNRidge(), LOG.assign(title="Long " * 40 + LOG.title)).to_html())
    assert page.text.count("…") == page.text.count("Long Thing number")
    assert page.text.count("Long Thing number") > 0
