import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout import InputError, compare_runs
from heldout.stats.bounded import bounded_test
from heldout.versions import measures
from tests.cli.checks import assert_one_error
from tests.cli.conftest import folder, run  # noqa: F401

# Written by promptfoo 0.121.20, lm-evaluation-harness 0.4.13 and Inspect 0.3.299 with their stand-in models.
FIXTURES = Path(__file__).parent / "fixtures"


def trials(skill, tasks=80, repeats=3, seed=0):
    ease = np.random.default_rng(99).normal(size=tasks).repeat(repeats)
    passed = np.random.default_rng(seed).normal(size=ease.size) < ease + skill
    return pd.DataFrame({"task_id": np.arange(tasks).repeat(repeats), "success": passed})


def test_figures_equal_the_obvious_ones_with_uneven_trials():
    old, new = trials(0, repeats=4).iloc[:-1], trials(1, seed=1).iloc[6:]
    old, new = old.assign(cost=0.01 * old["task_id"]), new.assign(cost=0.5)
    result = compare_runs({"old": old, "new": new})
    a, b = (frame.groupby("task_id")["success"].mean().loc[2:] for frame in (new, old))
    assert (result.ci("old").estimate, result.ci("old").n) == (pytest.approx(b.mean()), 78)
    expected = heldout.paired_bootstrap(a, b, method="bounded")
    assert result.compare("new", "old").as_row() == pytest.approx(expected.as_row())
    assert result.compare("old", "new").low == -result.compare("new", "old").high
    assert result.wins("new", "old") == ((a > b).sum(), (a < b).sum(), (a == b).sum())
    pairs = old.groupby("task_id")["success"].agg(
        lambda s: np.mean([all(c) for c in itertools.combinations(s, 2)])
    )
    assert result.ci("old", "pass^2").estimate == pytest.approx(pairs.loc[2:].astype(float).mean())
    assert result.compare("new", "old", "cost").estimate == pytest.approx(0.5 - 0.405)
    assert result.unpaired() == {"old": ["0", "1"], "new": []}


def test_the_order_of_rows_and_the_way_of_saving_change_nothing(tmp_path):
    old, new = trials(0), trials(0.3, seed=1)
    old.sample(frac=1, random_state=0).to_csv(tmp_path / "old.csv", sep=";", index=False)
    with (tmp_path / "old.csv").open("a") as file:
        file.write("Total;\n")
    spelled = new.assign(success=np.where(new["success"], "PASS", "Fail"), task_id=new["task_id"].astype(str))
    spelled.to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    expected = compare_runs({"old": old, "new": new}).summary()
    assert compare_runs([tmp_path / "old.csv", tmp_path / "new.jsonl"]).summary().equals(expected)
    assert (
        compare_runs(pd.concat([old.assign(model="old"), new.assign(model="new")])).summary().equals(expected)
    )


@pytest.mark.parametrize(
    ("skill", "options", "start"),
    [
        (1, {}, "Switch to new"),
        (-1, {}, "Keep old: it does better"),
        (0, {}, "Keep old for now"),
        (0, {"margin": 0.2}, "You can switch to new"),
        (-1, {"lower_is_better": True}, "Switch to new"),
        (1, {"lower_is_better": True}, "Keep old: it does better"),
    ],
)
def test_the_first_line_says_what_to_do(skill, options, start):
    assert (
        compare_runs({"old": trials(0), "new": trials(skill, seed=1)}, **options)
        .verdict()[0]
        .startswith(start)
    )


def test_repeats_of_a_few_tasks_prove_nothing():
    old, new = (pd.DataFrame({"task": [1, 2, 3] * 500, "score": score}) for score in (0, 1))
    assert not compare_runs({"old": old, "new": new}).compare("new", "old").excludes_zero


def test_the_tasks_said_to_be_needed_do_settle_it():
    old, new = (pd.DataFrame({"task": range(40), "score": [1] * n + [0] * (40 - n)}) for n in (20, 26))
    new.loc[:3, "score"] = 0
    total = 40 + compare_runs({"old": old, "new": new}).more_tasks("new", "old")
    rng, gains = np.random.default_rng(0), (new["score"] - old["score"]).to_numpy()
    samples = (rng.choice(gains, total) for _ in range(200))
    power = np.mean([heldout.bootstrap_ci(each, method="bounded").low > 0 for each in samples])
    assert 0.72 < power < 0.92


