"""The manual's examples run, and its tables keep up with the code."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

from helpers import random_frame
from surprise_ext._measures.built_in import MEASURES
from surprise_ext._measures.options import SIM_KEYS
from surprise_ext.cli import main

ROOT = Path(__file__).parent.parent


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", text(page), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/faster.md", "docs/research.md", "docs/event-log.md"]
)
def test_a_page_can_be_followed_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = random_frame(40, 30, 0.3).drop(columns="rating")
    events.replace({"u1": "c17", "i1": "tea", "i2": "jam"}).to_csv("events.csv", index=False)
    Path("stock.txt").write_text("tea\njam\ni3\n")
    Path("mine.py").write_text(blocks("docs/research.md")[0][1])

    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for command in re.findall(r"^surprise-ext (.*)", code, re.MULTILINE):
            assert main(shlex.split(command)) == 0, command
    assert names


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
