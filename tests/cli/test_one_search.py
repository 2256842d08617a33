"""train searches once where it can: the final fit takes over what the backtest's copy has found."""

import numpy as np
import pandas as pd
import pytest

from surprise_ext import KNNRidge, load_events, load_model
from surprise_ext.evaluation import backtest
from surprise_ext.model_selection import TimeSplit
from surprise_ext.ridge._search import Search
from surprise_ext.ridge._settings import OF_REGRESSIONS

DAYS, PERIOD = 100, 10
COSTLY = {*OF_REGRESSIONS, "rank"}


def shop_log(n_users=400, n_rows=6000):
    """Each customer buys from one of six shelves."""
    rng = np.random.default_rng(0)
    users = rng.integers(n_users, size=n_rows)
    items = 10 * (users % 6) + rng.integers(10, size=n_rows)
    seconds = np.sort(rng.choice(DAYS * 86_400, n_rows, replace=False))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"user": users, "item": items, "time": times})


def is_held_out(log):
    return log.time > log.time.max() - pd.Timedelta(days=PERIOD)


def searched_settings(model):
    return {name: model.best_params_[name] for name in [*COSTLY, "curves"]}


@pytest.fixture
def searches(monkeypatch):
    """The names of the open settings, for each search that has run."""
    found, best = [], Search.best

    def record(search, verbose):
        found.append(set(search.axes))
        return best(search, verbose)

    monkeypatch.setattr(Search, "best", record)
    return found


def train(run, log, flags):
    log.to_csv("log.csv", index=False)
    status, _, err = run(f"train log.csv --events --force --output m {flags}")
    assert status == 0, err
    return load_model("m")


@pytest.mark.parametrize("flags", ["", "--period 10D --include-seen", "--split random"])
def test_train_searches_the_costly_settings_once(run, searches, flags):
    model = train(run, shop_log(), flags)
    assert searches[0] >= COSTLY
    assert not searches[1] & COSTLY
    assert "popularity" in searches[1]
    assert len(model.trials_) > 1


def test_the_model_has_the_backtests_settings_and_links_from_all_events(run):
    log = shop_log()
    model = train(run, log, "--period 10D --include-seen")
    data, cv = load_events("log.csv"), TimeSplit("10D")
    earlier = KNNRidge(cv=cv, include_seen=True).fit(next(cv.split(data))[0])
    assert searched_settings(model) == searched_settings(earlier)
    assert model.recommend_all().equals(KNNRidge(**model.best_params_).fit(data).recommend_all())


def test_the_saved_model_searches_when_it_is_fitted_again(run, searches):
    train(run, shop_log(), "").fit(load_events("log.csv"))
    assert len(searches) == 3
    assert searches[2] == searches[0]


@pytest.mark.parametrize("n_users, period", [(100, "10D"), (400, "40D")])
def test_a_search_on_few_users_or_a_small_part_is_repeated(run, searches, n_users, period):
    train(run, shop_log(n_users), f"--period {period}")
    assert len(searches) == 2
    assert searches[1] == searches[0]


def test_a_setting_that_only_the_latest_events_can_tell_is_still_searched(run, searches):
    log = shop_log(n_users=1200)
    log = log[is_held_out(log) | ~log.duplicated(["user", "item"])]
    model = train(run, log, "--period 10D --include-seen")
    assert "again" not in searches[0]
    assert "again" in searches[1]
    assert set(model.trials_.again) != {0}


def test_what_the_backtest_holds_out_does_not_reach_its_search():
    log, cv = shop_log(), TimeSplit("10D")
    other = log.assign(item=log.item.mask(is_held_out(log), (log.item + 10) % 60))
    first, second = (
        backtest(KNNRidge(cv=cv), load_events(frame), cv)._findings for frame in (log, other)
    )
    assert first.settings == second.settings
    assert first.trials["ndcg"].tolist() == second.trials["ndcg"].tolist()