def test_a_version_that_skips_its_failures_is_not_believed():
    old = trials(0, tasks=400, repeats=1)
    new = trials(0, tasks=400, repeats=1, seed=1)
    for partial in (new[new["success"]], new.assign(success=np.where(new["success"], 1, np.nan))):
        result = compare_runs({"old": old, "new": partial})
        assert result.verdict()[0].startswith("Do not act on this yet")
    assert not compare_runs({"old": old, "new": new.iloc[3:]}).findings[0].blocking


def test_a_saved_result_is_whole_and_quotes_no_address(tmp_path):
    runs = {name: trials(n / 2, seed=n).assign(cost=0.1 * n) for n, name in enumerate(["a", "b", "<i>c"])}
    result = compare_runs(
        {name: f.assign(task_id=f["task_id"].map("u{}@example.org".format)) for name, f in runs.items()}
    )
    result.save(tmp_path / "result.json")
    heldout.write_report(result, tmp_path / "page.html")
    assert str(heldout.load(tmp_path / "result.json")) == str(result)
    assert result.ci("a").n == 80
    assert not any("example.org" in path.read_text() for path in tmp_path.iterdir())
    assert "<i>c" not in (tmp_path / "page.html").read_text()


def test_a_result_of_release_0_3_opens_with_the_findings_that_it_stored(monkeypatch):
    monkeypatch.setattr("heldout.versions.result.missing_results", lambda *_: pytest.fail("Found anew."))
    saved, result = (
        json.loads((FIXTURES / "result-v3.json").read_text()),
        heldout.load(FIXTURES / "result-v3.json"),
    )
    assert [finding.code for finding in result.findings] == ["missing-results"]
    assert json.loads(result.to_json()) == saved


def test_a_score_too_large_to_add_up_is_refused():
    with pytest.raises(InputError, match="of new is infinite, or beyond"):
        compare_runs({"old": [{"task": 1, "score": 1}], "new": [{"task": 1, "score": 1e308}]})


def test_a_version_misspelt_on_one_row_is_named():
    frame = pd.concat([trials(0).assign(version="old"), trials(1).assign(version="new")], ignore_index=True)
    frame.loc[0, "version"] = "OLD"
    with pytest.raises(InputError, match=r"'OLD' has only 1 of the 80 tasks.*another spelling"):
        compare_runs(frame)


def test_large_costs_are_written_out():
    result = compare_runs({"old": trials(0).assign(cost=1500), "new": trials(1).assign(cost=3000)})
    assert "A trial costs 3,000, against 1,500: +1,500 (" in str(result)


def test_in_logs_a_cost_of_zero_is_unknown_and_only_lost_records_are_noted(tmp_path):
    for name, cost in (("old", 0.5), ("new", 0.0)):
        runs = [
            {"task_id": n, "messages": [("user", f"Job {n}")], "success": True, "cost": cost}
            for n in range(4)
        ]
        (tmp_path / name).mkdir()
        (tmp_path / name / "LICENSE").write_text("Free")
        (tmp_path / name / "runs.jsonl").write_text(
            "\n".join(map(json.dumps, runs)) + "\n{" * (name == "old")
        )
    notes = compare_runs([tmp_path / "old", tmp_path / "new"]).verdict().notes
    assert notes[1] == "No cost is logged for new."
    assert (
        len(notes) == 3 and "1 record(s) could not be read" in notes[2] and "runs.jsonl, line 5" in notes[2]
    )


def test_each_interval_is_drawn_once(monkeypatch):
    calls = []
    monkeypatch.setattr(measures, "bounded_test", lambda *given: calls.append(1) or bounded_test(*given))
    result = compare_runs({"old": trials(0, repeats=1), "new": trials(1, repeats=1)})
    str(result), result.comparisons()
    assert len(calls) == 3  # each mean, and their difference


