"""Every format and layout gives the same ratings, and a lookalike is named."""

import bz2
import gzip
import lzma
import sys
import tarfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.sparse

from surprise_ext import load_ratings
from surprise_ext._data.dataset import ratings_of
from surprise_ext.datasets import _source
from surprise_ext.model_selection import TimeSplit

RNG = np.random.default_rng(0)
ROWS = [
    (str(user), str(item), float(RNG.integers(2, 11) / 2))
    for user in range(1, 9)
    for item in range(21, 30)
    if RNG.random() < 0.6
]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
CSV = FRAME.to_csv(index=False)
WIDE = FRAME.pivot(index="user", columns="item", values="rating")
JESTER = WIDE.fillna(99).set_index(WIDE.count(axis=1)).to_csv(header=False)
LISTS = "".join(f"{user} {' '.join(rows.item)}\n" for user, rows in FRAME.groupby("user"))


def lines(form):
    return "".join(form.format(*row, n=n) + "\n" for n, row in enumerate(ROWS))


@pytest.fixture
def load(tmp_path):
    def load(content, name="ratings.txt", **arguments):
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_ratings(path, **arguments)

    return load


def triples(data):
    return [row[:3] for row in data.raw_ratings]


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.csv", CSV)


NUMBERED = FRAME.astype({"user": int, "item": int})
JSON = lines('{{"reviewerID": {0}, "asin": "{1}", "overall": {2}, "text": "a, \\"b\\""}}')
MATRIX = f"%%MatrixMarket matrix coordinate real general\n% note\n8 29 {len(ROWS)}\n"
FILES = {
    "a.parquet": NUMBERED.to_parquet,
    "indexed.parquet": FRAME.set_index(["user", "item"]).to_parquet,
    "a.xlsx": lambda path: NUMBERED.to_excel(path, index=False),
    "titled.XLSX": lambda path: FRAME.to_excel(path, startrow=2, startcol=1, engine="openpyxl"),
    "a.jsonl": JSON,
    "a.jsonl.gz": gzip.compress(JSON.encode()),
    "a.mtx": MATRIX + lines("{0} {1} {2}"),
    "a.zip": zipped,
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode()),
    "lone-quotes.tsv": "user\titem\trating\tnote\n" + lines('{0}\t{1}\t{2}\t"half {n}'),
    "titles.dat": lines('{0}::{1}::{2}::0::"Live" in Oslo'),
    "quoted.tsv": FRAME.assign(note='a\t"b"\nc').to_csv(sep="\t", index=False),
    "pandas-header.csv": pd.DataFrame(ROWS).to_csv(),
    "pandas-header-alone.csv": pd.DataFrame(ROWS).to_csv(index=False).replace(".0", ""),
    "pandas-header-with-times.csv": "0,1,2,3\n" + lines("{0},{1},{2},881250949"),
    "two-tabs.dat": lines("{0}\t\t{1}\t\t{2}"),
    "empty-first.csv": lines(",{0},{1},{2}"),
    "empty-middle.csv": lines("{0},,{1},{2}"),
    "note.csv": "user,item,rating,\n" + lines("{0},{1},{2},").replace(",\n", ",see me\n", 1),
    "counts.csv": "user_id,item_id,cnt,last_seen\n" + lines("{0},{1},{2},2024-03-01"),
    "empty-rows.csv": " , ,\n" * 1000 + CSV,
    "blank.csv": "\n" * 10**6 + CSV,
}


@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_same_ratings(load, name):
    assert triples(load(FILES[name], name)) == ROWS


def test_pandas_header_is_no_rating_when_columns_are_given(load):
    assert triples(load(FILES["pandas-header.csv"], columns=(1, 2, 3))) == ROWS


def test_a_lone_quote_stays_in_an_id(load):
    data = load('a\t"Live" in Oslo\t4\nb\t7" single\t3\nc\t"Heroes\t2\nd\tLow\t1\n')
    assert [row[1] for row in data.raw_ratings] == ['"Live" in Oslo', '7" single', '"Heroes', "Low"]


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        (WIDE.to_csv(), {}),
        (WIDE.rename_axis(index=None).to_csv(sep=";", decimal=","), {}),
        (WIDE.to_csv(sep="\t", na_rep="99"), {"missing": 99}),
        (WIDE.to_csv(na_rep="NA"), {"missing": "NA"}),
        ("Our survey,,\nMade by,us\n\n" + WIDE.to_csv(), {}),
        (WIDE.to_excel, {"name": "a.xlsx"}),
        (WIDE.to_parquet, {"name": "a.parquet"}),
    ],
    ids=range(7),
)
def test_a_wide_sheet(load, content, arguments):
    assert triples(load(content, layout="wide", **arguments)) == ROWS


