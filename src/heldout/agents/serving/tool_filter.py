"""`ToolFilter`: sends an agent's LLM only the tools that it is likely to need."""

import copy
import logging
import os
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from heldout.agents.discovery.prefix import seen_before, turn_steps
from heldout.agents.discovery.sandbox import Sandbox
from heldout.agents.logs.messages import to_steps
from heldout.agents.logs.trajectory import Step
from heldout.agents.onboarding.head import LiveRedact, OnboardedHead, read_head
from heldout.agents.onboarding.tool_lists import POLICIES
from heldout.agents.onboarding.tool_names import check_aliases
from heldout.agents.serving.client import RemoteSelector, is_url
from heldout.agents.serving.selection import FilterRequest, Selection, Selector
from heldout.agents.serving.tool_entries import ToolEntries
from heldout.base.errors import InputError, check_count, unknown
from heldout.masking import excerpt
from heldout.stats.bounded import bounded_ci
from heldout.stats.interval import Interval

_REMEMBERED_TURNS = 10_000  # of conversations that have no session
_log = logging.getLogger("heldout")


@dataclass(frozen=True)
class FilterStatus:
    """What a `ToolFilter` has seen so far.

    Attributes:
        calls: The lists that it was asked for.
        failures: How many of them were all tools, because of an error or of tools that are missing.
        sent_share: The share of the tools on offer that it sent, or in shadow mode would have.
        coverage: In shadow mode, the share of the conversations with a tool call that have never lacked a tool.
        promised: The same on the held-out runs; None if it was not measured.
    """

    calls: int
    failures: int
    sent_share: float
    coverage: Interval | None
    promised: Interval | None

    def __str__(self) -> str:
        promised = "none" if self.promised is None else self.promised.in_words(percent=True)
        live = "unknown; it is measured in shadow mode, once a tool has been called"
        if self.coverage is not None:
            live = f"{self.coverage.in_words(percent=True)} of {self.coverage.n:,} conversations"
        return (
            f"Live coverage: {live}. Promised: {promised}. The {self.calls:,} lists held {self.sent_share:.0%} of "
            f"the tools, and {self.failures:,} fell back to all."
        )


class _Conversation(NamedTuple):
    sent: tuple[str, ...] = ()
    asked: bool = False
    called: bool = False
    lost: bool = False
    failure: str = ""


