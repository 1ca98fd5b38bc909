"""The logs' decisions, their table and their folds: what every evaluation of an agent starts from."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from heldout.agents.discovery.decisions import Decisions
from heldout.agents.discovery.featurizer import Featurizer
from heldout.agents.discovery.table import structural_table, table_spec
from heldout.crossval.folds import resolve_folds
from heldout.crossval.table import DecisionTable


@dataclass(frozen=True)
class Study:
    """`folds` has the tasks that have a labelled decision. `all_folds` has the others too."""

    decisions: Decisions
    folds: dict
    all_folds: dict

    @classmethod
    def of(cls, decisions: Decisions, folds: Mapping | None, n_splits: int, fold_seed: int) -> "Study":
        """With the public options that choose the folds."""
        tasks = sorted({item.run.group for item in decisions.items})
        frame = pd.DataFrame({"task": tasks, "decision": range(len(tasks)), "label": 0})
        others = sorted({run.group for run in decisions.logs}.difference(tasks))
        table = DecisionTable(frame, table_spec("single"))
        resolved = resolve_folds(table, folds, n_splits, fold_seed, others=others)
        labelled = dict(list(resolved.items())[: len(tasks)])
        return cls(decisions, labelled, resolved)

    @property
    def n_folds(self) -> int:
        """The number of folds."""
        return len(set(self.folds.values()))

    @property
    def narrowed(self) -> bool:
        """Whether `table` holds only the candidates that a first stage picks."""
        return bool(self.decisions.retrieved) and self.decisions.kind != "single"

    @functools.cached_property
    def table(self) -> DecisionTable:
        """The labelled decisions. The first stage that picks a task's rows has not seen that task's fold."""
        if not self.narrowed:
            return structural_table(self.decisions)
        labels, items = self.decisions.labels(), self.decisions.items

        @functools.cache
        def without(fold: int) -> Featurizer:
            training = {n: own for n, own in labels.items() if self.folds[items[n].run.group] != fold}
            return Featurizer(self.decisions, training)

        return structural_table(self.decisions, lambda task: without(self.folds[task]).retriever)
