"""Records passed to their adapters, and the pieces that these return joined into runs."""

import copy
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from heldout.agents.logs.adapters.common.fields import NamedFields
from heldout.agents.logs.adapters.common.format import Format, Piece
from heldout.agents.logs.adapters.registry import FORMATS, detect, line_format, wrapped_records
from heldout.agents.logs.adapters.unknown import describe_unknown
from heldout.agents.logs.catalog import Catalog, found_catalogs
from heldout.agents.logs.collection import NO_CALLS, NOT_A_LOG, Skipped
from heldout.agents.logs.finish import Finisher, checked
from heldout.agents.logs.linking.exchanges import Exchange, join_exchanges, pair_replies
from heldout.agents.logs.linking.lines import gather_lines
from heldout.agents.logs.linking.spans import join_spans
from heldout.agents.logs.linking.subagents import Link, adopt_subagents
from heldout.agents.logs.linking.timeline import Span
from heldout.agents.logs.redaction import Conversation, Redact, Redaction, redacted, with_raw_texts
from heldout.agents.logs.sources.files import read_records
from heldout.agents.logs.sources.folders import FileFinder
from heldout.agents.logs.sources.json_files import Records
from heldout.agents.logs.sources.tables import frame_records, is_frame
from heldout.agents.logs.trajectory import Step, Trajectory
from heldout.agents.logs.values import MALFORMED, Record, encode, may_hold_call
from heldout.base.errors import InputError
from heldout.masking import excerpt, mask_text

_FOREIGN_RECORDS = 100_000  # a file that starts with so many of no known format is no log
_SPEAKERS = re.compile(rb'(?i)"(?:assistant|agent|model|ai|gpt|llm)"(?!:)')
_UNKNOWN_WITH_CALLS = f"{NOT_A_LOG}, though it seems to hold tool calls"


