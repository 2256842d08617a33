"""The manual's examples run, and its tables keep up with the code."""

import importlib
import io
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from helpers import random_features, random_log
from surprise_ext import load_events
from surprise_ext._measures.built_in import MEASURES
from surprise_ext._measures.options import SIM_KEYS
from surprise_ext.cli import main
from surprise_ext.evaluation import thin

ROOT = Path(__file__).parent.parent
PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")),
]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", text(page), re.DOTALL)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_page_can_be_followed_from_top_to_bottom(page, tmp_path, monkeypatch, capsys):
    """Commands that install, or that need the benchmarks' data, are left to .ci."""
    monkeypatch.chdir(tmp_path)
    log = shop_log()
    log.to_csv("events.csv", index=False)
    log.tail(20).to_csv("today.csv", index=False)
    random_features(log.StockCode.unique()).brand.to_csv("products.csv", index_label="sku")
    Path("stock.txt").write_text("tea\njam\ni3\n")
    Path("deleted.txt").write_text("u2\n")
    Path("mine.py").write_text(blocks("docs/research.md")[0][1])

    names = {"__name__": __name__}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page, "exec", dont_inherit=True), names)
        for command in re.findall(r"(?:^|bin/)surprise-ext (.*)", code, re.MULTILINE):
            assert main(shlex.split(command)) == 0, command
    if page == "docs/research.md":
        assert len(names["by_genre"].fit(thin(names["data"], 0.998, 0)).similar("1"))
    if page == "docs/measures.md":
        check_worked_examples(names["similarity"])
    if page == "README.md":
        check_first_table(capsys.readouterr().out)


def check_worked_examples(similarity):
    page = text("docs/measures.md")
    rows = re.findall(r"^\| \*\*(\w+)\*\* \| (\S+) \| (\S+) \|", page, re.MULTILINE)
    assert len(rows) == 5
    for name, *shown in rows:
        found = [similarity(name, "Ann", "Bob"), similarity(name, "Cat", "Dan")]
        assert found == pytest.approx(list(map(float, shown)), abs=5e-5), name


def check_first_table(printed):
    """All but the seconds are as the README shows them."""
    shown = re.search(r"```text\n(.*?)```", text("README.md"), re.DOTALL)[1]
    tables = [pd.read_csv(io.StringIO(table), sep=r"\s+", nrows=10) for table in (printed, shown)]
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables), atol=1e-3)


def shop_log():
    """Half a year in which each customer's taste moves on, under the example's header."""
    log = random_log(6000, 150, 120).replace({"u1": "c17", "i1": "tea", "i2": "jam"})
    log["date"] += 2 * (log.date - log.date.min())
    log.columns = ["CustomerID", "StockCode", "InvoiceDate"]
    return log.assign(Quantity=1)


def test_the_example_export_is_read_as_the_page_says(tmp_path):
    (path := tmp_path / "events.csv").write_text(
        re.search(r"```text\n(.*?)```", text("docs/event-log.md"), re.DOTALL)[1]
    )
    with pytest.warns(UserWarning, match="Left out"):
        assert [row[:2] for row in load_events(path).raw_ratings] == [
            ("c17", "tea"),
            ("c17", "jam"),
        ]


def test_every_public_name_of_our_own_is_on_a_page_of_the_api():
    pages = "".join(map(text, ROOT.glob("docs/api/*.md")))
    shown = set(re.findall(r"^::: .*\.(\w+)$", pages, re.MULTILINE))
    names = text("docs/api.md").partition("| Module")[2].partition("\n\n")[0]
    names = re.sub(r"Surprise's own: .*", "", names)
    assert set(re.findall(r"`(\w+)`", names)) - shown == {"surprise_ext"}


def test_every_measure_and_option_has_a_row():
    rows = set(re.findall(r"^\| `(\w+)` \|", text("docs/measures.md"), re.MULTILINE))
    assert rows == {*MEASURES, *SIM_KEYS}


def test_the_list_of_public_names_is_exact():
    rows = dict(re.findall(r"^\| `([\w.]+)` \|(.*)", text("docs/api.md"), re.MULTILINE))
    submodules = {"datasets", "evaluation", "model_selection", "similarities"}
    assert len(rows) == 4
    for module, names in rows.items():
        public = set(importlib.import_module(module).__all__) - submodules
        assert set(re.findall(r"`(\w+)`", names)) == public


def test_links_lead_to_files_and_headings():
    for page in (ROOT / name for name in PAGES):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", text(path), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
