"""Event logs as shops export them."""

import csv
import gzip
import io
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from surprise_ext import load_events, load_ratings
from surprise_ext.model_selection import LeaveLastOut

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Every event has|No column is read)")

ROWS = [("c1", "tea", "2024-03-02"), ("c1", "jam", "2024-03-03"), ("c1", "tea", "2024-03-01")]
ROWS += [("c2", "tea", "2024-03-04")]
EXPECTED = [(user, item, 1, time) for user, item, time in ROWS]


@pytest.fixture
def load(tmp_path):
    def load(content, name="log.csv", **arguments):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_events(tmp_path / name, **arguments)

    return load


def export(header, form):
    return header + "\n" + "".join(form.format(*row, n=n) + "\n" for n, row in enumerate(ROWS))


EXPORTS = {
    "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID": (
        "5{n},{1},x,6,{2},2.5,{0}"
    ),
    "personId,contentId,eventType,timestamp,sessionId": "{0},{1},VIEW,{2},{n}",
    "timestamp,visitorid,event,itemid,transactionid": "{2},{0},view,{1},",
    "event_id,event_time,event_type,product_id,price,user_id,user_session": (
        "{n},{2},view,{1},3,{0},s"
    ),
    "household_key;BASKET_ID;PRODUCT_ID;QUANTITY;trip_date": "{0};{n};{1};1,5;{2}",
    "t_dat,customer_id,article_id,price": "{2},{0},{1},0.05",
    "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem sku": "#{n},{0},{2},1,Box,{1}",
    "Order Date\tCustomer ID\tCustomer Name\tSKU\tProduct Name": "{2}\t{0}\tAnn\t{1}\tBox",
    "": "{0},{1},{2}",
}


@pytest.mark.parametrize("header", EXPORTS)
def test_usual_exports_need_no_arguments(load, header):
    assert load(export(header, EXPORTS[header])).raw_ratings == EXPECTED


def test_every_format_gives_the_same_events(load, tmp_path):
    frame = pd.DataFrame([*ROWS, (None, "tea", None)], columns=["customer", "sku", "date"])
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    found = [
        load_events(source) for source in (frame, tmp_path / "log.parquet", tmp_path / "log.xlsx")
    ]
    found.append(load(frame.to_json(orient="records", lines=True), "log.jsonl"))
    found.append(load(gzip.compress(frame.to_csv(na_rep="NULL").encode()), "log.csv.gz"))
    assert [data.raw_ratings for data in found] == [EXPECTED] * 5


def test_a_matrix_holds_quantities():
    matrix = scipy.sparse.coo_array(([2, 3, -1], ([0, 0, 1], [1, 1, 0])))
    assert load_events(matrix).raw_ratings == [(0, 1, 1, None)] * 2


def test_one_note_counts_guests_returns_and_kinds(load):
    content = (
        "user,item,qty,action\na,p,2,buy\n,p,1,buy\n,q,-1,buy\na,p,-2,buy\nb,q,0,buy\nb,p,,view\n"
    )
    with pytest.warns(UserWarning) as caught:
        data = load(content)
    assert [row[:3] for row in data.raw_ratings] == [("a", "p", 1), ("b", "p", 1)]
    (note,) = (str(warning.message) for warning in caught)
    assert "2 rows of guests, and 3 returns, 2 of them" in note
    assert "'buy' (1), 'view' (1)" in note


def test_weights_add_up_in_a_trainset_and_zero_drops_a_kind(load):
    content = "user,item,event\na,p,view\na,p,buy\na,q,hide\nb,,scroll\n"
    data = load(content, weights={"view": 1, "buy": 5, "hide": -2, "scroll": 0})
    trainset = data.build_full_trainset()
    assert list(trainset.all_ratings()) == [(0, 0, 6), (0, 1, -2)]
    assert trainset.rating_scale == (
        -2,
        6,
    )
    assert len(data.raw_ratings) == 3
    assert list(data.build_full_trainset().all_ratings()) == list(trainset.all_ratings())


def test_a_date_is_joined_with_its_clock(load):
    content = "user,item,order_date,order_time\na,tea,2024-03-01,18:00\na,jam,2024-03-01,9:00\n"
    assert next(LeaveLastOut().split(load(content)))[1] == [("a", "tea", 1)]


