"""Which task goes in which fold."""

import itertools
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.base.errors import InputError, check_count, unknown
from heldout.crossval.columns import check_spellings
from heldout.crossval.pseudonyms import TASK_WORDS, pseudonyms
from heldout.crossval.table import DecisionTable
from heldout.stats.interval import DEFAULT_SEED


def assign_folds(
    groups: Iterable[Hashable],
    n_splits: int = 5,
    seed: int = DEFAULT_SEED,
    strata: Mapping[Hashable, Hashable] | None = None,
) -> dict:
    """Give each distinct group a fold in ``range(n_splits)``, whatever the order of `groups`.

    Groups are sorted by their text, shuffled and assigned round-robin.

    Args:
        groups: The task ids, with or without repeats.
        n_splits: The number of folds.
        seed: The seed of the shuffle.
        strata: Each group's stratum. The assignment then runs through one stratum after another, so that
            every fold gets its share of each.

    Returns:
        A dict from group to fold, which `cross_validate` takes as ``folds``.

    Examples:
        >>> folds = assign_folds(["a", "b", "b", "c", "d"], n_splits=2)
        >>> sorted(folds), sorted(folds.values())
        (['a', 'b', 'c', 'd'], [0, 0, 1, 1])
    """
    if isinstance(groups, pd.Series | np.ndarray) and groups.dtype != object:
        groups = pd.unique(groups)
    ids: list[Any] = list(dict.fromkeys(groups.tolist() if hasattr(groups, "tolist") else groups))
    types = set(map(type, ids))
    if types not in ({str}, {int}):
        if pd.isna(np.fromiter(ids, object, len(ids))).any():
            raise InputError("groups holds a missing value; every row needs a group.")
        check_spellings(ids, "groups")
    ids.sort(key=None if types == {str} else str)
    return _round_robin(ids, n_splits, seed, strata)


def resolve_folds(
    table: DecisionTable,
    folds: Mapping | None = None,
    n_splits: int = 5,
    fold_seed: int = DEFAULT_SEED,
    stratify: bool | str = False,
    others: Sequence[Hashable] = (),
) -> dict:
    """The fold of each of the table's groups: the pinned one, or a new one.

    `others` are groups without a labelled row. They are shared out among those folds, unless pinned to one of them.
    """
    if folds is None:
        strata = _strata(table, stratify) if stratify else None
        new = _round_robin(table.groups.tolist(), n_splits, fold_seed, strata)
        return _with_others(new, others, [None] * len(others))
    if not hasattr(folds, "items"):
        raise TypeError(
            f"folds must map each group to its fold; for a number of folds use n_splits={folds!r}."
        )
    groups = table.groups.tolist()
    pinned: list[Any] = list(map(folds.get, [*groups, *others]))
    if any(fold is None for fold in pinned):
        by_text = {str(group): fold for group, fold in folds.items()}  # JSON keys are always text
        hidden = pseudonyms(table.groups, TASK_WORDS)  # as in the folds of a saved result
        pinned = [
            folds.get(group, by_text.get(str(group), by_text.get(hidden.get(group, ""))))
            for group in (*groups, *others)
        ]
        if missing := [group for group, fold in zip(groups, pinned, strict=False) if fold is None]:
            shown = ", ".join(map(repr, missing[:5]))
            raise InputError(f"The pinned folds lack {len(missing)} of the table's groups: {shown}.")
    pinned, wished = pinned[: len(groups)], pinned[len(groups) :]
    for fold in set(pinned):
        if not isinstance(fold, numbers.Real) or not float(fold).is_integer():
            group = next(group for group, own in zip(groups, pinned, strict=True) if own is fold)
            raise InputError(f"The pinned fold of group {group!r} is {fold!r}; it must be a whole number.")
    _check_counts(len(pinned), len(set(pinned)))
    return _with_others(dict(zip(groups, map(int, pinned), strict=True)), others, wished)


def _with_others(folds: dict, others: Sequence[Hashable], pinned: Sequence[Any]) -> dict:
    used = sorted(set(folds.values())) if others else []
    in_turn = zip(others, pinned, itertools.cycle(used))
    return folds | {group: int(own) if own in used else fold for group, own, fold in in_turn}


def group_folds(table: DecisionTable, folds: Mapping) -> np.ndarray:
    """The fold of each group, by its code."""
    try:
        return np.array([folds[group] for group in table.groups.tolist()])
    except KeyError as error:
        raise InputError(f"folds has no entry for group {error}.") from None


def _round_robin(ids: list[Hashable], n_splits: int, seed: int, strata: Mapping | None) -> dict:
    _check_counts(len(ids), n_splits)
    rng = np.random.default_rng(check_count("The fold seed", seed, minimum=0))
    members: dict[Hashable, list[Hashable]] = {None: ids}
    if strata is not None:
        members = {}
        for group in ids:
            if group not in strata:
                raise InputError(f"strata has no entry for group {group!r}.")
            members.setdefault(str(strata[group]), []).append(group)
    shuffled = []
    for _, stratum in sorted(members.items()):
        shuffled += np.fromiter(stratum, object, len(stratum))[rng.permutation(len(stratum))].tolist()
    return dict(zip(shuffled, itertools.cycle(range(n_splits))))


def _check_counts(n_groups: int, n_folds: int) -> None:
    if isinstance(n_folds, numbers.Integral) and not 2 <= n_folds <= n_groups:
        raise InputError(
            f"Cannot cross-validate {n_groups} group(s) in {n_folds} fold(s): "
            "that needs at least 2 folds, and at least one group for each."
        )
    check_count("n_splits", n_folds)


def _strata(table: DecisionTable, stratify: bool | str) -> dict[Hashable, str]:
    """Each group's stratum: its most common value of the column, and the decile of its relevant count."""
    column = stratify if isinstance(stratify, str) else table.spec.strata
    names = pd.Series("", index=range(len(table.groups)))
    if column is not None:
        if column not in table.df.columns:
            raise unknown("column to stratify by", column, table.df.columns)
        codes, values = pd.factorize(table.df[column], use_na_sentinel=False)
        pairs = pd.DataFrame({"group": table.group_codes, "code": codes}).value_counts().reset_index()
        pairs["name"] = np.array(list(map(str, values)), object)[pairs["code"]]
        pairs = pairs.sort_values(["count", "name"], ascending=[False, True]).drop_duplicates("group")
        names = pairs.set_index("group")["name"].sort_index()
    if table.spec.kind != "single":
        sizes = pd.Series(np.bincount(table.group_codes, table.labels))
        if table.groups.dtype.kind in "iuf":  # equal counts are ranked in the ids' natural order
            sizes = sizes.take(table.groups.argsort())
        deciles = pd.qcut(sizes.rank(method="first"), min(10, sizes.nunique()), labels=False)
        names = names + "|" + deciles.sort_index().astype(str)
    return dict(zip(table.groups.tolist(), names.tolist(), strict=True))
