"""A head that makes an agent's decision from the conversation so far."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from heldout.agents.discovery.decisions import component_of
from heldout.agents.discovery.prefix import Prefix, seen_before
from heldout.agents.discovery.retrieval import Associations, Retriever
from heldout.agents.discovery.sandbox import ExtractorError, Sandbox, check_sandbox, choose_sandbox
from heldout.agents.discovery.table import KEPT_LISTS
from heldout.agents.discovery.values import SCANNED_CHARS, Usage, scan_text
from heldout.agents.logs.messages import read_live, to_steps
from heldout.agents.logs.redaction import LIVE_RECORD, Redact, redacted_live
from heldout.agents.logs.scan import SHORTLIST
from heldout.agents.logs.tools import to_tools
from heldout.agents.logs.trajectory import Step, Tool
from heldout.agents.onboarding.known_tools import Companions, KnownTools, Offer
from heldout.agents.onboarding.live import shortlist_size
from heldout.agents.onboarding.packing import packed, unpacked
from heldout.agents.onboarding.predictor import Prediction, Predictor
from heldout.agents.onboarding.report import OnboardReport
from heldout.base import codec
from heldout.base.documents import blaming, read_document, write_document
from heldout.base.errors import InputError, check_count
from heldout.base.storage import atomic_write
from heldout.heads.agent import TabAgent
from heldout.masking import mask_json, mask_text

LiveRedact = Redact | Literal[False] | None

_FORMAT = "heldout.head"
_scan = functools.lru_cache(maxsize=512)(scan_text)  # a run's next decision has the same messages, and more


@dataclass(frozen=True)
class Choice:
    """What `OnboardedHead.decide` returns.

    Attributes:
        candidates: Names, the likeliest first.
        scores: For each, the probability that the agent chooses it, if it calls a tool.
        confidence: How sure the head is that the agent calls a tool, and that it is the one named.
        defer: Whether the LLM should decide. The report's figure for kept turns holds where this is False.
        reason: Why it defers; empty if it does not.
        call_probability: That the agent calls a tool at all. It is 1 for a head that has not learned this.
        unseen: The tools on offer that the head has never seen. Do not filter them out.
        missing: The tools that the agent used in the logs, and that are no longer on offer.
    """

    candidates: list[str]
    scores: list[float]
    confidence: float
    defer: bool
    reason: str = ""
    call_probability: float = 1.0
    unseen: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


class OnboardedHead:
    """What `onboard` returns, and `load` reads.

    Attributes:
        report: How it did on held-out tasks, with its operating points.
        agent: The fitted `TabAgent` that ranks the candidates.
        redact: What live conversations go through first, as the logs did. False says that they come redacted.

    Examples:
        >>> import heldout
        >>> head = heldout.onboard(heldout.datasets.load("generated/agent-logs"), n_splits=2)
        >>> head.decide("About the lamp, number 123456: where is my parcel?", k=1).candidates
        ['get_order']
    """

    def __init__(
        self,
        report: OnboardReport,
        predictor: Predictor,
        portable: bool,
        mask_secrets: bool,
        redacted: bool = False,
        redact: LiveRedact = None,
    ) -> None:
        self.report, self.agent, self.predictor = report, predictor.ranker, predictor
        self._portable = portable  # whether the extractors give the same values in the default sandbox
        self._mask_secrets = mask_secrets  # live messages are read as the logs were
        self._redacted, self.redact = redacted, redact
        self._offers: dict[bytes, Offer] = {}
        self._shortlist = shortlist_size(report.shortlist)

    def __repr__(self) -> str:
        known = len(self.predictor.known.tools)
        return f"OnboardedHead({self.report.decision}, {self.predictor.kind}: {known:,} known candidates)"

    def decide(
        self,
        messages: Any,
        tools: Any = None,
        k: int | None = None,
        *,
        aliases: Mapping[str, str] | None = None,
    ) -> Choice:
        """Make the decision that comes after `messages`.

        Args:
            messages: The conversation so far, as OpenAI, Anthropic or LangChain messages, `Step` objects,
                or the text of one request.
            tools: The candidates, as definitions or names. The default is those known from the logs.
            k: How many to return. The default for ``ranking`` is the report's shortlist and every unseen tool;
                for ``single``, one; for ``multilabel``, those scoring 0.5 or more (else the best).
            aliases: Maps a renamed tool's name to its name in the logs. A new prefix, such as ``mcp__shop__``,
                needs none.

        Returns:
            A `Choice`, with the tools named as they were given.
        """
        steps, offer = self.read(messages, tools, aliases)
        found = self.predict(steps, offer)
        rows = found.order[: found.picks if k is None else check_count("k", k)].tolist()
        if k is None and self.predictor.kind == "ranking":
            unseen = {offer.candidates.rows[name] for name in offer.unseen}
            rows, rest = found.order[: self._shortlist].tolist(), found.order[self._shortlist :]
            rows += [row for row in rest.tolist() if row in unseen] if unseen and self._shortlist else []
        scores = dict(zip(found.order[: len(found.scores)].tolist(), found.scores.tolist(), strict=True))
        reason = found.distrust or self._doubt(found)
        return Choice(
            [offer.names[row] for row in rows],
            [scores.get(row, 0.0) for row in rows],
            found.confidence,
            bool(reason),
            reason,
            found.call_probability,
            list(offer.unseen),
            list(offer.missing),
        )

    def read(self, messages: Any, tools: Any, aliases: Mapping[str, str] | None) -> tuple[list[Step], Offer]:
        """The first half of `decide`: the conversation and the tools, in the terms of the logs."""
        self.check_redact()
        given = to_steps(messages) if self.redact else []
        if self.redact and given:
            messages = redacted_live(self.redact, given)[0]
        steps, _ = read_live(messages, mask_secrets=self._mask_secrets)
        if tools is None:
            component = component_of(self.report.decision)
            called = {call.name for step in steps for call in step.calls if component is None}
            called.update(name for step in steps if step.component == component for name in step.chosen)
            known = self.predictor.known
            names = [*known.by_name, *sorted(called.union(aliases or ()) - known.by_name.keys())]
            tools = [name for name in names if name not in (aliases or {}).values()]
        offer = self._offer(tools, aliases or {}, given)
        return offer.as_logged(steps), offer

    def check_redact(self) -> None:
        """Refuse to read other text than the head was measured on."""
        if not (self.redact is None or self.redact is False or callable(self.redact)):
            raise InputError(f"redact must be a function or False, not {self.redact!r:.80}.")
        if self._redacted and self.redact is None:
            raise InputError(
                "This head learned from text that redact had changed, so live messages need the same. Give a function "
                f"that takes {LIVE_RECORD}: as redact= to load or ToolFilter, as head.redact, or with --redact. "
                "If your messages are redacted already, give False, or --no-redact."
            )

    def predict(self, steps: list[Step], offer: Offer, with_calling: bool = True) -> Prediction:
        """The second half of `decide`. A filter needs only the ranking."""
        end = len(steps)
        if self.report.decision == SHORTLIST:  # it was learned from what precedes the first call
            end = next((index for index, step in enumerate(steps) if step.calls), end)
        prefix = Prefix(lambda text: _scan(text[:SCANNED_CHARS]))
        prefix.extend(steps[: seen_before(steps, end)])
        return self.predictor.predict(self.predictor.slate(prefix, offer), offer, with_calling)

    def _offer(self, tools: Any, aliases: Mapping[str, str], steps: list[Step]) -> Offer:
        """An agent passes the same tools at every turn, so the latest lists are kept."""
        try:
            key = msgspec.json.encode((tools, aliases, bool(steps)))
        except (TypeError, ValueError):  # SDK objects and functions
            tools = read_live([], tools, mask_secrets=False)[1]
            key = repr((tools, aliases, bool(steps))).encode(errors="replace")
        offer = self._offers.get(key)
        if offer is None:
            if self.redact and steps:
                tools = redacted_live(self.redact, steps, to_tools(tools))[1]
            _, given = read_live([], tools, mask_secrets=self._mask_secrets)
            if not given:
                raise InputError("tools is empty. Give at least one, or None for those known from the logs.")
            if len(self._offers) >= KEPT_LISTS:
                self._offers = {}
            offer = self._offers[key] = self.predictor.known.offer(given, aliases)
        return offer

    def _doubt(self, found: Prediction) -> str:
        threshold = self.report.deferral.threshold
        if found.confidence >= threshold:
            return ""
        if self.report.deferral.achieved is None:
            return "No confidence reached the required quality on held-out tasks."
        if found.call_probability < 0.5:
            return "The agent will probably reply without calling a tool."
        return f"The confidence is under {threshold:.3f}."

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the head, its extractors and its report to one JSON file, whole or not at all."""
        parts, known = self.predictor, self.predictor.known
        saved = _Saved(
            packed(codec.encode(self.report.without_texts(excerpts=False))),
            parts.ranker.to_document(),
            parts.call_model.to_document() if parts.call_model else None,
            [
                Tool(tool.name, mask_text(tool.description), mask_json(tool.parameters))
                for tool in known.tools
            ],
            known.usage,
            known.popular,
            known.companions,
            (parts.retriever.size, parts.retriever.associations) if parts.retriever else None,
            self._portable,
            self._mask_secrets,
            self._redacted,
        )
        with atomic_write(path) as file:
            file.write(write_document(_FORMAT, saved))


