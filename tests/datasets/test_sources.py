"""Typed files, workbooks and raw exports: exact ids, the right kind, and nothing guessed."""

import json
import pickle
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surprise_ext import KNNBasic, load_events, load_ratings
from surprise_ext._data.dataset import ratings_of
from surprise_ext.datasets._load import as_dataset
from surprise_ext.datasets._sample import frame_sample
from surprise_ext.datasets._side_files import load_features

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Every event has|No column is read)")

LONG_IDS = pa.table({"user": [2**62 + 5, 2**62 + 6, None], "item": ["p", "q", "p"]})


@pytest.fixture
def written(tmp_path):
    def written(text, name="log.csv"):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n", "utf-8")
        return tmp_path / name

    return written


def pairs(data):
    return [row[:2] for row in data.raw_ratings]


def test_long_ids_beside_a_guest_stay_exact(tmp_path, written):
    pq.write_table(LONG_IDS, tmp_path / "log.parquet")
    lines = '{"user": 4611686018427387909, "item": "p"} / {"user": null, "item": "p"} / '
    lines += '{"user": 4611686018427387910, "item": "q"}'
    for path in (tmp_path / "log.parquet", written(lines, "log.jsonl")):
        assert pairs(load_events(path)) == [(str(2**62 + 5), "p"), (str(2**62 + 6), "q")]
    for table in (LONG_IDS, LONG_IDS.to_pandas(types_mapper=pd.ArrowDtype)):
        assert pairs(load_events(table)) == [(2**62 + 5, "p"), (2**62 + 6, "q")]
    with pytest.raises(ValueError, match="too long to be exact"):
        load_events(LONG_IDS.to_pandas())


@pytest.mark.parametrize("nothing", ["\\N", "", "NULL"])
def test_a_row_without_an_item_is_left_out_and_counted(written, nothing):
    with pytest.warns(UserWarning, match="1 rows without an item"):
        assert pairs(load_events(written(f"user,item / c1,{nothing} / c1,tea"))) == [("c1", "tea")]


def test_a_rating_of_a_database_null_is_refused(written):
    with pytest.raises(ValueError, match="line 2: the item id is empty"):
        load_ratings(written("user,item,rating / c1,\\N,3 / c1,tea,4"))


