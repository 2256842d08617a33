"""The manual's examples run, and its tables keep up with the code."""

import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import random_features, random_log
from surprise_ext import load_events
from surprise_ext._measures.built_in import MEASURES
from surprise_ext._measures.options import SIM_KEYS
from surprise_ext.cli import main
from surprise_ext.evaluation import thin

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", text(page), re.DOTALL)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("page", [page for page in PAGES if "python" in dict(blocks(page))])
def test_a_page_can_be_followed_from_top_to_bottom(page, tmp_path, monkeypatch):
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
        for command in re.findall(r"^surprise-ext (.*)", code, re.MULTILINE):
            assert main(shlex.split(command)) == 0, command
    if "by_genre" in names:
        assert len(names["by_genre"].fit(thin(names["data"], 0.998, 0)).similar("1"))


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


def test_the_api_pages_build_with_every_public_name(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/build_api.py", tmp_path], check=True, cwd=tmp_path)
    pages = "".join(path.read_text("utf-8") for path in tmp_path.rglob("*.html"))
    for name in ("KNNRidge.recommend_all", "KNNBasic.updated", "load_events", "study", "TimeSplit"):
        assert f'id="{name}"' in pages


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
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", text(path), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
