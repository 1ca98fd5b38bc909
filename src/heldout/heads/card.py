"""Which columns a head may read, and as what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from heldout.base.errors import InputError, unknown
from heldout.crossval.columns import is_text
from heldout.crossval.spec import DecisionSpec
from heldout.crossval.table import DecisionTable
from heldout.heads.sources import NO_NUMBER, TableSource

Family = Literal["schema", "state", "dependency"]
FeatureType = Literal["text", "num", "cat"]

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|uid|uuid|guid|hash)$|^id[\W_]|^unnamed: )|[a-z](Id|ID)$")
_ID_VALUE = re.compile(r"(?=.*\d)[\w:#.+-]{1,200}", re.ASCII)
_LONGEST_CATEGORY = 40  # mean characters


@dataclass(frozen=True)
class Feature:
    """A column that is known before the decision is made.

    Attributes:
        name: The column.
        family: What it describes: ``schema`` (a candidate), ``state`` (the task so far) or ``dependency``
            (how the two relate). A label for readers; heads work this out from the data.
        type: ``text``, ``num`` or ``cat``; None infers it from the training rows.
        description: A note for readers.
    """

    name: str
    family: Family = "state"
    type: FeatureType | None = None
    description: str = ""

    def __post_init__(self) -> None:
        if self.family not in get_args(Family):
            raise unknown(
                f"family (the second argument) of feature {self.name!r}:", self.family, get_args(Family)
            )
        if self.type is not None and self.type not in get_args(FeatureType):
            raise unknown(f"type of feature {self.name!r}:", self.type, get_args(FeatureType))


@dataclass(frozen=True)
class FeatureCard:
    """The columns that a head reads. It also always reads the candidate.

    Attributes:
        name: A name for readers.
        spec: The roles of the table's other columns.
        features: The columns. Ids and outcomes are refused.
    """

    name: str
    spec: DecisionSpec
    features: tuple[Feature, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", tuple(self.features))
        seen: set[str] = set()
        for feature in self.features:
            if not isinstance(feature, Feature):
                raise TypeError(f"A card lists Feature objects, not {feature!r}; see also FeatureCard.of.")
            if feature.name in seen:
                raise InputError(f"The card lists the feature {feature.name!r} twice.")
            seen.add(feature.name)
            if feature.name in self.spec.outcome_cols:
                raise InputError(
                    f"{feature.name!r} is known only after the decision, so it cannot be a feature."
                )
            if feature.name in (self.spec.group, *self.spec.decision_cols):
                raise InputError(
                    f"{feature.name!r} identifies a task or decision, so it cannot be a feature. "
                    "If its content matters, copy it to another column and list that."
                )

    @classmethod
    def of(
        cls,
        spec: DecisionSpec,
        *,
        text: Sequence[str] = (),
        num: Sequence[str] = (),
        cat: Sequence[str] = (),
        name: str = "",
    ) -> "FeatureCard":
        """A card from the names of the text, numeric and categorical columns."""
        typed: dict[FeatureType, Sequence[str]] = {"text": text, "num": num, "cat": cat}
        features = [
            Feature(column, type=type)
            for type, columns in typed.items()
            for column in ([columns] if isinstance(columns, str) else columns)
        ]
        return cls(name, spec, tuple(features))

    @classmethod
    def infer(cls, table: DecisionTable) -> "FeatureCard":
        """A card of every column that the spec gives no role, except ids, dates and empty columns."""
        types = {name: _infer_type(table, name) for name in table.feature_columns}
        return cls("inferred", table.spec, tuple(Feature(n, type=type) for n, type in types.items() if type))

    def for_table(self, table: DecisionTable) -> "FeatureCard":
        """This card, checked against the spec and columns of `table`, with every type filled in."""
        features = []
        for feature in self.features:
            if feature.name not in table.df.columns:
                raise unknown("feature column", feature.name, table.feature_columns)
            if feature.name != table.spec.candidate:
                type = feature.type or _infer_type(table, feature.name, declared=True)
                features.append(replace(feature, type=type))
        return FeatureCard(self.name, table.spec, tuple(features))

    def columns(self, type: FeatureType) -> list[str]:
        """The names of the features of one type."""
        return [feature.name for feature in self.features if feature.type == type]


def resolve_card(card: FeatureCard | None, table: DecisionTable) -> FeatureCard:
    """The typed card that a model fitted on `table` uses."""
    return FeatureCard.infer(table) if card is None else card.for_table(table)


def _infer_type(table: DecisionTable, name: str, declared: bool = False) -> FeatureType | None:
    """None for a column that should not be a feature, unless it is `declared`."""
    column = table.df[name]
    named_id = bool(_ID_NAME.search(str(name)))
    if column.dtype.kind == "M" or column.isna().all():
        return "num" if declared else None
    if column.dtype.kind in "bm" or (column.dtype.kind == "f" and not named_id and _has_fractions(column)):
        return "num"

    if column.dtype.kind in "iuf":
        codes, values = pd.factorize(column, use_na_sentinel=False)
        present = np.asarray(values.notna())
    else:
        codes, strings = TableSource(table.df).coded(name)
        values = pd.Index(strings, dtype=object)
        present = np.array([len(text) > 4 or text.strip().lower() not in NO_NUMBER for text in strings])
    shared = _in_several_tasks(table, codes, len(values))
    distinct = pd.Series(values[present])
    numbers = pd.to_numeric(distinct, errors="coerce").astype(float)
    sample = distinct.iloc[:: len(distinct) // 1000 + 1]

    may_be_id = not declared and shared[present].sum() <= 0.1 * len(distinct)
    if numbers.notna().all() and len(distinct):
        whole = np.isfinite(numbers).all() and not (numbers % 1).any()
        counter = whole and len(distinct) >= 8 and np.ptp(numbers) <= 2 * len(distinct)
        return None if may_be_id and (named_id or counter) else "cat" if named_id else "num"
    if not len(distinct):
        return "cat"
    if may_be_id and (named_id or sample.map(_ID_VALUE.fullmatch).notna().mean() >= 0.9):
        return None
    repeats = shared[codes].mean() >= 0.5 and sample.map(len).mean() <= _LONGEST_CATEGORY
    return (
        "cat"
        if repeats and not (is_text(sample) or names_candidates(table, codes, len(distinct)))
        else "text"
    )


def _has_fractions(column: pd.Series) -> bool:
    """A quick look at the first rows, which spares most float columns the search for ids."""
    values = column.iloc[:100].to_numpy(float, na_value=np.nan)
    return bool((values > np.floor(values)).any())


def _in_several_tasks(table: DecisionTable, codes: np.ndarray, n_values: int) -> np.ndarray:
    """For each value, whether it occurs in more than one task; in a table of one task, more than one row."""
    tasks = table.group_codes if len(table.groups) > 1 else np.arange(len(table))
    some_task = np.zeros(n_values, np.int64)
    some_task[codes] = tasks
    shared = np.zeros(n_values, bool)
    shared[codes[some_task[codes] != tasks]] = True
    return shared


def names_candidates(table: DecisionTable, codes: np.ndarray, n_values: int) -> bool:
    """Whether a column just renames the candidates, so that as a category it would add nothing."""
    if table.spec.candidate is None or n_values < 0.8 * len(table.candidates):
        return False
    return determines(table.candidate_codes, codes)


def determines(keys: np.ndarray, values: np.ndarray) -> bool:
    """Whether rows with the same dense key always have the same value."""
    some_value = np.zeros(keys.max() + 1, values.dtype)
    some_value[keys] = values
    return np.array_equal(some_value[keys], values, equal_nan=values.dtype.kind == "f")