class ToolFilter:
    """Shortens the list of tools before each LLM call, in the way that `onboard` measured.

    A list never shrinks within a conversation, since each change empties the provider's prompt cache. Tools that
    the head has not seen are always sent. On any error, and when tools that the agent used are gone, all are sent.

    Args:
        head: An `OnboardedHead`, the file of one, or the URL of ``heldout serve``.
        k: How many of the best tools to send. The default reaches the report's coverage.
        always: Names of tools that are never left out.
        policy: ``"popular"`` sends the most used tools, ``"fixed"`` the head's best at the first turn, and
            ``"growing"`` adds its best at every turn. The default is the report's recommendation (all tools,
            if filtering does not pay); with `k`, it is ``"growing"``.
        aliases: Maps a renamed tool's name to its name in the logs.
        shadow: Return the tools unchanged, and only measure for `status` what would have been lost.
        token: The server's token.
        timeout: Seconds to wait for the server.
        trust_extractor: As for `load`, like `sandbox`.
        sandbox: See `trust_extractor`.
        redact: For a head whose logs were redacted: the function, or False if your messages are already.

    Examples:
        >>> import heldout
        >>> logs = heldout.datasets.load("generated/agent-logs")
        >>> session = heldout.ToolFilter(heldout.onboard(logs, n_splits=2), k=1).session()
        >>> messages = [{"role": "user", "content": "About the lamp, number 123456: where is my parcel?"}]
        >>> [tool.name for tool in session(messages, logs[0].tools)]
        ['get_order']
    """

    def __init__(
        self,
        head: OnboardedHead | str | os.PathLike[str],
        k: int | None = None,
        always: Iterable[str] = (),
        *,
        policy: str | None = None,
        aliases: Mapping[str, str] | None = None,
        shadow: bool = False,
        token: str | None = None,
        timeout: float = 2.0,
        trust_extractor: bool = False,
        sandbox: Sandbox | None = None,
        redact: LiveRedact = None,
    ) -> None:
        if policy not in (None, *POLICIES):
            raise unknown("policy", policy, POLICIES)
        self._policy: Any = policy
        self._k = None if k is None else check_count("k", k)
        self._always = [always] if isinstance(always, str) else list(always)
        self._aliases, self.shadow = dict(aliases or {}), shadow
        self._promised: Interval | None = None
        self._select: Callable[[FilterRequest], Selection]
        if is_url(head):
            if redact:
                raise InputError(
                    "A server redacts for itself: start it with heldout serve --redact FILE.py:NAME."
                )
            self._select = RemoteSelector(str(head), token, timeout)
        else:
            if isinstance(head, str | os.PathLike):
                head = read_head(Path(head).read_bytes(), head, trust_extractor, sandbox)
            if not isinstance(head, OnboardedHead):
                raise InputError(
                    f"head must be what onboard returns, its file or a URL, not a {type(head).__name__}."
                )
            if redact is not None:
                head = copy.copy(head)
                head.redact = redact
            head.check_redact()
            check_aliases(self._aliases, head.predictor.known.by_name)
            self._select = selector = Selector(head)
            self._promised = selector.plan(policy, self._k)[2]
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._conversations: OrderedDict[int, _Conversation] = OrderedDict()
        self._entries: ToolEntries | None = None
        self._warned = ""

    def session(self, task: Any = None, *, keep_used: bool = True, sticky: bool = True) -> "ToolSession":
        """The filter for one conversation.

        Args:
            task: Not used, since the head reads only messages. It is accepted for code written for tabagent.
            keep_used: Whether tools that the agent has called stay in the list.
            sticky: Whether tools that were sent stay in it. Without that, the promised coverage does not hold.

        Returns:
            A `ToolSession`: ``session(messages, tools)`` gives the tools to send.
        """
        return ToolSession(self, {"keep_used": keep_used, "sticky": sticky})

    def __call__(self, messages: Any, tools: Any, task: Any = None) -> Any:
        """The tools to send, where there is no place to keep a session. The messages tell conversations apart."""
        return self._filter(messages, tools, None)

    def status(self) -> FilterStatus:
        """The live coverage beside the promised one, and how often the filter fell back to all tools."""
        with self._lock:
            counts = self._counts.copy()
        coverage = None
        if self.shadow and counts["called"]:
            coverage = bounded_ci(1.0 * (np.arange(counts["called"]) >= counts["lost"]))
        share = counts["sent"] / counts["offered"] if counts["offered"] else 1.0
        return FilterStatus(counts["calls"], counts["failures"], share, coverage, self._promised)

    def _filter(self, messages: Any, tools: Any, session: "ToolSession | None") -> Any:
        if not tools:
            return tools
        tools = list(tools) if hasattr(tools, "__next__") else tools
        try:
            entries = self._entries = ToolEntries(tools, self._entries)
            steps = to_steps(messages)
            before = self._recall(steps) if session is None else session._conversation
            after, selection = self._turn(steps, entries, before, {} if session is None else session._options)
            if session is None:
                self._remember(steps, after)
            else:
                session._conversation, session.last = after, selection
            return tools if self.shadow or selection.reason else entries.subset(selection.tools)
        except Exception as error:
            reason = self._fail(error)
            self._count(calls=1, failures=1)
            if session is not None:
                session.last = Selection([], [], reason)
            return tools

    def _turn(
        self, steps: list[Step], entries: ToolEntries, before: _Conversation, options: dict[str, bool]
    ) -> tuple[_Conversation, Selection]:
        tools, always = entries.definitions, [*self._always, *entries.pinned]
        names = [tool.name for tool in tools]
        request = FilterRequest(
            steps, tools, self._k, self._aliases, self._policy, list(before.sent), always, **options
        )
        failure = before.failure
        try:
            # After a failure the list stays whole, so it changes only once, and a dead server is not waited for.
            selection = Selection(names, names, failure) if failure else self._select(request)
            self._promised = self._promised if failure else selection.promised
            self._warn(selection.reason)
        except Exception as error:
            selection = Selection(names, names, failure := self._fail(error))
        # The agent made its latest turn with the list before this one.
        calls = {call.name for index in turn_steps(steps)[-1:] for call in steps[index].calls if before.asked}
        lost = bool(before.sent) and not calls.intersection(names).issubset(before.sent)
        after = _Conversation(
            tuple(selection.remember), True, before.called or bool(calls), before.lost or lost, failure
        )
        self._count(
            calls=1,
            failures=bool(selection.reason),
            sent=len(selection.tools),
            offered=len(names),
            called=after.called - before.called,
            lost=after.lost - before.lost,
        )
        return after, selection

    def _recall(self, steps: list[Step]) -> _Conversation:
        """The state after this very call, if it is a retry, else after the one that led to the latest turn."""
        ends = [end for index in turn_steps(steps)[-1:] for end in (len(steps), index)]
        with self._lock:
            return next(
                filter(None, (self._conversations.get(_key(steps, end)) for end in ends)), _Conversation()
            )

    def _remember(self, steps: list[Step], conversation: _Conversation) -> None:
        key = _key(steps, len(steps))
        with self._lock:
            self._conversations[key] = conversation
            self._conversations.move_to_end(key)
            if len(self._conversations) > _REMEMBERED_TURNS:
                self._conversations.popitem(last=False)

    def _count(self, **counts: int) -> None:
        with self._lock:
            self._counts.update(counts)

    def _fail(self, error: Exception) -> str:
        reason = f"The filter failed with {type(error).__name__}: {excerpt(str(error))}"
        self._warn(reason)
        return reason

    def _warn(self, reason: str) -> None:
        if reason and reason != self._warned:
            self._warned = reason
            _log.warning("All tools are sent. %s", reason)


class ToolSession:
    """One conversation of a `ToolFilter`, from its ``session()``.

    Attributes:
        last: The latest answer, with the names of the ``tools`` and the ``reason`` if it fell back to all.
    """

    def __init__(self, tool_filter: ToolFilter, options: dict[str, bool]) -> None:
        self._filter, self._options = tool_filter, options
        self._conversation = _Conversation()
        self._lock = threading.Lock()
        self.last: Selection | None = None

    def __call__(self, messages: Any, tools: Any, task: Any = None) -> Any:
        """Those of `tools` to send with `messages`: the very objects that were given, in the order to send them."""
        with self._lock:
            return self._filter._filter(messages, tools, self)


def _key(steps: list[Step], end: int) -> int:
    return hash(
        tuple((step.role, step.text, step.call_id, step.name) for step in steps[: seen_before(steps, end)])
    )