def test_a_workbook_with_several_sheets_is_asked_for(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for year in (2023, 2024):
            frame = pd.DataFrame({"user": ["c1"], "item": [f"tea{year}"]})
            frame.to_excel(book, sheet_name=str(year), index=False)
        book.book.create_sheet("empty")
    for sheet in (None, "2025"):
        with pytest.raises(ValueError, match=r"\['2023', '2024'\].*sheet="):
            load_events(path, sheet=sheet)
    assert pairs(load_ratings(path, sheet="2024")) == [("c1", "tea2024")]
    assert pairs(load_events(path, sheet=2023)) == [("c1", "tea2023")]


@pytest.mark.parametrize("name", ["log", "log.parquet"])
@pytest.mark.parametrize("key", ["date", "user"])
@pytest.mark.parametrize("is_in_files", [False, True], ids=["Spark", "Polars"])
def test_a_partitioned_folder_loads_with_ids_as_written(tmp_path, name, key, is_in_files):
    days = pd.to_datetime(["2024-03-01", "2024-03-02"]).date
    for row in ({"user": "007", "date": days[0]}, {"user": "7", "date": days[1]}):
        (folder := tmp_path / name / f"{key}={row[key]}").mkdir(parents=True)
        table = pa.Table.from_pylist([row | {"item": 5}])
        pq.write_table(table if is_in_files else table.drop([key]), folder / "0.parquet")
    (tmp_path / name / "_SUCCESS").touch()
    data = load_events(tmp_path / name)
    assert pairs(data) == [("007", "5"), ("7", "5")]
    assert np.diff(ratings_of(data).times) > 0


@pytest.mark.parametrize("load", [load_ratings, load_events])
def test_a_basket_on_each_line_is_named(written, load):
    path = written("milk,bread,jam / eggs,milk / jam,tea,fig,oat / milk,tea / bread")
    for arguments in ({}, {"layout": "lists"}):
        with pytest.raises(ValueError, match="a basket without a user"):
            load(path, **arguments)


@pytest.mark.parametrize(
    ("quantity", "is_kept"),
    [("\u0663", True), ("\uff12", True), ("1 000", True), ("(2)", False), ("\u22122", False)],
)
def test_a_quantity_is_read_however_it_is_written(written, quantity, is_kept):
    data = load_events(written(f"user,item,qty / a,p,1 / a,q,{quantity}"))
    assert len(data.raw_ratings) == 1 + is_kept


@pytest.mark.parametrize("quantity", ["½", "two", "inf"])
def test_any_other_quantity_is_refused(written, quantity):
    with pytest.raises(ValueError, match=f"line 3: the quantity '{quantity}'"):
        load_events(written(f"user,item,qty / a,p,1 / a,q,{quantity}"))


@pytest.mark.parametrize("kind", ["refund", "Return", "removeFromCart", "order_cancelled"])
def test_a_kind_that_undoes_another_needs_weights(written, kind):
    path = written(f"user,item,event / a,p,purchase / a,p,{kind}")
    with pytest.raises(ValueError, match=f"'{kind}' seems to undo.*weights="):
        load_events(path)
    assert ratings_of(load_events(path, weights={"purchase": 1, kind: -1})).values.tolist() == [0]


def test_kinds_quantities_and_baskets_stay_with_a_saved_model(written):
    path = written("invoice,user,item,qty,event / 1,a,p,2,buy / 2,a,p,-1,buy / 2,b,q,,view")
    model = KNNBasic(sim_options={"name": "jaccard"}, verbose=False).fit(load_events(path))
    rows = pickle.loads(pickle.dumps(model))._fit_.ratings.rows
    labels = {role: ids.raw[codes].tolist() for role, (codes, ids) in rows.labels.items()}
    assert labels == {"kind": ["buy", "buy", "view"], "basket": ["1", "2", "2"]}
    np.testing.assert_array_equal(rows.quantities, [2, -1, np.nan])
    assert rows.schema.separator == ","
    assert rows.schema.places["basket"] == 0


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ("rating", "ratings"),
        ("stars quantity", "ratings"),
        ("plays", "ratings"),
        ("", "events"),
        ("timestamp price store_id", "events"),
        ("quantity discount", "events"),
        ("invoice discount", "events"),
        ("position", "events"),
        ("age", None),
        ("event value", None),
    ],
)
def test_a_frames_columns_tell_ratings_from_events(columns, kind):
    frame = pd.DataFrame({"user": "a", "item": ["p", "q"]})
    frame = frame.assign(**{name: [1, 2] for name in columns.split()})
    if kind is None:
        with pytest.raises(ValueError, match=r"may hold ratings.*columns=.*load_events"):
            as_dataset(frame)
    else:
        assert ratings_of(as_dataset(frame)).schema.kind == kind


def test_an_error_far_into_a_file_names_its_line(written, monkeypatch):
    monkeypatch.setattr("surprise_ext.datasets._source.BLOCK", 100)
    rows = " / ".join(f"u{n},p,4" for n in range(1000))
    with pytest.raises(ValueError, match="line 1003: the rating 'x' is not"):
        load_ratings(written(f"user,item,rating /  / {rows} / z,p,x"))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_of_records(written, indent):
    records = [{"user": f"c{n}", "item": n, "note": "x" * 200} for n in range(1000)]
    path = written(json.dumps(records, indent=indent), "log.json")
    assert pairs(load_events(path)) == [(f"c{n}", str(n)) for n in range(1000)]
    records[700]["item"] = [1, 2]
    with pytest.raises(ValueError, match="record 701: the item holds several values"):
        load_events(written(json.dumps(records, indent=indent), "log.json"))


def test_a_nested_field_may_be_named(written):
    records = [{"user": "a", "properties": {"product_id": "007"}}, {"user": "b", "properties": {}}]
    for source in (
        written("\n".join(map(json.dumps, records)), "log.jsonl"),
        pd.DataFrame(records),
    ):
        data = load_events(source, columns={"item": "properties.product_id"})
        assert pairs(data) == [("a", "007")]
        with pytest.raises(ValueError, match=r"'properties.sku', which is not one column"):
            load_events(source, columns={"item": "properties.sku"})


@pytest.mark.parametrize("half", [r"\ud83d", r"\ud83d\u2026", r"\ude00", r"\\ud83d"])
def test_half_an_emoji_does_no_harm(written, half):
    path = written(rf'{{"user": "\ud83d\ude00", "item": "\\ud83d", "note": "a{half}"}}', "a.jsonl")
    assert pairs(load_events(path)) == [("\U0001f600", r"\ud83d")]


