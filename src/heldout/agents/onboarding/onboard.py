"""`onboard`: from an agent's logs to a verdict and a head."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.agents.discovery.config import TabSchemaConfig
from heldout.agents.discovery.decisions import Decisions, component_of
from heldout.agents.discovery.llm_choice import unused_key_notes
from heldout.agents.discovery.sandbox import Sandbox, SubprocessSandbox
from heldout.agents.discovery.tabschema import Discovery
from heldout.agents.logs.reader import read_logs
from heldout.agents.logs.redaction import LIVE_RECORD, is_redacted
from heldout.agents.logs.scan import NEXT_CALL
from heldout.agents.onboarding.costs import TokenPrices
from heldout.agents.onboarding.crossval import (
    HEAD,
    DiscoveryCVResult,
    discovery_findings,
    for_logs,
    total_cost,
    validate_pipeline,
)
from heldout.agents.onboarding.estimate import estimate_cost
from heldout.agents.onboarding.filtering import replay_filter
from heldout.agents.onboarding.head import OnboardedHead
from heldout.agents.onboarding.held_out import read_answers
from heldout.agents.onboarding.live import operating_points
from heldout.agents.onboarding.lookup import Lookup
from heldout.agents.onboarding.options import Discovering, Learning, Setup, Targets, checked_config
from heldout.agents.onboarding.pipeline import Fitted, Prepared
from heldout.agents.onboarding.report import OnboardReport
from heldout.agents.onboarding.study import Study
from heldout.base import codec
from heldout.base.errors import InputError
from heldout.base.outputs import check_outputs
from heldout.crossval.leaderboard import Leaderboard
from heldout.crossval.validate import cross_validate
from heldout.heads.baselines import default_baselines
from heldout.heads.compare import compare_models
from heldout.heads.head import Embed
from heldout.stats.interval import DEFAULT_SEED

_PORTABILITY_DECISIONS = 50
_REDACTED = (
    "redact changed the conversations, so a saved head needs it too: as redact=, or with serve --redact."
)
_NOT_LIVE = f"It is not known to do the same to a live record, {LIVE_RECORD}, so give the head one that does."


def onboard(
    logs: Any,
    decision: str = NEXT_CALL,
    *,
    kind: str = "ranking",
    adapter: Any = "auto",
    redact: Callable[[dict], dict] | None = None,
    llm: Any = None,
    config: TabSchemaConfig | None = None,
    model: str | None = None,
    n_analyze: int | None = None,
    max_cost_usd: float | None = None,
    prices: Mapping[str, tuple[float, float]] | None = None,
    dry_run: bool = False,
    folds: Mapping | None = None,
    n_splits: int = 5,
    fold_seed: int = DEFAULT_SEED,
    search: str | bool | None = False,
    iterations: int | None = None,
    coverage: float = 0.95,
    quality: float = 0.9,
    llm_cost_per_call: float | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    sandbox: Sandbox | None = None,
    trust_extractor: bool = False,
    fold_workers: int = 3,
    n_jobs: int = 1,
    checkpoint: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    agent_prices: TokenPrices | None = None,
    models: Mapping[str, Any] | None = None,
    embed: Embed = "auto",
    encoder: str | os.PathLike[str] | None = None,
) -> Any:
    """Find out whether a cheap head can make one of an agent's decisions and what that saves, and fit the head.

    Each fold's head meets every turn of the runs that it was not trained on, as it would in a live loop; then one
    head is fitted on all tasks. Parameters not listed here are those of `cross_validate_discovery`.

    Args:
        logs: A file or folder of logs, or anything else that `read_logs` takes. For that function's other options,
            such as ``task`` and ``outcome``, pass its result.
        decision: ``"NextToolCall"``, ``"ToolShortlist"`` or a component that the adapter names.
        model: Like `n_analyze`, `max_cost_usd` and `prices`, it replaces that field of `config`. Naming a model
            asks for it. The cap covers the folds and the final fit.
        dry_run: Call no LLM and fit nothing; return a `CostEstimate`.
        search: By default there is none: it takes several times as long, and the default head tunes itself.
        coverage: The share of turns in which the shortlist, and of runs in which the filter, must hold every
            needed candidate.
        quality: The lower bound that agreement with the agent must reach on the turns not deferred.
        llm_cost_per_call: The dollars that a component's LLM call costs. The default is what the logs record.
        agent_prices: What the agent's own model costs, for savings in dollars.
        models: Your own models by name, to be compared on the head's table and folds.
        n_jobs: Worker processes for the folds when there is no LLM; with one, see `fold_workers`.
        checkpoint: A folder that keeps finished folds, so that a killed run resumes. With an LLM, use `run_dir`.
        out: A file to save the head to.

    Returns:
        An `OnboardedHead`, with ``report``, ``decide`` and ``save``.

    Examples:
        >>> import heldout
        >>> head = heldout.onboard(heldout.datasets.load("generated/agent-logs"), n_splits=2)
        >>> print(head.report.verdict().recommendation)
        Filter the 10 tools: sending ... cuts the input cost by ...

    References:
        Levy et al., "TabAgent: Distilling LLM Agent Components into Cheap Classifiers", arXiv:2602.16429.
    """
    targets = Targets(coverage, quality, llm_cost_per_call, agent_prices)
    _check_early(logs, out, models or {})
    notes = unused_key_notes(llm, config or model)
    if llm is None and config is None and model is None and not dry_run:
        llm = False  # a cap or a price alone does not ask for an LLM
    given = {"model": model, "n_analyze": n_analyze, "max_cost_usd": max_cost_usd, "prices": prices}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    config = replace(checked_config(config), **changes)
    discovering = Discovering(llm, config, run_dir, sandbox, trust_extractor, fold_workers)
    runs = read_logs(logs, adapter, redact=redact)
    if is_redacted(runs):
        notes += (_REDACTED if runs.redact else f"{_REDACTED} {_NOT_LIVE}",)
    study = Study.of(Decisions(runs, decision, kind, notes), folds, n_splits, fold_seed)
    if dry_run:
        return estimate_cost(study.decisions, llm, config, study.n_folds + 1)
    setup = Setup.of(discovering, Learning(search, iterations, embed, encoder), study.n_folds + 1)
    if checkpoint is not None and setup.llm is not None:
        raise InputError("checkpoint is for runs without an LLM. With one, run_dir lets a killed run resume.")

    result = validate_pipeline(study, setup, [0], live=True, n_jobs=n_jobs, checkpoint=checkpoint)
    folder = None if checkpoint is None else Path(checkpoint, "models")
    fitted = Fitted.of(study.decisions, setup, study.table, "all")
    report = _report(study, result, fitted, targets, models or {}, n_jobs=n_jobs, checkpoint=folder)
    portable = _works_in_default_sandbox(fitted.prepared, setup.sandbox)
    head = OnboardedHead(
        report, fitted.predictor(study.decisions.turns), portable, runs.masked, is_redacted(runs), runs.redact
    )
    if out is not None:
        head.save(out)
    return head


def _check_early(logs: Any, out: Any, models: Mapping[str, Any]) -> None:
    """These are used only after the LLM has been paid."""
    if out is not None and (Path(out).is_dir() or not Path(out).parent.is_dir()):
        raise InputError(f"out must name a file in a folder that exists, not {str(out)!r}.")
    sources = logs if isinstance(logs, list | tuple) else [logs]
    check_outputs([out], [own for own in sources if isinstance(own, str | os.PathLike)])
    if not isinstance(models, Mapping) or HEAD in models:
        raise InputError(f"models must map names other than {HEAD!r} to models.")


def _report(
    study: Study,
    result: DiscoveryCVResult,
    final: Fitted,
    targets: Targets,
    models: Mapping[str, Any],
    **running: Any,
) -> OnboardReport:
    decisions, prepared = study.decisions, final.prepared
    answers = read_answers(decisions, [fit.pop("answers") for fit in result.fits.values()])
    retraining = result.retraining(result.metric)
    shortlist, deferral, live = operating_points(decisions, answers, targets, retraining)
    filtering = (
        None if component_of(decisions.name) else replay_filter(decisions, answers, targets, retraining)
    )
    board = _leaderboard(study, result, final, models, running)
    discoveries = [*result.discoveries.values(), prepared.discovery]
    found = (*decisions.findings, *for_logs(board.findings), *discovery_findings(discoveries))
    fit = prepared.discovery, prepared.recipe, total_cost(discoveries), result.folder
    remarks = (_discovery_note(discoveries), *final.agent.notes)
    return OnboardReport(decisions.name, board, shortlist, deferral, live, filtering, *fit, found, remarks)


def _leaderboard(
    study: Study, result: DiscoveryCVResult, final: Fitted, models: Mapping[str, Any], running: dict[str, Any]
) -> Leaderboard:
    table = study.table
    # That baseline encodes every text of the logs, which is cheap only if the head has done so.
    embed = "embeddings" in final.agent.describe_fit()
    rivals = {"lookup": Lookup(), **default_baselines(table, embed, final.setup.head.encoder)}

    def validated(name: str, model: Any) -> Any:
        folder = running["checkpoint"] and running["checkpoint"] / codec.fingerprint(name)[:12]
        options = {**running, "checkpoint": folder} if name in models else {}
        own = cross_validate(model, table, folds=study.folds, seeds=[0], **options)
        if not study.narrowed:
            return own
        # These rows were added because they are right, so no model may be credited with them.
        missed, lowest = result.oof[0] == 0, own.oof[0].min() - 1
        refit = None if own.refit is None else np.where(missed, lowest, own.refit)
        return replace(own, oof=own.oof.mask(missed, lowest, axis=0), refit=refit)

    own, baselines = (
        {name: validated(name, model) for name, model in part.items()} for part in (models, rivals)
    )
    return compare_models({HEAD: result, **own}, table, baselines=baselines, seeds=[0])


def _discovery_note(discoveries: list[Discovery]) -> str:
    final, cost = discoveries[-1], total_cost(discoveries)
    if final.model is None:
        return "No LLM was used: the features are structural."
    calls, cached = (sum(getattr(own, name) for own in discoveries) for name in ("calls", "cached_calls"))
    price = "at an unknown price" if cost is None else f"for ${cost:,.4f}"
    return (
        f"{final.model} proposed {len(final.features)} features for the final head, of which {len(final.kept)} "
        f"were kept. In all, {calls:,} new calls were made {price}; {cached:,} answers were stored already."
    )


def _works_in_default_sandbox(prepared: Prepared, sandbox: Sandbox) -> bool:
    """Code that passed under full Python may fail in Monty, which would silently blank its feature."""
    kept, featurizer = prepared.discovery.kept, prepared.featurizer
    if not kept or isinstance(sandbox, SubprocessSandbox):
        return True
    numbers = prepared.table.df["decision"].unique().tolist()
    sample = numbers[:: len(numbers) // _PORTABILITY_DECISIONS + 1]
    try:
        ours, default = (featurizer.frame(sample, kept, own, False) for own in (sandbox, SubprocessSandbox()))
    except ImportError:
        return False
    return ours is not None and ours.equals(default)
