"""train, --model, the filters, and output that is never lost."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from helpers import as_rows, random_frame
from surprise_ext import KNNBasic, KNNRidge, load_events, load_model
from surprise_ext.cli import _models, _output

COMMAND = [sys.executable, "-m", "surprise_ext"]
EVENTS = random_frame(60, 40, 0.3).drop(columns="rating")
on_posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits, links and signals")


@pytest.fixture
def model(run):
    EVENTS.to_csv("events.csv", index=False)
    assert run("train events.csv --output m")[0] == 0
    return load_model("m")


def test_train_validates_by_time_and_prints_the_quality_beside_most_popular(run):
    EVENTS.to_csv("events.csv", index=False)
    _, out, err = run("train events.csv --output m")
    rows = [row["algorithm"] for row in load_model("m").backtest_["lists"][0]["rows"]]
    assert rows == ["KNNRidge", "most_popular", "lately_popular"]
    assert "Best rule by hits" in out
    assert "top_ndcg" in out
    assert "last item" in out
    assert "half_life=" in err
    expected = KNNRidge(random_state=0).fit(load_events("events.csv"))
    assert load_model("m").best_params_ == expected.best_params_


@pytest.mark.parametrize("algo", _models.ALGOS)
def test_every_model_can_be_trained_and_used(run, algo):
    assert run(f"train r.csv --algo {algo} --output m")[0] == 0
    run("recommend --model m --all --output o.csv")
    saved = load_model("m")
    assert type(saved).__name__ == algo
    pd.testing.assert_frame_equal(pd.read_csv("o.csv"), saved.recommend_all())
    assert run("recommend --model m --user u1 --explain --score rating")[0] == 0
    assert run("similar --model m --item i1")[0] == 0


def test_the_filters_reach_the_model(run, model, tmp_path):
    stock = [f"i{n}" for n in range(20)]
    (tmp_path / "stock.txt").write_text("\ufeff" + "\r\n".join([*stock, "", "gone"]), "utf-8")
    (tmp_path / "never.txt").write_text('"i1"\n i2 \n')
    flags = "--model m --candidates stock.txt --exclude never.txt --output o.jsonl"
    filters = {"candidates": stock, "exclude": ["i1", "i2"]}
    for line, expected in [
        ("recommend --all --fill", model.recommend_all(fill=True, **filters)),
        ("recommend --all --include-seen", model.recommend_all(include_seen=True, **filters)),
        ("recommend --history i5,i3", model.recommend_for(["i5", "i3"], **filters)),
        ("recommend --user new --fill", model.recommend("new", fill=True, **filters)),
        ("similar --all -n 3", model.similar_all(3, **filters)),
        ("similar --item i4", model.similar("i4", **filters)),
    ]:
        status, _, err = run(f"{line} {flags}")
        assert status == 0
        assert "1 of 21 lines have an unknown item" in err
        written = pd.read_json("o.jsonl", lines=True)[expected.columns]
        pd.testing.assert_frame_equal(written, expected, check_dtype=False)


def test_a_model_with_numbers_as_ids_is_asked_in_text(run):
    frame = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7]})
    KNNBasic(sim_options={"name": "jaccard", "user_based": False}).fit(frame).save("m")
    assert run("recommend --model m --user 2")[1].split()[-3:] == ["8", "0.5000", "1"]


def test_users_without_a_list_are_counted(run, tmp_path):
    (tmp_path / "f.csv").write_text("a,p\na,q\nb,p\nc,r\n")
    assert "2 of 3 users get no list. --fill" in run("recommend f.csv --all")[2]
    assert "no list" not in run("recommend f.csv --all --fill")[2]


def test_the_command_says_what_it_read(run, tmp_path, terminal):
    (tmp_path / "f.csv").write_text("tea,ann,4\ntea,bob,2\njam,ann,1\n")
    err = run("recommend f.csv --all")[2]
    assert "3 ratings, 2 users, 2 items" in err
    assert "user 'tea'" in err
    assert "item 'ann'" in err


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("user,p,q\na,1,2\nb,3,99\n", "--layout wide --missing 99"),
        ("a p q\nb p\n", "--layout lists"),
        ("a,p\na,q\nb,p\nb,p\n", "--duplicates sum"),
        ("user,item,date\na,p,1/2/24\na,q,2/1/24\nb,p,1/1/24", "--time-format %d/%m/%y --fill"),
    ],
)
def test_each_argument_of_the_loader_has_its_flag(run, tmp_path, content, flags):
    (tmp_path / "f.csv").write_text(content)
    status, out, err = run(f"recommend f.csv --user b {flags}")
    assert status == 0
    assert out.splitlines()[1].startswith("q")
    assert "warning" not in err


def test_ids_are_never_changed(run, tmp_path):
    users = ["-11", "007", "=1+1", "x;=2+2"]
    (tmp_path / "f.tsv").write_text("".join(f"{u}\tp\n" for u in users) + "z\tp\nz\tq\n")
    for name in ("o.parquet", "o.jsonl"):
        run(f"recommend f.tsv --all --output {name}")
    assert pd.read_parquet("o.parquet").user.tolist() == users
    assert pd.read_json("o.jsonl", lines=True, dtype=False).user.tolist() == users
    users.remove("=1+1")
    (tmp_path / "f.tsv").write_text("".join(f"{u}\tp\n" for u in users) + "z\tp\nz\tq\n")
    run("recommend f.tsv --all --output o.csv")
    assert pd.read_csv("o.csv", dtype=str).user.tolist() == users
    assert '"x;=2+2"' in (tmp_path / "o.csv").read_text()
    status, _, err = run("recommend f.tsv --all --output o.sqlite")
    assert status == 1
    assert ".sqlite is not written" in err


@on_posix
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("recommend r.csv --all --output", "old.csv"),
        ("compare r.csv --measures msd --ks 1,2 --folds 2 --plot", "old.png"),
        ("train r.csv --force --output", "old.model"),
    ],
)
def test_a_full_disk_leaves_the_earlier_file(tmp_path, line, name):
    (tmp_path / name).write_text("last night")
    before = set(os.listdir())
    limited = ["sh", "-c", 'ulimit -f 4; exec "$@"', "sh", *COMMAND, *line.split(), name]
    done = subprocess.run(limited, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"Cannot write {name}" in done.stderr
    assert bool(done.stdout) == (name != "old.csv")  # figures are printed, and lists are not
    assert (tmp_path / name).read_text() == "last night"
    assert set(os.listdir()) == before


def test_ctrl_c_while_writing_leaves_the_earlier_file(run, tmp_path, monkeypatch):
    def interrupted(table, path):
        table.last.head(1).to_csv(path)
        raise KeyboardInterrupt

    monkeypatch.setattr(_output, "_write_csv", interrupted)
    (tmp_path / "o.csv").write_text("last night")
    before = set(os.listdir())
    status, out, _ = run("compare r.csv --measures msd --folds 2 --output o.csv")
    assert status == 130
    assert "rmse" in out
    assert (tmp_path / "o.csv").read_text() == "last night"
    assert set(os.listdir()) == before


@on_posix
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_input_is_not_overwritten_through_a_link(run, link):
    link("r.csv", "other.csv")
    status, _, err = run("recommend r.csv --all --output other.csv")
    assert status == 1
    assert "another file" in err


def test_a_builtin_set_is_not_overwritten(tmp_path):
    path = tmp_path / "ml-100k" / "ml-100k" / "u.data"
    path.parent.mkdir(parents=True)
    path.write_text("1\t7\t2\t0\n")
    env = {**os.environ, "SURPRISE_DATA_FOLDER": str(tmp_path)}
    line = [*COMMAND, "recommend", "ml-100k", "--all", "--output", path]
    assert b"another file" in subprocess.run(line, env=env, capture_output=True).stderr


@on_posix
def test_a_link_keeps_its_target_and_a_file_its_permissions(run, tmp_path):
    (tmp_path / "real.csv").touch(0o640)
    os.symlink("real.csv", "o.csv")
    run("recommend r.csv --all --output o.csv")
    assert os.path.islink("o.csv")
    assert os.stat("real.csv").st_mode & 0o777 == 0o640
    assert len(pd.read_csv("real.csv")) > 100


@on_posix
def test_output_to_a_pipe(run):
    line = "recommend r.csv --all --output"
    run(f"{line} o.csv")
    done = subprocess.run([*COMMAND, *line.split(), "/dev/stdout"], capture_output=True, text=True)
    assert [row.split(",") for row in done.stdout.splitlines()[1:]] == as_rows(
        pd.read_csv("o.csv", dtype=str)
    )


@on_posix
def test_ctrl_c_during_start_up_is_quiet(tmp_path):
    """This stand-in for Surprise is imported first, and is as slow as a real import may be."""
    (tmp_path / "surprise.py").write_text("import time; print(flush=True); time.sleep(60)")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*COMMAND, "measures"],
        **pipes,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b""
        assert process.returncode == 130


@pytest.mark.parametrize("line", ["compare {}", "compare r.csv --{}", "recommend r.csv --user {}"])
def test_control_characters_in_an_argument_are_spelled_out(run, terminal, line):
    *words, last = line.split()
    err = run(" ".join(words), last.format("a\x1b[2J\u202e\u2028b"))[2]
    assert err[:-1].isprintable()
    assert "\\u202e" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train r.csv", "--output"),
        ("train r.csv --output r.csv", "another file"),
        ("train r.csv --output m --split time", "times"),
        ("train r.csv --output m --measure jaccard", "picks its own"),
        ("recommend --model r.csv --all", "is no model file"),
        ("recommend r.csv --model m --all", "Leave out DATA"),
        ("recommend --model m --all --output m", "another file"),
        ("recommend r.csv --all --candidates few.csv", "No column holds"),
        ("compare r.csv --ks 1 --plot nowhere/p.png", "folder that exists"),
        ("compare r.csv --plot p.png", "--ks"),
        ("compare r.csv --measures msd,cosine --against jaccard", "--against"),
        ("compare r.csv --measures none.py:mine", "none.py"),
    ],
)
def test_a_mistake_shows_before_the_work(run, line, cause):
    status, out, err = run(line)
    assert status != 0
    assert out == ""
    assert err.count("\n") == 1
    assert cause in err
