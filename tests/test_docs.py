"""The README's examples run, and the manual keeps up with the code."""

import re
from pathlib import Path

import pytest

import surprise_ext
from surprise_ext._measures.options import KEYS
from surprise_ext._measures.registry import MEASURES

ROOT = Path(__file__).parent.parent


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/recommending.md", "docs/evaluation.md"])
def test_python_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", text(page), re.DOTALL)
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


def test_every_measure_and_option_has_a_row():
    rows = set(re.findall(r"^\| `(\w+)` \|", text("docs/measures.md"), re.MULTILINE))
    assert rows == {*MEASURES, *KEYS}


def test_the_api_reference_names_everything_public():
    names = [
        *surprise_ext.__all__,
        *surprise_ext.evaluation.__all__,
        *surprise_ext.datasets.__all__,
    ]
    assert [name for name in names if name not in text("docs/api.md")] == []


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", text(page)):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
