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
    model: Annotated[Names, flag("Also evaluate your own model, as module:object.", "MODEL")] = None,
    coverage: Annotated[
        float | None, flag("How often a shortlist must hold every needed tool.", "SHARE")
    ] = None,
    quality: Annotated[float | None, flag("The quality required of decisions not deferred.", "SHARE")] = None,
    llm_cost_per_call: Annotated[float | None, flag("What one decision costs today.", "USD")] = None,
    search: Annotated[
        str | None, flag("How the head is chosen: fast, full or default (no search).", "HOW")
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
    price: Annotated[
        tuple[float, float] | None, flag("Dollars a million input and output tokens.", "IN OUT")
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
    """Ask whether a cheap head can make an agent's decision.

    Lists the decisions in the logs, then cross-validates a head on one of them, task by task.
    """
    import msgspec

    from heldout.cli import frames
    from heldout.metrics.decisions import find_metric

    floors = output.parse_floors(fail_under)
    for metric, _ in floors:
        find_metric(metric)
    output.check_targets([*logs, str(tools)], [summary, per_task], [report, save])
    if not llm and (dry_run or given(model=llm_model, cost=max_cost_usd, price=price)):
        raise InputError("--llm-model, --max-cost-usd, --price and --dry-run need --llm.")
    if llm and checkpoint:
        raise InputError("With --llm, use --run-dir in place of --checkpoint: it keeps the LLM's answers.")
    if price and not llm_model:
        raise InputError("--price needs --llm-model, the model that has this price.")
    with output.working():
        models = inputs.by_name(model or [], inputs.users_model)
        runs = _read(logs, adapter, tools)
        found = heldout.scan(runs)
    if scan:
        output.say_json(msgspec.json.encode(found)) if as_json else output.say(found)
        return
    # The verdict stays first on standard output, and it has the notes.
    output.say(f"{dataclasses.replace(found, notes=[])}\n", err=True)
    with output.working():
        head = heldout.onboard(
            runs,
            llm=(llm_model or True) if llm else False,
            dry_run=dry_run,
            n_jobs=n_jobs,
            checkpoint=checkpoint,
            **given(decision=decision, kind=kind),
            **given(coverage=coverage, quality=quality, llm_cost_per_call=llm_cost_per_call),
            **given(n_splits=n_splits, fold_seed=fold_seed, search=search),
            **given(max_cost_usd=max_cost_usd, run_dir=run_dir),
            **given(prices=price and {str(llm_model).rpartition(":")[2]: price}),
        )
    if dry_run:
        output.say_json(msgspec.json.encode(head)) if as_json else output.say(head)
        return
    with output.working():
        result = _with_models(head.report, models, n_jobs, checkpoint) if models else head.report
    board = result.leaderboard
    output.show(result, as_json)
    exports = {summary: lambda: result.overview().reset_index(), per_task: lambda: frames.task_values(board)}
    output.write_files(result, report, exports)
    if save:
        head.save(save)
        output.say(f"Wrote {save}", err=True)
    output.enforce(floors, [name for name in board.results if name not in board.baselines], board.ci)


def _with_models(report: Any, models: dict[str, Any], n_jobs: int, checkpoint: Path | None) -> Any:
    """The report, with the user's models cross-validated on the head's table and folds."""
    before = report.leaderboard
    board = heldout.compare_models(
        {"head": report.result, **models},
        before.table,
        seeds=report.result.seeds,
        n_jobs=n_jobs,
        checkpoint=checkpoint and checkpoint / "models",
    )
    replaced = before.verdict()
    sentences = (*board.verdict(), *(line for line in report.sentences[1:] if line not in replaced))
    found = (*board.findings, *(finding for finding in report.findings if finding not in before.findings))
    return dataclasses.replace(report, leaderboard=board, sentences=sentences, found=found)


def _read(sources: list[str], adapter: str, tools: Path | None) -> Any:
    reading = given(adapter=None if adapter == "auto" else adapter, tools=tools)
    if (named := inputs.named_dataset(sources[0], "agent", False, reading)) is not None and len(sources) == 1:
        return named
    with tempfile.TemporaryDirectory(prefix="heldout-") as folder:
        piped = Path(folder, "standard-input.json")
        if "-" in sources:
            piped.write_bytes(sys.stdin.buffer.read())
        return heldout.read_logs([piped if source == "-" else Path(source) for source in sources], **reading)
