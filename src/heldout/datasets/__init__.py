"""Public and generated data sets, ready to evaluate on.

Examples:
    >>> from heldout import datasets
    >>> datasets.load("generated/tool-choice").spec.kind
    'ranking'
"""

import filecmp
import importlib
import os
import tempfile
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heldout.base.errors import InputError, unknown
from heldout.datasets import catalog
from heldout.datasets.catalog import Dataset
from heldout.datasets.releases import Files

if TYPE_CHECKING:
    from heldout.heads.card import FeatureCard

__all__ = ["Dataset", "card", "folds", "info", "load", "names", "write_example"]


def names() -> list[str]:
    """The name of every data set.

    Returns:
        Names such as ``banking77/intent``, which the other functions take.

    Examples:
        >>> from heldout import datasets
        >>> [name for name in datasets.names() if name.startswith("metatool")]
        ['metatool/single-tool', 'metatool/multi-tool']
    """
    return list(catalog.datasets())


def info(name: str) -> Dataset:
    """The kind, summary, licence and credit of a data set. Letter case does not matter.

    Args:
        name: One of `names`.

    Returns:
        A `Dataset`. Nothing is downloaded.

    Examples:
        >>> from heldout import datasets
        >>> datasets.info("banking77/intent").licence
        'CC-BY-4.0'
    """
    for dataset in catalog.datasets().values():
        if dataset.name.casefold() == str(name).casefold():
            return dataset
    raise unknown("data set", name, names())


def load(name: str, download: bool = False) -> Any:
    """A data set, ready to evaluate on.

    A copy under ``$HELDOUT_DATA`` is used first, then the cache. The result's ``notes`` say when that copy
    is partial or differs from the release.

    Args:
        name: One of `names`.
        download: Fetch missing files from their pinned commit, checked by SHA-256.

    Returns:
        A `DecisionTable`, a `Stream` (for ``generated/fleet``, one by host) or a list of `Trajectory`.

    Examples:
        >>> from heldout import datasets
        >>> datasets.load("generated/tool-choice")
        DecisionTable(ranking: 120 tasks, 120 decisions, 2,880 rows)
        This data is generated, not real.
    """
    dataset = info(name)
    module, function = dataset.builder.split(".")
    build = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    if dataset.release is None:
        return build()
    files = Files(dataset.release, download)
    return build(files, dataset) if dataset.kind == "stream" else build(files)


def card(name: str) -> "FeatureCard":
    """The feature card of a decision table. It needs none of the data.

    Args:
        name: One of `names`.

    Returns:
        A `FeatureCard` for `TabAgent`.

    Examples:
        >>> from heldout import datasets
        >>> datasets.card("skillsbench/skill-select").columns("text")
        ['task_text', 'skill_desc']
    """
    from heldout.datasets.layouts import LAYOUTS

    name = _table_name(name)
    return LAYOUTS[name].card(name)


def folds(name: str, download: bool = False) -> dict[Hashable, int]:
    """The folds of a decision table: the paper's for SkillsBench, else the default five.

    Args:
        name: One of `names`.
        download: As for `load`.

    Returns:
        Each group's fold, as ``cross_validate(folds=)`` takes it.

    Examples:
        >>> from heldout import datasets
        >>> sorted(set(datasets.folds("generated/tool-choice").values()))
        [0, 1, 2, 3, 4]
    """
    from heldout.crossval.folds import assign_folds

    return published_folds(name) or assign_folds(load(name, download).groups)


def published_folds(name: str) -> dict[Hashable, int] | None:
    """The folds of a table that has its own. SkillsBench's paper assigned all tasks of the release."""
    from heldout.crossval.folds import assign_folds

    if _table_name(name) != "skillsbench/skill-select":
        return None
    return assign_folds(file.split("/")[1] for file in catalog.SKILLSBENCH.hashes("tasks/*/task.md"))


def write_example(name: str, path: str | os.PathLike[str]) -> None:
    """Write a generated data set as a file like a user's: JSON Lines for the logs, else CSV or Parquet.

    Args:
        name: One of the `names` that start with ``generated/``.
        path: The file. For a table or a stream, its suffix chooses the format. A file with other content is
            not replaced.

    Examples:
        >>> from heldout import datasets, read_table
        >>> datasets.write_example("generated/tool-choice", "decisions.csv")
        >>> len(read_table("decisions.csv"))
        2880
    """
    from heldout.datasets import generated

    if info(name).release is not None:
        raise unknown("generated data set", name, (name for name in names() if info(name).release is None))
    target = Path(path)
    if not target.is_file() or not target.stat().st_size:
        generated.write(info(name).name, path)
        return
    with tempfile.TemporaryDirectory() as folder:  # the examples' file names are those of users' own data
        generated.write(info(name).name, example := Path(folder, target.name))
        if not filecmp.cmp(example, target, shallow=False):
            raise InputError(
                f"{path} exists and is not this example. Choose another name, or delete it first."
            )


def _table_name(name: str) -> str:
    dataset = info(name)
    if dataset.kind in ("stream", "logs"):
        raise InputError(f"{dataset.name} is not a decision table, so it has no card and no folds.")
    return dataset.name
