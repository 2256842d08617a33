"""A nightly job with no flags: the guard, updates that can be repeated, and the report."""

import json
import os
import pickle
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import random_log
from surprise_ext import KNNBasic, dump, load_model
from surprise_ext.cli import _output, _train

LOG = random_log(3000, 150, 60).sort_values("date")
LOG["user"] = LOG.user.str[1:].astype(int)
DAY = (LOG.date - LOG.date.min()).dt.days
QUICK = "--algo KNNBasic --output m"


@pytest.fixture
def train(run):
    def train(log, flags=""):
        log.to_csv("log.csv", index=False)
        return run(f"train log.csv {flags} {QUICK}")

    return train


def pairs(path="m"):
    return sorted(load_model(path).trainset.build_testset())


def test_healthy_exports_pass(train):
    for log in [
        *(LOG[end > DAY] for end in (30, 35, 35, 40)),
        *(LOG[(end - 30 <= DAY) & (end > DAY)] for end in (45, 50, 60)),
        LOG[(DAY >= 30) & (LOG.user > 3)],
    ]:
        assert train(log)[0] == 0


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (LOG[LOG.user % 2 == 0], "it lacks"),
        (LOG.assign(user=LOG.user + 1000), "it lacks"),
        (LOG.assign(item=np.random.default_rng(0).permutation(LOG.item)), "it lacks"),
        (LOG[DAY < 45], "it ends at 2024-02-14"),
        (LOG.tail(20), "it has 20 rows"),
    ],
    ids=["half", "other ids", "shuffled", "stale", "short"],
)
def test_a_broken_export_is_refused(train, log, cause):
    train(LOG[DAY < 50])
    before, (status, _, err) = Path("m").read_bytes(), train(log)
    assert status == 1
    assert cause in err
    assert "--force" in err
    assert Path("m").read_bytes() == before
    assert train(log, "--force")[0] == 0
    assert Path("m").read_bytes() != before


@pytest.mark.parametrize("command", ["train r.csv", "update m log.csv"])
def test_a_file_that_is_no_model_is_kept(run, train, command):
    train(LOG)
    status, _, err = run(f"{command} --output few.csv")
    assert status == 1
    assert "--force" in err
    assert Path("few.csv").read_text() == "a,p,1\nb,p,2\n"


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    "line",
    [
        "recommend --model p --all",
        "similar --model p --all",
        "update p r.csv --output m",
        "train r.csv --settings-from p --output m",
        "train r.csv --output p",
    ],
)
def test_no_command_runs_a_pickle_unasked(run, line):
    Path("p").write_bytes(pickle.dumps(MakesFolder()))
    status, _, err = run(line)
    assert status == 1
    assert "--allow-code" in err
    assert not os.path.exists("ran")


def test_one_update_turns_a_pickle_into_a_model_file(run):
    dump.dump("m", algo=(model := KNNBasic(verbose=False).fit(LOG)))
    assert run("update m --allow-code --output m")[0] == 0
    assert load_model("m").recommend_all().equals(model.recommend_all())


@pytest.mark.parametrize(
    ("flags", "first", "more", "expected"),
    [
        (
            "--events --columns user=session_id",
            "user_id,session_id,item 1,s,p",
            "user_id,session_id,item 2,s,q",
            [("s", "p", 1), ("s", "q", 1)],
        ),
        (
            "--weights buy=5",
            "user,item,event a,p,buy",
            "user,item,event a,p,buy b,p,buy",
            [("a", "p", 10), ("b", "p", 5)],
        ),
        ("--duplicates sum", "user,item,plays a,p,100", "user,item,plays a,p,1", [("a", "p", 101)]),
        (
            "--time-format %d/%m/%Y",
            "user,item,rating,date a,p,5,01/02/2024 a,q,1,01/01/2024",
            "user,item,rating,date a,p,2,03/01/2024",
            [("a", "p", 5), ("a", "q", 1)],
        ),
        ("", "user,item 7,p", "user,item 7.0,q ,r", [("7", "p", 1), ("7", "q", 1)]),
    ],
)
def test_an_update_reads_as_the_fit_did(run, flags, first, more, expected):
    for name, text in (("first.csv", first), ("more.csv", more)):
        Path(name).write_text(text.replace(" ", "\n"))
    assert run(f"train first.csv {flags} {QUICK}")[0] == 0
    before = pairs()
    assert run("update m more.csv --output m")[0] == 0
    assert pairs() == expected
    assert run("train first.csv --settings-from m --output n")[0] == 0
    assert pairs("n") == before


