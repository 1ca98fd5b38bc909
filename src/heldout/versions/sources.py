"""The choice of a reader, by what a source of results holds."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from heldout.agents.logs.collection import Logs
from heldout.agents.logs.reader import read_logs
from heldout.agents.logs.sources.files import read_records
from heldout.agents.logs.trajectory import Trajectory
from heldout.base.errors import InputError
from heldout.files.options import ReadOptions
from heldout.versions import harnesses
from heldout.versions.tables import has_task_column, table_trials
from heldout.versions.trials import Fields, Trials

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_CONVERSATION = {"messages", "conversation", "conversations", "trajectory", "traj", "spans", "role"}


def read_trials(source: Any, fields: Fields, options: ReadOptions) -> Trials:
    """The trials in a path, a frame, a list of records, or runs that `read_logs` gave."""
    if isinstance(source, str | os.PathLike):
        return _path_trials(Path(source).expanduser(), fields, options)
    if isinstance(source, Logs):
        return _run_trials(source, fields)
    if isinstance(source, Sequence) and source:
        if isinstance(source[0], Trajectory) or not _is_row(source[0], fields):
            return _log_trials(source, fields)
        source = pd.DataFrame(source)
    if _CONVERSATION & set(map(str, getattr(source, "columns", ()))) - {"role"}:
        return _log_trials(source, fields)
    return table_trials(source, fields, options)


def _path_trials(path: Path, fields: Fields, options: ReadOptions) -> Trials:
    if not path.exists() and str(path) != "-":
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        files = sorted(path.rglob("samples_*.jsonl")) or sorted(path.rglob("results_*.json"))
    elif _JSON_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]}:
        files = [path]
    else:
        return _log_trials(path, fields) if path.suffix == ".eval" else table_trials(path, fields, options)
    first = next((record for file in files[:1] for _, record in read_records(file, lambda *_: None)), None)
    if isinstance(first, dict) and harnesses.is_promptfoo(first):
        return _harness_trials(harnesses.promptfoo_trials, files, fields)
    if isinstance(first, dict) and harnesses.is_lm_eval(first):
        return _harness_trials(
            harnesses.lm_eval_trials,
            files if "doc_id" in first else harnesses.lm_eval_samples(files[0]),
            fields,
        )
    return (
        table_trials(path, fields, options)
        if path.is_file() and _is_row(first, fields)
        else _log_trials(path, fields)
    )


def _is_row(record: Any, fields: Fields) -> bool:
    """Whether a record is a row of a table, and not a conversation or a span."""
    if not isinstance(record, dict) or _CONVERSATION & set(record):
        return False
    return has_task_column(list(map(str, record)), fields) and not _nests_records(record, 3)


def _nests_records(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    return (
        isinstance(value, dict)
        and depth > 0
        and any(_nests_records(item, depth - 1) for item in value.values())
    )


def _harness_trials(
    read: Callable[[harnesses.Records, Fields], Trials], files: list[Path], fields: Fields
) -> Trials:
    def refuse(place: str, reason: str, unit: str) -> None:
        raise _DamagedError(f"{place}: {reason}.")

    def records() -> Iterator[tuple[Path, Any]]:
        return ((file, record) for file in files for _, record in read_records(file, refuse))

    try:
        return read(records(), fields)
    except (InputError, _DamagedError) as error:
        raise InputError(str(error)) from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{files[0]} has a result that is not as its harness writes them: {error!r}."
        ) from error


class _DamagedError(Exception):
    """Not a ValueError, which the reader of records would catch."""


def _log_trials(source: Any, fields: Fields) -> Trials:
    return _run_trials(read_logs(source, task=fields.task, outcome=fields.score), fields)


def _run_trials(logs: Logs, fields: Fields) -> Trials:
    if fields.by not in (None, "model"):
        raise InputError(f"Logs can be split into versions only by 'model', not by {fields.by!r}.")
    runs = [run for run in logs if not run.subagent]
    rows = [
        (
            run.model if fields.by else "",
            run.task_id,
            run.success if run.score is None else run.score,
            run.cost_usd or None,  # frameworks log 0 for a model whose price they do not know
        )
        for run in runs
    ]
    models = sorted({run.model for run in runs if run.model})
    unread = list(dict.fromkeys([*logs.lost, *(each for each in logs.skipped if each.unit != "file")]))
    notes = [
        f"{len(unread):,} record(s) could not be read, such as {e.place}: {e.reason}." for e in unread[:1]
    ]
    if len(models) > 1 and not fields.by:
        notes.append(
            f"Runs of {len(models)} models count as trials of one version. Tell them apart with "
            "by='model' (--by model)."
        )
    return Trials.of(rows, fields.score or "score", notes)
