"""What a service does between two fits: single lists, rules and updates."""

from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd

from common import FILES, load, medians, report, run_parts, seconds
from lists import FIXED, knn
from surprise_ext import KNNRidge, load_events


def milliseconds(calls, users):
    jobs = {name: lambda call=call: list(map(call, users)) for name, call in calls.items()}
    return {name: 1e3 * time / len(users) for name, time in medians(jobs, 5).items()}


def one_list(folder):
    data, rows = load(folder, "ml-1m"), []
    for label, model in {
        "item jaccard": knn("jaccard"),
        "KNNRidge": KNNRidge(random_state=0),
    }.items():
        trainset = model.fit(data).trainset
        users = [trainset.to_raw_uid(u) for u in range(0, trainset.n_users, 30)]
        items = [trainset.to_raw_iid(i) for i in trainset.all_items()]
        calls = {
            "recommend": model.recommend,
            "3 recent items": partial(model.recommend, recent=items[:3]),
            "3,000 candidates": partial(model.recommend, candidates=items[:3000]),
            "recommend_for, 30 items": lambda _, model=model, items=items: model.recommend_for(
                items[:30]
            ),
        }
        rows.append({"model": label, **milliseconds(calls, users)})
    report("Milliseconds for one list on ml-1m", rows, 2)


def many_candidates(folder):
    model = knn("jaccard").fit(load(folder, "epinions"))
    users = [model.trainset.to_raw_uid(u) for u in range(0, 2000, 100)]
    items = [model.trainset.to_raw_iid(i) for i in range(250_000)]
    others = cycle([items[first:] + items[:first] for first in range(1, 9)])
    calls = {
        "none": model.recommend,
        "another list each time": lambda user: model.recommend(user, candidates=next(others)),
        "the same list": partial(model.recommend, candidates=items),
        "the same Index": partial(model.recommend, candidates=pd.Index(items)),
    }
    row = {name: milliseconds({name: call}, users)[name] for name, call in calls.items()}
    report("Milliseconds for one list on Epinions, by 250,000 candidates", [row], 2)


def rules(folder):
    data, rows = load(folder, "gowalla"), []
    ridge = KNNRidge(**FIXED | {"rank": 0, "broad": 0})
    for label, model in {"item jaccard": knn("jaccard"), "KNNRidge, rank=0": ridge}.items():
        lists = model.fit(data).recommend_all(10)
        items = pd.Index([model.trainset.to_raw_iid(i) for i in model.trainset.all_items()])
        # Close ids are often listed together.
        groups = pd.Series(np.arange(len(items)) // 50, items)
        jobs = {
            "plain": model.recommend_all,
            "2 of a group": partial(model.recommend_all, groups=groups, max_per_group=2),
            "10 exclusions each": partial(model.recommend_all, exclude=lists[["user", "item"]]),
        }
        rows.append({"model": label, **medians(jobs, 5)})
    report("Seconds for everyone's lists on Gowalla", rows, 2)


def update(folder):
    events, rows = pd.read_csv(folder / FILES["gowalla"]).sample(frac=1, random_state=0), []
    n_new = len(events) // 101
    for rank in (FIXED["rank"], 0):
        model, data = KNNRidge(**FIXED | {"rank": rank}), load_events(events[n_new:])
        fit = seconds(partial(model.fit, data))
        rows.append(
            {
                "rank": rank,
                "fit": fit,
                **medians({"update": partial(model.updated, events[:n_new])}, 5),
            }
        )
    report("Seconds for KNNRidge with fixed settings on Gowalla, and 1% more events", rows, 2)


if __name__ == "__main__":
    run_parts(__doc__, one_list, many_candidates, rules, update)
