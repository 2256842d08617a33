"""What the plots draw, and maths in labels."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import surprise
from matplotlib.figure import Figure
from scipy.stats import uniform

from helpers import random_frame
from surprise_ext import BaselineOnly, Dataset, KNNBasic, Reader, formula
from surprise_ext.evaluation import (
    compare,
    paired_test,
    plot_differences,
    plot_sweep,
    results_table,
    study,
)
from surprise_ext.model_selection import GridSearchCV, KFold, RandomizedSearchCV

FRAME = random_frame(40, 25, 0.3)
ALGOS = {"knn": KNNBasic(verbose=False), "base": BaselineOnly()}
MATHS = r"$\alpha_1$=1 & \$5"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts(artists):
    return [text.get_text() for text in artists]


def legend_of(ax):
    return texts(ax.get_legend().get_texts())


def over_k(labels):
    rows = [(label, k, place + 1 / k) for place, label in enumerate(labels) for k in (5, 10)]
    return pd.DataFrame(rows, columns=["algorithm", "k", "mae"])


@formula(symmetric=True)
def powered(pair, power=1.0):
    return pair.common**power


@pytest.fixture(scope="module")
def results():
    options = {"name": [powered], "power": [1, 2, 4], "user_based": [True, False]}
    grid = {"k": [2, 5], "sim_options": options, "verbose": [False]}
    search = GridSearchCV(KNNBasic, grid, ["rmse", "ndcg@5"], cv=KFold(2, random_state=0))
    search.fit(FRAME)
    return search.cv_results


def scores_of(results, metric, power, **fixed):
    settings = [{"k": one["k"], **one["sim_options"]} for one in results["params"]]
    return [
        score
        for setting, score in zip(settings, results[f"mean_test_{metric}"], strict=True)
        if (fixed | {"power": power}).items() <= setting.items()
    ]


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
@pytest.mark.parametrize("over", [None, "power", "sim_options.power"])
def test_a_search_has_a_curve_for_each_other_setting(results, form, over):
    ax = plot_sweep(form(results), over=over)
    curves = dict(zip(legend_of(ax), ax.lines, strict=True))
    expected = [[p, *scores_of(results, "rmse", p, k=5, user_based=False)] for p in (1, 2, 4)]
    assert len(curves) == 4
    assert curves["k=5, user_based=False"].get_xydata().tolist() == expected
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("power", "RMSE")


@pytest.mark.parametrize(("metric", "best"), [("rmse", min), ("ndcg@5", max)])
def test_parameters_without_a_curve_are_at_their_best(results, metric, best):
    ax = plot_sweep(results, metric, over="power", by="k")
    expected = [best(scores_of(results, metric, power, k=2)) for power in (1, 2, 4)]
    assert legend_of(ax) == ["k=2, best user_based", "k=5, best user_based"]
    assert ax.lines[0].get_ydata().tolist() == expected


@pytest.mark.parametrize(
    ("over", "ticks"), [("name", ["powered"]), ("user_based", ["True", "False"])]
)
def test_values_that_are_no_numbers_are_named(results, over, ticks):
    assert texts(plot_sweep(results, over=over).get_xticklabels()) == ticks


@formula(symmetric=True)
def soft(pair, alpha=1.0, lam=0.0):
    return lam + pair.common**alpha


@pytest.fixture(scope="module")
def mixed():
    options = {"name": [soft, "jaccard"], "alpha": [0.1, 0.5, 1, 2, 10], "lam": [0, 0.5]}
    search = GridSearchCV(KNNBasic, {"k": [2, 5], "sim_options": options}, cv=KFold(2, 0))
    search.fit(FRAME)
    return search.cv_results


def test_a_measure_without_the_parameter_is_one_level_line(mixed):
    ax = plot_sweep(mixed, "rmse", over="alpha")
    score = mixed["mean_test_rmse"][10]
    assert legend_of(ax)[:3] == ["k=2, soft, lam=0", "k=2, soft, lam=0.5", "k=2, jaccard"]
    assert len(ax.lines) == 6
    assert ax.lines[2].get_xydata().tolist() == [[alpha, score] for alpha in (0.1, 0.5, 1, 2, 10)]
    assert ax.lines[2].get_linestyle() != "None"


@pytest.mark.parametrize(
    ("over", "by", "labels"),
    [
        ("alpha", "name", ["soft, best k and lam", "jaccard, best k"]),
        ("k", None, ["soft, best alpha and lam", "jaccard"]),
        ("k", "lam", ["lam=0, best alpha", "lam=0.5, best alpha", "no lam"]),
    ],
)
def test_a_curve_names_only_the_parameters_of_its_measure(mixed, over, by, labels):
    assert legend_of(plot_sweep(mixed, "rmse", over=over, by=by)) == labels


def test_random_draws_are_not_joined():
    choices = {"n_factors": [1, 2, 3], "reg_all": uniform(0, 1), "n_epochs": [2]}
    search = RandomizedSearchCV(surprise.SVD, choices, 5, cv=2, random_state=0)
    search.fit(FRAME)
    (dots,) = plot_sweep(search.cv_results, over="reg_all").lines
    assert dots.get_linestyle() == "None"
    assert sorted(dots.get_ydata()) == sorted(search.cv_results["mean_test_mae"])


def test_the_results_of_surprises_own_search():
    grid = {"bsl_options": {"reg_u": [1, 10]}, "verbose": [False]}
    search = surprise.model_selection.GridSearchCV(surprise.BaselineOnly, grid, cv=2)
    search.fit(Dataset.load_from_df(FRAME.iloc[:, :3], Reader()))
    (line,) = plot_sweep(search.cv_results).lines
    assert line.get_ydata().tolist() == search.cv_results["mean_test_mae"].tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"over": "powr"}, "Did you mean 'power'"),
        ({"metric": "mae"}, "'rmse'"),
        ({"over": "k", "by": "k"}, "by='k'"),
        ({"ax": [1, 2]}, "1 panel"),
    ],
)
def test_a_bad_argument_is_named(results, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot_sweep(results, **arguments)


@pytest.mark.parametrize("unit", ["user", "item"])
def test_error_over_the_number_of_ratings(unit):
    counts = np.repeat([0, 1, 3, 5, 40], [10, 4, 6, 10, 2])
    rows = pd.DataFrame({"algorithm": "a", unit: range(32), "train_ratings": counts, "fold": 0})
    rows["mae"] = counts * 1.0
    again = rows[rows.train_ratings == 40].assign(fold=1)  # two folds give no more weight
    ax = plot_sweep(pd.concat([rows, again]))
    assert texts(ax.get_xticklabels()) == ["0", "1\u20133", "4\u201340"]
    assert ax.lines[0].get_ydata() == pytest.approx([0, 22 / 10, 130 / 12])


def test_rows_by_user_with_ks_go_over_either():
    rows = compare(ALGOS, FRAME, 2, ks=[2, 8], by="user")
    assert plot_sweep(rows).get_xlabel() == "Neighbours (k)"
    assert legend_of(plot_sweep(rows, over="train_ratings")) == ["knn, k=2", "knn, k=8", "base"]


def test_each_data_set_has_a_panel_and_each_algorithm_one_look():
    parts = [over_k("ab").assign(dataset="one"), over_k("b").assign(dataset="two")]
    left, right = plot_sweep(pd.concat(parts))
    assert [left.get_title(), right.get_title()] == ["one", "two"]
    assert right.lines[0].get_ydata().tolist() == [0.2, 0.1]
    assert right.lines[0].get_color() == left.lines[1].get_color()
    assert texts(left.figure.legends[0].get_texts()) == ["a", "b"]


@pytest.mark.parametrize("own_axes", [False, True])
def test_twelve_curves_differ_without_colour_and_are_not_covered(own_axes):
    labels = [f"algorithm number {number}" for number in range(12)]
    ax = plot_sweep(over_k(labels), ax=Figure().subplots() if own_axes else None)
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert len({line.get_color() for line in ax.lines}) == 12
    assert len({(line.get_marker(), line.get_mfc() == "white") for line in ax.lines}) == 12
    assert legend.x0 >= ax.get_window_extent().x1
    assert legend.x1 <= ax.figure.bbox.x1


def test_differences_are_drawn_with_their_intervals():
    tests = pd.DataFrame({"algorithm": ["a", "b"], "difference": [-2, 1], "p_value": [1e-4, 0.2]})
    ax = plot_differences(tests.assign(low=[-3, -1], high=[-1, 3]))
    _, first, second = ax.lines
    intervals = [segment.tolist() for segment in ax.collections[0].get_segments()]
    assert intervals == [[[-3, 0], [-1, 0]], [[-1, 1], [3, 1]]]
    assert first.get_xydata().tolist() == [[-2, 0]]
    assert [dot.get_mfc() == "white" for dot in (first, second)] == [False, True]
    assert texts(ax.get_yticklabels()) == ["a", "b"]
    assert texts(ax.texts) == ["p < 0.001", "p = 0.200"]


def test_differences_of_a_study():
    rows = study(ALGOS, {"all": FRAME, "some": FRAME[::2]}, 2, ks=[2, 8], by="user")
    top, bottom = plot_differences(paired_test(rows, "mae", "base"))
    assert [top.get_title(), bottom.get_title()] == ["all", "some"]
    assert texts(top.get_yticklabels()) == ["knn, k=2", "knn, k=8"]
    assert bottom.get_xlabel().startswith("MAE per user minus that of base;")
    with pytest.raises(ValueError, match="result of paired_test"):
        plot_differences(rows)


def test_differences_over_folds_say_which_k():
    tests = paired_test(compare(ALGOS, FRAME, 2, ks=[2, 8], by="fold"), "mae", "knn")
    assert plot_differences(tests).get_xlabel().startswith("MAE minus that of knn at the same k;")


def labelled_rows(label):
    rows = [(name, fold) for name in (label, label + "2") for fold in range(3)]
    frame = pd.DataFrame(rows, columns=["algorithm", "fold"])
    return frame.assign(mae=[1, 2, 3, 3, 3, 5], dataset=label, k=5, seed=frame.fold)


def test_labels_stay_text_everywhere_in_a_plot():
    label = r"_$\nope$"  # as maths, it could not be drawn
    rows = labelled_rows(label)
    results = {"params": [{}], "param_name": [label], "mean_test_mae": [1.0]}
    tests = paired_test(rows, "mae", label)
    for ax in (plot_sweep(rows), plot_sweep(results), plot_differences(tests)):
        file = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(file, format="svg")
        assert f">{label}" in file.getvalue()


def test_maths_that_matplotlib_lacks_is_refused_at_once():
    label = r"$\nope 2$"
    rows = labelled_rows(label)
    with pytest.raises(ValueError, match=r"label '\$\\nope 2\$.*Matplotlib's subset"):
        plot_sweep(rows, maths=True)
    with pytest.raises(ValueError, match=r"label '\$\\nope 2\$.*Matplotlib's subset"):
        plot_differences(paired_test(rows, "mae", label), maths=True)


def test_maths_in_a_plot():
    curves = plot_sweep(labelled_rows(MATHS), maths=True)
    tests = plot_differences(paired_test(labelled_rows(MATHS), "mae", MATHS), maths=True)
    for text in (curves.get_legend().get_texts()[0], curves.title, *tests.get_yticklabels()):
        assert text.get_parse_math()
        assert text.get_text().startswith(MATHS)


@pytest.mark.parametrize(
    ("label", "format", "maths", "expected"),
    [
        (MATHS, "latex", True, r"$\alpha_1$=1 \& \$5"),
        (r"$\alpha$=1", "latex", False, r"\$\textbackslash{}alpha\$=1"),
        ("a_b costs $5", "latex", True, r"a\_b costs \$5"),
        ("$λx=5%$", "latex", True, r"$\lambda x=5\%$"),
        ("$|r_i|$ *", "markdown", True, r"$\vert{}r_i\vert{}$ \*"),
    ],
)
def test_maths_in_a_table(label, format, maths, expected):
    table = results_table(labelled_rows(label), "mae", label, format, maths=maths)
    assert table.count(expected) == 4  # two rows, the data set and the key to the stars
