"""The guide's own service, under 16 clients."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import surprise_ext
from helpers import random_log
from surprise_ext import KNNRidge, load_events, load_model

GUIDE = (Path(__file__).parent.parent / "docs" / "event-log.md").read_text(encoding="utf-8")
CODE = re.search(r"## 4\..*?```python\n(.*?)```", GUIDE, re.DOTALL)[1]
N_CLIENTS = 16
PATIENCE = 120  # seconds; only a failing test waits for them


class Service:
    """It runs the guide's code, counts how often a file is opened, and can hold that up."""

    def __init__(self, monkeypatch):
        self.n_opened, self.may_open = 0, threading.Event()
        monkeypatch.setattr(surprise_ext, "load_model", self.load)
        self.may_open.set()
        exec(CODE, names := {})
        self.current_model = names["current_model"]
        self.n_opened = 0

    def load(self, path):
        self.n_opened += 1
        assert self.may_open.wait(PATIENCE)
        return load_model(path)

    def ask(self, _):
        model = self.current_model()
        assert len(model.recommend("c17", n=5, fill=True)) == 5
        return model

    def ask_from_all_clients(self):
        """Return the models that have answered."""
        with ThreadPoolExecutor(N_CLIENTS) as clients:
            return set(clients.map(self.ask, range(4 * N_CLIENTS)))

    def wait_until_opened(self):
        lock = self.current_model.__self__.opening
        assert lock.acquire(timeout=PATIENCE)
        lock.release()


@pytest.fixture(scope="module")
def model():
    log = random_log(3000, 80, 100).replace({"u1": "c17", "i1": "tea", "i2": "jam"})
    return KNNRidge(verbose=False).fit(load_events(log))


@pytest.fixture
def service(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("shop.model")
    return Service(monkeypatch)


def test_a_new_model_is_opened_once_while_the_old_one_answers(service, model):
    old = service.current_model()
    service.may_open.clear()
    model.without(users=["u2"]).save("shop.model")
    assert service.ask_from_all_clients() == {old}
    threading.Timer(0.01, service.may_open.set).start()
    service.ask_from_all_clients()
    service.wait_until_opened()
    (new,) = service.ask_from_all_clients()
    assert new.trainset.n_users == old.trainset.n_users - 1
    assert service.n_opened == 1


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 1000)])
def test_the_old_model_outlives_a_broken_file(service, model, damage, caplog):
    old = service.current_model()
    damage("shop.model")
    assert service.ask_from_all_clients() == {old}
    service.wait_until_opened()
    assert service.ask_from_all_clients() == {old}
    assert service.n_opened == 1
    assert "the old model stays" in caplog.text

    model.save("shop.model")
    service.ask_from_all_clients()
    service.wait_until_opened()
    assert service.current_model() is not old
