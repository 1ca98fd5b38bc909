import itertools
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import heldout
from benchmarks.agent_logs import CORPORA, split
from benchmarks.suites.live_agent import corpus_rows
from heldout import TabSchemaConfig, load, onboard, read_logs
from heldout.agents.discovery.decisions import Decisions
from heldout.agents.discovery.featurizer import Featurizer
from heldout.agents.discovery.sandbox import NoSandbox
from heldout.agents.onboarding.pipeline import Pipeline
from heldout.base import codec
from heldout.base.errors import InputError
from heldout.base.storage import checksum
from heldout.results.result import Result
from tests.discovery import shop

QUICK = {"n_splits": 3, "n_analyze": 4}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "head-v1.json"
REFUND, ESCALATE = (
    next(record for record in map(shop.record, range(500, 520)) if f"now {name}" in str(record))["messages"][
        :3
    ]
    for name in ("refund", "escalate")
)


@pytest.fixture(scope="module")
def head():
    return onboard(shop.records(60), llm_cost_per_call=0.01, quality=0.8, **QUICK)


@pytest.fixture(scope="module")
def clever(tmp_path_factory):
    llm = shop.ScriptedLLM(owed=shop.USEFUL)
    return onboard(shop.records(60), llm=llm, run_dir=tmp_path_factory.mktemp("run"), **QUICK)


