"""``heldout cv``: grouped cross-validation of a decision table."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import heldout
from heldout.base.errors import InputError, unknown
from heldout.cli import inputs, output
from heldout.cli import options as shared
from heldout.cli.options import Names, flag, given, split, whole_numbers
from heldout.files.options import find_column, listed


def cv(
    context: typer.Context,
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A file, - for standard input, or a data set.")
    ],
    model: Annotated[
        Names,
        flag("head (the default), auto, paper, or your own as module:object. May be repeated.", "MODEL"),
    ] = None,
    metric: Annotated[
        Names,
        flag(
            "What to report, such as p@r or recall@9; the first ranks.", "NAME,...", "--metric", "--metrics"
        ),
    ] = None,
    kind: Annotated[str | None, flag("ranking, multilabel, single or policy.", "KIND")] = None,
    group: Annotated[str | None, flag("The task id. Tasks are held out whole.", "COL")] = None,
    label: Annotated[str | None, flag("Whether the candidate is relevant, or the class.", "COL")] = None,
    relevant: Annotated[float | None, flag("For graded labels, the lowest grade that counts.", "N")] = None,
    candidate: Annotated[str | None, flag("The candidate id.", "COL")] = None,
    decision: Annotated[Names, flag("What tells a task's decisions apart.", "COL,...")] = None,
    reward: Annotated[str | None, flag("What each arm of a policy earned.", "COL")] = None,
    cost: Annotated[str | None, flag("What each arm of a policy cost.", "COL")] = None,
    price: Annotated[
        Names, flag("Or the cost of one decision with an arm. Repeat it for each.", "ARM=X")
    ] = None,
    budget: Annotated[float | None, flag("Route within this mean cost of a decision.", "X")] = None,
    quality: Annotated[
        float | None, flag("Or route for this mean reward (default: 95% of the best arm's).", "X")
    ] = None,
    eval: Annotated[
        Names, flag("Other columns written after the decision; never features.", "COL,...")
    ] = None,
    known: Annotated[
        Names, flag("Columns known before the decision, however well they predict it.", "COL,...")
    ] = None,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    categorical: Annotated[Names, flag("Keep these columns as text, not numbers.", "COL,...")] = None,
    embed: Annotated[
        bool | None,
        flag("Force sentence embeddings on or off (default: where they help).", None, "--embed/--no-embed"),
    ] = None,
    encoder: Annotated[
        str | None, flag("Another encoder: a Hugging Face model or a folder.", "MODEL")
    ] = None,
    n_splits: shared.Splits = None,
    fold_seed: shared.FoldSeed = None,
    folds: Annotated[Path | None, flag("Pinned folds, as JSON: {task: fold}.", "FILE")] = None,
    stratify: Annotated[str | None, flag("Balance this column across the folds.", "COL")] = None,
    seeds: Annotated[Names, flag("Model seeds (default: three).", "N,...", "--seeds", "--seed")] = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    fail_under: shared.FailUnder = None,
    save: Annotated[Path | None, flag("Fit the best built-in head on all rows and keep it.", "FILE")] = None,
    summary: shared.Summary = None,
    per_task: shared.PerTask = None,
    scores: Annotated[
        Path | None, flag("Write each row's held-out scores (.csv, .tsv, .parquet).", "FILE")
    ] = None,
    n_jobs: shared.Jobs = 1,
    scheduler: shared.Scheduler = None,
    checkpoint: shared.Checkpoint = None,
    download: shared.Download = False,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    sheet: shared.Sheet = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Cross-validate models on a table of decisions.

    The table has one row per candidate of a decision, or one row per decision with a class as its label.
    Columns with the usual names, such as task_id, candidate and label, need no option.
    """
    from heldout.cli import frames
    from heldout.crossval.router import check_target, with_prices
    from heldout.crossval.scoring import default_metrics

    floors = output.parse_floors(fail_under)
    output.check_targets([table, str(folds), *(model or ())], [summary, per_task, scores], [report, save])
    reading = shared.reading_options(context.params) | given(cost=cost, relevant=relevant)
    prices, target = _prices(price), given(budget=budget, quality=quality)
    check_target(budget, quality)
    if cost and prices:
        raise InputError("Give --cost or --price, not both.")
    splitting = given(
        n_splits=n_splits, fold_seed=fold_seed, stratify=stratify, folds=folds and inputs.pinned_folds(folds)
    )
    if folds and len(splitting) > 1:
        raise InputError(
            "--folds fixes the folds, so it cannot go with --n-splits, --fold-seed or --stratify."
        )
    with output.working():
        card = None
        if (data := inputs.named_dataset(table, "cv", download, reading)) is None:
            data = heldout.read_table(table, strata=stratify, **reading)
        else:
            card = heldout.datasets.card(table)
            splitting = splitting or given(folds=heldout.datasets.published_folds(table))
        if prices:
            data = with_prices(data, prices)
        if target and data.spec.cost is None:
            raise InputError(
                "--budget and --quality need costs: name their column with --cost, or give --price."
            )
        if stratify:
            splitting["stratify"] = find_column(stratify, list(data.df.columns))
        embedding = given(embed=embed, encoder=encoder)
        models = inputs.by_name(model or ["head"], lambda name: _model(name, data.spec.kind, card, embedding))
        savable = [name for name in models if ":" not in name]
        if save and not savable:
            raise InputError(
                "--save keeps a built-in head. Add --model head, or save your own model yourself."
            )
        metrics = [name.lower() for name in split(metric)] or default_metrics(data.spec.kind)
        board = heldout.compare_models(
            models,
            data,
            metrics=dict.fromkeys([*metrics, *(name for name, _ in floors)]),
            known=[find_column(name, list(data.df.columns)) for name in split(known)],
            n_jobs=n_jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            **splitting,
            **embedding,
            **given(seeds=whole_numbers("--seeds", seeds)),
        )
        if target:
            board = board.with_target(**target)
    output.show(board, as_json, after=[_columns_used(data)])
    exports = {
        summary: lambda: board.overview().reset_index(),
        per_task: lambda: frames.task_values(board),
        scores: lambda: frames.row_scores(board),
    }
    output.write_files(board, report, exports)

    def as_deployed(name: str, metric: str) -> Any:
        routed = data.spec.cost is not None and metric == "route@1"
        return board[name].routing().value if routed else board.ci(name, metric)

    output.enforce(floors, models, as_deployed, board.findings, save)
    if save:
        best = next(name for name in (board.best, *board.results) if name in savable)
        with output.working():
            fitted = models[best].clone(board[best].seeds[0])
            fitted.fit(data)
            head = fitted.selection.agent if best == "auto" else fitted
            if target:
                head.router = replace(head.router, **target)
            head.save(save)
        output.say(f"Wrote {save}" + f" with the model {best!r}" * (best != board.best), err=True)


