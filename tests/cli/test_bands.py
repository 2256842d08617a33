"""`--all --output` is written band by band, to what one band gives."""

import gzip
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

from helpers import random_log
from surprise_ext import KNNBasic, KNNRidge
from surprise_ext._model import batches
from surprise_ext._neighbors import filling
from surprise_ext.cli._output import save_bands


def content_of(name):
    if name.endswith(".parquet"):
        table = parquet.read_table(name)
        return table.schema.types, table.to_pydict(), table.to_pandas().dtypes.tolist()
    data = Path(name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "md", "tex"])
@pytest.mark.parametrize(
    "line",
    [
        "recommend r.csv --measure jaccard -k 2 -n 12 --fill --explain --items titles.csv",
        "recommend r.csv --measure jaccard --user-based -n 3 --candidates pairs.csv --explain",
        "recommend --model ridge -n 3 --explain",
        "similar r.csv --measure jaccard -n 4 --min-support 9 --fill --items titles.csv",
    ],
)
def test_bands_change_nothing(run, monkeypatch, data, line, suffix):
    pairs = [f"u{user},i{item}\n" for user in (7, 30, 31) for item in range(40)]
    Path("pairs.csv").write_text("user,item\n" + "".join(pairs))  # most bands are empty
    Path("titles.csv").write_text("item,title\ni1,=Heat\ni2,Amélie\ni3,Up\n", "utf-8")
    fixed = {"reg": 3, "reg_scale": 0, "activity": 0, "popularity": 0, "rank": 4, "broad": 0.5}
    KNNRidge(5, **fixed, random_state=0, verbose=False).fit(data).save("ridge")
    name = f"lists.{suffix}"
    status, _, notes = run(f"{line} --all --output {name}")
    assert status == 0, notes
    whole = content_of(name)
    os.remove(name)
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 25)
    assert run(f"{line} --all --output {name}") == (0, "", notes)
    assert content_of(name) == whole


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.jsonl"])
def test_a_later_band_decides_the_quoting_and_the_types(name):
    because = pd.Series([None, None, 7, None], dtype=object)
    table = pd.DataFrame({"title": ["a", "=b", "c", "d;=e"], "because_of": because})
    save_bands([table], name)
    whole = content_of(name)
    save_bands([table[:0], table[:2], table[:0], table[2:]], name)
    assert content_of(name) == whole


def test_an_error_in_a_later_band_leaves_the_earlier_file():
    def bands():
        yield from [pd.DataFrame({"item": ["a"]})] * 3
        raise KeyboardInterrupt

    Path("o.csv").write_text("last night")
    before = set(os.listdir())
    with pytest.raises(KeyboardInterrupt):
        save_bands(bands(), "o.csv")
    assert Path("o.csv").read_text() == "last night"
    assert set(os.listdir()) == before


def test_bands_share_the_similar_items_that_fill_them(run, monkeypatch):
    computed, nearest_rows = [], filling.nearest_rows

    def counted(storage, items, *more):
        computed.extend(items.tolist())
        return nearest_rows(storage, items, *more)

    monkeypatch.setattr(filling, "nearest_rows", counted)
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 1)
    run("recommend r.csv --measure jaccard -k 1 -n 20 --fill --all --output o.csv")
    assert len(computed) == len(set(computed)) > 20


def test_memory_does_not_follow_the_number_of_rows(run, monkeypatch):
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 5_000)

    def peak_for(n_users):
        items = np.random.default_rng(0).integers(300, size=2 * n_users)
        frame = pd.DataFrame({"user": np.arange(2 * n_users) // 2, "item": items})
        model = KNNBasic(300, sim_options={"name": "jaccard", "user_based": False}, verbose=False)
        model.fit(frame.drop_duplicates()).save("model")
        tracemalloc.start()
        try:
            run("recommend --model model --all -n 250 --fill --output o.parquet")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_for(50)  # which loads what is imported on first use
    growth = peak_for(1_500) - peak_for(300)
    assert parquet.read_metadata("o.parquet").num_rows == 300 * 250
    assert growth / (1_200 * 250) < 8  # bytes a row, of which the score alone would take 8


def test_a_file_without_lists_has_the_usual_columns(run):
    log = random_log().assign(title=lambda frame: "Book " + frame.item.astype(str))
    log.to_csv("log.csv", index=False)
    KNNRidge(order=1, bestsellers=1, verbose=False).fit(log).save("ridge")
    Path("one.txt").write_text(f"{log.item[0]}\n")
    line = "recommend --model ridge --items log.csv --all --fill --explain --output"
    assert run(f"{line} full.parquet")[0] == 0
    status, _, notes = run(f"{line} empty.parquet --candidates one.txt --exclude one.txt")
    assert status == 0, notes
    assert "unseen and allowed" in notes
    full, empty = parquet.read_table("full.parquet"), parquet.read_table("empty.parquet")
    assert empty.num_rows == 0
    assert empty.column_names == full.column_names
    for name in ("title", "source", "term", "reason"):
        assert str(empty.schema.field(name).type).endswith("string")
