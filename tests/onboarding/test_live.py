"""The verdict holds in a loop over every turn, and for tools that have changed since."""

import json

import numpy as np
import pytest

from heldout import Step, TokenPrices, Tool, Trajectory, datasets, load, onboard, read_logs, scan
from heldout.agents.discovery import decisions
from heldout.base.errors import InputError
from tests.discovery import shop

PARCEL = shop.chat(501)["messages"]
NAMES = [tool["name"] for tool in shop.TOOLS]


def logs(numbers):
    """One run in seven fails, by a wrong second call."""
    return [shop.chat(n, success=False, last="credit_note") if n % 7 == 0 else shop.chat(n) for n in numbers]


@pytest.fixture(scope="module")
def head():
    return onboard(logs(range(90)), n_splits=3, quality=0.8, llm_cost_per_call=0.01)


def test_the_promise_holds_on_every_turn_of_new_runs(head):
    turns = [turn for record in logs(range(1000, 1150)) for turn in shop.turns(record["messages"])]
    choices = [(head.decide(before, shop.TOOLS), called) for before, called in turns]
    right = [choice.candidates[0] in called for choice, called in choices if not choice.defer]
    assert head.report.deferral.achieved.low <= np.mean(right) and len(right) > len(turns) / 4
    assert all(choice.defer and "reply" in choice.reason for choice, called in choices if not called)
    assert head.report.live.turns == sum(len(list(shop.turns(own["messages"]))) for own in logs(range(90)))


def test_the_report_counts_what_the_heads_of_the_folds_decide():
    records = logs(range(40))
    folds = {record["task_id"]: number % 2 for number, record in enumerate(records)}
    report = onboard(records, folds=folds, quality=0.6).report
    heads, kept = [onboard(records[1 - fold :: 2], n_splits=2) for fold in (0, 1)], []
    for number, record in enumerate(records):
        for before, called in shop.turns(record["messages"]):
            choice = heads[number % 2].decide(before, shop.TOOLS)
            if choice.confidence >= report.deferral.threshold - 1e-6:
                kept.append((choice.candidates[0], choice.candidates[0] in called, not called))
    table = report.by_tool[report.by_tool["kept"] > 0]
    assert 0 < len(kept) == report.live.kept < report.live.turns
    for name, row in table.iterrows():
        own = np.array([rest for first, *rest in kept if first == name])
        assert (row["kept"], row["agreement"], row["replied"]) == pytest.approx(
            (len(own), own[:, 0].mean(), own[:, 1].sum())
        )


def test_naming_a_tool_saves_no_call(head):
    report = head.report
    assert report.deferral.kept > 0 and (report.deferral.calls_saved, report.deferral.cost_saved) == (0, None)
    assert "saves no LLM call" in str(report) and "llm_cost_per_call is not used" in str(report)
    assert report.verdict()[0].startswith("Keep sending all 5 tools: filtering does not pay.")


def test_the_lookup_is_the_commonest_answer_in_each_situation(head):
    board = head.report.leaderboard
    rows = board.table.df.assign(
        score=board["lookup"].oof[0], fold=lambda df: df["task"].astype(str).map(board.folds)
    )
    for (fold, last_call), own in rows.groupby(["fold", "last_call"], observed=True):
        training = rows[(rows["fold"] != fold) & (rows["last_call"] == last_call)]
        wins = training.groupby("candidate", observed=True)["label"].sum()
        assert wins[own.loc[own["score"].idxmax(), "candidate"]] == wins.max()


def test_a_baseline_that_wins_is_named():
    records = [shop.chat(n, last="refund") for n in range(20)]
    assert "The baseline 'lookup' predicts" in onboard(records, n_splits=2).report.verdict()[0]


def renamed(value, rename):
    text = json.dumps(value)
    for name in NAMES:
        text = text.replace(f'"{name}"', f'"{rename(name)}"')
    return json.loads(text)


@pytest.mark.parametrize("prefix", ["mcp__shop__", "shop.", "shop_", "default_api:"])
def test_a_common_prefix_changes_only_the_names(head, prefix):
    plain, prefixed = (
        head.decide(PARCEL[:3], shop.TOOLS),
        head.decide(*renamed([PARCEL[:3], shop.TOOLS], prefix.__add__)),
    )
    assert (prefixed.scores, prefixed.defer, prefixed.unseen) == (plain.scores, False, [])
    assert prefixed.candidates == [prefix + name for name in plain.candidates]


