"""A folder is read as one table, whatever its parts differ in. Parquet reads what is used."""

import datetime
import gzip

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surprise_ext import load_events, load_ratings
from surprise_ext._data.dataset import ratings_of

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Every event has|No column is read)")


def write_parquet(folder, *parts):
    for number, columns in enumerate(parts):
        pq.write_table(pa.table(columns), folder / f"part-{number}.parquet")
    return folder


def write_texts(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = text.replace(" / ", "\n").encode()
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


def triples(data):
    return [row[:3] for row in data.raw_ratings]


def times_of(data):
    return pd.DatetimeIndex(ratings_of(data).rows.stamps.moments()).astype(str).tolist()


@pytest.mark.parametrize("n_first", [1, 1000])
@pytest.mark.parametrize("is_listed", [False, True], ids=["new", "empty at first"])
def test_a_later_parts_column_counts(tmp_path, n_first, is_listed):
    first = {"user": ["a"] * n_first, "item": ["p"] * n_first}
    if is_listed:
        first["quantity"] = [None] * n_first
    later = {"user": ["b", "b"], "item": ["q", "q"], "quantity": [1, -1]}
    data = load_events(write_parquet(tmp_path, first, later))
    assert ratings_of(data).rows.quantities[-2:].tolist() == [1, -1]
    assert ratings_of(data).values.tolist() == [n_first, 0]


@pytest.mark.parametrize(
    ("first", "later", "users"),
    [
        ([7], ["007"], ["7", "007"]),
        (["007"], [7], ["007", "7"]),
        ([2**62 + 1], ["x"], [str(2**62 + 1), "x"]),
        (pa.array([7], pa.int8()), [2**62 + 1], ["7", str(2**62 + 1)]),
        ([-(2**62) - 1], pa.array([2**63 + 1], pa.uint64()), [str(-(2**62) - 1), str(2**63 + 1)]),
        ([2**62 + 1], [8.0], [str(2**62 + 1), "8"]),
        (pa.array(["a"]).dictionary_encode(), ["b"], ["a", "b"]),
    ],
)
def test_ids_keep_the_value_that_their_part_gives_them(tmp_path, first, later, users):
    write_parquet(tmp_path, {"user": first, "item": ["p"]}, {"item": ["q"], "user": later})
    assert [row[0] for row in triples(load_events(tmp_path))] == users


def test_halves_after_whole_stars_and_hours_after_dates(tmp_path):
    first = {"user": [1], "item": [1], "rating": [4], "date": [datetime.date(2024, 3, 1)]}
    later = {"user": [1], "item": [2], "rating": [4.5], "date": [datetime.datetime(2024, 3, 2, 9)]}
    data = load_ratings(write_parquet(tmp_path, first, later))
    assert triples(data) == [("1", "1", 4), ("1", "2", 4.5)]
    assert times_of(data) == ["2024-03-01 00:00:00", "2024-03-02 09:00:00"]


def test_parts_are_in_the_order_of_their_numbers(tmp_path):
    write_parquet(tmp_path, *({"user": ["a"], "item": [number]} for number in range(12)))
    assert [int(row[1]) for row in triples(load_events(tmp_path))] == list(range(12))


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("given", ["", "table", "table/day=1"])
def test_a_table_with_a_log_is_refused(tmp_path, log, given):
    write_texts(tmp_path / "table", {log: "{}"})
    (folder := tmp_path / "table" / "day=1").mkdir()
    write_parquet(folder, {"user": ["a"], "item": ["p"]})
    with pytest.raises(ValueError, match=r"rows that were removed.*give the frame"):
        load_events(tmp_path / given)


def test_parquet_reads_only_the_columns_in_use(tmp_path):
    n_rows, path = 5000, tmp_path / "log.parquet"
    notes = [f"{number:0500}" for number in range(n_rows)]
    table = pa.table({"user": range(n_rows), "item": ["p"] * n_rows, "note": notes})
    pq.write_table(table, path, row_group_size=1000)
    last_notes = pq.read_metadata(path).row_group(4).column(2)
    with open(path, "r+b") as file:
        file.seek(last_notes.data_page_offset)
        file.write(b"\xff" * 50)
    with pytest.raises(OSError, match=r"(?i)page"):
        pq.read_table(path)
    assert len(triples(load_events(path))) == n_rows


def test_bad_text_in_parquet_is_refused_if_it_is_used(tmp_path):
    bad = pa.array([b"caf\xe9"]).view(pa.string())
    write_parquet(tmp_path, {"user": ["a"], "item": ["p"], "note": bad})
    assert triples(load_events(tmp_path)) == [("a", "p", 1)]
    with pytest.raises(ValueError, match=r"part-0.parquet: the column 'note' .* not UTF-8"):
        load_events(tmp_path, columns={"item": "note"})


def test_a_field_of_a_struct_may_be_named(tmp_path):
    properties = [{"product": {"id": 2**62 + 1}, "page": "x"}, {"product": None, "page": "y"}]
    write_parquet(tmp_path, {"user": ["a", "b"], "properties": properties})
    data = load_events(tmp_path, columns={"item": "properties.product.id"})
    assert triples(data) == [("a", str(2**62 + 1), 1)]


def test_an_index_that_is_a_named_range_is_a_column(tmp_path):
    frame = pd.DataFrame({"item": ["p", "q"]}, pd.RangeIndex(5, 7, name="user"))
    frame.to_parquet(tmp_path / "log.parquet")
    assert triples(load_events(tmp_path / "log.parquet")) == [("5", "p", 1), ("6", "q", 1)]


@pytest.mark.parametrize(
    "texts",
    [
        {"1.csv": "user,item,rating / 007,p,4", "2.csv.gz": "user,item,rating / 7,q,5"},
        {"1.csv": "user,item,rating / 007,p,4", "2.csv": "Shop / rating,item,user,x / 5,q,7,y"},
        {"1.csv": "007,p,4", "2.csv": "", "3.csv": "7,q,5", "_SUCCESS": "", ".1.csv.crc": "x"},
        {"user=007/0.csv": "item,rating / p,4", "user=7/0.csv": "item,rating / q,5"},
        {
            "1.jsonl": '{"user": "007", "item": "p", "rating": 4}',
            "2.json": '[{"user": 7, "item": "q", "rating": 5}]',
        },
    ],
    ids=["alike", "other columns", "no header", "keys", "JSON"],
)
def test_a_folder_of_text_files_is_one_table(tmp_path, texts):
    data = load_ratings(write_texts(tmp_path, texts))
    assert sorted(triples(data)) == [("007", "p", 4), ("7", "q", 5)]


def test_daily_files_with_a_new_column_and_a_day_without_orders(tmp_path):
    texts = {
        "date=2024-03-01/log.csv": "user,item / a,p",
        "date=2024-03-02/log.csv": "user,item",
        "date=2024-03-03/log.csv": "user,item,qty / b,q,1 / b,q,-1",
    }
    data = load_events(write_texts(tmp_path, texts))
    assert ratings_of(data).values.tolist() == [1, 0]
    assert times_of(data) == ["2024-03-01", "2024-03-03", "2024-03-03"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("2.csv", "user,item,rating / b,q,5 / b,r,x", "line 3 of 2.csv: the rating 'x'"),
        ("2.csv", "user,item,rating / b,q,5 / b,r,1 / c,r,1,2,3", "2.csv: line 4"),
        ("2.csv", "customer,item,rating / b,q,5", "'user'"),
        ("2.csv", "b,q,5", "2.csv has no header"),
        ("2.csv", "user;item;rating / b;q;5", "2.csv has the separator ';'"),
        ("2.jsonl", "{}", "must all be Parquet, all delimited text or all JSON"),
    ],
)
def test_the_file_at_fault_is_named(tmp_path, name, text, cause):
    write_texts(tmp_path, {"1.csv": "user,item,rating / a,p,4", name: text})
    with pytest.raises(ValueError, match=cause):
        load_ratings(tmp_path)