class Collector:
    """Gathers runs, and the parts of runs that other records complete.

    Attributes:
        skipped: What gave no run.
        catalogs: The tool definitions found in files of their own.
        superseded: How many records were earlier states of the next.
        redaction: What the user's `redact` was seen to do.
        hint: What the first record of no known format looks like.
    """

    def __init__(
        self, format: Format | None, raw: bool, redact: Redact | None, named: NamedFields, finisher: Finisher
    ) -> None:
        """With `raw`, the format is a user's function, which gets every record as it is."""
        self._format, self._raw, self._named, self._finisher = format, raw, named, finisher
        self.redaction = Redaction(redact) if redact else None
        self._any_named = bool(named)
        self.skipped: list[Skipped] = []
        self.catalogs: list[Catalog] = []
        self.superseded = 0
        self.hint = ""
        self._runs: list[Trajectory] = []
        self._latest: Trajectory | None = None  # if it could be an earlier state of the next run
        self._exchanges: list[Exchange] = []
        self._traces: dict[str, list[Span]] = defaultdict(list)
        self._links: list[Link] = []
        self._finder = FileFinder(self._skip)
        self._by_keys: dict[tuple[str, ...], Format] = {}  # spares the records of one file their detection

    def read(self, records: Records, file: Path | None) -> None:
        """Read the records of one file, or of the caller's list."""
        foreign: list[tuple[str, str]] = []
        known = False
        kept: list[Any] = []  # they may turn out to be tool definitions
        self._by_keys = {}
        for place, record in records if self._raw else gather_lines(records, line_format, self._named.task):
            if file is None and type(record) is not dict and self._read_source(place, record):
                continue
            if format := self._detect(record):
                known = True
                self._read_record(place, record, format, file)
            elif inner := wrapped_records(place, record):
                known = True
                self.read(iter(inner), file)
            else:
                foreign.append((place, _UNKNOWN_WITH_CALLS if _holds_call(record) else NOT_A_LOG))
                self.hint = self.hint or f"{place}: {describe_unknown(record)}"
                if not known:
                    kept.append(record)
                    if len(kept) > _FOREIGN_RECORDS and file:
                        break
        if known or file is None:
            self.skipped += [Skipped(place, reason, "run") for place, reason in foreign]
        elif catalogs := found_catalogs(file, kept):
            self.catalogs += catalogs
        elif foreign:
            self._skip(str(file), max(reason for _, reason in foreign), "file")

    def finish(self) -> list[Trajectory]:
        """All runs, once exchanges and spans are joined, in the order in which they first appeared."""
        for trace, spans in self._traces.items():
            place = f"{spans[0].facts.source}, trace {trace}"
            exchanges = join_spans(spans)
            for exchange in exchanges:
                self._take(exchange, place, spans[0].facts.format, None)
            if not exchanges:
                self._skip(place, NO_CALLS)
        requests = pair_replies(self._exchanges, self._skip)
        whole = {id(run) for run in join_exchanges(requests) if self._finish(run)}
        self._finisher.mask_pending()
        parts = {id(exchange.run) for exchange in self._exchanges} - whole
        runs = [run for run in self._runs if id(run) not in parts]
        return adopt_subagents(runs, self._links)

    def _skip(self, place: str, reason: str, unit: str = "run") -> None:
        self.skipped.append(Skipped(place, mask_text(reason), unit))

    def _read_source(self, place: str, source: Any) -> bool:
        """Read an item of the caller's list, if it is not a record."""
        if isinstance(source, str | os.PathLike):
            for path in self._finder.files(Path(source).expanduser()):
                self.read(read_records(path, self._skip), path)
        elif isinstance(source, Trajectory):
            self._read_run(place, source)
        elif is_frame(source):
            self.read(frame_records(source), None)
        else:
            return False
        return True

    def _detect(self, record: Any) -> Format | None:
        if self._raw:
            return self._format
        if not isinstance(record, dict):
            return None
        keys = tuple(record)
        if keys in self._by_keys:
            return self._by_keys[keys]
        if keys == ("format", "lines") and (gathered := FORMATS.get(str(record["format"]))):
            return gathered
        if found := detect(record):
            found = self._format if self._format and not self._format.by_line else found
            # Whole conversations read alike in each provider's format, so their keys settle it.
            if "messages" in record and "response" not in record:
                self._by_keys[keys] = found
        return found

    def _read_record(self, place: str, record: Record, format: Format, file: Path | None) -> None:
        if file is None and self.redaction:  # it may edit the caller's record
            record = copy.deepcopy(record)
        try:
            parts = list(format.split(record, file))
        except MALFORMED as error:
            self._skip(place, _reason(error, format))
            return
        for number, part in enumerate(parts, 1):
            where = place if len(parts) == 1 else f"{place}, entry {number}"
            raw = copy.deepcopy(part) if self.redaction and not self.redaction.is_settled else None
            part = redacted(self.redaction.redact, part, where) if self.redaction else part
            try:
                pieces = self._with_named(part, format) if self._any_named else list(format.read(part))
            except MALFORMED as error:
                self._skip(where, _reason(error, format))
                continue
            if not pieces:
                self._skip(where, f"{format.name} found no run in it")
            elif raw is not None and raw != part:
                self._compare(raw, part, pieces, format)
            for piece in pieces:
                self._take(piece, where, format.name, file)

    def _with_named(self, record: Record, format: Format) -> list[Piece]:
        """The pieces of a record, with the task and outcome from the fields that the user named."""
        values = self._named.values(record, format.fields(record)) if isinstance(record, dict) else ("", None)
        if self._named.outcome is not None and not self._raw:
            record = {
                **record,
                "success": "",
            }  # no other field is then taken for the outcome
        pieces = list(format.read(record))
        for piece in pieces:
            if not isinstance(piece, Link):
                run = (
                    piece.facts
                    if isinstance(piece, Span)
                    else piece.run
                    if isinstance(piece, Exchange)
                    else piece
                )
                self._named.apply(run, *values)
            if isinstance(piece, Span):
                piece.decisive = values[1] is not None
        return pieces

    def _read_run(self, place: str, run: Trajectory) -> None:
        try:
            run = checked(run)
        except MALFORMED as error:
            raise InputError(f"The Trajectory at {place} is not valid: {error}.") from error
        if self.redaction:
            raw, record = run, msgspec.json.decode(msgspec.json.encode(run))
            run = msgspec.convert(redacted(self.redaction.redact, record, place), Trajectory)
            if not self.redaction.is_settled:
                self.redaction.compare((raw.steps, raw.tools), (run.steps, run.tools))
        if self._any_named:
            raise InputError(
                "task and outcome name fields of raw records. Pass them when the logs are first read."
            )
        self._take(run, run.source or place, run.format, None)

    def _compare(self, raw: Record, clean: Record, pieces: list[Piece], format: Format) -> None:
        """Show `redaction` the conversations of a record before and after it."""
        assert self.redaction is not None
        after = _conversations(pieces)
        try:
            if self._raw:
                before = [(with_raw_texts(steps, raw, clean), tools) for steps, tools in after]
            else:
                before = _conversations(format.read(raw))
        except MALFORMED:  # it could be read only once it was redacted
            before = []
        nothing: Conversation = [], ()
        for pair in itertools.zip_longest(before, after, fillvalue=nothing):
            self.redaction.compare(*pair)

    def _take(self, piece: Piece, place: str, format: str, file: Path | None) -> None:
        if isinstance(piece, Trajectory):
            piece.source, piece.format = place, format
            if self._finish(piece):
                if self._latest and self._runs[-1] is self._latest and _continues(piece, self._latest):
                    self._runs.pop()
                    self.superseded += 1
                self._runs.append(piece)
                # A run with an outcome is complete, and so is one that the user made.
                self._latest = (
                    piece if piece.success is None and not (self._raw or piece.subagent) and file else None
                )
        elif isinstance(piece, Exchange):
            piece.run.source, piece.run.format = place, format
            self._exchanges.append(piece)
            self._runs.append(piece.run)
        elif isinstance(piece, Link):
            self._links.append(piece)
        else:
            piece.facts.source, piece.facts.format = str(file or place), format
            self._traces[piece.trace or piece.facts.source].append(piece)

    def _finish(self, run: Trajectory) -> bool:
        try:
            self._finisher.finish(run)
        except (InputError, RecursionError) as error:
            self._skip(run.source, str(error))
            return False
        return True