def _model(reference: str, kind: str, card: Any, embedding: dict[str, Any]) -> Any:
    """A built-in model, or the user's."""
    built_in: dict[str, Callable[[], Any]] = {
        "head": lambda: heldout.TabAgent(card, heldout.TabHead(kind, **embedding)),
        "auto": lambda: heldout.auto.AutoAgent(card, **embedding),
        "paper": lambda: heldout.TabAgent(card, heldout.TabHead(kind, preset="paper")),
    }
    if reference in built_in:
        return built_in[reference]()
    if ":" not in reference:
        raise unknown("model", reference, [*built_in, "module:object"])
    return inputs.users_model(reference)


def _prices(texts: Names) -> dict[str, float]:
    prices = {}
    for text in texts or ():
        arm, equals, number = text.rpartition("=")
        try:
            prices[arm.strip()] = float(number if equals else "")
        except ValueError:
            raise InputError(
                f"--price takes ARM=X, such as gpt-4o=0.01, once for each arm; not {text!r}."
            ) from None
    return prices


def _columns_used(table: Any) -> str:
    spec = table.spec
    roles = {
        "task": [spec.group],
        "decision": [name for name in spec.decision if name != spec.group],
        "candidate": [spec.candidate],
        "label": [spec.label],
        "reward": [spec.reward],
        "cost": [spec.cost],
        "features": table.feature_columns,
    }
    used = [f"{role} {listed(names)}" for role, names in roles.items() if any(names)]
    return f"Read as a {spec.kind} table: {'; '.join(used)}."
