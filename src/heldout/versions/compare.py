"""`compare_runs`: is the new version better?"""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from heldout.base.errors import InputError, unknown
from heldout.files.options import ReadOptions, listed, named_like, option
from heldout.masking import mask_text, masked_ids
from heldout.results.result import versions
from heldout.versions.measures import TaskResults
from heldout.versions.result import RunComparison
from heldout.versions.sources import read_trials
from heldout.versions.trials import Fields

MAX_VERSIONS = 100
MAX_VALUE = 1e100  # so that sums of squares stay finite
_STRAY = 0.1  # of the tasks that two other versions have
_CURRENT = r"old|base(line)?|control|current|before|prod(uction)?|main|master"


def compare_runs(
    runs: Any,
    task: str | None = None,
    score: str | None = None,
    *,
    cost: str | None = None,
    by: str | None = None,
    current: str | None = None,
    margin: float | None = None,
    lower_is_better: bool = False,
    **reading: Any,
) -> RunComparison:
    """Compare versions of an agent or model that ran the same tasks, each any number of times.

    A task's trials are averaged, every task weighs the same, and versions are paired task by task. pass^k is the
    chance that k trials of a task all pass (Yao et al. 2024, tau-bench).

    Args:
        runs: Each version's results by its name, the current version first. Results are a table (file, frame or list
            of rows), agent logs, or the output of Inspect, promptfoo or lm-evaluation-harness. A list of paths, or one
            source that holds several versions, will also do.
        task: The column or field that names the task, if it has no usual name. Commas join columns of a table,
            as in ``"suite,id"``.
        score: The column, field or scorer that holds the score; or a table's column for each version, as in
            ``"old,new"``.
        cost: A table's column with the cost of each trial.
        by: The column that tells versions apart inside one source; for logs, ``"model"``.
        current: The version that the others are compared with. By default the first, or in a source with several
            versions, one with a name such as ``old`` or ``baseline``.
        margin: How much worse than the current version, in the score's units, a new one may be and still be adopted.
        lower_is_better: For a score such as an error or a delay.
        **reading: `ReadOptions` for tables.

    Returns:
        A `RunComparison`. Print it for the verdict.

    Examples:
        >>> import heldout
        >>> old = [{"task": n, "passed": n % 2 == 0} for n in range(60)]
        >>> new = [{"task": n, "passed": n % 6 != 1} for n in range(60)]
        >>> result = heldout.compare_runs({"old": old, "new": new})
        >>> print(result.verdict()[0])
        Switch to new: it does better than old, 83.3% against 50.0%.
        >>> result.compare("new", "old").excludes_zero
        True
    """
    if margin is not None and not (isinstance(margin, numbers.Real) and 0 <= margin < math.inf):
        raise InputError(f"margin must be a number of at least 0, such as 0.02, not {margin!r}.")
    fields, options = Fields(task, score, cost, by), ReadOptions(**reading)
    sources = _named(runs)
    frames: dict[str, pd.DataFrame] = {}
    metrics, notes = {}, {}
    for name, source in sources.items():
        trials = read_trials(source, fields, options)
        metrics[name], notes[name] = trials.metric, trials.notes
        several = "version" in trials.frame and trials.frame["version"].nunique() > 1
        parts = (
            trials.frame.groupby("version", sort=False, observed=True) if several else [(None, trials.frame)]
        )
        if several:
            _refuse_stray_version(trials.frame)
        for part, frame in parts:
            frames[name if part is None else str(part) if len(sources) == 1 else f"{name}: {part}"] = frame
    if not 2 <= len(frames) <= MAX_VERSIONS:
        raise InputError(
            f"A comparison takes 2 to {MAX_VERSIONS} versions, not {len(frames):,}. Give each its own "
            "file, or name the "
            f"column that tells them apart with {option('by')}."
        )
    read_alike = [note for note in notes[name] if all(note in own for own in notes.values())]
    own_notes = [f"{name}: {note}" for name, own in notes.items() for note in own if note not in read_alike]
    if current is None and len(frames) > len(sources):
        if not (usual := named_like(_CURRENT, frames)):
            own_notes.append(
                f"The first version was taken as current. Name another with {option('current')}."
            )
        current = next(iter(usual), None)
    if current is not None:
        if (current := str(current)) not in frames:
            raise unknown("version", current, frames)
        frames = {current: frames[current]} | frames
    stand_ins = masked_ids(frames)
    results = _by_task({stand_ins.get(name, name): frame for name, frame in frames.items()}, lower_is_better)
    metric = metrics[name] if len(set(metrics.values())) == 1 else "score"
    return RunComparison.of(results, metric, margin, lower_is_better, (*read_alike, *own_notes), versions())


