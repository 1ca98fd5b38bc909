"""`read_logs`: from files to runs."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from typing import Any, Literal

from heldout.agents.logs.adapters.common.fields import NamedFields
from heldout.agents.logs.adapters.common.format import Format, Piece, conversation
from heldout.agents.logs.adapters.registry import FORMATS
from heldout.agents.logs.catalog import given_catalogs, offer_tools
from heldout.agents.logs.collection import (
    DECLINED,
    NOT_A_LOG,
    NOT_JSON,
    Logs,
    describe_gaps,
    describe_skipped,
)
from heldout.agents.logs.collector import Collector
from heldout.agents.logs.finish import Finisher, checked
from heldout.agents.logs.linking.tasks import group_tasks
from heldout.agents.logs.redaction import MARK, Redact, Redaction, is_redacted
from heldout.agents.logs.sources.json_files import list_records
from heldout.agents.logs.sources.tables import is_frame
from heldout.agents.logs.trajectory import Trajectory
from heldout.agents.logs.values import Record
from heldout.base.errors import InputError, unknown
from heldout.masking import mask_text

Adapter = Callable[[Record], Trajectory | Record | Iterable[Trajectory | Record] | None]

_ALIASES = {
    "openai": "openai_chat",
    "langgraph": "langchain",
    "openinference": "otel",
    "opentelemetry": "otel",
    "inspect_ai": "inspect",
}
_CAPTURE = (
    "Turn on content capture: OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY for OpenTelemetry and "
    "ADK, --replay-user-messages for Claude's stream-json; else trace the model's client with OpenInference."
)


def read_logs(
    path: Any,
    adapter: str | Adapter = "auto",
    *,
    tools: Any = None,
    redact: Redact | None = None,
    mask_secrets: bool = True,
    task: str | None = None,
    outcome: str | Literal[False] | None = None,
    merge_duplicates: bool = False,
) -> Logs:
    """Read an agent's logs, whichever provider or framework wrote them.

    Args:
        path: A JSON or JSON Lines file, gzipped or not; a Parquet file; an Inspect ``.eval`` file; a folder,
            searched in depth; a data frame; or a list of these, of raw records or of `Trajectory` objects,
            which are copied.
        adapter: ``"auto"``, the name of a format, or a function from one raw record to a `Trajectory`
            or a dict with ``messages``, to a list of them, or to None to skip it.
        tools: Tool definitions, or a file of them, for runs that do not record the tools offered. By
            default, files of definitions among the logs are used.
        redact: Gets each raw record before its adapter, and returns it without what must stay private. If it
            changes the conversations, a head applies it to live ones too.
        mask_secrets: Replace passwords, keys and tokens with ``[secret]``.
        task: The field that names a run's task: a key or dotted path in a record or its metadata, or a span's
            attribute. By default, the usual names are tried.
        outcome: The field, or the scorer, that says whether a run succeeded; ``"field=value"`` if one value
            means success; False if the logs have no outcome. By default, the usual names are tried.
        merge_duplicates: Also give one group to tasks whose requests are the same or nearly so.

    Returns:
        A list of runs in which those of one task or conversation share a `group`. Its `skipped`, `notes` and
        `findings` account for everything that was left out, changed or not understood.

    Raises:
        InputError: If a path or a named field does not exist, no run can be read, or `redact` fails.

    Examples:
        >>> from heldout import read_logs
        >>> turn = {"role": "assistant", "tool_calls": [{"name": "track", "arguments": {"order": 7}}]}
        >>> record = {"ticket": 7, "state": "closed", "messages": [("user", "Where is order 7?"), turn]}
        >>> read_logs([record], task="ticket", outcome="state=closed")[0]
        Trajectory(task_id='7', success=True, 2 steps, tool_calls=['track'])
    """
    named = NamedFields(task, outcome)
    plain = adapter == "auto" and tools is None and redact is None and not (named or merge_duplicates)
    if isinstance(path, Logs) and path.unchanged and plain:
        return path
    format = _users_format(adapter) if callable(adapter) else _named_format(adapter)
    finisher = Finisher(mask_secrets)
    collector = Collector(format, callable(adapter), redact, named, finisher)
    given = None if tools is None else given_catalogs(tools)
    runs = _collect(path, collector)
    named.check()
    notes = describe_skipped(collector.skipped)
    if not runs:
        where = f"in {path}" if isinstance(path, str | os.PathLike) else "in the logs given"
        known = f"Known formats: {', '.join(FORMATS)}; for any other, pass a function as the adapter."
        raise InputError(
            " ".join(filter(None, [f"No runs were found {where}.", *notes, collector.hint, known]))
        )
    if any(item.unit != "file" or item.reason not in (NOT_A_LOG, NOT_JSON) for item in collector.skipped):
        logging.getLogger("heldout").warning("\n".join(notes))
    notes += describe_gaps(runs) + _clear_bad_times(runs) + _describe_missing(runs, named)
    catalogs = [c._replace(tools=finisher.shared_tools(c.tools)) for c in given or collector.catalogs]
    notes += offer_tools(runs, catalogs, given is not None) + group_tasks(runs, merge_duplicates)
    counts = {
        "Runs of sub-agents, each held out with the run that started it": sum(run.subagent for run in runs),
        "Records left out because the next repeats and continues them": collector.superseded,
        "Messages in which passwords, keys or tokens were masked": finisher.masked,
    }
    notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    earlier = path if isinstance(path, Logs) else Logs(masked=False)
    notes = list(dict.fromkeys([*earlier.notes, *map(mask_text, notes)]))
    logs = Logs(runs, earlier.skipped + collector.skipped, notes, mask_secrets or earlier.masked)
    logs.redact = earlier.redact
    if collector.redaction and collector.redaction.changes:
        _note_redaction(logs, collector.redaction)
    return logs


def _note_redaction(logs: Logs, redaction: Redaction) -> None:
    first, then = logs.redact, redaction.redact
    if not redaction.works_live or (first is None and is_redacted(logs)):
        logs.redact = None
    else:
        logs.redact = then if first is None else lambda record: then(first(record))
    for run in logs:
        run.source = run.source.removesuffix(MARK) + MARK


def _collect(path: Any, collector: Collector) -> list[Trajectory]:
    single = isinstance(path, str | os.PathLike | dict | Trajectory) or is_frame(path)
    if not single and not isinstance(path, Iterable):
        raise TypeError(f"The logs must be a path, a frame or a list, not {type(path).__name__}.")
    try:
        collector.read(list_records("list", [path] if single else path), None)
    except RecursionError:
        raise InputError("A record of the logs is nested too deeply.") from None
    return collector.finish()


def _clear_bad_times(runs: list[Trajectory]) -> list[str]:
    undated = [run for run in runs if run.timestamp is not None and math.isnan(run.timestamp)]
    for run in undated:
        run.timestamp = None
    note = f"Runs whose time was left out, being neither ISO 8601 nor a Unix time: {len(undated):,}."
    return [note] if undated else []


def _describe_missing(runs: list[Trajectory], named: NamedFields) -> list[str]:
    notes = []
    if blank := sum("user" not in [step.role for step in run.steps] for run in runs):
        notes.append(
            f"Runs that do not record what the user said, which a head then cannot use: {blank:,}. {_CAPTURE}"
        )
    if named.outcome and (unjudged := sum(run.success is None for run in runs)):
        notes.append(f"Runs without a value for the outcome {named.outcome!r}: {unjudged:,}.")
    return notes


def _named_format(adapter: str) -> Format | None:
    name = str(adapter).lower().replace("-", "_").removesuffix("_bench")
    name = _ALIASES.get(name, name)
    if name != "auto" and name not in FORMATS:
        raise unknown("adapter", adapter, ["auto", *FORMATS])
    return FORMATS.get(name)


def _users_format(adapter: Adapter) -> Format:
    def read(record: Record) -> list[Piece]:
        found: Any = adapter(record)
        if found is None:
            raise InputError(DECLINED)
        runs = found if isinstance(found, Iterable) and not isinstance(found, dict | str) else [found]
        return [checked(conversation(run) if isinstance(run, dict) else run) for run in runs]

    return Format(getattr(adapter, "__name__", type(adapter).__name__), lambda record: True, read)
