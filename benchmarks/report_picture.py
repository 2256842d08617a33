"""Make docs/report.png: the top of the report for an invented kitchen shop.

It needs Chromium. Run it from the repository's root: python benchmarks/report_picture.py
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from surprise_ext import KNNRidge, load_events
from surprise_ext.evaluation import backtest
from surprise_ext.model_selection import TimeSplit

PICTURE = Path("docs/report.png")
RANGES = ["Stoneware", "Enamel", "Copper", "Oak", "Glass", "Bamboo", "Slate", "Porcelain"]
COLOURS = ["white", "sage", "navy", "ochre", "rust"]
THINGS = ["mug", "bowl", "jug", "plate", "tray", "jar", "teapot", "vase", "egg cup", "butter dish"]
N_CUSTOMERS, N_ORDERS, N_DAYS, SHARE_OF_GUESTS = 2500, 14_000, 364, 0.15


def invent_orders(rng):
    """Customers have a favourite set, an order leans to one set, and sets have seasons."""
    sets = [(material, colour) for material in RANGES for colour in COLOURS]
    titles = [f"{material} {thing}, {colour}" for material, colour in sets for thing in THINGS]
    appeal = rng.lognormal(0, 0.8, len(sets))
    best_days = rng.uniform(0, N_DAYS, len(sets))
    share_of_thing = rng.dirichlet(np.full(len(THINGS), 3))
    favourites = rng.choice(len(sets), N_CUSTOMERS, p=appeal / appeal.sum())
    activity = rng.lognormal(0, 0.7, N_CUSTOMERS)
    customers = rng.choice(N_CUSTOMERS, N_ORDERS, p=activity / activity.sum())
    days = np.sort(N_DAYS * rng.power(1.3, N_ORDERS))

    rows = []
    for order, (customer, day) in enumerate(zip(customers, days, strict=True)):
        in_season = appeal * (0.3 + np.exp(-(((day - best_days) / 40) ** 2)))
        in_season /= in_season.sum()
        own = favourites[customer] if rng.random() < 0.45 else rng.choice(len(sets), p=in_season)
        name = None if rng.random() < SHARE_OF_GUESTS else f"c{customer}"
        date = pd.Timestamp("2025-01-06") + pd.Timedelta(minutes=int(day * 24 * 60))
        for _ in range(1 + rng.poisson(2.5)):
            one_set = own if rng.random() < 0.5 else rng.choice(len(sets), p=in_season)
            product = one_set * len(THINGS) + rng.choice(len(THINGS), p=share_of_thing)
            rows.append((order, name, f"P{product}", titles[product], 1, date))
    return pd.DataFrame(rows, columns=["order", "customer", "product", "title", "quantity", "date"])


def main():
    events = load_events(invent_orders(np.random.default_rng(0)))
    result = backtest(KNNRidge(include_seen=True), events, TimeSplit("28D"))
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        result.to_html(page)
        flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1000,960"]
        subprocess.run(["chromium", *flags, f"--screenshot={PICTURE}", page.as_uri()], check=True)


if __name__ == "__main__":
    main()
