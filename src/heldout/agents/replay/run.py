"""Replay: a head meets the logs in time order, and each block of tasks is scored before it is learned."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from heldout.agents.discovery.config import TabSchemaConfig
from heldout.agents.discovery.decisions import Decisions
from heldout.agents.discovery.llm_choice import unused_key_notes
from heldout.agents.discovery.sandbox import Sandbox
from heldout.agents.discovery.table import structural_table
from heldout.agents.logs.reader import read_logs
from heldout.agents.logs.scan import NEXT_CALL
from heldout.agents.onboarding.crossval import discovery_findings, total_cost, validate_pipeline
from heldout.agents.onboarding.options import Discovering, Learning, Setup
from heldout.agents.onboarding.pipeline import Fitted
from heldout.agents.onboarding.study import Study
from heldout.agents.replay.changes import find_change
from heldout.agents.replay.drift import Watcher, watched_features
from heldout.agents.replay.result import ReplayResult
from heldout.base.errors import check_count
from heldout.base.progress import progress
from heldout.crossval.scoring import per_decision
from heldout.crossval.table import DecisionTable
from heldout.heads.head import Embed
from heldout.masking import mask_text, masked_ids
from heldout.stats.interval import DEFAULT_SEED

_MOST_WITHHELD = 0.2  # of the earlier tasks, from one fit, because they come back in the block it scores


def replay(
    logs: Any,
    decision: str = NEXT_CALL,
    *,
    kind: str = "ranking",
    blocks: int | None = None,
    detector: Any = None,
    drift: Callable[[], Any] | None = None,
    adapter: Any = "auto",
    redact: Callable[[dict], dict] | None = None,
    llm: Any = False,
    config: TabSchemaConfig | None = None,
    folds: Mapping | None = None,
    n_splits: int = 5,
    fold_seed: int = DEFAULT_SEED,
    search: str | bool | None = False,
    iterations: int | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    sandbox: Sandbox | None = None,
    trust_extractor: bool = False,
    fold_workers: int = 3,
    embed: Embed = "auto",
    encoder: str | os.PathLike[str] | None = None,
) -> ReplayResult:
    """Evaluate a head as it would have run, trained only on the past, beside its cross-validated figure.

    Cross-validation trains on tasks from before and after any change in the agent, and so hides it.
    Parameters not listed here are those of `onboard`.

    Args:
        logs: Runs are ordered by their timestamps, or as they stand if any lacks one.
        blocks: How many blocks to cut; the first is only learned. The default is 3 to 8, by the logs' size.
        detector: The anomaly detector that watches the decisions' features: a catalog id, a config, or a
            model. The default is the distance to the nearest recent tasks.
        drift: Makes a drift detector for each watched series; `ADWIN` by default.
        llm: As for `onboard`, but a `config` alone does not ask for one: discovery is repeated for every block,
            so it costs several times as much.

    Returns:
        A `ReplayResult`.

    Examples:
        >>> import heldout
        >>> result = heldout.replay(heldout.datasets.load("generated/agent-logs"), blocks=3, n_splits=2)
        >>> result.change, result.changed_blocks
        (None, [])
    """
    watcher = Watcher(detector, drift)
    discovering = Discovering(llm, config, run_dir, sandbox, trust_extractor, fold_workers)
    key_notes = unused_key_notes(None, None) if llm is False else unused_key_notes(llm, config)
    decisions = Decisions(read_logs(logs, adapter, redact=redact), decision, kind, key_notes)
    study = Study.of(decisions, folds, n_splits, fold_seed)
    table = study.table
    timeline = _timeline(decisions, blocks)
    steps = [("replayed", *step) for step in _steps(timeline["task"], timeline["block"])]
    numbers = timeline.groupby("position").groups.values()
    change = find_change([[decisions.items[number] for number in own] for own in numbers])
    if change:  # to learn what it costs, a head that has seen nothing of it meets every later task
        later = (timeline["position"] >= change.position).astype(int)
        steps += [("stale", *step) for step in _steps(timeline["task"], later)]
    setup = Setup.of(discovering, Learning(search, iterations, embed, encoder), study.n_folds + len(steps))

    validated = validate_pipeline(study, setup, [0], refit=False)
    timeline["cross_validated"] = validated.per_decision(validated.metric)
    timeline[["replayed", "stale"]] = np.nan
    discoveries = list(validated.discoveries.values())
    with progress("Replaying", len(steps)) as advance:
        for number, (column, past, present) in enumerate(steps):
            model = Fitted.of(decisions, setup, _rows(table, past), f"step-{number}")
            scored = _rows(table, present)
            if study.narrowed:  # this head's own first stage picks its rivals to the right answer
                scored = structural_table(
                    decisions, lambda _, own=model: own.prepared.featurizer.retriever, present
                )
            values = per_decision(scored, model.score(scored.drop_labels()), validated.metric)
            timeline.loc[values.index, column] = values
            discoveries.append(model.prepared.discovery)
            advance(1)

    by_position = timeline.groupby("position")
    tasks = by_position[["task", "block", "time"]].first()
    tasks = tasks.join(by_position[["replayed", "cross_validated", "stale"]].mean())
    features = watched_features(decisions, table).groupby(timeline["position"]).mean()
    tasks["task"] = tasks["task"].replace(masked_ids(tasks["task"]))
    tasks["anomaly"], alarms = watcher.watch(features, 1 - tasks["replayed"])
    alarms = alarms.join(tasks[["task", "block"]], on="position")
    notes = list(map(mask_text, table.notes))
    if tasks["time"].isna().any():
        notes.insert(
            0, "Too few runs have a timestamp, so the order in the logs is taken as the order in time."
        )
    elif undated := {id(item.run) for item in decisions.items if item.run.timestamp is None}:
        notes.insert(0, f"Runs without a timestamp, which are left out of the replay: {len(undated):,}.")
    settings = {
        "decision": decision,
        "blocks": int(timeline["block"].max()) + 1,
        "LLM": discoveries[0].model or "none",
        **validated.provenance(),
    }
    tasks, cost = tasks.set_index("task"), total_cost(discoveries)
    found = (*decisions.findings, *discovery_findings(discoveries))
    return ReplayResult(
        decision, validated.metric, tasks, alarms, tuple(notes), cost, settings, change, found
    )


def _timeline(decisions: Decisions, blocks: int | None) -> pd.DataFrame:
    """The decisions by number, in time order. Runs of one task in a row share a position."""
    runs = [item.run for item in decisions.items]
    timeline = pd.DataFrame({"task": [run.group for run in runs]})
    timeline["time"] = np.array([run.timestamp for run in runs], float)
    if timeline["time"].notna().mean() > 0.5:
        timeline = timeline.dropna().sort_values("time", kind="stable")
    timeline["position"] = (timeline["task"] != timeline["task"].shift()).cumsum() - 1
    positions = int(timeline["position"].max()) + 1
    if blocks is None:
        blocks = min(max(round(math.sqrt(positions)), 3), 8, positions)
    timeline["block"] = timeline["position"] * check_count("blocks", blocks, 2, positions) // positions
    return timeline


def _steps(task: pd.Series, blocks: pd.Series) -> Iterator[tuple[pd.Index, pd.Index]]:
    """The decisions to learn and then to score. As in cross-validation, no task is on both sides."""
    for block in range(1, blocks.max() + 1):
        past, present = task[blocks < block], task[blocks == block]
        tasks = pd.Index(present.unique())
        returning = tasks.isin(past)
        parts = max(1, min(returning.sum(), math.ceil(returning.sum() / past.nunique() / _MOST_WITHHELD)))
        tasks = tasks[np.argsort(~returning, kind="stable")]
        for part in range(parts):
            scored = tasks[part::parts]
            if not past.isin(scored).all():
                yield past.index[~past.isin(scored)], present.index[present.isin(scored)]


def _rows(table: DecisionTable, numbers: pd.Index) -> DecisionTable:
    return table.take(np.flatnonzero(table.df["decision"].isin(numbers)))
