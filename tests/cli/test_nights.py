"""Many nights of a shop: the gate, deletions that last, and jobs that overlap or are killed."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import random_frame
from surprise_ext import Dataset, KNNBasic, KNNRidge, Reader, load_events, load_model
from surprise_ext.cli import _train

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

QUICK = "--algo KNNBasic --output m"
START = pd.Timestamp("2024-01-01")


def shop(seed=0, n_days=90, orders_a_day=20):
    """Orders of one to four lines. A tenth are guests', and a few items sell most."""
    rng, rows = np.random.default_rng(seed), []
    for order in range(n_days * orders_a_day):
        day = order // orders_a_day
        user = None if rng.random() < 0.1 else f"customer{rng.integers(120)}"
        moment = START + pd.Timedelta(days=day, minutes=8 * 60 + 20 * (order % orders_a_day))
        for item in set(rng.geometric(0.06, rng.integers(1, 5)) % 60):
            rows.append((order, user, f"p{item}", moment, day))
    return pd.DataFrame(rows, columns=["order", "user", "item", "time", "day"])


SHOP = shop()


def days(start, stop):
    return SHOP[(SHOP.day >= start) & (SHOP.day < stop)].drop(columns="day")


@pytest.fixture
def job(run):
    def job(command, log, flags=""):
        log.to_csv("log.csv", index=False)
        line = f"train log.csv {QUICK}" if command == "train" else "update m log.csv --output m"
        return run(f"{line} {flags}")

    return job


def events_in(model):
    rows = model._fit_.ratings.rows
    return Counter(row[:2] for row in rows.tuples(with_stamps=False))


def events_of(log):
    known = log.dropna(subset="user")
    return Counter(zip(known.user, known.item, strict=True))


def swapped(log):
    return log.rename(columns={"user": "item", "item": "user"}).dropna()


def doubled(log):
    return pd.concat([log, log])


def without_customers_of_late(log):
    return log.assign(user=log.user.where(log.time < log.time.max() - pd.Timedelta("5D")))


def with_stray_date(log):
    stray = log.dropna().tail(1).assign(time=pd.Timestamp("2042-01-01"), order=10**6)
    return pd.concat([log, stray.astype(log.dtypes)])


def moved_by_years(log, n_rows):
    is_moved = np.arange(len(log)) >= len(log) - n_rows
    return log.assign(time=log.time.mask(is_moved, log.time + pd.DateOffset(years=18)))


BROKEN_FOR_TRAIN = {
    "swapped": (swapped, "seem swapped"),
    "doubled": (doubled, "rows where the model has"),
    "no times": (lambda log: log.drop(columns="time"), "have no time"),
    "no orders": (lambda log: log.drop(columns="order"), "have no basket"),
    "guests": (without_customers_of_late, "new orders name no user"),
    "last days twice": (lambda log: pd.concat([log, log.tail(300)]), "repeat another exactly"),
    "a hole": (lambda log: log.drop(log.index[-480:-270]), "of the model's next"),
    "a day of 2042": (lambda log: moved_by_years(log, 60), "the latest is of 2042"),
    "half": (lambda log: log[log.order % 2 == 0], "it lacks"),
}
BROKEN_FOR_UPDATE = {
    "swapped": (swapped, "seem swapped"),
    "doubled": (doubled, "repeat another exactly"),
    "guests": (lambda log: log.assign(user=None), "name no user"),
    "capitals": (lambda log: log.assign(user=log.user.str.upper()), "in another case"),
    "all returned": (lambda log: log.assign(quantity=-1), "new rows are returns"),
    "1970": (lambda log: log.assign(time=pd.Timestamp(0)), "have the time 1970"),
    "2042": (with_stray_date, "the latest is of 2042-01-01"),
}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("train", name) for name in BROKEN_FOR_TRAIN),
        *(("update", name) for name in BROKEN_FOR_UPDATE),
    ],
)
def test_a_broken_export_is_refused_with_its_numbers(job, command, name):
    end = 85
    job("train", days(0, end))
    before = Path("m").read_bytes()
    spoil, cause = (BROKEN_FOR_TRAIN if command == "train" else BROKEN_FOR_UPDATE)[name]
    log = spoil(days(0, end + 5) if command == "train" else days(end, end + 5))
    status, _, err = job(command, log)
    assert status == 1
    assert cause in err
    assert "customer" not in err
    assert Path("m").read_bytes() == before
    assert job(command, log, "--force")[0] == 0


RATINGS = random_frame(80, 50, 0.3).assign(timestamp=lambda frame: 1_700_000_000 + frame.index)


