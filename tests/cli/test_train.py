"""train as a nightly job: its notes, and what it reuses."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import random_log
from surprise_ext import KNNRidge, load_model, load_ratings

KNN = "--algo KNNBasic --output m"


def write(text):
    Path("f.csv").write_text(text.replace(" ", "\n"))


def test_require_gain_writes_no_model_that_is_no_better_than_a_rule(run):
    log = random_log(3000, 150, 60)
    log.to_csv("good.csv", index=False)
    log.assign(user=np.random.default_rng(0).permutation(log.user)).to_csv(
        "shuffled.csv", index=False
    )
    log[:3].to_csv("short.csv", index=False)
    assert run(f"train good.csv --events --require-gain {KNN}")[0] == 0
    saved = Path("m").read_bytes()
    for name, cause in [("shuffled", "two standard errors"), ("short", "cannot be measured")]:
        status, _, err = run(f"train {name}.csv --force --require-gain {KNN}")
        assert status == 1
        assert cause in err.splitlines()[-1]
        assert Path("m").read_bytes() == saved


def test_a_repeat_is_no_discovery_and_a_winning_reference_is_named(run):
    pairs = "c1,tea c1,jam c2,tea c2,jam c3,tea c3,jam c4,oat c4,fig c5,oat c5,fig "
    pairs += "c6,tea c6,jam c1,jam c2,jam c3,oat"
    write("user,item,time " + " ".join(f"{pair},{n}" for n, pair in enumerate(pairs.split())))
    _, out, err = run("train f.csv --duplicates last --split time --output m")
    assert "KNNRidge has a top_ndcg of 0.0000" in out
    assert "a simple rule wins" in err


@pytest.mark.parametrize("algo", ["KNNRidge", "KNNAuto", "KNNWithMeans"])
def test_settings_are_reused_without_a_search(run, algo):
    run(f"train r.csv --algo {algo} --output m")
    status, _, err = run("train r.csv --settings-from m --output m")
    run(f"train r.csv --algo {algo} --output again")
    reused, searched = load_model("m"), load_model("again")
    assert status == 0
    assert "earlier search" in err
    assert len(getattr(reused, "trials_", [])) == 0
    assert reused.recommend_all(score="rating").equals(searched.recommend_all(score="rating"))


def test_two_times_are_too_few_to_tune_by(run):
    write("user,item,date c1,tea,2024-03-01 c2,tea,2024-03-01 c2,jam,2024-03-01 c1,jam,2024-03-02")
    status, _, err = run("train f.csv --output m")
    assert status == 0
    assert "trend=0" in err
    assert load_model("m").best_params_["trend"] == 0


@pytest.mark.parametrize("columns", ["user=who,item=what,time=when", "who,what,,when"])
def test_roles_can_be_named(run, columns):
    random_log().drop_duplicates(["user", "item"]).set_axis(["who", "what", "when"], axis=1).to_csv(
        "f.csv"
    )
    assert "the latest fifth" in run(f"train f.csv --columns {columns} {KNN}")[1]
    assert "the latest fifth" in run(f"train f.csv --columns who,what {KNN}")[1]
    assert "is not a number" in run(f"train f.csv --columns who,what,when {KNN}")[2]


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rating c1,tea,1 c1,jam,-1 c2,tea,1 c2,jam,-1 c3,tea,1",
        "user,item,quantity c1,tea,1 c1,jam,1 c1,jam,-1 c3,tea,1",
    ],
)
def test_dislikes_and_returns_are_no_likes(run, text):
    write(text)
    assert run("train f.csv --output m")[0] == 0
    assert "jam" not in run("recommend --model m --user c3")[1]


def test_every_command_reads_events_with_weights(run):
    random_log().assign(event=["view", "view", "add to cart"] * 300).to_csv("f.csv", index=False)
    for line in [
        "compare --measures jaccard --period 7D --include-seen",
        "sparsity --measures jaccard --sparsities 0",
        "recommend --user u1",
        "similar --item i1",
    ]:
        status, _, err = run(f"{line} f.csv --events --weights", "view=0,add to cart=2")
        assert status == 0
        assert "300 events" in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--events --period 90D", "shorter period"),
        ("--events --period soon", "such as '4W'"),
        ("--events --period 7D --split last", "Leave out --split"),
        ("--events --weights view=1", "no value for the kind 'buy'"),
        ("--events --weights view", "a=x,b=y"),
        ("--events --duplicates sum", "Leave out --duplicates"),
    ],
)
def test_a_mistake_writes_no_model(run, flags, cause):
    log = random_log()
    (log.assign(event="buy") if "weights" in flags else log).to_csv("f.csv", index=False)
    status, out, err = run(f"train f.csv {flags} --output m")
    assert status != 0
    assert out == ""
    assert cause in err
    assert not os.path.exists("m")


@pytest.mark.parametrize("command", ["recommend", "similar"])
def test_an_empty_file_of_candidates_keeps_the_earlier_lists(run, command):
    Path("empty.txt").write_text("\n")
    Path("o.csv").write_text("last night")
    status, _, err = run(f"{command} r.csv --all --candidates empty.txt --output o.csv")
    assert status == 1
    assert "empty.txt is empty" in err
    assert Path("o.csv").read_text() == "last night"


def test_a_file_has_the_format_of_its_suffix(run):
    run("recommend r.csv --all --output o.csv")
    for name in ("o.pq", "o.json", "o.ndjson.gz"):
        run(f"recommend r.csv --all --output {name}")
        assert len(load_ratings(name).raw_ratings) == len(pd.read_csv("o.csv"))
    assert run("recommend r.csv --all --output o.xlsx")[0] == 1
    assert not os.path.exists("o.xlsx")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_sigterm_while_writing_leaves_no_draft():
    script = """
