"""``heldout agent``: whether a cheap head can take over one of an agent's decisions."""

import dataclasses
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

import heldout
from heldout.base.errors import InputError
from heldout.cli import inputs, output
from heldout.cli import options as shared
from heldout.cli.options import Names, flag, given


def agent(
    logs: Annotated[
        list[str],
        typer.Argument(metavar="LOGS...", help="Files or folders, - for standard input, or a data set."),
    ],
    decision: Annotated[
        str | None, flag("NextToolCall (the default), ToolShortlist, or a component's name.", "NAME")
    ] = None,
    kind: Annotated[str | None, flag("ranking (the default), multilabel or single.", "KIND")] = None,
    scan: Annotated[bool, flag("Only list the decisions in the logs.", None, "--scan")] = False,
    adapter: Annotated[str, flag("The log format, if it is not recognised.", "NAME")] = "auto",
    tools: Annotated[Path | None, flag("Tool definitions, if the logs lack them.", "FILE")] = None,
    task: Annotated[str | None, flag("The field that names a run's task.", "FIELD")] = None,
    outcome: Annotated[
        str | None, flag("The field that says whether a run succeeded.", "FIELD[=VALUE]")
    ] = None,
    no_outcome: Annotated[
        bool, flag("Take labels from all runs, whatever they record.", None, "--no-outcome")
    ] = False,
    merge_duplicates: Annotated[
        bool, flag("Hold out tasks with nearly the same request together.", None, "--merge-duplicates")
    ] = False,
    model: Annotated[Names, flag("Also evaluate your own model, as module:object.", "MODEL")] = None,
    coverage: Annotated[
        float | None, flag("How often a list must hold every needed tool (default 0.95).", "SHARE")
    ] = None,
    quality: Annotated[
        float | None, flag("The agreement required on turns not deferred (default 0.9).", "SHARE")
    ] = None,
    llm_cost_per_call: Annotated[
        float | None, flag("What a component's LLM call costs today.", "USD")
    ] = None,
    price: Annotated[
        tuple[float, float] | None,
        flag(
            "Dollars a million input and output tokens: your agent's, or with --llm those of --llm-model.",
            "IN OUT",
        ),
    ] = None,
    agent_price: Annotated[
        tuple[float, float] | None, flag("Your agent's prices, also with --llm.", "IN OUT")
    ] = None,
    cache_price: Annotated[
        tuple[float, float] | None,
        flag("What the prompt cache charges, as multiples of the input price (default 0.1 1).", "READ WRITE"),
    ] = None,
    search: Annotated[
        str | None, flag("Search for the best head, fast or full. By default there is none.", "HOW")
    ] = None,
    no_embed: Annotated[bool, flag("Use no sentence embeddings.", None, "--no-embed")] = False,
    encoder: Annotated[
        str | None, flag("The embedding model: a Hugging Face id or a folder.", "NAME")
    ] = None,
    n_splits: shared.Splits = None,
    fold_seed: shared.FoldSeed = None,
    llm: Annotated[
        bool,
        flag(
            "Send masked logs to your LLM provider, which proposes features. Never without this.",
            None,
            "--llm",
        ),
    ] = False,
    llm_model: Annotated[str | None, flag("The provider's model, with --llm.", "NAME")] = None,
    max_cost_usd: Annotated[
        float | None, flag("Stop calling the LLM at this cost; needs --price.", "USD")
    ] = None,
    dry_run: Annotated[
        bool, flag("With --llm: estimate its cost, and send nothing.", None, "--dry-run")
    ] = False,
    run_dir: Annotated[
        Path | None, flag("Keep the LLM's answers here; a rerun repeats no call.", "DIR")
    ] = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    fail_under: shared.FailUnder = None,
    save: Annotated[Path | None, flag("Keep the head, fitted on all logs.", "FILE")] = None,
    summary: shared.Summary = None,
    per_task: shared.PerTask = None,
    n_jobs: shared.Jobs = 1,
    checkpoint: shared.Checkpoint = None,
) -> None:
    """Ask whether a cheap head can make an agent's decision, and what that saves.

    Lists the decisions in the logs, then replays held-out runs through a head for one of them.
    """
    import msgspec

    from heldout.agents.onboarding.costs import TokenPrices
    from heldout.cli import frames
    from heldout.metrics.decisions import find_metric

    floors = output.parse_floors(fail_under)
    for metric, _ in floors:
        find_metric(metric)
    output.check_targets([*logs, str(tools), *(model or ())], [summary, per_task], [report, save])
    if not llm and (dry_run or given(model=llm_model, cost=max_cost_usd)):
        raise InputError("--llm-model, --max-cost-usd and --dry-run need --llm.")
    if llm and checkpoint:
        raise InputError("With --llm, use --run-dir in place of --checkpoint: it keeps the LLM's answers.")
    if llm and price and not llm_model:
        raise InputError(
            "With --llm, --price needs --llm-model. For your agent's own prices, use --agent-price."
        )
    if no_outcome and outcome:
        raise InputError("Give either --outcome or --no-outcome.")
    agent_prices = TokenPrices(*(agent_price or (not llm and price) or (None, None)), *(cache_price or ()))
    reading = given(adapter=None if adapter == "auto" else adapter, tools=tools, task=task)
    reading |= given(outcome=False if no_outcome else outcome, merge_duplicates=merge_duplicates or None)
    with output.working():
        models = inputs.by_name(model or [], inputs.users_model)
        runs = _read(logs, reading)
        found = heldout.scan(runs)
    if scan:
        output.say_json(msgspec.json.encode(found)) if as_json else output.say(found)
        return
    # The verdict stays first on standard output, and it has the notes.
    output.say(f"{dataclasses.replace(found, notes=[])}\n", err=True)
    with output.working():
        head = heldout.onboard(
            runs,
            llm=(llm_model or True) if llm else None,
            dry_run=dry_run,
            n_jobs=n_jobs,
            checkpoint=checkpoint,
            models=models,
            agent_prices=agent_prices,
            **given(embed=False if no_embed else None, encoder=encoder),
            **given(decision=decision, kind=kind),
            **given(coverage=coverage, quality=quality, llm_cost_per_call=llm_cost_per_call),
            **given(n_splits=n_splits, fold_seed=fold_seed, search=search),
            **given(max_cost_usd=max_cost_usd, run_dir=run_dir),
            **given(prices={str(llm_model): price} if llm and price else None),
        )
    if dry_run:
        output.say_json(msgspec.json.encode(head)) if as_json else output.say(head)
        return
    result, board = head.report, head.report.leaderboard
    output.show(result, as_json)
    exports = {summary: lambda: result.overview().reset_index(), per_task: lambda: frames.task_values(board)}
    output.write_files(result, report, exports)
    judged = [name for name in board.results if name not in board.baselines]
    output.enforce(floors, judged, board.ci, result.findings, save)
    if save:
        head.save(save)
        output.say(f"Wrote {save}", err=True)


def _read(sources: list[str], reading: dict[str, Any]) -> Any:
    if (named := inputs.named_dataset(sources[0], "agent", False, reading)) is not None and len(sources) == 1:
        return named
    with tempfile.TemporaryDirectory(prefix="heldout-") as folder:
        piped = Path(folder, "standard-input.json")
        if "-" in sources:
            piped.write_bytes(sys.stdin.buffer.read())
        return heldout.read_logs([piped if source == "-" else Path(source) for source in sources], **reading)