@pytest.fixture(scope="module")
def saved(clever, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "head.json"
    clever.save(path)
    return path


def test_the_report_is_the_in_fold_estimate_beside_the_baselines(head):
    result = heldout.cross_validate_discovery(shop.records(60), "NextToolCall", n_splits=3, search=False)
    assert head.report.result.oof.equals(result.oof) and head.report.ci() == result.ci("p@r")
    assert "beats the baseline" in str(head.report) and "No LLM was used" in str(head.report)
    assert {"head", "most popular", "chance"} <= set(head.report.overview().index.get_level_values(0))
    assert str(Result.from_json(head.report.to_json())) == str(head.report)


@pytest.mark.parametrize("name", ["head", "clever"])
def test_decide_gives_the_scores_of_the_training_code(request, name):
    head, records = request.getfixturevalue(name), shop.records(60)
    decisions = Decisions(read_logs(records), "NextToolCall", "ranking")
    featurizer = Featurizer(decisions, {number: item.chosen for number, item in enumerate(decisions.items)})
    for number in range(12):
        frame = featurizer.frame([number], head.report.discovery.kept, NoSandbox(), labelled=False)
        choice = head.decide(records[number // 2]["messages"][: 1 + 2 * (number % 2)], shop.TOOLS[::-1], k=9)
        expected = dict(zip(frame["candidate"], head.agent.score(frame), strict=True))
        assert dict(zip(choice.candidates, choice.scores, strict=True)) == pytest.approx(expected, abs=1e-6)


def test_workers_give_the_same_scores(head):
    assert onboard(shop.records(60), n_jobs=2, **QUICK).report.result.oof.equals(head.report.result.oof)


def test_a_checkpoint_keeps_the_folds_of_these_logs_only(tmp_path, monkeypatch):
    first = onboard(shop.records(12), checkpoint=tmp_path, **QUICK)
    monkeypatch.setattr(Pipeline, "score", lambda *_: pytest.fail("A finished fold was repeated."))
    assert onboard(shop.records(12), checkpoint=tmp_path, **QUICK).report.result.oof.equals(
        first.report.result.oof
    )
    other = shop.records(12)
    other[0]["messages"][1]["tool_calls"][0]["function"]["arguments"] = "{}"
    with pytest.raises(InputError, match="another run"):
        onboard(other, checkpoint=tmp_path, **QUICK)
    with pytest.raises(InputError, match="run_dir"):
        onboard(other, llm=shop.ScriptedLLM(), checkpoint=tmp_path)


def test_decide_uses_the_operating_points(head):
    first, coin_toss = head.decide(REFUND[:1]), head.decide(REFUND)
    assert (first.candidates[0], first.defer, coin_toss.defer) == ("look_up", False, True)
    assert len(coin_toss.candidates) == head.report.shortlist.k < len(shop.TOOLS)
    assert set(coin_toss.candidates[:2]) == {"refund", "escalate"}
    assert "cannot know when the agent replies" in str(head.report)


def test_decide_takes_names_new_tools_and_plain_text(head):
    assert head.decide(REFUND, [tool["name"] for tool in shop.TOOLS]) == head.decide(REFUND, shop.TOOLS)
    assert head.decide("Where is it?", ["brand_new", "look_up"], k=5).candidates == ["look_up", "brand_new"]
    assert head.decide([]).candidates
    for bad in ({"tools": []}, {"k": 0}):
        with pytest.raises(InputError):
            head.decide(REFUND, **bad)


@pytest.mark.parametrize(("kind", "size"), [("ranking", 2), ("multilabel", 2), ("single", 1)])
def test_a_shortlist_head_of_each_kind(kind, size):
    records = [shop.record(n, last=None if n % 3 == 0 else "refund") for n in range(45)]
    head = onboard(records, "ToolShortlist", kind=kind, **QUICK)
    messages = shop.record(900)["messages"]
    assert head.decide(messages[:1]).candidates in (
        ["look_up", "track_parcel"][:size],
        ["track_parcel", "look_up"],
    )
    assert head.decide(messages) == head.decide(messages[:1])
    assert ("shortlist holds every tool of the run" in str(head.report)) == (kind == "ranking")


def test_a_saved_head_decides_alike_and_quotes_no_message(clever, saved):
    loaded = load(saved)
    assert [loaded.decide(messages).candidates[0] for messages in (REFUND, ESCALATE)] == [
        "refund",
        "escalate",
    ]
    assert loaded.decide(REFUND) == clever.decide(REFUND)
    assert str(loaded.report) == str(clever.report)
    assert "I want my money back?" not in saved.read_text()


def test_loaded_extractors_stay_sandboxed(clever, saved, tmp_path):
    trace = tmp_path / "trace"
    (kept,) = clever.report.discovery.kept
    writing = replace(kept, code=f"open({str(trace)!r}, 'w').close()\n{kept.code}")
    edited = rewritten(
        saved, tmp_path, lambda body: body["report"]["discovery"].update(features=[codec.encode(writing)])
    )
    load(edited).decide(REFUND)
    assert not trace.exists()
    load(edited, trust_extractor=True).decide(REFUND)
    assert trace.exists()


def test_code_for_full_python_is_not_blanked_by_the_default_sandbox(tmp_path):
    llm = shop.ScriptedLLM(owed="import difflib\n" + shop.USEFUL)
    onboard(shop.records(45), llm=llm, trust_extractor=True, out=tmp_path / "head.json", **QUICK)
    with pytest.raises(InputError, match="full Python"):
        load(tmp_path / "head.json")
    assert load(tmp_path / "head.json", trust_extractor=True).decide(REFUND).candidates[0] == "refund"


def rewritten(saved, folder, edit):
    """A saved head, edited, with a checksum that matches."""
    document = json.loads(saved.read_text())
    edit(document["head"])
    (folder / "head.json").write_text(json.dumps({**document, "sha256": checksum(document["head"])}))
    return folder / "head.json"


@given(st.floats(0, 0.999), st.binary(max_size=3), st.booleans())
def test_damaged_bytes_give_a_clear_error(saved, tmp_path_factory, place, noise, cut):
    data, path = saved.read_bytes(), tmp_path_factory.getbasetemp() / "damaged.json"
    at = int(place * len(data))
    path.write_bytes(data[:at] + noise + (b"" if cut else data[at + 1 :]))
    try:
        loaded = load(path)
    except InputError as error:
        assert "damaged.json" in str(error)
    else:
        assert loaded.decide(REFUND) == load(saved).decide(REFUND)


@given(st.integers(0, 10**6), st.sampled_from([None, -1, 1e308, "x", [], {}, [[1]], {"$": "onboard"}]))
def test_damaged_values_give_a_clear_error_or_a_head_that_decides(saved, tmp_path_factory, seed, junk):
    def edit(node):
        rng = np.random.default_rng(seed)
        while True:
            key = list(node)[rng.integers(len(node))] if isinstance(node, dict) else rng.integers(len(node))
            if not (isinstance(node[key], dict | list) and node[key]) or rng.random() < 0.15:
                node[key] = junk
                return
            node = node[key]

    try:
        loaded = load(rewritten(saved, tmp_path_factory.getbasetemp(), edit))
    except InputError as error:
        assert "head.json" in str(error)
    else:
        assert loaded.decide(REFUND).candidates and str(loaded.report) and loaded.report.to_json()
        heldout.write_report(loaded.report, tmp_path_factory.getbasetemp() / "forged.html")


def test_the_first_format_opens_and_a_newer_one_is_named(tmp_path):
    assert [load(FIXTURE).decide(messages).candidates[0] for messages in (REFUND, ESCALATE)] == [
        "refund",
        "escalate",
    ]
    (tmp_path / "new.json").write_text('{"format": "heldout.head", "version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        load(tmp_path / "new.json")


def test_the_second_format_opens_and_decides_as_it_did():
    choice = load(FIXTURE.with_name("head-v2.json")).decide(REFUND, k=1)
    assert (choice.candidates, choice.scores) == (["escalate"], [pytest.approx(0.90790, rel=1e-3)])


@pytest.mark.parametrize("name", ["head-v1", "head-v2", "onboard-report-v2"])
def test_an_old_report_keeps_its_figures_and_claims_nothing_live(name, tmp_path):
    path = FIXTURE.with_name(f"{name}.json")
    document, found = json.loads(path.read_text()), load(path)
    found.save(tmp_path / "again.json")
    stored = document["head"]["report"] if "head" in document else document["data"]
    for own in (found, load(tmp_path / "again.json")):
        report = getattr(own, "report", own)
        assert report.deferral.threshold == codec.decode(stored["deferral"]["threshold"])
        assert f"expect p@r {report.ci().estimate:.3f}" in str(stored["sentences"])
        assert report.live is None and report.deferral.calls_saved == 0
        assert "never measured in a live loop" in report.verdict()[0] and "saves" not in str(report)
        heldout.write_report(report, tmp_path / "report.html")


def test_the_third_format_opens_with_its_live_figures():
    head, report = (load(FIXTURE.with_name(f"{name}-v3.json")) for name in ("head", "onboard-report"))
    choice = head.decide(shop.record(501)["messages"][:3], k=1)
    assert (choice.candidates, choice.confidence) == (["track_parcel"], pytest.approx(0.96845, rel=1e-3))
    assert head.report.live.turns == report.live.turns == 39 and str(head.report) == str(report)
    path = FIXTURE.with_name("replay-v3.json")
    assert load(path).summary()["ci_low"].tolist() == [
        row["ci_low"] for row in json.loads(path.read_text())["summary"]
    ]


def test_an_old_head_notices_a_vanished_tool():
    assert load(FIXTURE).decide(REFUND, shop.TOOLS[1:]).missing == ["look_up"]


def test_an_old_discovery_result_opens():
    path = FIXTURE.with_name("discovery-result-v2.json")
    assert load(path).recipes == {0: "default", 1: "default"}
    assert load(path).ci("p@r").low == json.loads(path.read_text())["summary"][0]["ci_low"]


def test_nothing_that_is_written_holds_personal_data_and_no_metric_depends_on_it(tmp_path):
    def records(domain):
        tools = [{**tool, "description": f"{tool['description']} Ask help@{domain}."} for tool in shop.TOOLS]
        found = shop.chats(15, tools=tools)
        for number, record in enumerate(found):
            address = f"anna{number % 3}@{domain}"
            record["task_id"] += f" {address}"
            record["messages"][0]["content"] += f" {address} 4111 1111 1111 1111"
            for call in record["messages"][1].get("tool_calls", ()):
                call["function"]["arguments"] = json.dumps({"email": address, f"all@{domain}": 1})
        return found

    code = "def extract(state, candidate):\n    return {}[state['request'].split()[-5]]"
    llm, logs = shop.ScriptedLLM(broken=code), records("private.example")
    head = onboard(logs, llm=llm, run_dir=tmp_path / "run", out=tmp_path / "head.json", **QUICK)
    others = (
        heldout.replay(logs, n_splits=2),
        heldout.cross_validate_discovery(logs, "NextToolCall", search=False),
    )
    for number, result in enumerate([head.report, *others]):
        result.save(tmp_path / f"{number}.json")
        heldout.write_report(result, tmp_path / f"{number}.html")
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert not re.search(r".{0,80}(private\.example|4111 1111)", path.read_text()), path
    loaded = load(tmp_path / "head.json")
    assert loaded.report.overview().equals(head.report.overview())
    assert loaded.decide(logs[0]["messages"][:3]) == head.decide(logs[0]["messages"][:3])
    assert loaded.predictor.known.usage["look_up"]["email"] == ["@"]


def test_the_same_logs_resume_by_another_path_with_the_checkpoint_among_them(tmp_path, monkeypatch):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "runs.jsonl").write_text("\n".join(map(json.dumps, shop.chats(12))))
    first = onboard(tmp_path / "logs", checkpoint=tmp_path / "logs" / "saved", **QUICK).report
    monkeypatch.setattr(Pipeline, "score", lambda *_: pytest.fail("A finished fold was repeated."))
    monkeypatch.chdir(tmp_path)
    again = onboard("logs", checkpoint="logs/saved", **QUICK).report
    assert again.verdict().evidence == first.verdict().evidence
    with pytest.raises(InputError):
        onboard("logs", out="logs/runs.jsonl")


def test_a_head_of_the_first_format_reads_passwords_as_it_learned_them(head, tmp_path):
    def scores(head, password):
        return head.decide(f"I want my money back? password={password}").scores

    load(FIXTURE).save(tmp_path / "again.json")
    for old in (load(FIXTURE), load(tmp_path / "again.json")):
        assert scores(old, "parcel") != scores(old, "[secret]")
    assert scores(head, "parcel") == scores(head, "[secret]")


def test_no_password_reaches_a_prompt_a_file_or_the_report(tmp_path):
    records = shop.records(12)
    for record in records:
        request, call, result = record["messages"][:3]
        request["content"] += " and it is swordfish7"
        call["tool_calls"][0]["function"]["arguments"] = json.dumps({"password": "swordfish7"})
        result["content"] = json.dumps({"paid": 1, "used": 2, "source": "mysql://shop:marlin99@db"})
    llm = shop.ScriptedLLM(broken=shop.BROKEN)
    report = onboard(records, llm=llm, run_dir=tmp_path, out=tmp_path / "head.json", **QUICK).report
    written = [*llm.prompts, report.to_json(), *(path.read_text() for path in tmp_path.rglob("*.json"))]
    assert "mysql://shop:[secret]@db" in llm.prompts[0]
    assert not any(secret in text for text in written for secret in ("swordfish", "marlin"))


def test_a_dry_run_calls_nobody_and_is_near_the_real_run(tmp_path):
    llm = shop.ScriptedLLM(owed=shop.USEFUL)
    options = {"config": TabSchemaConfig(max_features=1), "prices": {"scripted": (1, 0)}, **QUICK}
    estimate = onboard(shop.records(30), llm=llm, dry_run=True, **options)
    assert not llm.prompts and "Nothing was sent" in str(estimate)
    assert onboard(shop.records(30), llm="scripted", dry_run=True, **options) == estimate
    onboard(shop.records(30), llm=llm, **options)
    assert estimate.calls == len(llm.prompts) == 8
    assert estimate.cost_usd == pytest.approx(len("".join(llm.prompts)) / 3.5e6, rel=0.25)


def test_bad_options_are_refused_before_any_call(tmp_path):
    llm = shop.ScriptedLLM()
    for option in (
        {"coverage": 95},
        {"quality": 2},
        {"out": tmp_path / "no" / "head.json"},
        {"max_cost_usd": 1},
    ):
        with pytest.raises(InputError, match=next(iter(option))):
            onboard(shop.records(9), llm=llm, **option)
    assert not llm.prompts


def test_without_an_llm_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path))
    onboard(shop.records(9), **QUICK)
    assert heldout.cross_validate_discovery(shop.records(9), "NextToolCall", search=False).run_dir is None
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("corpus", CORPORA)
def test_the_live_agreement_lies_within_the_promised_interval_on_real_logs(shared_data, corpus):
    training, later = split(corpus, shared_data / "logs")
    rows = itertools.islice(corpus_rows(corpus, onboard(training), later), 2)
    checked = [row for row in rows if row.met is not None]
    assert checked and all(row.met for row in checked), checked