def _refuse_stray_version(trials: pd.DataFrame) -> None:
    """A version's name that is misspelt on a few rows would leave all versions only those rows' tasks."""
    counts = trials.groupby("version", observed=True)["task"].nunique().sort_values()
    if len(counts) > 2 and counts.iloc[0] <= _STRAY * counts.iloc[-2]:
        raise InputError(
            f"Version {mask_text(str(counts.index[0]))!r:.80} has only {counts.iloc[0]:,} of the "
            f"{trials['task'].nunique():,} tasks, and versions are compared on those that all of them ran. If it is "
            "another spelling of a version, correct it. Otherwise remove its rows, or run it on the other tasks."
        )


def _named(runs: Any) -> dict[str, Any]:
    """Paths are named by the shortest ending that tells them apart."""
    if isinstance(runs, Mapping):
        if not runs:
            raise InputError("There are no runs to compare.")
        return {str(name): source for name, source in runs.items()}
    if not (
        isinstance(runs, Sequence) and runs and all(isinstance(each, str | os.PathLike) for each in runs)
    ) or isinstance(runs, str):
        return {"runs": runs}
    paths = [Path(each).absolute() for each in runs]
    for name in (lambda path: path.stem, lambda path: path.parent.name, lambda path: path.name, str):
        if len(named := {name(path): given for path, given in zip(paths, runs, strict=True)}) == len(paths):
            return named
    raise InputError("The same file is given for two versions.")


def _by_task(frames: dict[str, pd.DataFrame], lower_is_better: bool) -> TaskResults:
    """Each version's trials, summed for each task."""
    numbered = {name: pd.factorize(frame["task"]) for name, frame in frames.items()}
    ids = {name: own.astype(str) for name, (_, own) in numbered.items()}
    first, *others = ids.values()
    merged, tasks = pd.factorize(first.append(others), sort=True)  # so that the rows' order changes nothing
    renumbered = np.split(merged, np.cumsum([len(own) for own in ids.values()]))
    codes = {name: new[old] for (name, (old, _)), new in zip(numbered.items(), renumbered, strict=False)}

    def totals(values: Any) -> np.ndarray:
        return np.array(
            [np.bincount(codes[name], values(frame), len(tasks)) for name, frame in frames.items()]
        )

    def means(column: str) -> tuple[np.ndarray, np.ndarray]:
        counts = totals(lambda frame: frame[column].notna().to_numpy())
        sums = totals(lambda frame: frame[column].fillna(0).to_numpy())
        return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0), counts.astype(
            np.int32
        )

    for name, frame in frames.items():
        if not frame["score"].notna().any():
            raise InputError(
                f"No trial of {name} has a score. Name the column or field that holds it with {option('score')}."
            )
        if (np.abs(frame[["score", "cost"]].to_numpy()) > MAX_VALUE).any():
            raise InputError(f"A score or cost of {name} is infinite, or beyond {MAX_VALUE:g} in size.")
    (scores, trials), (costs, _) = means("score"), means("cost")
    if not trials.all(axis=0).any():
        shown = "; ".join(f"{name} has {listed(list(own[:3]))}" for name, own in list(ids.items())[:3])
        raise InputError(
            f"No task has a score in every version: {shown}. Name the tasks' column with {option('task')}."
        )
    names = tasks.tolist()
    stand_ins = masked_ids(names)
    return TaskResults(
        versions=tuple(frames),
        tasks=np.array([stand_ins.get(each, each) for each in names] if stand_ins else names, dtype=object),
        scores=scores,
        costs=costs,
        trials=trials,
        passes=totals(lambda frame: frame["score"].to_numpy() == (0 if lower_is_better else 1)).astype(
            np.int32
        ),
        unscored=totals(lambda frame: frame["score"].isna().to_numpy()).astype(np.int32),
    )