@pytest.mark.parametrize("text", ["user,item,date\n", "user,item,date\nann,,2024-04-01\n", None])
def test_an_update_with_nothing_new_changes_nothing(run, train, text):
    train(LOG)
    Path("today.csv").write_text(text or LOG.tail(99).to_csv(index=False))
    before, (status, _, err) = Path("m").read_bytes(), run("update m today.csv --output m")
    assert status == 0
    assert "unchanged" in err
    assert Path("m").read_bytes() == before
    assert text or "Skipped 99 rows" in err


def test_of_two_updates_at_once_the_slower_fails(run, train, monkeypatch):
    train(LOG)
    for name in "ab":
        Path(f"{name}.csv").write_text(f"user,item,date\n{name},i1,2024-04-01\n")
    save = _train._save

    def overtaken(*arguments):
        monkeypatch.setattr(_train, "_save", save)
        assert run("update m b.csv --output m")[0] == 0
        save(*arguments)

    monkeypatch.setattr(_train, "_save", overtaken)
    status, _, err = run("update m a.csv --output m")
    assert status == 1
    assert "Run this one again" in err
    assert run("update m a.csv --output m")[0] == 0
    assert {("a", "i1", 1), ("b", "i1", 1)} <= set(pairs())


def test_users_and_items_can_be_forgotten(run, train):
    train(LOG.replace({"user": {7: "secret"}}))
    Path("users.txt").write_text("customer\nsecret\nnever seen\n")
    Path("items.txt").write_text("i3\n")
    expected = [row for row in pairs() if row[0] != "secret" and row[1] != "i3"]
    assert run("update m --forget-users users.txt --forget-items items.txt --output m")[0] == 0
    assert pairs() == expected
    assert b"secret" not in Path("m").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")
def test_what_comes_from_a_private_log_is_private(run):
    LOG.to_csv("log.csv", index=False)
    os.chmod("log.csv", 0o600)
    run(f"train log.csv --report report.json {QUICK}")
    run("recommend --model m --all --output lists.csv")
    assert {os.stat(name).st_mode & 0o777 for name in ("m", "report.json", "lists.csv")} == {0o600}


def test_the_report_has_the_dates_the_counts_and_the_gain(train):
    log = LOG[(LOG.user >= 20) | (DAY >= 46)]
    _, out, err = train(log, "--period 14D --report report.json")
    report, held = json.loads(Path("report.json").read_text()), LOG[DAY >= 46]
    assert report == load_model("m").backtest_
    assert report["held_out"]["rows"] == len(held)
    assert report["held_out"]["first"].startswith("2024-02-16")
    assert "2024-02-16" in out
    assert report["new_users"] == len(set(held.user) - set(log.user[DAY < 46]))
    assert len(set(held.user) - set(log.user[DAY < 46])) > 10
    table = report["lists"][0]
    own, *rules = (row["top_ndcg"] for row in table["rows"])
    gain = table["gains"][0]
    assert gain["low"] < gain["gain"]
    assert gain["gain"] == pytest.approx(own - max(rules))
    assert f"{gain['gain']:+.4f}" in out
    assert f"Most listed: {table['most_listed'][0]['item']} (" in out
    assert "--include-seen" in err


def test_one_stray_date_is_too_few_to_judge_by(train):
    stray = LOG.tail(1).assign(date=pd.Timestamp("2042-01-01")).astype(LOG.dtypes)
    status, out, err = train(pd.concat([LOG, stray]), "--period 28D")
    assert status == 0
    assert "too few to judge by" in err
    assert "2042-01-01" in err
    assert "top_ndcg" not in out


def test_long_work_shows_signs_of_life_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr(_output, "SECONDS_BETWEEN_SIGNS", 0.001)
    with _output.signs_of_life():
        for _ in range(5000):
            if "Still working" in (err := capsys.readouterr().err):
                break
            time.sleep(0.002)
    assert "Still working" in err
