"""Which column plays which role. A doubt is a question, and its answer can be pasted."""

import json
import re
import shlex
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surprise_ext import load_events, load_ratings
from surprise_ext._data.dataset import ratings_of, rows_of
from surprise_ext._data.schema import Schema
from surprise_ext.cli._arguments import build_parser
from surprise_ext.cli._inputs import describe, reading_flags
from surprise_ext.datasets._load import load, read_more
from surprise_ext.datasets._side_files import load_list

pytestmark = pytest.mark.filterwarnings(
    "ignore:(Left out|Every event has|No column is read|The column .* is not used|[0-9,]+ rating)"
)

N = 600
ROW = np.arange(N)
DAYS = pd.Series(pd.date_range("2024-01-13", periods=N, freq="7h"))
LOG = pd.DataFrame({"user": [f"u{n % 37}" for n in ROW], "item": [f"i{n % 41}" for n in ROW]})
LATER = DAYS + pd.Timedelta(days=3)
BIRTHS = [f"{1950 + n % 37}-05-17" for n in ROW]
ANSWER = re.compile(r"((?:columns|weights|missing)=[{\['\d].*?) \((--.*?)\)[.,; ]")


@pytest.fixture
def save(tmp_path):
    def save(frame, name="log.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def late(usual, other):
    """Return a column whose last ten rows differ, below any sample."""
    return np.where(ROW < N - 10, usual, other)


def question_of(loader, source, **arguments):
    with pytest.raises(ValueError) as caught:
        _ = rows_of(loader(source, **arguments)).times
    return str(caught.value)


def follow(loader, path, question, choice=0, n_more=0):
    """Return the rows that an answer gives, which are the same in Python and as flags."""
    in_python, flags = ANSWER.findall(question)[choice]
    try:
        data = loader(path, **eval(f"dict({in_python})"))
        _ = rows_of(data).times
    except ValueError as error:  # another doubt may follow, whose answer holds the earlier one
        assert n_more > 0
        return follow(loader, path, str(error), n_more=n_more - 1)
    args = build_parser().parse_args(["compare", str(path), *shlex.split(flags)])
    kind = "events" if loader is load_events else "ratings"
    assert load(path, Schema(**reading_flags(args, kind))).raw_ratings == data.raw_ratings
    return data.raw_ratings


def roles_of(rows):
    return {role: rows.schema.column_name(role) for role in rows.schema.places}


@pytest.mark.parametrize(
    ("name", "usual", "no"),
    [
        ("feedback_type", "like", "dislike"),
        ("status", "paid", "refunded"),
        ("Financial Status", "paid, in full", "partially_refunded"),
        ("whatever", "ok", "CANCELLED"),
        ("clicked", 1, 0),
        ("finished", True, False),
        ("is_refunded", "no", "yes"),
        ("returned_qty", 0, 2),
        ("cancelled_at", "", "2025-01-13"),
        ("action", "play", "skip"),
        ("action", "open", "hide"),
        ("event", "upvote", "downvote"),
    ],
)
def test_a_column_that_says_no_is_asked_about(save, name, usual, no):
    frame = LOG.assign(**{name: late(usual, no)})
    question = question_of(load_events, save(frame))
    assert follow(load_events, save(frame), question) == load_events(LOG[:-10]).raw_ratings
    assert question_of(load_events, frame).endswith(question.partition("log.csv: ")[2])


def test_rows_that_say_no_can_be_kept(save):
    path = save(LOG.assign(reordered=ROW % 2))
    assert len(follow(load_events, path, question_of(load_events, path), choice=1)) == N


def test_a_status_is_heeded_beside_kinds(save):
    frame = LOG.assign(event="buy", status=late("paid", "refunded"))
    question = question_of(load_events, save(frame), columns={"kind": "event"})
    assert len(follow(load_events, save(frame), question)) == N - 10
    frame["event"] = late("buy", "refund")
    assert len(load_events(frame, weights={"buy": 5, "refund": 0}).raw_ratings) == N - 10


@pytest.mark.parametrize(
    "added",
    [
        {"type": late("Soap", "Stain remover")},
        {"title": late("Up", "Return of the Jedi")},
        {"order_id": ROW % 37, "is_gift": ROW % 37 == 0},
        {"user_name": LOG.user + "x", "user_group_id": ROW % 2 + 1, "item_price": ROW},
        {"accepts_marketing": np.where(ROW % 37 % 3, "yes", "no"), "taxable": ROW % 41 % 7 > 0},
        {"units": "kg"},
        {"quantity": None, "date": None},
    ],
    ids=lambda added: next(iter(added)),
)
def test_ordinary_columns_raise_no_question(save, added):
    assert load_events(save(LOG.assign(**added))).raw_ratings == load_events(LOG).raw_ratings


@pytest.mark.parametrize(
    ("loader", "pair"),
    [
        (load_events, {"shipped_on": LATER, "paid_at": DAYS}),
        (load_events, {"shipped_on": LATER, "paid_at": 1_700_000_000 + ROW}),
        (load_events, {"rated_on": LATER, "watched_on": DAYS.dt.strftime("%d %b %Y")}),
        (load_events, {"returned_qty": ROW * 0, "qty": ROW * 0 + 1, "qty_shipped": ROW + 1}),
        (load_ratings, {"rating": ROW % 5, "date": LATER, "watched_on": DAYS}),
        (load_ratings, {"score": ROW % 7, "my_score": ROW % 5}),
        (load_ratings, {"rating": ROW % 5, "user_id": ROW, "user_unique_id": ROW // 2 + 1}),
    ],
    ids=lambda case: "-".join(case) if isinstance(case, dict) else "",
)
def test_two_columns_for_one_role_are_both_named(save, loader, pair):
    path = save(LOG.assign(**pair).drop(columns=["user"] if "user_id" in pair else []))
    question = question_of(loader, path)
    for name in list(pair)[-2:]:
        assert repr(name) in question
    assert len(follow(loader, path, question)) == N


def test_an_answer_about_both_ids_keeps_the_ratings(save):
    frame = pd.DataFrame({"customer_id": ROW, "customer_unique_id": -ROW, "product_id": ROW})
    path = save(frame.assign(sku=-ROW, stars=4))
    assert follow(load_ratings, path, question_of(load_ratings, path))[1][:3] == ("1", "1", 4)


def test_the_quantity_is_not_that_which_was_returned():
    rows = rows_of(load_events(LOG.assign(returned_qty=0, qty_ordered=2)))
    assert roles_of(rows)["quantity"] == "qty_ordered"


def test_dates_that_agree_give_the_finer_one():
    frame = LOG.assign(date=DAYS.dt.strftime("%d/%m/%Y"), timestamp=DAYS)
    assert np.array_equal(rows_of(load_events(frame)).stamps.moments(), DAYS)


def test_dates_that_agree_give_the_fuller_one():
    frame = LOG.assign(paid_at=DAYS.where(ROW % 9 > 0), created_at=DAYS.dt.date)
    assert len(load_events(frame).raw_ratings) == N


def test_a_lone_date_of_birth_is_not_the_time():
    assert "one date for each user" in question_of(load_events, LOG.assign(birthdate=BIRTHS))


def test_dates_under_an_unknown_name_are_offered_as_the_time(save):
    path = save(LOG.assign(moment=DAYS).set_axis(["shopper", "thing", "moment"], axis=1))
    rows = follow(load_events, path, question_of(load_events, path))
    assert rows[0] == ("u0", "i0", 1, "2024-01-13 00:00:00")


def test_an_empty_column_takes_no_role(save):
    frame = LOG.rename(columns={"user": "user_pseudo_id"}).assign(user_id=None)
    assert load_events(save(frame)).raw_ratings == load_events(LOG).raw_ratings


def test_hours_are_values_and_positions_are_times(save):
    hours = load(save(LOG.assign(hours=ROW + 0.5)), Schema(kind=None))
    assert hours.raw_ratings[1] == ("u1", "i1", 1.5, None)
    ordered = rows_of(load(save(LOG.assign(position=N - ROW)), Schema(kind=None)))
    assert ordered.schema.kind == "events"
    assert np.array_equal(ordered.times, N - ROW)


def test_a_slot_on_a_page_is_no_time():
    assert rows_of(load_events(LOG.assign(position=ROW % 3 + 1))).times is None


@pytest.mark.parametrize("guest", ["guest", "Guest", "(not set)", "ANONYMOUS"])
def test_the_usual_words_for_a_guest_count_as_none(save, guest):
    path = save(LOG.assign(user=late(LOG.user, guest)))
    with pytest.warns(UserWarning, match="10 rows of guests"):
        assert len(load_events(path).raw_ratings) == N - 10
    assert len(load_ratings(path).raw_ratings) == N - 10


def test_a_user_with_a_fifth_of_the_log_is_asked_about(save):
    path = save(pd.DataFrame({"user": np.where(ROW % 2, ROW, 0), "item": ROW // 2}))
    question = question_of(load_events, path)
    rows = follow(load_events, path, question)
    assert len(rows) == N / 2
    assert rows[0][:2] == ("1", "0")  # the item 0 stays
    assert len(follow(load_events, path, question, choice=1)) == N


def test_a_sheet_of_zeros_is_asked_about(save):
    sheet = pd.DataFrame(4 * np.eye(4, dtype=int), columns=list("pqrs"))
    path = save(sheet.rename_axis("user").reset_index())
    assert "missing=0 (--missing 0)" in question_of(load_ratings, path, layout="wide")
    assert len(load_ratings(path, layout="wide", missing=0).raw_ratings) == 4
    assert len(load_ratings(path, layout="wide", missing="").raw_ratings) == 16


def test_missing_serves_every_layout(tmp_path):
    frame = pd.DataFrame({"user": [0, 0, 1], "item": [0, 1, 1], "rating": [4, 0, 5]})
    assert load_ratings(frame, missing=0).raw_ratings == [(0, 0, 4, None), (1, 1, 5, None)]
    (tmp_path / "lists.txt").write_text("0 7 8\n5 7 0\n")
    rows = load_events(tmp_path / "lists.txt", layout="lists", missing=0).raw_ratings
    assert [row[:2] for row in rows] == [("0", "7"), ("0", "8"), ("5", "7")]


def test_a_view_with_the_quantity_0_is_no_return():
    frame = LOG.assign(event=late("view", "buy"), quantity=late(0, 2))
    assert len(load_events(frame).raw_ratings) == N


@pytest.mark.parametrize("loader", [load_events, load_ratings])
def test_a_drawn_line_is_skipped(tmp_path, loader):
    (tmp_path / "log.csv").write_text("user,item\n-----,-----\n1,10\n==,==\n")
    assert loader(tmp_path / "log.csv").raw_ratings == [("1", "10", 1, None)]


def test_an_event_without_a_time_is_left_out_and_counted(save):
    frame = LOG.assign(date=DAYS.where(ROW != 1))
    for source in (frame, save(frame)):
        with pytest.warns(UserWarning, match="1 rows without a time"):
            assert len(rows_of(load_events(source)).times) == N - 1


def test_baskets_on_lines_are_named_though_one_repeats_an_item(tmp_path):
    (tmp_path / "baskets.csv").write_text("tea,jam,jam,egg\nmilk,tea\negg,jam,tea\nham,egg\n")
    assert "a basket without a user" in question_of(load_ratings, tmp_path / "baskets.csv")


def load_either(source, **arguments):
    """Read as a command does, which leaves the kind to the columns."""
    return load(source, Schema(kind=None, **arguments))


ORDERS = pd.DataFrame(
    {
        "Name": ["#1", "#1", "#2", "#2", "#3", "#3"],
        "Email": ["ann", "ann", "bob", "bob", "bob", "bob"],
        "Financial Status": ["paid", None, "refunded", None, "paid", None],
        "Created at": ["2024-01-13"] * 4 + ["2024-01-14"] * 2,
        "Lineitem sku": list("ABCDEF"),
    }
)


def items_of(rows):
    return "".join(row[1] for row in rows)


@pytest.mark.parametrize(
    ("frame", "basket"),
    [
        (ORDERS, {}),
        (ORDERS.assign(**{"Created at": "2024-01-13"}), {}),
        (ORDERS.drop(columns="Created at"), {"basket": "Name"}),
        (ORDERS.iloc[[3, 0, 4, 1, 2, 5]], {}),
    ],
    ids=["times", "one day", "baskets", "shuffled"],
)
def test_a_status_on_one_line_holds_for_the_whole_order(save, frame, basket):
    for source in (frame, save(frame)):
        rows = load_events(source, columns={"status": "Financial Status"} | basket).raw_ratings
        assert sorted(items_of(rows)) == list("ABEF")


def test_a_kind_on_one_line_holds_for_the_whole_order(save):
    path = save(ORDERS)
    assert items_of(follow(load_events, path, question_of(load_events, path))) == "ABEF"


def test_a_mark_on_a_single_line_does_not_spread_to_its_order():
    frame = ORDERS.assign(**{"Financial Status": [None, None, None, "returned", None, None]})
    rows = load_events(frame, columns={"status": "Financial Status"}).raw_ratings
    assert items_of(rows) == "ABCEF"


def test_a_flag_of_customers_with_one_order_each_is_asked_about():
    frame = LOG.assign(user=ROW // 3, order_id=ROW // 3, paid=ROW // 3 % 9 > 0)
    assert "the column 'paid' says" in question_of(load_events, frame)


@pytest.mark.parametrize("clicked", [ROW % 2, np.where(ROW % 2, "true", "false"), late(0, 1)])
@pytest.mark.parametrize("score", [ROW / 1000, ROW % 100])
def test_a_rankers_score_beside_clicks_is_asked_about(save, score, clicked):
    path = save(LOG.assign(score=score, clicked=clicked))
    rows = follow(load_ratings, path, question_of(load_either, path))
    assert [row[2] for row in rows] == [cell in (1, "true") for cell in clicked.tolist()]


def test_stars_beside_a_flag_raise_no_question():
    rows = rows_of(load_either(LOG.assign(score=ROW % 5 + 1, verified=ROW % 2)))
    assert roles_of(rows)["rating"] == "score"


@pytest.mark.parametrize("no", [0, -1])
@pytest.mark.parametrize("loader", [load_either, load_ratings])
def test_likes_and_dislikes_are_first_offered_as_the_rating(loader, no):
    frame = LOG.assign(position=ROW % 7, thumb=np.where(ROW % 2, 1, no))
    assert ANSWER.findall(question_of(loader, frame))[0][1] == "--columns rating=thumb"


def test_a_thumb_down_in_a_log_is_offered_as_a_dislike(save):
    path = save(LOG.assign(interaction=late(1, -1)))
    rows = follow(load_events, path, question_of(load_events, path))
    assert [row[2] for row in rows] == late(1, -1).tolist()


def test_the_fuller_of_two_columns_is_offered():
    frame = LOG.assign(user_pseudo_id=LOG.user + "x", user=LOG.user.where(ROW % 5 == 0))
    question = question_of(load_events, frame)
    assert "'user_pseudo_id' (100% filled) and 'user' (20% filled)" in question
    assert "(--columns user=user_pseudo_id)" in question


@pytest.mark.parametrize(
    "trait",
    [
        {"birthdate": BIRTHS},
        {"user_first_touch_timestamp": 1_600_000_000 + ROW % 37},
        {"release_date": [f"{1950 + n % 41}-05-17" for n in ROW]},
    ],
    ids=lambda trait: next(iter(trait)),
)
def test_a_date_of_each_user_or_item_gives_way_to_one_that_varies(trait):
    rows = rows_of(load_events(LOG.assign(**trait, paid_at=DAYS)))
    assert np.array_equal(rows.stamps.moments(), DAYS)


def test_the_date_of_a_customers_only_order_does_not_give_way():
    frame = LOG.assign(user=ROW // 3, order_id=ROW // 3, ship_date=LATER)
    frame["order_date"] = DAYS[ROW // 3].to_numpy()
    assert "could each be the time" in question_of(load_events, frame)


@pytest.mark.parametrize(
    ("name", "feedback"),
    [("My Rating", "stars"), ("rating", "stars"), ("num_plays", "counts"), ("streams", "counts")],
)
def test_the_rating_is_found_beside_an_items_average(name, feedback):
    rows = rows_of(load_either(LOG.assign(**{"Average Rating": ROW % 41 / 10, name: ROW % 5 + 1})))
    assert roles_of(rows)["rating"] == name
    assert rows.feedback.name == feedback


def test_an_items_average_alone_is_no_rating():
    frame = LOG.assign(**{"Average Rating": ROW % 41 / 10})
    assert rows_of(load_either(frame)).feedback.name == "events"


def test_99_among_stars_is_asked_about_in_a_long_file(save):
    path = save(LOG.assign(rating=late(ROW % 5 + 1, 99)))
    question = question_of(load_ratings, path)
    assert "missing=99 (--missing 99)" in question
    assert len(load_ratings(path, missing=99).raw_ratings) == N - 10
    assert len(load_ratings(path, missing="").raw_ratings) == N


def test_99_plays_are_no_filler():
    assert len(load_ratings(LOG.assign(plays=late(ROW % 5 + 1, 99))).raw_ratings) == N


def test_the_columns_of_a_survey_that_are_no_items_are_named(save):
    people = {"Timestamp": DAYS, "Email": [f"u{n}@x.com" for n in ROW], "Age": 18 + ROW % 50}
    survey = pd.DataFrame(people | {"tea": ROW % 5 + 1, "jam": ROW % 3 + 1})
    for source in (survey, save(survey)):
        question = question_of(load_ratings, source, layout="wide")
        assert "'Email' (such as 'u0@x.com') and 'Age' (such as '18')" in question
    path = save(survey.drop(columns=["Timestamp", "Age"]))
    assert load_ratings(path, layout="wide").raw_ratings[0] == ("u0@x.com", "tea", 1, None)


@pytest.mark.parametrize(
    ("field", "key", "columns"),
    [("items", "item_id", None), ("products", "id", None), ("lines", "ref", {"item": "lines.ref"})],
)
def test_a_json_list_of_items_gives_a_row_for_each(tmp_path, field, key, columns):
    orders = {"ann": ["A", "B"], "bob": [], "eve": ["C"]}
    records = [
        {"id": 1, "user": user, field: [{key: item, "quantity": 2} for item in items]}
        for user, items in orders.items()
    ]
    (tmp_path / "log.json").write_text(json.dumps(records))
    data = load_events(tmp_path / "log.json", columns=columns)
    assert [row[:2] for row in data.raw_ratings] == [("ann", "A"), ("ann", "B"), ("eve", "C")]
    assert rows_of(data).quantities.tolist() == [2, 2, 2]
    records[2][field][0]["quantity"] = "2 boxes"
    (tmp_path / "log.json").write_text(json.dumps(records))
    assert "record 3:" in question_of(load_events, tmp_path / "log.json", columns=columns)


@pytest.mark.parametrize(
    "line", ["i1,i2,i3", "i1; i2; i3", "i1 i2 i3", '"i1","i2","i3"', "i1,i2,i3,"]
)
def test_one_line_of_ids_is_a_list(tmp_path, line):
    (tmp_path / "ids.txt").write_text(f"{line}\n")
    listed = load_list(str(tmp_path / "ids.txt"), rows_of(load_events(LOG)).items, "utf-8")
    assert listed.to_numpy().tolist() == [["i1"], ["i2"], ["i3"]]


def test_the_summary_names_the_feedback_and_the_columns(save, capsys):
    path = save(LOG.assign(score=ROW % 5 + 1, day=DAYS))
    describe(Namespace(data=str(path)), load_either(path))
    reading = "read as stars from user=user, item=item, rating=score, time=day;"
    assert reading in capsys.readouterr().err


WORDS = ["user", "item", "my", "rating", "date", "id", "qty", "status", "paid", "at", "type", "x,y"]
VALUES = {
    "empty": None,
    "flags": ROW % 2,
    "stars": ROW % 5 + 1,
    "ids": ROW + 1000,
    "births": BIRTHS,
    "unix": 1_500_000_000 + ROW,
    "words": late("red", "blue"),
    "noes": late("sent", "returned"),
}
BASES = {load_events: LOG.assign(date=DAYS, qty=2), load_ratings: LOG.assign(rating=3, date=DAYS)}
added_columns = given(
    loader=st.sampled_from(list(BASES)),
    name=st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map("_".join),
    values=st.sampled_from(list(VALUES)),
    place=st.integers(0, 4),
)


def with_column(loader, name, values, place):
    frame = BASES[loader].copy()
    frame.insert(place, name, VALUES[values], allow_duplicates=True)
    return frame


@settings(max_examples=150, derandomize=True, deadline=None)
@added_columns
def test_an_added_column_changes_nothing_or_leads_to_a_question_with_an_answer(
    tmp_path_factory, loader, name, values, place
):
    path = tmp_path_factory.getbasetemp() / "added.csv"
    BASES[loader].to_csv(path, index=False)
    expected = loader(path).raw_ratings
    with_column(loader, name, values, place).to_csv(path, index=False)
    try:
        data = loader(path)
        _ = rows_of(data).times
    except ValueError as error:
        assert follow(loader, path, str(error), n_more=1)
    else:
        assert data.raw_ratings == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@added_columns
def test_an_update_reads_the_roles_of_the_fit(loader, name, values, place):
    if name in BASES[loader]:
        return
    fitted = ratings_of(loader(with_column(loader, name, "empty", place)))
    more = with_column(loader, name, values, place).iloc[:, ::-1]
    try:
        rows = read_more(more, fitted)
    except ValueError as error:  # what says no is asked about in an update too
        assert "weights=" in str(error)
    else:
        assert roles_of(rows) == roles_of(fitted)


def test_an_update_keeps_the_user_column_and_the_guests_of_the_fit():
    frame = LOG.rename(columns={"user": "user_pseudo_id"}).assign(user_id=None)
    fitted = ratings_of(load_events(frame, missing="u0"))
    assert read_more(frame[:2].assign(user_id="ann"), fitted).users.raw.tolist() == ["u1"]