def test_a_wide_sheet_in_jesters_form(load):
    expected = [(user, str(int(item) - 20), rating) for user, item, rating in ROWS]
    assert triples(load(JESTER, layout="wide", missing=99)) == expected


def test_lists_are_one_class_data(load):
    data = load(LISTS, layout="lists")
    assert triples(data) == [(*row[:2], 1) for row in ROWS]
    assert data.reader.rating_scale == (0, 1)


WIDELY = {"layout": "wide"}
REFUSED = {
    "mixed separators": (lines("{0} {1} {2}\t978300760\t1"), {}),
    "wide sheet": (JESTER, {}),
    'layout="wide"': (WIDE.to_csv(), {}),
    'layout="lists"': (LISTS, {}),
    "99 looks like a filler": (WIDE.to_csv(na_rep="99"), WIDELY),
    "line 2 looks like the header": ("Year,2024\n" + WIDE.to_csv(), WIDELY),
    "last column, 'Total'": (WIDE.assign(Total=WIDE.sum(axis=1)).to_csv(), WIDELY),
    "last row, 'Mean'": (WIDE.to_csv() + "Mean" + ",3" * 9, WIDELY),
    "last row, 'Total'": (CSV + "Total,1100,131.5\n", {}),
    "item id is empty": (CSV + "9,,131.5\n", {}),
    "item '2014-04-07T10:51:00Z' is a time": (lines("{0},2014-04-07T10:51:00Z,{1},0"), {}),
    "20200131 is a date": (lines("{0},{1},20200131"), {}),
    "count of users, items": (f"8 29 {len(ROWS)}\n" + lines("{0} {1} {2}"), {}),
    "may be a header or a rating": ("0,1,2\n1,1,3\n2,1,4\n", {}),
    "'21:', looks like an item whose ratings follow": (
        "21:\n1,4,2005-09-06\n2,5,2005-09-06\n22:\n1,3,2005-09-06\n",
        {},
    ),
    "@RELATION": ("@RELATION r\n@ATTRIBUTE user NUMERIC\n@DATA\n" + lines("{0},{1},{2}"), {}),
    "both ways": ('a\t"p\t4\nb\t"q ""r"""\t3\nc\ts\t3\n', {}),
    "longer than the limit": (f'a,"{"x" * 131_072}",4\n', {}),
    "suffix .jsonl": (JSON, {}),
    "suffix .mtx": (FILES["a.mtx"], {}),
    "line 2 is not one JSON object": ('{"user": 1, "item": 2}\n[1, 2]\n', {"name": "a.jsonl"}),
    "as Parquet": (CSV, {"name": "a.parquet"}),
    "as xlsx": (CSV, {"name": "a.xlsx"}),
    "as zip": (CSV, {"name": "a.zip"}),
    "as MatrixMarket": (MATRIX + "1 1 1\n", {"name": "a.mtx"}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(load, cause):
    content, arguments = REFUSED[cause]
    with pytest.raises(ValueError, match=cause):
        load(content, **arguments)


@pytest.mark.parametrize("name", ["store_id", "order_id", "price", "position", "age"])
def test_an_unknown_column_does_not_become_the_rating(load, name):
    content = f"user_id,item_id,{name}\n" + lines("{0},{1},{2}")
    with pytest.raises(ValueError, match=f"'{name}'.*columns="):
        load(content)
    assert triples(load(content, columns=("user_id", "item_id", name))) == ROWS


def test_many_columns_without_a_header_are_asked_for(load):
    content = lines("{0},{1},{2},pv,1511544070")
    with pytest.raises(ValueError, match=r"5 columns and no header.*columns="):
        load(content)
    assert triples(load(content, columns=(0, 1, 2))) == ROWS


def test_a_missing_extra_is_named(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"\[xlsx\]"):
        load(b"", "a.xlsx")


@pytest.mark.parametrize("row", [b"\n", b"1,2,3\n"])
def test_a_file_that_unpacks_past_the_limit_is_refused(load, monkeypatch, row):
    monkeypatch.setattr(_source, "ALWAYS_UNPACKED", 1000)
    packed = gzip.compress(b"1,2,3\n" + row * 200_000)
    with pytest.raises(ValueError, match=r"a.gz: .* 100 times .*max_expansion="):
        load(packed, "a.gz")
    assert triples(load(packed, "a.gz", max_expansion=2000, duplicates="last")) == [("1", "2", 3)]


@pytest.mark.filterwarnings("ignore:2 rating")
@pytest.mark.parametrize(("duplicates", "rating"), [("mean", 3), ("sum", 9), ("last", 2)])
def test_a_repeat_keeps_its_latest_time(load, duplicates, rating):
    data = load(
        "user,item,rating,time\na,p,1,5\nb,p,1,6\na,p,2,9\na,p,6,7\n", duplicates=duplicates
    )
    assert data.raw_ratings == [("a", "p", rating, "9"), ("b", "p", 1, "6")]


def with_times(times):
    return "user;item;timestamp\n" + "".join(f"u;{n};{time}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    "times",
    [
        ["1700000002", "999999999", "1700000001"],
        ["1700000002000", "999999999000", "1700000001000"],
        ["1700000002", "999999999000", "1700000001000"],
        ["2024-03-01", "2023-12-31", "2024-02-09"],
        ["2024-01-01T12:00:00-05:00", "2024-01-01T13:00:00Z", "2024-01-01 16:00:00+02:00"],
        ["13/03/2024", "02/01/2024", "01/02/2024"],
        ["3/13/2024 9:00", "1/2/2024 9:00", "2/1/2024 9:00"],
        ["1 Mar 2024", "9 Jan 2024", "5 Feb 2024"],
    ],
    ids=lambda times: times[0],
)
def test_times_are_ordered_by_what_they_mean(load, times):
    assert np.argsort(ratings_of(load(with_times(times))).times).tolist() == [1, 2, 0]


def test_an_ambiguous_date_is_an_error_only_when_a_time_is_needed(load):
    content = with_times(["01/03/2024", "02/01/2024", "01/02/2024"])
    data = load(content)
    assert data.build_full_trainset().n_ratings == 3
    with pytest.raises(ValueError, match="time_format="):
        next(TimeSplit().split(data))
    for time_format, latest in [("%d/%m/%Y", "0"), ("%m/%d/%Y", "1")]:
        _, testset = next(TimeSplit(0.3).split(load(content, time_format=time_format)))
        assert testset == [("u", latest, 1)]


def test_a_frames_ids_keep_their_type_and_a_dict_names_its_columns():
    frame = NUMBERED.set_axis(["a", "b", "c"], axis=1).assign(d=range(len(ROWS)))
    data = load_ratings(frame, columns={"user": "a", "item": "b", "rating": "c", "time": "d"})
    assert data.raw_ratings == list(frame.itertuples(index=False, name=None))
    assert type(data.raw_ratings[0][0]) is int


def test_a_matrix_has_row_and_column_numbers_as_ids():
    matrix = scipy.sparse.coo_array((FRAME.rating, (NUMBERED.user, NUMBERED.item)))
    assert triples(load_ratings(matrix)) == list(NUMBERED.itertuples(index=False, name=None))


def test_a_mistyped_name_is_shown_beside_the_header(load):
    with pytest.raises(ValueError, match=r"has 'strs'.*\['who', 'what', 'stars'\]"):
        load("who,what,stars\nc1,tea,4\nc2,jam,5\n", columns=("who", "what", "strs"))


@pytest.mark.filterwarnings("ignore:1 rating")
@pytest.mark.parametrize("form", ["coo", "csr"])
@pytest.mark.parametrize(("duplicates", "rating"), [("mean", 110), ("last", 120), ("sum", 220)])
def test_a_matrixs_repeats_are_merged_as_in_a_file(form, duplicates, rating):
    values = np.array([100, 120], "int8")
    matrix = scipy.sparse.coo_array((values, ([0, 0], [1, 1])))
    if form == "csr":
        matrix = scipy.sparse.csr_array((values, [1, 1], [0, 2]))
    assert triples(load_ratings(matrix, duplicates=duplicates)) == [(0, 1, rating)]
    assert matrix.data.tolist() == [100, 120]


@pytest.mark.parametrize("form", ["bsr", "dia", "csc", "lil", "dok"])
def test_a_matrixs_padding_is_no_rating(form):
    matrix = scipy.sparse.csr_array([[5, 0], [0, 3]])
    matrix = matrix.tobsr((2, 2)) if form == "bsr" else matrix.asformat(form)
    assert triples(load_ratings(matrix)) == [(0, 0, 5), (1, 1, 3)]


def test_a_wide_frames_ids_and_falses_are_no_ratings():
    frame = pd.DataFrame({"id": [101, 102], "tea": [4, None], "jam": [2, 5]})
    assert triples(load_ratings(frame, **WIDELY)) == [
        (101, "tea", 4),
        (101, "jam", 2),
        (102, "jam", 5),
    ]
    with pytest.raises(ValueError, match=r"set_index\('respondent'\)"):
        load_ratings(frame.rename(columns={"id": "respondent"}), **WIDELY)
    marks = pd.DataFrame({"tea": [True, False], "jam": [False, True]}, ["c1", "c2"])
    for missing in (None, 0):
        assert triples(load_ratings(marks, missing=missing, **WIDELY)) == [
            ("c1", "tea", 1),
            ("c2", "jam", 1),
        ]


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl"])
def test_decimal_is_for_text_and_not_for_numbers(load, name):
    frame = pd.DataFrame({"user": "c1", "item": list("pqr"), "rating": [4.125, 4.5, "3,5"]})
    content = frame.to_excel if name == "a.xlsx" else frame.to_json(orient="records", lines=True)
    assert [row[2] for row in triples(load(content, name, decimal=","))] == [4.125, 4.5, 3.5]


@pytest.mark.parametrize(
    ("kind", "value"), [("real", "4,5"), ("real", "4x"), ("real", "4 7"), ("integer", "4.5")]
)
def test_a_matrix_market_value_is_read_whole(load, kind, value):
    with pytest.raises(ValueError, match=f"line 3: '1 1 {value}'"):
        load(
            f"%%MatrixMarket matrix coordinate {kind} general\n2 2 2\n1 1 {value}\n2 2 3\n", "a.mtx"
        )


def test_json_lines_with_nan_or_a_late_key(load):
    with pytest.raises(ValueError, match="line 2: the user id is empty"):
        load('{"user":"c1","item":"tea"}\n{"user":NaN,"item":"jam"}\n', "a.jsonl")
    content = "".join(f'{{"user":"c{n}","item":"tea"}}\n' for n in range(2000))
    content += '{"user":"c1","item":"jam","rating":5}\n'
    for columns in (None, ("user", "item", "rating")):
        with pytest.raises(ValueError, match="line 1: the rating is empty"):
            load(content, "a.jsonl", columns=columns)
    with pytest.raises(ValueError, match="'stars', which is not one column"):
        load(content, "a.jsonl", columns=("user", "item", "stars"))


def test_lists_with_two_separators_or_with_counts(load):
    with pytest.raises(ValueError, match="'tea jam' may be one item or several"):
        load("c1\ttea jam\nc2\tjam oat fig\n", layout="lists")
    assert len(triples(load("c1\ttea jam\nc2\tjam oat fig\n", layout="lists", sep=" "))) == 5
    with pytest.warns(UserWarning, match="number of items"):
        data = load("2 11 12\n2 11 13\n1 12\n", layout="lists")
    assert [row[0] for row in triples(data)] == list("11223")


def with_users(users):
    return lambda path: pyarrow.parquet.write_table(
        pa.table({"user": users, "item": ["p", "q"]}), path
    )


def test_parquet_ids_of_other_types(load):
    for users in ([b"7", b"8"], [Decimal("7.00"), Decimal("8.00")]):
        assert [row[0] for row in triples(load(with_users(users), "a.parquet"))] == ["7", "8"]
    for users, cause in [([["c1"], ["c2"]], "holds lists"), ([b"\xff", b"8"], "binary")]:
        with pytest.raises(ValueError, match=cause):
            load(with_users(users), "a.parquet")


def test_a_parquet_folder_and_archives_from_macos(load, tmp_path):
    def folder(path):
        path.mkdir()
        FRAME[:9].to_parquet(path / "part-0.parquet", index=False)
        FRAME[9:].to_parquet(path / "part-1.parquet", index=False)
        (path / "_SUCCESS").touch()

    def from_macos(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("r.csv", CSV)
            archive.writestr("__MACOSX/._r.csv", b"\0\5")

    def on_tape(path):
        (tmp_path / "r.csv").write_text(CSV)
        with tarfile.open(path, "w:gz") as archive:
            archive.add(tmp_path / "r.csv", "r.csv")

    for content, name in [
        (folder, "ev.parquet"),
        (from_macos, "r.csv.zip"),
        (on_tape, "r.csv.tar.gz"),
    ]:
        assert triples(load(content, name)) == ROWS


def test_an_arrow_table_is_read():
    assert triples(load_ratings(pa.Table.from_pandas(FRAME))) == ROWS


@pytest.mark.parametrize("arguments", [{"rating_scale": (1, 11)}, {"columns": (0, 1, 2)}])
def test_an_argument_switches_off_the_guess_of_a_count(arguments):
    frame = pd.DataFrame({"user": range(12), "item": "tea", "plays": [11] + [1] * 11})
    assert len(triples(load_ratings(frame, **arguments))) == 12
