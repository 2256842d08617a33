"""Packed files, and ids that start like a formula."""

import io
import os
import tarfile
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from surprise_ext import load_ratings
from surprise_ext.cli import _models


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(_models, "fitted", lambda *_: pytest.fail("The work was started."))


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.jsonl"])
@pytest.mark.parametrize("packing", [".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tar.gz"])
def test_a_packed_file_holds_the_table_under_its_own_name(run, name, packing):
    run(f"recommend r.csv --all --output {name}")
    before = set(os.listdir())
    assert run(f"recommend r.csv --all --output {name}{packing}")[0] == 0
    assert set(os.listdir()) - before == {name + packing}
    packed = Path(name + packing).read_bytes()
    assert b".draft" not in packed
    if packing == ".zip":
        content = zipfile.ZipFile(io.BytesIO(packed)).read(name)
    elif ".tar" in packing:
        with tarfile.open(name + packing) as archive:
            content = archive.extractfile(name).read()
    elif packing == ".xz":
        content = pytest.importorskip("lzma").decompress(packed)
    else:
        with pa.input_stream(name + packing) as stream:
            content = stream.read()
    assert content == Path(name).read_bytes()
    assert load_ratings(name + packing).raw_ratings == load_ratings(name).raw_ratings


@pytest.mark.parametrize("name", ["o.parquet.gz", "o.xlsx.zip", "o.csv.7z.lz4"])
def test_another_packing_is_refused_before_the_work(run, no_work, name):
    status, _, err = run(f"recommend r.csv --all --output {name}")
    assert status == 1
    assert "is not written" in err


def test_ids_that_can_call_nothing_are_written_as_they_are(run):
    users = ["-Kx3", "-M_a-9", "@ann", "+49 170 1", "+ab/c=="]
    Path("f.csv").write_text("user,item\n" + "".join(f"{u},p\n" for u in users) + "z,p\nz,-Lq\n")
    assert run("recommend f.csv --all --output o.csv")[0] == 0
    lists = pd.read_csv("o.csv")
    assert lists.user.tolist() == users
    assert set(lists.item) == {"-Lq"}


@pytest.mark.parametrize("row", ["=A1,p", "-cmd|x!A0,p", "z,@SUM(A1)"])
@pytest.mark.parametrize("name", ["o.csv", "o.tsv.gz"])
def test_a_formula_is_refused_before_the_work(run, no_work, row, name):
    Path("f.csv").write_text(f"user,item\na,p\nz,p\nz,q\n{row}\n")
    status, _, err = run(f"recommend f.csv --all --output {name}")
    assert status == 1
    assert "as a formula" in err


def test_an_excluded_formula_is_no_obstacle(run):
    Path("f.csv").write_text("user,item\na,p\nz,p\nz,q\nz,=A1\n")
    Path("never.txt").write_text("=A1\n")
    assert run("recommend f.csv --all --exclude never.txt --output o.csv")[0] == 0


def test_a_job_that_writes_nothing_removes_a_forgotten_draft(run):
    before = set(os.listdir())
    Path(".draft-0123abcd-m").write_text("a deleted customer")
    Path(".draft-0123abcd-m.writing").touch()
    assert run("train bad.csv --output m")[0] == 1
    assert set(os.listdir()) == before