class _Saved(msgspec.Struct):
    report: dict[str, Any]
    agent: dict[str, Any]
    call_model: dict[str, Any] | None
    known: list[Tool]
    usage: Usage
    popular: list[str]
    companions: Companions
    retriever: tuple[int, Associations] | None
    portable: bool
    mask_secrets: bool
    redacted: bool


class _RunsNothing:
    """The sandbox in which a head is tried when it is read, so that loading runs none of its code."""

    def run(self, program: str, value: Any) -> Any:
        raise ExtractorError


def read_head(
    data: bytes, source: object, trust_extractor: bool, sandbox: Sandbox | None, redact: LiveRedact = None
) -> OnboardedHead:
    """The head in the bytes of a file that `OnboardedHead.save` wrote. `heldout.load` describes the options."""
    chosen = choose_sandbox(sandbox, trust_extractor)
    body = read_document(_FORMAT, data, source)
    with blaming(source):
        saved = msgspec.convert(body, _Saved, str_keys=True)
        report = codec.decode(unpacked(saved.report))
        if not isinstance(report, OnboardReport):
            raise ValueError("it holds no report")
        predictor = _predictor(saved, report)
        # Using every part once shows that they fit together, and warms them up for the first real decision.
        OnboardedHead(report, predictor, saved.portable, saved.mask_secrets).decide("")
        report.check()
    if report.discovery.kept:
        if not saved.portable and sandbox is None and not trust_extractor:
            raise InputError(
                f"The extractors in {source} were written for full Python and are not known to work in the "
                "default sandbox. Pass sandbox=DockerSandbox(), or trust_extractor=True after reading them."
            )
        check_sandbox(chosen)
    return OnboardedHead(
        report, replace(predictor, sandbox=chosen), saved.portable, saved.mask_secrets, saved.redacted, redact
    )


def _predictor(saved: _Saved, report: OnboardReport) -> Predictor:
    ranker = TabAgent.from_document(saved.agent, "its model")
    call_model = (
        None if saved.call_model is None else TabAgent.from_document(saved.call_model, "its call model")
    )
    known = KnownTools(saved.known, saved.usage, saved.popular, saved.companions)
    retriever = saved.retriever and Retriever(saved.retriever[0], saved.known, saved.retriever[1])
    kind = report.leaderboard.table.spec.kind
    return Predictor(kind, ranker, call_model, known, retriever, report.discovery.kept, _RunsNothing())
