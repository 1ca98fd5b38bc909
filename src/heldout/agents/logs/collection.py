"""The runs that were read, with an account of everything that was not."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from heldout.agents.logs.trajectory import Trajectory
from heldout.agents.logs.values import encode

if TYPE_CHECKING:
    from heldout.results.finding import Finding

NOT_A_LOG = "no known format of log"
NOT_JSON = "not named .json, .jsonl, .ndjson, .parquet or .eval"
NO_MESSAGES = "it has no messages"
NO_CALLS = "no span records a model's messages or a tool call"
REQUEST_FAILED = "the request failed"
DECLINED = "the adapter returned None"
READ_ALREADY = "it was read already, under this or another name"
EMPTY = "it is empty"
_HIDE_NO_CALL = {NOT_A_LOG, NOT_JSON, NO_MESSAGES, NO_CALLS, REQUEST_FAILED, DECLINED, READ_ALREADY, EMPTY}
_LISTED_REASONS = 8
SERIOUS_SHARE = 0.03


class Skipped(NamedTuple):
    """Something that gave no run.

    Attributes:
        place: The file, and the line or item in it.
        reason: Why it was skipped.
        unit: ``"file"``, ``"line"`` or ``"run"``.

    Examples:
        >>> from heldout import read_logs
        >>> read_logs([{"messages": [("user", "Hello")]}, {"colour": "red"}]).skipped
        [Skipped(place='list, item 2', reason='no known format of log', unit='run')]
    """

    place: str
    reason: str
    unit: str


class Logs(list[Trajectory]):
    """The list of runs that `read_logs` returns.

    Attributes:
        skipped: Every file, line and run that was left out.
        notes: Sentences for a report: what was skipped, not understood, merged and masked, and where tools came from.
        masked: Whether secrets were masked.
        redact: The function that changed the conversations, if it does the same to live ones.

    Examples:
        >>> from heldout import read_logs
        >>> logs = read_logs([{"task_id": "a", "messages": [("user", "Hello")], "grade": "B"}])
        >>> logs
        <Logs: 1 runs of 1 tasks, 0 skipped>
        >>> logs.findings[0].code
        'unread-log-parts'
    """

    redact: "Callable[[dict[str, Any]], dict[str, Any]] | None" = None

    def __init__(
        self,
        runs: Iterable[Trajectory] = (),
        skipped: Iterable[Skipped] = (),
        notes: Iterable[str] = (),
        masked: bool = True,
    ) -> None:
        super().__init__(runs)
        self.skipped = list(skipped)
        self.notes = list(notes)
        self.masked = masked
        self._read = list(map(id, self))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "redact"}  # it may not pickle

    @property
    def unchanged(self) -> bool:
        """Whether it still holds the runs that were grouped and masked together, and no others."""
        return bool(self) and self._read == list(map(id, self))

    @property
    def lost(self) -> list[Skipped]:
        """What was skipped and may have held a run, unlike a licence file or a copy."""
        return [item for item in self.skipped if item.reason not in _HIDE_NO_CALL]

    @property
    def findings(self) -> "list[Finding]":
        """A finding if what was not read could hold the calls or outcomes of over 3% of the decisions.

        All decisions of a run with such a gap count, and each record that was skipped counts as an average run.
        """
        from heldout.results.finding import Finding

        sizes = [max(1, sum(bool(step.calls or step.component) for step in run.steps)) for run in self]
        hiding = [{gap for gap in run.gaps if gap.hides != "nothing"} for run in self]
        lost = [item.reason for item in self.lost]
        missing = len(lost) * sum(sizes) / max(1, len(self))
        touched = missing + sum(size for size, gaps in zip(sizes, hiding, strict=True) if gaps)
        if touched <= SERIOUS_SHARE * (sum(sizes) + missing):
            return []
        causes = Counter(gap.what for gaps in hiding for gap in gaps) + Counter(
            f"skipped, as {r}" for r in lost
        )
        named = "; ".join(f"{cause} ({count:,})" for cause, count in causes.most_common(3))
        share = touched / (sum(sizes) + missing)
        evidence = f"About {share:.0%} of the decisions lie in runs that were not read whole: {named}."
        hidden = {gap.hides for gaps in hiding for gap in gaps}
        advice = [_ADVICE[kind] for kind in _ADVICE if kind in hidden or (lost and kind == "calls")]
        return [Finding("unread-log-parts", evidence, " ".join(advice), "serious")]

    def identity(self) -> str:
        """A digest of the runs, whatever the path by which they were named and whatever else was found there."""
        digest, tools = hashlib.sha256(), {}
        for run in self:
            if id(run.tools) not in tools:
                tools[id(run.tools)] = hashlib.sha256(encode(run.tools)).digest()
            digest.update(tools[id(run.tools)] + encode(replace(run, source="", model="", tools=())))
        return digest.hexdigest()

    def __repr__(self) -> str:
        tasks = len({run.group for run in self})
        return f"<Logs: {len(self):,} runs of {tasks:,} tasks, {len(self.skipped):,} skipped>"


_ADVICE = {
    "calls": "Calls may be missing. Export the logs whole (with OpenTelemetry, raise OTEL_ATTRIBUTE_COUNT_LIMIT and "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT), leave the damaged ones out, or pass an adapter that reads them.",
    "outcome": "Failed runs may give labels. Name the field with outcome= (--outcome FIELD or FIELD=VALUE), or say "
    "with outcome=False (--no-outcome) that there is none.",
}


def describe_skipped(skipped: list[Skipped]) -> list[str]:
    """One sentence for each reason, with a count and the first places; harmless ones last."""
    places = defaultdict(list)
    for item in sorted(skipped, key=lambda item: item.reason in _HIDE_NO_CALL):
        places[item.unit, item.reason].append(item.place)
    notes = [
        f"Skipped {len(where):,} {unit}{'s' * (len(where) > 1)} ({reason}): {_first(where)}"
        for (unit, reason), where in list(places.items())[:_LISTED_REASONS]
    ]
    if others := sum(map(len, list(places.values())[_LISTED_REASONS:])):
        notes.append(f"Skipped {others:,} more for other reasons; read_logs(...).skipped lists them all.")
    return notes


def describe_gaps(runs: list[Trajectory]) -> list[str]:
    """One sentence for each kind of gap, with the number of runs and the first places; harmless ones last."""
    places = defaultdict(list)
    for run in runs:
        for gap in dict.fromkeys(run.gaps) if run.gaps else ():
            places[gap].append(run.source)
    ordered = sorted(places.items(), key=lambda entry: entry[0].hides == "nothing")
    notes = [
        f"Not read, in {len(where):,} run{'s' * (len(where) > 1)}: {gap.what}. See {_first(where)}"
        for gap, where in ordered[:_LISTED_REASONS]
    ]
    if others := ordered[_LISTED_REASONS:]:
        notes.append(f"Not read: {len(others):,} more kinds of part; each run's gaps lists its own.")
    return notes


def _first(places: list[str]) -> str:
    return "; ".join(places[:3]) + ("; ..." if len(places) > 3 else ".")