def test_promptfoo_gives_a_version_for_each_prompt_and_repeats_are_trials(tmp_path):
    document = json.loads((FIXTURES / "promptfoo.json").read_text())
    (tmp_path / "out.jsonl").write_text("\n".join(map(json.dumps, document["results"]["results"][::-1])))
    for source in (FIXTURES / "promptfoo.json", tmp_path / "out.jsonl"):
        result = compare_runs(source)
        assert result.versions == ("plain", "twice")
        assert (result.ci("plain").estimate, result.ci("twice", "pass^2").as_row()["n"]) == (1 / 3, 3)
    assert compare_runs(source, score="score").ci("plain").estimate == 0.5


def test_lm_eval_gives_the_means_of_its_own_summary(tmp_path):
    (summary,) = FIXTURES.glob("lm-eval/*/results_*.json")
    means = json.loads(summary.read_text())["results"]
    runs = {"file": summary, "folder": FIXTURES / "lm-eval"}
    both = (means["pick"]["acc,none"] + means["write_sum"]["exact_match,strict-match"]) / 2
    assert (compare_runs(runs).ci("file").estimate, compare_runs(runs).ci("folder").n) == (both, 8)
    flexible = "exact_match,flexible-extract"
    assert compare_runs(runs, score=flexible).ci("file").estimate == means["write_sum"][flexible]
    shutil.copy(summary, tmp_path)
    with pytest.raises(InputError, match="--log_samples"):
        compare_runs({"a": tmp_path, "b": summary})


def test_inspect_epochs_are_trials():
    result = compare_runs([FIXTURES / "inspect-old.eval", FIXTURES / "inspect-new.eval"])
    assert result.summary()["value"].tolist() == [0.25, 0.25, 0.75, 0.75]


def test_logs_pair_by_request_where_they_have_no_ids():
    def logs(solved, order):
        return [
            {"messages": [{"role": "user", "content": f"Job {'abcd'[n] * 9}"}], "success": n < solved}
            for n in order
        ]

    assert compare_runs({"old": logs(1, [0, 1, 2, 3]), "new": logs(2, [3, 2, 1, 0])}).wins("new", "old") == (
        1,
        0,
        3,
    )


def test_the_command_gates_the_new_version_only(run):  # noqa: F811
    trials(-1).to_csv("old.csv", index=False)
    trials(1, seed=1).to_csv("new.csv", index=False)
    done = run(
        "compare old.csv v2=new.csv --fail-under 0.5 --fail-under pass^3=0.3 --margin 0 --per-task t.csv"
    )
    assert (done.status, done.out[:12]) == (0, "Switch to v2")
    assert pd.read_csv("t.csv").shape == (80, 3)
    assert run("compare old.csv new.csv --fail-under success=0.9").status == 1
    assert run("compare new.csv old.csv --margin 0.05").status == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("name,score\na,1\n", "", "--task"),
        ("task,grade\n1,1\n", "", "--score"),
        ("task,score\nx,1\n", "", "No task has a score in every version"),
        ("task,score\n1,pass\n2,maybe\n", "", "line 3"),
        ("task,trial,score\n1,0,1\n1,0,0\n", "", "--by"),
        ("task,score\n1,1\n", "--report old.csv", "old.csv"),
        ("task,score\n1,1\n", "--margin -1", "margin must"),
    ],
)
def test_an_error_is_one_message(run, text, options, message):  # noqa: F811
    trials(0).to_csv("old.csv", index=False)
    Path("new.csv").write_text(text)
    assert_one_error(run(f"compare old.csv new.csv {options}"), message)


def suites(skill, column, seed=0):
    """Each suite numbers its tasks from 0."""
    frame = trials(skill, tasks=60, repeats=1, seed=seed)
    return frame.assign(task_id=[*range(50), *range(10)], **{column: ["bank"] * 50 + ["mail"] * 10})


def test_suites_that_reuse_task_ids_are_kept_apart():
    old, new = suites(0, "suite_name"), suites(1, "suite_name", 1)
    found = compare_runs({"old": old, "new": new}).ci("new")
    assert (found.estimate, found.n) == (pytest.approx(new["success"].mean()), 60)


def test_another_column_that_explains_repeats_is_named_with_advice_that_works(run):  # noqa: F811
    suites(0, "app").to_csv("old.csv", index=False)
    suites(1, "app", 1).to_csv("new.csv", index=False)
    assert "(--task app,task_id)" in run("compare old.csv new.csv").out
    assert "over the 60 tasks" in run("compare old.csv new.csv --task app,task_id").out