@pytest.mark.parametrize("number", [2**63, 3 * 10**19 + 1, 10**24 + 1, -(2**63) - 1])
def test_a_json_id_of_any_length_stays_exact(written, number):
    path = written(f'{{"user": {number}, "item": "no. {number}, \\"new\\""}}', "a.jsonl")
    assert pairs(load_events(path)) == [(str(number), f'no. {number}, "new"')]


@pytest.mark.parametrize("line", ['{"user": 1', '{"user": 1}, {"item": 2}', "7"])
def test_a_bad_json_line_is_named(written, line):
    good = '{"user": 1, "item": 2} / '
    with pytest.raises(ValueError, match="line 42 is not one JSON object"):
        load_events(written(f"{good * 40} / {line} / {good * 9}", "a.jsonl"))


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("user", [1234567890123456789, 1.2345678901234568e18, 1234567890123450])
def test_a_workbooks_rounded_ids_are_refused(tmp_path, user):
    path = write_workbook(tmp_path / "a.xlsx", [("user", "item"), (7, "p"), (user, "q")])
    with pytest.raises(ValueError, match=r"line 3: the user id .* 15 digits.* as text"):
        load_events(path)


def test_a_workbooks_long_ids_load_if_they_are_whole(tmp_path):
    rows = [("1234567890123456789", 1234567890123451, 1e18), ("7", 1234567890123450, 2e18)]
    data = load_events(write_workbook(tmp_path / "a.xlsx", [("user", "item", "trace"), *rows]))
    assert pairs(data) == [(user, str(item)) for user, item, _ in rows]


def test_a_workbooks_errors_are_empty_cells(tmp_path):
    rows = [("user", "item"), ("a", "#N/A"), ("a", "#REF!"), ("a", "p")]
    with pytest.warns(UserWarning, match="2 rows without an item"):
        data = load_events(write_workbook(tmp_path / "a.xlsx", rows))
    assert pairs(data) == [("a", "p")]


def test_a_sheet_that_states_a_wrong_size(tmp_path):
    right = write_workbook(tmp_path / "a.xlsx", [(), ("user", "item"), ("a", "p"), ("b", "q")])
    with zipfile.ZipFile(right) as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as target:
        for name in source.namelist():
            content = re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1"', source.read(name))
            target.writestr(name, content)
    assert pairs(load_events(tmp_path / "b.xlsx")) == [("a", "p"), ("b", "q")]


def test_categories_as_polars_numbers_them(tmp_path):
    users = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.uint32()), ["a", "b"])
    pq.write_table(table := pa.table({"user": users, "item": ["p", "q"]}), tmp_path / "a.parquet")
    for source in (table, tmp_path / "a.parquet"):
        assert pairs(load_events(source)) == [("b", "p"), ("a", "q")]


@pytest.mark.parametrize(("yes", "no"), [("True", "False"), ("TRUE", "FALSE")])
def test_a_wide_file_of_true_and_false(written, yes, no):
    path = written(f"user,tea,jam / a,{yes},{no} / b,{no},{yes}")
    assert pairs(load_ratings(path, layout="wide")) == [("a", "tea"), ("b", "jam")]


@pytest.mark.parametrize("end", [",", ""])
def test_a_catalogue_is_not_split_at_its_spaces(written, end):
    path = written(f"item,title,brand,price / p0,Green tea,Acme{end} / p1,Plum jam,Birch,4.5")
    assert load_features(str(path))["title"].tolist() == ["Green tea", "Plum jam"]


def test_a_column_that_fills_up_late_is_in_a_frames_sample():
    frame = pd.DataFrame({"user": range(1000), "quantity": [None] * 999 + ["-1"]})
    assert frame_sample(frame).column(1) == ["-1"]


@pytest.mark.parametrize("time", ["time / a,p,2024-03-01 09:00", "date,hour / a,p,2024-03-01,9"])
def test_times_as_text_are_not_limited_to_2_gib(written, time):
    stamps = ratings_of(load_events(written(f"user,item,{time}"))).rows.stamps.column.stamps
    assert stamps.type == pa.large_string()


def test_the_warning_says_which_texts_are_no_item(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("user,item\nann,tea\nann,NA\nbob,tea\n")
    with pytest.warns(UserWarning, match="1 rows without an item. Texts such as NA"):
        load_events(path)