import os, signal, sys, pandas
from surprise_ext.cli import main
before = set(os.listdir())
def to_csv(*arguments, **options):
    assert set(os.listdir()) > before  # the draft is there
    os.kill(os.getpid(), signal.SIGTERM)
pandas.DataFrame.to_csv = to_csv
sys.exit(main("recommend r.csv --all --output o.csv".split()))
"""
    before = set(os.listdir())
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 128 + signal.SIGTERM
    assert set(os.listdir()) == before


def test_a_raw_export_needs_no_flag(run):
    log = random_log().set_axis(["CustomerID", "StockCode", "InvoiceDate"], axis=1)
    log.assign(InvoiceNo=log.index // 3, Quantity=6, UnitPrice=2.5).to_csv("f.csv", index=False)
    status, out, err = run("train f.csv --output m")
    assert status == 0
    assert "900 events" in err
    assert "the latest fifth" in out


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_user_that_pandas_made_a_float_is_found(run):
    frame = pd.DataFrame({"user": [7, 8, 8, None], "item": ["tea", "tea", "jam", "tea"]})
    KNNRidge().fit(frame).save("m")
    assert "jam" in run("recommend --model m --user 7")[1]


def test_exclusions_that_match_no_item_are_refused(run):
    Path("banned.txt").write_text("1.0\n2.0\n")
    status, out, err = run("recommend r.csv --all --exclude banned.txt")
    assert status == 1
    assert not out
    assert "banned.txt: No column" in err


def test_each_reason_is_in_words_that_fit_its_term(run):
    model = KNNRidge(bestsellers=4, again=1, order=8, include_seen=True).fit(random_log())
    model.save("m")
    run("recommend --model m --all --explain --output o.csv")
    table = pd.read_csv("o.csv").groupby("term").first()
    assert "because_you_rated" not in table
    assert pd.isna(table.because_of["bestsellers"])
    assert table.reason["bestsellers"].startswith("is popular now")
    assert "before" in table.reason["again"]
    assert table.reason["order"].startswith(f"often follows {table.because_of['order']}")
