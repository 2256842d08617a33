"""compare as a researcher uses it, and on data without ratings."""

from xml.etree import ElementTree

import pandas as pd
import pytest

from helpers import random_frame
from surprise_ext import KNNWithMeans
from surprise_ext.evaluation import compare, paired_test

FORMULA = """
from surprise_ext import formula

@formula(symmetric=True)
def my_jaccard(pair):
    return pair.common / (pair.i.count + pair.j.count - pair.common)
"""


@pytest.mark.parametrize("command", ["compare --folds 2 --jobs 2", "sparsity --sparsities 0"])
def test_a_formula_from_a_file(run, tmp_path, command):
    (tmp_path / "mine.py").write_text(FORMULA)
    assert run(f"{command} r.csv --measures mine.py:my_jaccard,jaccard -k 9 --output o.csv")[0] == 0
    rmse = pd.read_csv("o.csv", index_col="algorithm").rmse
    assert rmse["my_jaccard"] == pytest.approx(rmse["jaccard"])


def test_curves_over_k_with_a_paired_test(run, data):
    flags = "--ks 2,9 --folds 2 --against msd --plot k.svg --output o.csv"
    status, out, _ = run(f"compare r.csv --measures msd,jaccard {flags}")
    algos = {name: KNNWithMeans(sim_options={"name": name}) for name in ("msd", "jaccard")}
    tests = paired_test(
        compare(algos, data, 2, random_state=0, ks=[2, 9], by="user"), "rmse", "msd"
    )
    table = pd.read_csv("o.csv")
    assert status == 0
    assert table.k.tolist() == [2, 9, 2, 9]
    assert "p_value" in out
    assert table.p_value[2:].tolist() == pytest.approx(tests.p_value.tolist())
    assert ElementTree.parse("k.svg").getroot().tag.endswith("svg")


def test_tables_for_a_thesis(run, tmp_path):
    for name in ("o.tex", "o.md"):
        out = run(f"compare r.csv --measures ratio_sparse --folds 2 --output {name}")[1]
    rmse = out.splitlines()[1].split()[1]
    tex, markdown = ((tmp_path / name).read_text().splitlines() for name in ("o.tex", "o.md"))
    assert tex[0].startswith(r"\begin{tabular}{lr")
    assert tex[-1] == r"\end{tabular}"
    assert tex[4].startswith(rf"ratio\_sparse & {rmse} & ")
    assert markdown[2].startswith(f"| ratio_sparse | {rmse} |")


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        (lambda frame: frame.drop(columns="rating"), "--split time"),
        (lambda frame: frame.assign(rating=4**frame.rating), "--split last"),
        (lambda frame: frame, "--threshold None --folds 2"),
    ],
    ids=["clicks", "counts", "asked"],
)
def test_data_without_ratings_is_judged_by_lists_alone(run, change, flags):
    change(random_frame(60, 40, 0.3)).to_csv("f.csv", index=False)
    header, *rows = (line.split() for line in run(f"compare f.csv {flags}")[1].splitlines())
    assert "top_ndcg" in header
    assert {"rmse", "precision"}.isdisjoint(header)
    assert [row[0] for row in rows[-3:]] == ["KNNRidge", "most_popular", "lately_popular"]


def test_the_default_rows_end_with_the_blend(run):
    assert run("compare r.csv --folds 2")[1].splitlines()[-1].startswith("KNNBlend")


def test_a_plot_has_a_panel_for_each_data_set(run, tmp_path):
    random_frame(30, 20, 0.4).to_csv("other.csv", index=False)
    status = run("compare r.csv other.csv --measures msd --ks 2,9 --folds 2 --plot k.svg")[0]
    picture = (tmp_path / "k.svg").read_text()
    assert status == 0
    assert picture.count('id="axes_') == 2
    assert "other.csv" in picture