@pytest.mark.parametrize(
    ("command", "log"),
    [
        ("train", RATINGS.drop(columns="rating")),
        ("train", RATINGS.assign(rating=2 * RATINGS.rating)),
        ("train", RATINGS.assign(rating=(RATINGS.rating > 3).astype(int))),
        ("update", RATINGS.tail(9).assign(rating=RATINGS.timestamp)),
        ("update", RATINGS.tail(200).assign(rating=20 * RATINGS.rating)),
    ],
    ids=["no ratings", "out of ten", "likes", "times", "per cent"],
)
def test_values_of_another_meaning_are_refused(job, command, log):
    job("train", RATINGS)
    status, _, err = job(command, log)
    assert status == 1
    assert "looks broken" in err


def test_swapped_columns_are_told_from_new_users_where_both_are_numbered_alike(job):
    rng = np.random.default_rng(0)
    pairs = {"user": rng.integers(100, size=6000), "item": rng.geometric(0.02, 6000)}
    log = pd.DataFrame(pairs).assign(time=START + pd.to_timedelta(np.arange(6000), "min"))
    job("train", log[:5000])
    later = log[5000:]
    assert (
        "seem swapped" in job("update", later.rename(columns={"user": "item", "item": "user"}))[2]
    )
    assert job("update", later.assign(user=later.user + 100))[0] == 0


def test_ordinary_changes_pass(job):
    assert job("train", with_stray_date(days(0, 40)))[0] == 0
    log = days(0, 40)
    assert job("train", log[log.user != log.dropna().user.iloc[-1]])[0] == 0
    assert job("update", days(40, 41).head(3))[0] == 0
    assert job("update", days(40, 41).head(5).assign(user=None))[0] == 0
    sale = shop(1, 1, 100).drop(columns="day")
    sale = sale.assign(order=sale.order + 10**5, time=sale.time + pd.Timedelta("41D"))
    assert job("update", sale)[0] == 0
    assert job("train", pd.concat([days(10, 41), sale]))[0] == 0


@pytest.mark.parametrize("as_fitted", [lambda frame: frame, load_events])
def test_the_file_that_a_model_was_fitted_from_in_pandas_passes(job, as_fitted):
    log = days(0, 40).assign(user=lambda log: log.user.str[8:].astype(float))
    log.to_csv("log.csv", index=False)
    KNNBasic(verbose=False).fit(as_fitted(pd.read_csv("log.csv", parse_dates=["time"]))).save("m")
    assert job("train", log)[0] == 0


def test_the_file_of_a_model_with_a_reader_passes(job):
    frame = RATINGS[["user", "item", "rating"]]
    KNNBasic(verbose=False).fit(Dataset.load_from_df(frame, Reader())).save("m")
    assert job("train", RATINGS)[0] == 0


def test_an_orders_number_identifies_its_events():
    log = days(0, 10).assign(time=lambda log: log.time.dt.normalize())
    model = KNNBasic(verbose=False).fit(log)
    last = log.dropna().tail(1)
    second_order = last.assign(order=10**6)
    assert events_in(model.updated(second_order)) == events_of(pd.concat([log, second_order]))
    for shift in ("1h", "3D"):
        moved = log.tail(50).assign(
            time=log.time + pd.Timedelta(shift), order=log.order.map("{}.0".format)
        )
        assert events_in(model.updated(moved)) == events_of(log)


def test_without_times_only_the_last_batch_counts_as_resent():
    model = KNNBasic(verbose=False).fit(load_events(days(0, 10)[["user", "item"]]))
    tea, jam = (pd.DataFrame({"user": ["ann"], "item": [item]}) for item in ("tea", "jam"))
    assert events_in(model.updated(tea).updated(tea))["ann", "tea"] == 1
    assert events_in(model.updated(tea).updated(jam).updated(tea))["ann", "tea"] == 2


@pytest.mark.parametrize("columns", [["order", "user", "item", "time"], ["user", "item"]])
def test_a_deletion_outlasts_an_overlap_and_a_later_purchase_starts_afresh(columns, tmp_path):
    model = KNNBasic(verbose=False).fit(load_events(days(0, 30)[columns]))
    model.without(users=["customer7"], items=["p3"]).save(tmp_path / "m")
    assert b'customer7"' not in (tmp_path / "m").read_bytes()
    events = events_in(load_model(tmp_path / "m").updated(days(10, 60)[columns]))
    afresh = events_of(days(30, 60).query("user == 'customer7' and item != 'p3'"))
    own = Counter({pair: count for pair, count in events.items() if pair[0] == "customer7"})
    assert own == (afresh if "time" in columns else Counter())
    assert "p3" not in {item for _, item in events}


