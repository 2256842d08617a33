"""Nothing personal stands in a log, or in a file that is more readable than its source."""

import os
from pathlib import Path

import pandas as pd
import pytest

from helpers import random_features, random_frame
from surprise_ext import Dataset, KNNBasic, KNNBlend, KNNRidge, Reader, load_model
from surprise_ext._core import personal
from surprise_ext.cli import _output
from surprise_ext.model_selection import PredefinedKFold

FRAME = random_frame(30, 20, 0.4)[["user", "item", "rating"]]
FRAME["user"] = "secret" + FRAME.user
ROWS = FRAME.to_csv(index=False)
DATED = FRAME.assign(date="2024-03-01").to_csv(index=False)
LAST_LINE = f"line {len(FRAME) + 2}"
HEAVY = "".join(f"secret{max(n - 3000, 0) % 500},i{n % 97}\n" for n in range(6000))
on_posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")

# What f.csv holds, the command, and what its message must still say.
MESSAGES = [
    (ROWS, "recommend f.csv --all --output o.csv", "30 users"),
    (ROWS + "secret,i1\n", "recommend f.csv --all", LAST_LINE),
    (ROWS + "secret,i1,4,5,6\n", "recommend f.csv --all", LAST_LINE),
    (ROWS + "i1,4,secret\n", "recommend f.csv --all", LAST_LINE),
    (DATED + "a,i1,4,secret\n", "compare f.csv --split time --measures msd", "time"),
    ("user,item,quantity\na,p,1\nb,p,2\nc,q,secret\n", "recommend f.csv --events --all", "line 4"),
    ("secret/tea\nsecret/jam\n", "recommend f.csv --all", "one column"),
    ("user,item\n" + HEAVY, "recommend f.csv --all", "--missing"),
    ("user,item\n=secret,p\nb,p\nb,q\n", "recommend f.csv --all --output o.csv", "formula"),
    ("", "recommend all.csv --user secret", "has no ratings"),
    ("", "recommend all.csv --user secret --fill --output o.csv", "is unknown"),
    ("user,item\nsecretu1,i1\nsecret,i2\n", "recommend all.csv --all --exclude f.csv", "1 of 2"),
    ("user,item\nsecretu1,i1\nsecretu2,\n", "recommend all.csv --all --exclude f.csv", "only"),
    ("user,item\nnobody,i1\n", "recommend all.csv --all --exclude f.csv", "no known user"),
    ("secretu1\nsecretu2\n", "recommend all.csv --all --candidates f.csv", "No column"),
    ("secret,x\nsecret2,y\n", "update m --forget-users f.csv --output m", "No column"),
]


@pytest.fixture(autouse=True)
def data_and_model(files):
    Path("all.csv").write_text(ROWS)
    KNNBasic(verbose=False).fit(FRAME).save("m")


@pytest.mark.parametrize(("content", "line", "kept"), MESSAGES, ids=range(len(MESSAGES)))
def test_a_log_names_no_customer(run, content, line, kept):
    Path("f.csv").write_text(content)
    err = run(line)[2]
    assert kept in err
    assert "secret" not in err


@pytest.mark.parametrize(("content", "line", "kept"), MESSAGES, ids=range(len(MESSAGES)))
def test_a_terminal_shows_the_value(run, terminal, content, line, kept):
    Path("f.csv").write_text(content)
    assert "secret" in run(line)[2]


def test_a_healthy_night_names_no_customer(run):
    Path("gone.txt").write_text("secretu1\n")
    Path("more.csv").write_text("user,item,rating\nsecret,i1,4\n")
    for line in [
        "train all.csv --output m",
        "update m more.csv --forget-users gone.txt --output m",
        "recommend --model m --all --explain --output o.csv",
        "recommend --model m --user secretu2 --explain --output o.csv",
    ]:
        status, out, err = run(line)
        assert status == 0
        assert "secret" not in out + err


def test_a_masked_value_keeps_its_form():
    with personal.hidden():
        assert personal.shown("c17,té\t4.5") == r"'*##,**\t#.#' (masked in a log)"
    assert personal.shown("c17") == "'c17'"


@pytest.fixture
def full_disk(monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(_output, "_write_csv", fail)


@pytest.mark.parametrize("whose", ["--all", "--user secretu1"])
def test_lists_that_cannot_be_written_stay_out_of_a_log(run, full_disk, whose):
    assert run(f"recommend all.csv {whose} --output o.csv")[:2] == (1, "")


def test_lists_that_cannot_be_written_are_shown_in_a_terminal(run, terminal, full_disk):
    assert "secretu1" in run("recommend all.csv --all --output o.csv")[1]


def private(name, text):
    Path(name).write_text(text)
    os.chmod(name, 0o600)
    return name


def saved_mode(model):
    model.save("new")
    return os.stat("new").st_mode & 0o777


@on_posix
def test_surprises_loaders_pass_on_the_mode():
    reader = Reader(line_format="user item rating", sep=",", skip_lines=1)
    whole = Dataset.load_from_file(private("f.csv", ROWS), reader).build_full_trainset()
    folds = Dataset.load_from_folds([("f.csv", "all.csv")], reader)
    for trainset in (whole, next(PredefinedKFold().split(folds))[0]):
        assert saved_mode(KNNBasic(verbose=False).fit(trainset)) == 0o600
        os.remove("new")


def ridge(features):
    return KNNRidge(features=features, verbose=False)


def knn(features):
    options = {"name": "features", "features": features, "user_based": False}
    return KNNBasic(sim_options=options, verbose=False)


@on_posix
@pytest.mark.parametrize("new", [ridge, knn])
@pytest.mark.parametrize("step", ["fit", "updated", "without"])
def test_private_features_make_a_private_model(new, step):
    table = random_features(FRAME.item.unique())[["brand"]]
    path = private("f.csv", table.to_csv(index_label="item"))
    model = new(table if step == "updated" else path).fit(FRAME)
    if step == "updated":
        model = model.updated(None, path)
    if step == "without":
        model = model.without(items=["i1"])
    assert saved_mode(model) == 0o600
    assert load_model("new")._most_open_mode_() == 0o600


@on_posix
def test_a_parts_private_features_make_a_private_blend():
    table = random_features(FRAME.item.unique())[["brand"]]
    part = knn(private("f.csv", table.to_csv(index_label="item")))
    assert saved_mode(KNNBlend(parts={"brand": part}, verbose=False).fit(FRAME)) == 0o600


@on_posix
def test_private_titles_make_private_lists(run):
    private("titles.csv", "item,title\ni1,Green tea\ni2,Plum jam\n")
    run("recommend all.csv --all --items titles.csv --output o.csv")
    assert "Green tea" in set(pd.read_csv("o.csv").title)
    assert os.stat("o.csv").st_mode & 0o777 == 0o600