def test_a_prefix_may_be_dropped_or_swapped_but_a_verb_is_no_prefix():
    head = onboard(renamed(shop.chats(12), "mcp__shop__get_".__add__), n_splits=2)
    for prefix, same in (("get_", True), ("mcp__store__get_", True), ("mcp__shop__delete_", False)):
        choice = head.decide("Hello", [prefix + name for name in NAMES])
        assert (not choice.unseen, not choice.missing or not same) == (same, True)
    twice = [f"mcp__{server}__get_{name}" for server in "ab" for name in NAMES]
    assert head.decide("Hello", twice).unseen == sorted(twice)


def test_a_renamed_tool_defers_and_says_why_until_it_has_an_alias(head):
    live = renamed([PARCEL[:3], shop.TOOLS], lambda name: name.replace("look_up", "find_order"))
    choice = head.decide(*live)
    assert (choice.defer, choice.missing, choice.unseen) == (True, ["look_up"], ["find_order"])
    assert "look_up" in choice.reason and "aliases" in choice.reason and "find_order" in choice.candidates
    for tools in (live[1], None):
        assert (
            head.decide(live[0], tools, aliases={"find_order": "look_up"}).scores
            == head.decide(PARCEL[:3]).scores
        )
    with pytest.raises(InputError, match="has not seen"):
        head.decide(*live, aliases={"look_up": "find_order"})
    with pytest.raises(InputError, match="two of the tools"):
        head.decide(*live, aliases={"find_order": "refund"})


def test_an_unseen_tool_is_never_trusted_and_an_unused_one_may_go(head):
    assert not head.decide(PARCEL[:1], NAMES[:-1]).defer
    choice = head.decide(PARCEL[:1], ["brand_new"])
    assert choice.defer and "never seen brand_new" in choice.reason


@pytest.mark.parametrize("listed", [True, False])
def test_the_tools_of_another_domain_are_not_missed(listed):
    ours = shop.chats(12, domain="shop", tools=shop.TOOLS * listed)
    theirs = renamed(
        [shop.chat(n, domain="bank", tools=shop.TOOLS * listed) for n in range(20, 32)],
        lambda name: name + "2",
    )
    head = onboard(ours + theirs, n_splits=2)
    assert head.decide("Hello", NAMES).missing == [] and head.decide("Hello", NAMES[1:]).missing == [
        "look_up"
    ]


def routed(costs):
    teams = ("billing", "shipping")
    return [
        Trajectory(
            f"t{n}",
            [
                Step("user", f"Ask {teams[n % 2]} {shop.marker(n)}"),
                Step(
                    "assistant", component="Router", chosen=(teams[n % 2],), cost_usd=cost, input_tokens=1000
                ),
            ],
            True,
        )
        for n, cost in enumerate(costs)
    ]


@pytest.mark.parametrize(
    ("costs", "options", "dollars", "note"),
    [
        ([0.01] * 40, {}, 0.4, "saves 40 of the logged LLM calls ($0.40)"),
        ([0.01] * 10 + [None] * 30, {}, 0.1, "30 of 40 decisions have no recorded cost"),
        ([0.01] * 40, {"llm_cost_per_call": 5}, 0.4, "lowered to fit the $0.40"),
        ([None] * 40, {"agent_prices": TokenPrices(2, 8)}, 0.08, "($0.08)"),
        ([None] * 40, {}, None, "40 of 40 decisions have no recorded cost"),
    ],
)
def test_a_call_of_its_own_is_saved_at_no_more_than_it_cost(costs, options, dollars, note):
    report = onboard(routed(costs), "Router", kind="single", n_splits=2, quality=0.8, **options).report
    assert (report.deferral.calls_saved, report.deferral.cost_saved) == (40, pytest.approx(dollars))
    assert note in str(report) and report.filtering is None


def catalog(size):
    return [*shop.TOOLS, *({"name": f"tool_{n}", "description": f"Does job {n}. " * 40} for n in range(size))]


def test_the_costs_are_those_of_a_sum_by_hand():
    records = [shop.chat(n, tools=catalog(40)) for n in range(40) if n % 5 != 4]
    for record in records:
        for turn, message in enumerate(own for own in record["messages"] if own["role"] == "assistant"):
            message["usage"] = {"prompt_tokens": 10_000 + 100 * turn}
    report = onboard(records, n_splits=2, agent_prices=TokenPrices(2, 8, cache_write=1.25)).report
    everything, popular = (report.filtering.policies.loc[name] for name in ("all", "popular"))
    sizes = [
        len(json.dumps({"parameters": {}} | tool, separators=(",", ":"))) / 4 + 4 for tool in catalog(40)
    ]
    assert everything["input_tokens"] == 32 * 30_300 and popular["k"] == 4
    assert popular["input_tokens"] == pytest.approx(32 * (30_300 - 3 * sum(sizes[4:])), abs=1)
    # A run's first call finds the tools in the cache, except in the first run; later calls find the call before.
    cached = 31 * sum(sizes) + 32 * (10_000 + 10_100)
    assert everything["cost_usd"] == pytest.approx(2e-6 * (0.1 * cached + 1.25 * (32 * 30_300 - cached)))


