import pytest

from surprise_ext import cli
from surprise_ext.cli import _lists, main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    lines = [f"{user},{item},{rating}\n" for user, item, rating, _ in data.raw_ratings]
    (tmp_path / "r.csv").write_text("user,item,rating\n" + "".join(lines))
    (tmp_path / "few.csv").write_text("a,p,1\nb,p,2\n")
    (tmp_path / "bad.csv").write_text("a,p,1\nb,p,two\n")
    titles = ["Heat (1995)", "Heat (1972)", "Matrix, The (1999)", "Amélie: 2"]
    rows = [f"i{n}|{title}|x\n" for n, title in enumerate(titles)]
    (tmp_path / "t.txt").write_text("".join(rows), encoding="latin-1")


@pytest.fixture
def run(capsys):
    def run(line, *more):
        try:
            status = main([*line.split(), *more])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def terminal(monkeypatch):
    """A person reads the output, so ids and lists are shown."""
    monkeypatch.setattr(cli, "has_display", lambda: True)
    monkeypatch.setattr(_lists, "is_on_terminal", lambda: True)
