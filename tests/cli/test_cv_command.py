import json
from pathlib import Path

import pandas as pd
import pytest

import heldout
from heldout.results.result import Result
from tests.cli.checks import assert_one_error, values
from tests.crossval.tables import requests


def test_cv_puts_the_verdict_first_and_keeps_the_head(run, folder):
    done = run("cv table.csv --seeds 0 --known hint --save head.json --report page.html")
    assert done.status == 0
    assert done.out.startswith("Use head: ")
    assert "features 'hint'" in done.out
    table = heldout.read_table("table.csv")
    assert len(heldout.TabAgent.load("head.json").score(table.drop_labels())) == 120
    assert "head beats the baseline" in (folder / "page.html").read_text("utf-8")


def test_cv_gives_the_librarys_numbers(run, folder):
    (folder / "folds.json").write_text(json.dumps({task: task % 2 for task in range(40)}))
    done = run("cv table.csv --model mine:ByHint --metric MRR --seeds 3,4 --folds folds.json --json")
    import mine

    folds = {task: task % 2 for task in range(40)}
    expected = heldout.cross_validate(
        mine.ByHint(), heldout.read_table("table.csv"), folds=folds, seeds=[3, 4]
    )
    assert values(done)["mine:ByHint", "mrr"] == expected.ci("mrr").estimate
    assert Result.from_json(done.out).folds == folds


def test_cv_exports_agree_with_each_other(run):
    run("cv table.csv --model mine.py:ByHint --seeds 0 --summary s.parquet --per-task t.csv --scores r.tsv")
    summary, tasks, rows = pd.read_parquet("s.parquet"), pd.read_csv("t.csv"), pd.read_csv("r.tsv", sep="\t")
    best = rows.loc[rows.groupby("task")["mine.py:ByHint seed 0"].idxmax()]
    assert best["label"].tolist() == tasks.sort_values("task")["mine.py:ByHint p@r"].tolist()
    assert best["label"].mean() == pytest.approx(summary["value"][0])
    assert set(rows["tool"]) == {"'=a", "[red]b", "c"}


def test_fail_under_uses_the_lower_bound(run):
    line = "cv table.csv --model mine:ByHint --metric mrr --known hint --json"
    row = json.loads(run(line).out)["summary"][0]
    assert run(f"{line} --fail-under mrr={row['ci_low'] - 0.001}").status == 0
    failed = run(f"{line} --fail-under mrr={row['ci_low'] + 0.001}")
    assert row["ci_low"] + 0.001 < row["value"]
    assert (failed.status, json.loads(failed.out)["summary"][0]) == (1, row)


def test_fail_under_fails_when_a_column_gives_the_label_away(run):
    failed = run("cv table.csv --model mine:ByHint --fail-under p@r=0.1")
    assert failed.status == 1 and "see column-predicts-label" in failed.err
    assert run("cv table.csv --model mine:ByHint").status == 0


def test_the_saved_router_has_the_target_of_the_verdict(run):
    requests(120).df.drop(columns="cost").rename(columns={"won": "reward"}).to_csv("tries.csv", index=False)
    prices = "--price large=10 --price medium=3 --price small=1"
    done = run(f"cv tries.csv {prices} --budget 2 --seeds 0 --n-splits 2 --save router.json --json")
    board = Result.from_json(done.out)
    assert str(board["head"].routing(budget=2)) in board.verdict().recommendation
    assert heldout.load("router.json").router.budget == 2
    floor = f"cv tries.csv {prices} --model mine:ByHint --seeds 0 --fail-under route@1=0.75"
    assert (run(f"{floor} --budget 10").status, run(f"{floor} --budget 1.1").status) == (0, 1)
    assert_one_error(run(f"cv tries.csv {prices} --budget 0.5 --model mine:First"), "cheapest arm")


def test_a_number_of_folds_points_to_its_option(run):
    assert "--n-splits 3" in run("cv table.csv --folds 3").err


def test_a_data_set_is_split_as_the_library_splits_it(run):
    name = "generated/tool-choice"
    done = run(f"cv {name} --model mine:First --seeds 0 --json")
    assert Result.from_json(done.out).folds == heldout.datasets.folds(name)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cv nothing.csv", "no file or data set 'nothing.csv'"),
        ("cv adbench/cardio", "heldout stream adbench/cardio"),
        ("cv banking77/intent", "--download"),
        ("cv generated/tool-choice --label x", "--label can be used only with a file"),
        ("cv table.csv --model hed", "Did you mean 'head'"),
        ("cv table.csv --model yours:Model", "No module named 'yours'"),
        ("cv table.csv --model mine:ByHnt", "Did you mean 'ByHint'"),
        ("cv table.csv --model mine:Broken", "mine.py, line"),
        ("cv table.csv --model mine:Quitter", "SystemExit(0)"),
        ("cv table.csv --model mine:ByHint --save h", "--save keeps a built-in head"),
        ("cv table.csv --fail-under p@r", "METRIC=X"),
        ("cv table.csv --fail-under precision=0.5", "precision@"),
        ("cv table.csv --model mine.py:ByHint --report mine.py", "mine.py"),
        ("cv table.csv --known hnt", "hint"),
        ("cv table.csv --price a", "ARM=X"),
        ("cv table.csv --price a=1", "arms of a policy"),
        ("cv table.csv --budget 1", "need costs"),
        ("cv table.csv --budget 1 --quality 1", "not both"),
        ("cv table.csv --seeds one", "whole numbers"),
        ("cv table.csv --scores table.csv", "already an input"),
        ("cv table.csv --report no/such/page.html", "existing folder"),
    ],
)
def test_an_error_is_one_message(run, line, message):
    assert_one_error(run(f"{line} --json"), message)


def test_a_failed_floor_replaces_no_head(run):
    Path("head.json").write_text("in use")
    line = "cv table.csv --seeds 0 --n-splits 2 --known hint --save head.json --report page.html"
    done = run(f"{line} --fail-under p@r=0.999")
    assert done.status == 1 and "head.json was not written" in done.err
    assert Path("head.json").read_text() == "in use" and Path("page.html").exists()
    assert run(f"{line} --fail-under p@r=0.01").status == 0 and heldout.load("head.json")