@pytest.mark.parametrize(
    ("content", "cause", "way_out"),
    [
        (
            "user,item,order_date,ship_date\na,p,1,2\n",
            "'order_date' and 'ship_date'",
            {"time": "ship_date"},
        ),
        ("user,product_id,sku\na,1,p\n", "could each be the item", {"item": "sku"}),
        ("who,item,date\na,p,2024-03-01\n", "which column is the user", {"user": "who"}),
        ("a,p,4,5\n", "no header", (0, 1)),
        ("user,item,qty\na,p,some\n", "line 2: the quantity 'some'", {"quantity": None}),
    ],
)
def test_an_unclear_log_says_what_to_give(load, content, cause, way_out):
    with pytest.raises(ValueError, match=f"log.csv: .*{cause}.*columns="):
        load(content)
    assert load(content, columns=way_out).raw_ratings[0][:3] == ("a", "p", 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"weights": {"view": 1}}, r"no value for the kind 'buy'.*'view' \(1\), 'buy' \(1\)"),
        ({"weights": {"view": 0, "buy": 0}}, "no event is left"),
        ({"weights": {"view": np.nan}}, r"weights\['view'\]=nan"),
        ({"weights": [1, 5]}, "give a dict"),
        ({"weights": {"view": 1}, "columns": {"kind": None}}, "needs the kind"),
        ({"columns": {"rating": 2}}, "roles user, item, time"),
        ({"columns": {"kind": "sort"}}, "'sort', which is not one column"),
    ],
)
def test_bad_arguments_are_named(load, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        load("user,item,event\na,p,view\na,p,buy\n", **arguments)


@pytest.mark.parametrize(("name", "note"), [("rating", "load_ratings"), ("period", "time=")])
def test_a_column_that_may_matter_is_not_dropped_silently(load, name, note):
    with pytest.warns(UserWarning, match=f"'{name}'.*{note}"):
        load(f"user,item,{name}\na,p,3\n")


def test_load_ratings_points_to_it_for_guests(tmp_path):
    (tmp_path / "log.csv").write_text("customer_id,product_id\nc1,tea\n,jam\nc2,jam\n")
    with pytest.raises(ValueError, match=r"line 3: the user id is empty.*load_events"):
        load_ratings(tmp_path / "log.csv")


ids = st.text('01a,;" é', min_size=1, max_size=3).filter(lambda text: text == text.strip())
rows = st.tuples(
    ids | st.just(""), ids, st.integers(0, 5), st.integers(-1, 3), st.sampled_from("vbx")
)


@given(st.lists(rows, min_size=1), st.sampled_from(",;\t|"), st.permutations(range(5)))
def test_what_was_written_comes_back(tmp_path_factory, log, sep, order):
    weights, text = {"v": 1, "b": 5, "x": 0}, io.StringIO()
    header = ("Customer", "SKU", "timestamp", "Qty", "event_type")
    csv.writer(text, delimiter=sep).writerows(
        [row[place] for place in order] for row in [header, *log]
    )
    path = tmp_path_factory.getbasetemp() / "log.csv"
    path.write_bytes(text.getvalue().encode())
    has_quantities = {kind for *_, quantity, kind in log if quantity > 0}
    expected = [
        (user, item, weights[kind], str(time))
        for user, item, time, quantity, kind in log
        if user and weights[kind]
        if quantity > 0 or (quantity == 0 and kind not in has_quantities)
    ]
    if not expected:
        with pytest.raises(ValueError, match="no event is left"):
            load_events(path, weights=weights)
    else:
        assert load_events(path, weights=weights).raw_ratings == expected


PIECES = ["user", "item", "qty", "event", "date", "1", "-2", "2024-01-02", "a", *',;\t "\n\n']


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_noise_gives_events_or_a_cause(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_text("user,item,qty\n" * (len(content) % 2) + content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            events = load_events(path).raw_ratings
        except ValueError as error:
            assert "noise.csv: " in str(error)
        else:
            assert events
            assert all(user and item for user, item, *_ in events)