def test_a_table_may_have_a_column_for_each_version(run):  # noqa: F811
    a, b = trials(0, repeats=1)["success"], trials(1, repeats=1, seed=1)["success"]
    pd.DataFrame({"prompt": [f"Add {n}" for n in a.index], "v2": b, "v1": a}).to_csv("both.csv", index=False)
    assert_one_error(run("compare both.csv"), "a column for each version")
    first = run("compare both.csv --score v1,v2").out.splitlines()[0]
    assert first == f"Switch to v2: it does better than v1, {b.mean():.1%} against {a.mean():.1%}."


def test_the_current_version_does_not_depend_on_how_a_table_is_sorted(run):  # noqa: F811
    both = pd.concat([trials(-1).assign(version="new"), trials(1, seed=1).assign(version="old")])
    both.to_csv("named.csv", index=False)
    both.replace({"new": "alpha", "old": "beta"}).to_csv("other.csv", index=False)
    assert run("compare named.csv --margin 0.02").status == 1
    assert "--current" in run("compare other.csv").out
    assert run("compare other.csv --margin 0.02 --current beta").status == 1
    assert_one_error(run("compare other.csv --current gamma"), "beta")


def test_where_lower_is_better_a_pass_is_a_zero_and_seconds_are_no_percentages():
    runs = {"old": trials(0), "new": trials(1, seed=1)}
    errors = {name: frame.assign(success=~frame["success"]) for name, frame in runs.items()}
    flipped = compare_runs(errors, lower_is_better=True)
    assert flipped.ci("new", "pass^3") == compare_runs(runs).ci("new", "pass^3")
    assert "%" in flipped.verdict()[0]
    delays = {name: runs["old"].assign(score=delay) for name, delay in (("old", 0.75), ("new", 0.25))}
    assert compare_runs(delays, lower_is_better=True).verdict()[0].endswith("0.25 against 0.75.")


def test_a_lead_that_may_be_the_luck_of_many_versions_is_explained():
    old = pd.DataFrame({"task": range(100), "score": [1] * 50 + [0] * 50})
    runs = {"old": old}
    for name, lost in zip("abcdef", range(6, 12), strict=True):
        runs[name] = old.assign(score=[0] * lost + [1] * (67 - lost) + [0] * 33).sample(
            frac=1, random_state=0
        )
        runs[name]["task"] = runs[name]["task"].where(old["task"] < 50, 50 + (old["task"] + 9 * lost) % 50)
    result = compare_runs(runs)
    assert result.gain("a").low > 0
    assert result.verdict()[0].startswith("Keep old for now: a leads")
    assert "luck" in result.verdict()[0]


def test_a_cost_that_a_version_never_logged_has_no_row():
    result = compare_runs({"old": trials(0).assign(cost=0.5), "new": trials(0, seed=1)})
    assert "NaN" not in str(result)
    assert "No cost is logged for new." in str(result)


def test_an_outlier_in_a_third_version_does_not_blur_the_other_two():
    rng = np.random.default_rng(0)
    delays = {
        "old": rng.gamma(9, 2, 97),
        "new": rng.gamma(9, 0.5, 97),
        "stuck": np.append(rng.gamma(9, 2, 96), 5000),
    }
    runs = {
        name: pd.DataFrame({"task": range(97), "score": own, "cost": own}) for name, own in delays.items()
    }
    three, two = (compare_runs(dict(list(runs.items())[:n]), lower_is_better=True) for n in (3, 2))
    assert three.verdict()[0].startswith("Switch to new")
    for metric in ("score", "cost"):
        assert three.compare("new", "old", metric) == two.compare("new", "old", metric)
        assert three.ci("old", metric) == two.ci("old", metric)


def test_many_ties_stay_out_of_the_first_line_and_the_report_keeps_its_signs(tmp_path):
    runs = {"old": trials(2)} | {f"v{n}": trials(-1, seed=n) for n in range(6)}
    result = compare_runs(runs, lower_is_better=True)
    assert result.verdict()[0].endswith("other versions may be as good.")
    heldout.write_report(result, tmp_path / "page.html")
    assert f"Each rival minus {result.ranking.winner}" in (tmp_path / "page.html").read_text()
