"""The user's `redact`, which was written for the records of a log, applied to a live conversation."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from heldout.agents.logs.messages import to_steps
from heldout.agents.logs.tools import to_tools
from heldout.agents.logs.trajectory import Step, Tool, Trajectory
from heldout.agents.logs.values import Record
from heldout.base.errors import InputError
from heldout.masking import mask_text

Redact = Callable[[Record], Record]
Conversation = tuple[list[Step], tuple[Tool, ...]]

MARK = " (redacted)"  # ends the source of each run, which goes wherever the run does
LIVE_RECORD = '{"messages": [...], "tools": [...]} in the form of OpenAI chat'
_CHECKED = 20  # changed records


def redacted(redact: Redact, record: Record, place: str) -> Record:
    """What `redact` makes of a record."""
    try:
        found = redact(record)
    except Exception as error:
        cause = mask_text(f"{type(error).__name__}: {error}")
        raise InputError(f"redact failed on {place}: {cause}") from None
    if not isinstance(found, type(record)):
        raise InputError(f"redact must return the record, but gave {type(found).__name__} for {place}.")
    return found


def redacted_live(redact: Redact, steps: list[Step], tools: Sequence[Tool] = ()) -> Conversation:
    """A conversation after `redact`. The tools keep their names, by which the agent knows them."""
    functions = [{"type": "function", "function": _as_json(tool)} for tool in tools]
    record = {"messages": list(map(as_message, steps)), "tools": functions}
    record = redacted(redact, record, f"the live record, which is {LIVE_RECORD}")
    found, described = to_steps(record.get("messages", [])), to_tools(record.get("tools"))
    if len(found) == len(steps):
        found = [
            replace(new, component=old.component, chosen=old.chosen)
            for new, old in zip(found, steps, strict=True)
        ]
    by_name = {tool.name: tool for tool in described}
    return found, tuple(by_name.get(tool.name, tool) for tool in tools)


def as_message(step: Step) -> dict[str, Any]:
    """A step as an OpenAI chat message, which reads back into the same step."""
    message: dict[str, Any] = {"role": step.role, "content": step.text}
    if step.role == "tool":
        message |= {"name": step.name, "tool_call_id": step.call_id, "is_error": step.error}
    for call in step.calls:
        function = {
            "name": call.name,
            "arguments": msgspec.json.encode(call.arguments, enc_hook=str).decode(),
        }
        message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    return message


def is_redacted(runs: Sequence[Trajectory]) -> bool:
    """Whether `redact` changed what a head learns from these runs."""
    return any(run.source.endswith(MARK) for run in runs)


class Redaction:
    """Finds out whether `redact` changes conversations, and whether it does the same to live ones.

    Attributes:
        changes: How many conversations it was seen to change.
        works_live: Whether it changed the live form of each in the same way.
    """

    def __init__(self, redact: Redact) -> None:
        self.redact, self.changes, self.works_live = redact, 0, True

    @property
    def is_settled(self) -> bool:
        return self.changes >= _CHECKED or not self.works_live

    def compare(self, before: Conversation, after: Conversation) -> None:
        """Take note of one conversation."""
        if _content(before) != _content(after):
            self.changes += 1
            try:
                self.works_live &= _content(redacted_live(self.redact, *before)) == _content(after)
            except InputError:
                self.works_live = False


def with_raw_texts(steps: list[Step], raw: Any, clean: Any) -> list[Step]:
    """`steps` from the record `clean`, with the texts of `raw`. A user's adapter must not be given that record."""
    changes = sorted(set(_changed_texts(raw, clean)), key=lambda pair: -len(pair[1]))

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restored(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        found = (
            value.replace(new, old) for old, new in changes if isinstance(value, str) and new and new in value
        )
        return next(found, value)

    return [
        replace(
            step,
            text=restored(step.text),
            calls=tuple(replace(call, arguments=restored(call.arguments)) for call in step.calls),
        )
        for step in steps
    ]


def _changed_texts(raw: Any, clean: Any) -> Iterator[tuple[str, str]]:
    if isinstance(raw, dict) and isinstance(clean, dict):
        for key in raw.keys() & clean.keys():
            yield from _changed_texts(raw[key], clean[key])
    elif isinstance(raw, list) and isinstance(clean, list):
        for pair in zip(raw, clean, strict=False):
            yield from _changed_texts(*pair)
    elif isinstance(raw, str) and isinstance(clean, str) and raw != clean:
        yield raw, clean


def _content(conversation: Conversation) -> Any:
    steps, tools = conversation
    return [
        (step.role, step.text, [(call.name, call.arguments) for call in step.calls]) for step in steps
    ], tools


def _as_json(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=str))
