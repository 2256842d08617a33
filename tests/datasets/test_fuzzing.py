"""Any input gives the right ratings, or a ValueError that names the file."""

import csv
import io
import warnings

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from surprise_ext import load_ratings
from surprise_ext.datasets import _source, _text

ids = st.text('01ae.NAé ,;|:"\t', min_size=1, max_size=6).filter(lambda text: text == text.strip())
values = st.integers(-40, 40).map(lambda n: n / 4)
tables = st.dictionaries(st.tuples(ids, ids), values, min_size=1).map(
    lambda ratings: [(*pair, rating) for pair, rating in ratings.items()]
)
many = settings(max_examples=300)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzing")

    def load(text, name="a.csv", **arguments):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return [row[:3] for row in load_ratings(folder / name, **arguments).raw_ratings]

    return load


@many
@given(
    tables,
    st.sampled_from(",;\t|"),
    st.permutations(range(3)),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([7, _source.BLOCK]),
)
def test_what_was_written_comes_back(load, rows, sep, order, quoting, end, block):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sep, quoting=quoting, lineterminator=end)
    writer.writerows([row[p] for p in order] for row in [("User", "item_id", "RATING"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_source, "BLOCK", block)
        assert load(text.getvalue()) == rows


@given(tables)
def test_json_lines_and_wide_sheets_come_back(load, rows):
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    assert load(frame.to_json(orient="records", lines=True), "a.jsonl") == rows
    wide = frame.pivot(index="user", columns="item", values="rating").to_csv()
    assert sorted(load(wide, layout="wide", sep=",", missing="")) == sorted(rows)


@many
@given(st.lists(st.text('ab "', max_size=4), min_size=2, max_size=8), st.sampled_from(["\t", "::"]))
def test_stray_quotes_in_a_note_never_cost_a_row(load, notes, sep):
    rows = [(f"u{n}", f"i{n}", n + 1) for n in range(len(notes))]
    lines = [("user", "item", "rating", "note"), *map(lambda r, note: (*r, note), rows, notes)]
    try:
        assert load("".join(sep.join(map(str, line)) + "\n" for line in lines)) == rows
    except ValueError as error:
        assert "quote" in str(error)


PIECES = [
    "user",
    "item",
    "rating",
    "time",
    "1",
    "23",
    "4.5",
    "99",
    "a",
    *',;\t "\n\n\r',
    "::",
    "{}",
]


@many
@given(
    st.one_of(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.binary(max_size=40)),
    st.sampled_from(["long", "wide", "lists"]),
    st.sampled_from(["a.csv", "a.csv", "a.jsonl", "a.mtx", "a.zip", "a.parquet", "a.xlsx"]),
)
def test_noise_gives_ratings_or_a_cause(load, content, layout, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            rows = load(content, name, layout=layout)
        except ValueError as error:
            assert f"{name}: " in str(error)
        else:
            assert rows
            assert all(user and item for user, item, _ in rows)


FIELDS = ["a", "7", "7", " b", "", '"', '""', '"c"', ' "d"', '7"', '"e""f"', '"g{0}7"', '"h\n\ni"']


@many
@given(
    st.lists(
        st.tuples(*[st.sampled_from(FIELDS)] * 2, st.sampled_from(["", "", "\n"])), min_size=1
    ),
    st.sampled_from([",", "\t", "::", " "]),
    st.sampled_from([20, _source.BLOCK]),
)
def test_arrow_and_the_csv_module_agree(load, rows, sep, block):
    assume(sep != " " or all(note != '""' for _, note, _ in rows))  # only Arrow sees that field
    lines = [f"u{n}{sep}{item}{sep}4{sep}{note}\n{gap}" for n, (item, note, gap) in enumerate(rows)]
    content = (sep.join(["user", "item", "rating", "note\n"]) + "".join(lines)).format(sep)

    def outcome():
        try:
            return load(content, sep=sep)
        except ValueError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_source, "BLOCK", block)
        quick = outcome()
        patch.setattr(_text.Text, "_by_arrow", lambda *_: None)
        assert quick == outcome()
