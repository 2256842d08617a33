from collections import Counter

import pytest
from hypothesis import settings
from surprise.model_selection import train_test_split

from helpers import IS_X86_64, dataset, random_data
from surprise_ext.datasets import load_demo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    if not IS_X86_64:  # the matrix unit of newer Arm chips sets error flags on valid input
        config.addinivalue_line("filterwarnings", "ignore:.* encountered in matmul:RuntimeWarning")


@pytest.fixture(scope="session")
def demo():
    return load_demo()


@pytest.fixture(scope="session")
def popular(demo):
    """An 80/20 split of the ratings of the demo set's 500 most-rated items."""
    top = dict(Counter(row[1] for row in demo.raw_ratings).most_common(500))
    rows = [row[:3] for row in demo.raw_ratings if row[1] in top]
    return train_test_split(dataset(rows, (0.5, 5)), 0.2, random_state=0)


@pytest.fixture(scope="session")
def data():
    return random_data(60, 40, 0.3)


@pytest.fixture(scope="session")
def split(data):
    return train_test_split(data, 0.2, random_state=0)