def test_a_deleted_customer_stays_out_of_an_export_without_times(run, job):
    job("train", days(0, 30))
    Path("gone.txt").write_text("customer7\n")
    run("update m --forget-users gone.txt --output m")
    assert job("train", days(0, 30).drop(columns="time"), "--force")[0] == 0
    assert "customer7" not in load_model("m").trainset._raw2inner_id_users


def test_a_deleted_rating_stays_deleted_whatever_the_spelling_of_its_id(tmp_path):
    frame = RATINGS.assign(user=RATINGS.user.str[1:].astype(int))
    frame.astype({"user": float}).to_csv(tmp_path / "again.csv", index=False)
    model = KNNBasic(verbose=False).fit(frame).without(users=[7]).updated(tmp_path / "again.csv")
    assert 7 not in model.trainset._raw2inner_id_users


def test_excluded_items_are_in_no_list_and_stay_out_of_updates(run):
    days(0, 30).to_csv("log.csv", index=False)
    days(25, 35).to_csv("more.csv", index=False)
    items = [f"p{item}" for item in range(62)]
    pd.DataFrame({"item": items, "brand": list("ab") * 31}).to_csv("items.csv", index=False)
    Path("never.txt").write_text("p1\np61\n")
    flags = "--features items.csv --output m"
    assert run(f"train log.csv --exclude never.txt --report r.json {flags}")[0] == 0
    assert '"p1"' not in Path("r.json").read_text()
    assert run(f"update m more.csv {flags}")[0] == 0
    model = load_model("m")
    assert isinstance(model, KNNRidge)
    assert set(model.recommend("nobody", 99, fill=True).item) == set(items) - {"p1", "p61"}
    days(0, 35).to_csv("log.csv", index=False)
    assert run(f"train log.csv {QUICK}")[0] == 0
    assert "p1" in load_model("m").trainset._raw2inner_id_items


def test_a_train_that_a_deletion_has_overtaken_writes_nothing_and_says_so(run, job, monkeypatch):
    job("train", days(0, 30))
    Path("gone.txt").write_text("customer7\n")
    save = _train._save

    def overtaken(*arguments):
        monkeypatch.setattr(_train, "_save", save)
        assert run("update m --forget-users gone.txt --output m")[0] == 0
        save(*arguments)

    monkeypatch.setattr(_train, "_save", overtaken)
    status, _, err = job("train", days(0, 31), "--report r.json")
    assert status == 1
    assert "Run this one again" in err
    assert "No model was written" in json.loads(Path("r.json").read_text())["problem"]
    assert "customer7" not in load_model("m").trainset._raw2inner_id_users


@pytest.mark.parametrize("seed", range(4))
def test_after_each_step_of_random_nights_the_model_holds_the_healthy_events(
    seed, run, job, monkeypatch
):
    rng, first_day, today = np.random.default_rng(seed), 0, 30
    deleted = {}  # each customer's day of deletion
    assert job("train", days(first_day, today))[0] == 0

    def killed(model, draft):
        Path(draft).write_bytes(b"PK half a model")
        raise KeyboardInterrupt

    for _ in range(16):
        step = rng.choice(["train", "update", "update", "delete", "killed", "broken"])
        command, tomorrow = rng.choice(["train", "update"]), today + rng.integers(3)
        if step == "train":
            first_day += rng.integers(3)
            assert job("train", days(first_day, tomorrow))[0] == 0
            today = tomorrow
        elif step == "update":
            assert job("update", days(today - rng.integers(1, 9), tomorrow))[0] == 0
            today = tomorrow
        elif step == "delete":
            customer = f"customer{rng.integers(120)}"
            Path("gone.txt").write_text(f"{customer}\n")
            assert run("update m --forget-users gone.txt --output m")[0] == 0
            deleted[customer] = today
        elif step == "killed":
            with monkeypatch.context() as patch:
                patch.setattr(_train, "write_model", killed)
                assert job(command, days(first_day, today + 2))[0] == 130
        else:
            broken = BROKEN_FOR_TRAIN if command == "train" else BROKEN_FOR_UPDATE
            spoil, _ = broken[
                rng.choice(sorted(broken.keys() - {"a hole"}))
            ]  # which needs more rows
            start = first_day if command == "train" else today
            assert job(command, spoil(days(start, today + 5)))[0] == 1
        healthy = SHOP[(SHOP.day >= first_day) & (SHOP.day < today)]
        healthy = healthy[healthy.day >= healthy.user.map(deleted).fillna(0)]
        assert events_in(load_model("m")) == events_of(healthy)
        assert not list(Path().glob(".draft*"))
