"""`scan`: which decisions the logs hold, how often, and at what recorded cost."""

from dataclasses import dataclass
from typing import Any

from heldout.agents.logs.reader import Adapter, read_logs
from heldout.agents.logs.trajectory import Trajectory
from heldout.agents.logs.values import total

SHORTLIST = "ToolShortlist"
NEXT_CALL = "NextToolCall"


@dataclass(frozen=True)
class DecisionCount:
    """One kind of decision in the logs.

    Attributes:
        name: What `onboard` takes as its decision.
        decisions: How often it was made.
        labelled: How many of those were in runs that did not fail.
        tasks: The number of tasks with a labelled decision.
        candidates: The number of distinct candidates, offered or chosen, in those runs.
        offered: Whether the logs say what was offered at every decision.
        input_tokens: The recorded total of the turns that made it, or None.
        output_tokens: The same, for their answers.
        cost_usd: The same, in dollars.

    Examples:
        >>> from heldout import scan
        >>> turn = {"role": "assistant", "tool_calls": [{"name": "track"}]}
        >>> found = scan([{"messages": [("user", "Where is it?"), turn]}])
        >>> [(count.name, count.decisions) for count in found.decisions]
        [('ToolShortlist', 1), ('NextToolCall', 1)]
    """

    name: str
    decisions: int
    labelled: int
    tasks: int
    candidates: int
    offered: bool
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Scan:
    """What `scan` found.

    Attributes:
        runs: The number of runs, those of sub-agents included.
        tasks: The number of groups that are held out together.
        successful: How many runs succeeded; None if none says.
        cost_usd: The recorded total; None if no run records one.
        runs_without_cost: How many runs that total leaves out.
        formats: The adapters that read the logs.
        decisions: A count for each kind of decision.
        notes: What was skipped, not understood, merged and masked.

    Examples:
        >>> from heldout import scan
        >>> turn = {"role": "assistant", "tool_calls": [{"name": "track"}]}
        >>> found = scan([{"messages": [("user", "Where is it?"), turn]}])
        >>> found.runs, found.formats
        (1, ['openai_chat'])
    """

    runs: int
    tasks: int
    successful: int | None
    cost_usd: float | None
    formats: list[str]
    decisions: list[DecisionCount]
    notes: list[str]
    runs_without_cost: int = 0

    def __str__(self) -> str:
        outcomes = "no success flags" if self.successful is None else f"{self.successful:,} successful"
        cost = f", recorded cost ${self.cost_usd:,.2f}" if self.cost_usd else ""
        if cost and self.runs_without_cost:
            cost += f" ({self.runs_without_cost:,} of them record none)"
        formats = f" ({', '.join(self.formats)})" if self.formats else ""
        rows = [
            ["decision", "count", "labelled", "tasks", "candidates", "input tokens", "output tokens", "cost"]
        ]
        for found in self.decisions:
            counts = [f"{count:,}" for count in (found.decisions, found.labelled, found.tasks)]
            candidates = f"{found.candidates:,} {'offered' if found.offered else 'seen'}"
            tokens = ["-" if n is None else f"{n:,}" for n in (found.input_tokens, found.output_tokens)]
            dollars = "-" if found.cost_usd is None else f"${found.cost_usd:,.4f}"
            rows.append([found.name, *counts, candidates, *tokens, dollars])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
        head = f"{self.runs:,} runs of {self.tasks:,} tasks{formats}, {outcomes}{cost}."
        return "\n".join([head, *(table if self.decisions else ["No run calls a tool."]), *self.notes])


def scan(logs: Any, adapter: str | Adapter = "auto", **options: Any) -> Scan:
    """List the decisions that a head could take over.

    Args:
        logs: What `read_logs` takes, or what it returned.
        adapter: As in `read_logs`.
        **options: The other options of `read_logs`.

    Returns:
        The counts and recorded costs, which print as a table.

    Examples:
        >>> from heldout import scan
        >>> turn = {"role": "assistant", "tool_calls": [{"name": "track"}]}
        >>> print(scan([{"task_id": "a", "success": True, "messages": [("user", "Where is it?"), turn]}]))
        1 runs of 1 tasks (openai_chat), 1 successful.
        decision       count  labelled  tasks  candidates  input tokens  output tokens  cost
        ToolShortlist      1         1      1      1 seen             -              -     -
        NextToolCall       1         1      1      1 seen             -              -     -
    """
    runs = read_logs(logs, adapter, **options)
    components = sorted({step.component for run in runs for step in run.steps if step.component})
    counts = [_count(runs, name) for name in dict.fromkeys([SHORTLIST, NEXT_CALL, *components])]
    priced, own = sum(bool(run.cost_usd) for run in runs), sum(not run.subagent for run in runs)
    partial = f"Only {priced:,} of {own:,} runs record a cost, and the totals leave out the others."
    return Scan(
        runs=len(runs),
        tasks=len({run.group for run in runs}),
        successful=total(None if run.success is None else int(run.success) for run in runs),
        cost_usd=total(run.cost_usd for run in runs),
        formats=sorted({run.format for run in runs if run.format}),
        decisions=[count for count in counts if count.decisions],
        notes=[*runs.notes, partial] if 0 < priced < own else list(runs.notes),
        runs_without_cost=max(own - priced, 0),
    )


def decision_steps(run: Trajectory, name: str) -> list[int]:
    """The positions of the steps at which `run` made the decision `name`."""
    if name not in (SHORTLIST, NEXT_CALL):
        return [index for index, step in enumerate(run.steps) if step.component == name]
    turns = [index for index, step in enumerate(run.steps) if step.calls]
    return turns[:1] if name == SHORTLIST else turns


def _count(runs: list[Trajectory], name: str) -> DecisionCount:
    made = [(run, index) for run in runs for index in decision_steps(run, name)]
    labelled = [run.group for run, _ in made if run.success is not False]
    # As for a head, the candidates come from the runs that give labels.
    teaching = [(run, index) for run, index in made if run.success is not False] or made
    slates = {id(tools): tools for tools in (run.offered(index) for run, index in teaching)}
    steps = [run.steps[index] for run, index in made]
    if name in (SHORTLIST, NEXT_CALL):
        chosen = {tool for run in {id(run): run for run, _ in teaching}.values() for tool in run.tool_calls}
    else:
        chosen = {choice for run, index in teaching for choice in run.steps[index].chosen}
    return DecisionCount(
        name=name,
        decisions=len(made),
        labelled=len(labelled),
        tasks=len(set(labelled)),
        candidates=len(chosen | {tool.name for tools in slates.values() for tool in tools}),
        offered=all(slates.values()),
        input_tokens=total(step.input_tokens for step in steps),
        output_tokens=total(step.output_tokens for step in steps),
        cost_usd=total(step.cost_usd for step in steps),
    )
