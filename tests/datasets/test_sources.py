"""Typed files, workbooks and raw exports: exact ids, the right kind, and nothing guessed."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surprise_ext import KNNBasic, load_events, load_ratings
from surprise_ext._data.dataset import ratings_of
from surprise_ext.datasets._load import as_dataset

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
    assert pairs(data) == [("007", "5"), ("7", "5")] and np.diff(ratings_of(data).times) > 0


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
    assert rows.schema.separator == "," and rows.schema.places["basket"] == 0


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
        ("position", None),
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