def test_a_long_catalog_pays_unless_the_logs_say_that_less_was_spent():
    records = shop.chats(40, tools=catalog(60), cost_usd=0.0001)
    report = onboard(records, n_splits=2, agent_prices=TokenPrices(2, 8)).report
    assert report.verdict()[0].startswith("Filter the 65 tools: sending") and report.filtering.recommended
    assert report.filtering.policies.loc["all", "cost_usd"] == pytest.approx(0.004)
    assert "lack their definitions" in onboard(shop.chats(12, tools=[]), n_splits=2).report.verdict()[0]


def test_the_head_is_not_recommended_for_a_saving_that_lost_runs_eat_up():
    runs = list(datasets.load("generated/agent-logs"))
    more = tuple(Tool(f"report_{n}", "Runs a report in the back office. " * 40) for n in range(40))
    for run in runs:
        run.tools += more
    report = onboard(runs, "ToolShortlist", n_splits=2, embed=False, coverage=0.93).report
    popular, fixed = (report.filtering.policies.loc[name] for name in ("popular", "fixed"))
    assert fixed["saved"] > popular["saved"] and fixed["lost"] > popular["lost"]
    assert report.filtering.recommended == "popular" and "No list is clearly cheaper" in str(report)
    promised = report.filtering.coverage("fixed", int(fixed["k"]))
    assert (promised.estimate, promised.low) == pytest.approx((1 - fixed["lost"], 1 - fixed["lost_high"]))


def test_the_scan_and_the_report_count_the_same_candidates():
    records = [record | {"tools": []} for record in logs(range(15))]
    (seen,) = {count.candidates for count in scan(records).decisions}
    assert f"the {seen} seen in them" in str(onboard(records, n_splits=2).report)


def test_a_task_without_a_label_keeps_its_pinned_fold(tmp_path):
    records = logs(range(12))
    folds = {record["task_id"]: int(number < 8) for number, record in enumerate(records)}
    onboard(records, folds=folds, checkpoint=tmp_path)
    with pytest.raises(InputError, match="another run"):
        onboard(records, folds=folds | {records[0]["task_id"]: 0}, checkpoint=tmp_path)


@pytest.mark.parametrize(
    "prices", [{"input": -1}, {"input": "2"}, {"cache_read": 2}, {"cache_write": float("nan")}]
)
def test_wrong_prices_are_refused(prices):
    with pytest.raises(InputError):
        TokenPrices(**prices)


def test_a_first_stage_narrows_a_long_list_and_its_misses_count_for_all(monkeypatch, tmp_path):
    monkeypatch.setattr(decisions, "_MOST_ROWS", 0)
    monkeypatch.setattr(decisions, "_NARROWED_ROWS", 0)
    monkeypatch.setattr(decisions, "_FEWEST_RETRIEVED", 8)
    tools = [*catalog(100), {"name": "zebra", "description": "Paints stripes."}]
    records = [shop.chat(n, tools=tools, last=f"tool_{n + 50}" if n % 5 == 0 else None) for n in range(40)]
    head = onboard(read_logs(records), n_splits=2, out=tmp_path / "head.json")
    board = head.report.leaderboard
    rows = board.table.df
    missed = (rows["label"] == 1) & rows["candidate"].astype(str).str.startswith("tool_")
    assert (
        rows.groupby("decision").size().max() == 9 and missed.sum() == 8 and "first stage" in str(head.report)
    )
    for result in board.results.values():
        assert result.oof[0][missed].max() < result.oof[0][~missed].min()
    assert board.ci("head").estimate > 0.6
    choice = load(tmp_path / "head.json").decide("Please paint some stripes", tools, k=200)
    assert choice == head.decide("Please paint some stripes", tools, k=200)
    assert "zebra" in choice.candidates[:8] and len(set(choice.candidates)) == len(tools)


def test_long_arrays_of_a_saved_report_are_packed_and_come_back_exactly(tmp_path):
    head = onboard(shop.chats(20, tools=catalog(60)), n_splits=2, out=tmp_path / "head.json")
    assert '"deflated"' in (tmp_path / "head.json").read_text()
    assert load(tmp_path / "head.json").report.result.oof.equals(head.report.result.oof)