def _conversations(pieces: Iterable[Piece]) -> list[Conversation]:
    found: list[Conversation] = []
    for piece in pieces:
        if isinstance(piece, Span):
            call = [Step("assistant", calls=(piece.call,))] if piece.call else []
            found.append(([*piece.prompt, *call, *piece.answer], piece.tools))
        elif not isinstance(piece, Link):
            run = piece.run if isinstance(piece, Exchange) else piece
            found.append((run.steps, run.tools))
    return found


def _holds_call(record: Any) -> bool:
    """Whether a record of no known format has calls and a conversation's roles, as a list of tools has not."""
    return may_hold_call(record) and bool(_SPEAKERS.search(encode(record)))


def _continues(run: Trajectory, earlier: Trajectory) -> bool:
    """Whether `earlier` is `run` as it stood some steps before, as in a log of the state after each step."""
    size = len(earlier.steps)
    if size >= len(run.steps):
        return False
    same_run = (run.task_id, run.trial, run.conversation) == (
        earlier.task_id,
        earlier.trial,
        earlier.conversation,
    )
    return same_run and run.steps[:size] == earlier.steps


def _reason(error: Exception, format: Format) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    cause = f"it lacks {error}" if isinstance(error, KeyError) else f"{type(error).__name__}: {error}"
    return f"{format.name} cannot read it: {excerpt(cause)}"
