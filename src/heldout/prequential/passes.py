"""Every run over every stream: shared out among workers, saved on the way, and resumed."""

import math
import os
import time
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from heldout.base.checkpoint import Checkpoint
from heldout.base.errors import InputError, check_count
from heldout.base.jobs import check_reads, finished_jobs
from heldout.base.progress import progress
from heldout.base.reads import Reads, recorded
from heldout.prequential.resume import Piece, piece_names
from heldout.prequential.runs import Run
from heldout.prequential.samples import extend
from heldout.prequential.stream import Block, Stream
from heldout.results.finding import Finding

CLUSTER_JOBS = 64
SAVE_EVERY_SECONDS = 20.0
SECONDS_PER_STEP = 0.5  # blocks are cut to take about this long, so that progress and Ctrl-C get their turn


class Trace(NamedTuple):
    """A run's score for every event (NaN if unscored), and the time that its model's calls took."""

    scores: np.ndarray
    nanoseconds: int


class Events(NamedTuple):
    """What is kept of a stream. From event `gaps[i]` on, `skipped[i]` rows of the source were not its own."""

    labels: np.ndarray
    times: np.ndarray | None
    gaps: np.ndarray
    skipped: np.ndarray
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    def positions(self, indices: np.ndarray) -> np.ndarray:
        """The events' places in the source."""
        return indices + np.append(self.skipped, 0)[np.searchsorted(self.gaps, indices, "right") - 1]


Pass = tuple[Events, dict[str, list[Trace]]]


def run_passes(
    streams: list[Stream], runs: list[Run], n_jobs: int, scheduler: str | None, checkpoint: Checkpoint | None
) -> Iterator[tuple[int, Pass]]:
    """As each stream is finished: its number, its events, and each detector's traces with higher more anomalous.

    Each job reads its stream anew, so runs share a job unless there are workers to spare.
    """
    workers = (os.cpu_count() or 1) if check_count("n_jobs", n_jobs, minimum=-1) < 0 else n_jobs
    jobs_wanted = CLUSTER_JOBS if scheduler else max(2 * workers - 1, 1)  # enough to even out the load
    groups = min(len(runs), math.ceil(jobs_wanted / len(streams)))
    if checkpoint is not None:
        check_reads(checkpoint, scheduler)
    names = piece_names(checkpoint, len(streams), runs)
    # A cluster's workers may not see the folder, so the client keeps their pieces.
    on_client, on_worker = (checkpoint, None) if scheduler else (None, checkpoint)
    stored = {name for name in names.values() if on_client and _is_finished(Piece(on_client, name))}
    jobs = [
        (
            number if scheduler else stream,
            {
                names[number, at]: runs[at]
                for at in range(group, len(runs), groups)
                if names[number, at] not in stored
            },
            on_worker,
            None if checkpoint is None else checkpoint.files,
            group == 0,
        )
        for number, stream in enumerate(streams)
        for group in range(groups)
    ]
    finished: Iterable[tuple[int, Any]]
    if len(jobs) == 1 and not scheduler and n_jobs:
        finished = [(0, _job(None, *jobs[0]))]  # so that the progress bar counts events
    else:
        shared = [each.in_memory() for each in streams] if scheduler else None
        finished = finished_jobs(
            _job, shared, jobs, description="Detectors", n_jobs=n_jobs, scheduler=scheduler
        )
    traces: dict[str, Trace] = {}
    events: dict[int, Events] = {}
    waiting = [groups] * len(streams)
    for job, (columns, found, reads) in finished:
        if on_client:
            on_client.put_reads(reads)
        number = job // groups
        events |= {number: columns} if columns else {}
        traces |= found
        for name, trace in found.items() if on_client else ():
            piece = Piece(on_client, name)
            extend(piece.scores, trace.scores[len(piece.scores) :])
            piece.save(trace.nanoseconds)
        waiting[number] -= 1
        if not waiting[number]:
            by_detector: dict[str, list[Trace]] = {run.name: [] for run in runs}
            for place, run in enumerate(runs):
                name = names[number, place]
                scores, nanoseconds = (
                    _stored_trace(Piece(on_client, name)) if name in stored else traces.pop(name)
                )
                by_detector[run.name].append(Trace(scores if run.sign > 0 else -scores, nanoseconds))
            yield number, (events.pop(number), by_detector)


def _is_finished(piece: Piece) -> bool:
    return bool(piece.scores) and piece.snapshot is None


def _stored_trace(piece: Piece) -> Trace:
    return Trace(np.asarray(piece.scores), piece.nanoseconds)


def _job(
    shared: Any,
    stream: Any,
    runs: dict[str, Run],
    checkpoint: Checkpoint | None,
    named: list[str] | None,
    keep_events: bool,
) -> tuple[Any, dict[str, Trace], Reads]:
    """Run a stream, or the one of that number in `shared`. With `named` files, what the models read is recorded."""
    work = partial(_pass, stream if shared is None else shared[stream], runs, checkpoint, keep_events)
    (events, runners), reads = (work(), {}) if named is None else recorded(named, work)
    if checkpoint is not None:
        checkpoint.put_reads(reads)
    return events, {name: runner.finish() for name, runner in runners.items()}, reads


def _pass(
    stream: Stream, runs: dict[str, Run], checkpoint: Checkpoint | None, keep_events: bool
) -> tuple[Events | None, dict[str, "_Runner"]]:
    """Read a stream once and give each block to every run."""
    runners = {name: _Runner(run, Piece(checkpoint, name), stream.name) for name, run in runs.items()}
    labels, times, gaps, skipped = array("b"), array("d"), array("q"), array("q")
    first = 0
    with progress(stream.name, stream.size) as advance:
        for block in stream.blocks():
            for runner in runners.values():
                runner.take(block, first)
            if keep_events:
                offsets = block.positions - np.arange(first, first + len(block.labels))
                changes = np.flatnonzero(np.diff(offsets, prepend=skipped[-1] if skipped else 0))
                extend(labels, block.labels)
                extend(gaps, first + changes)
                extend(skipped, offsets[changes])
                if block.times is not None:
                    extend(times, block.times)
            first += len(block.labels)
            advance(len(block.labels))
    columns = np.asarray(labels), np.asarray(times) if times else None, np.asarray(gaps), np.asarray(skipped)
    events = Events(*columns, stream.notes, stream.findings) if keep_events else None
    return events, runners


class _Runner:
    """A run in progress. Only built-in models are saved midway: others would need pickle."""

    def __init__(self, run: Run, piece: Piece, stream: str) -> None:
        self.name, self.is_built_in, self.piece, self.stream = run.name, run.is_built_in, piece, stream
        self.evaluator = run.start(len(piece.scores), piece.snapshot)
        self.step, self.saved_at = 256, time.monotonic()

    def take(self, block: Block, first: int) -> None:
        """Process the part of a block, which starts at event `first`, that is not done yet."""
        while (start := len(self.piece.scores) - first) < len(block.labels):
            began = time.monotonic()
            try:
                scores = self.evaluator.update_block(block.rows(slice(start, start + self.step)))
            except InputError as error:
                raise InputError(f"Detector {self.name!r} on {self.stream}: {error}") from error
            except Exception as error:
                error.add_note(f"The detector was {self.name!r}, and the stream {self.stream}.")
                raise
            extend(self.piece.scores, scores)
            now, model = time.monotonic(), self.evaluator.model
            affordable = len(scores) * SECONDS_PER_STEP / max(now - began, 1e-6)
            self.step = int(min(4 * self.step, affordable, 2**20)) + 1
            if now - self.saved_at >= SAVE_EVERY_SECONDS and self.is_built_in:
                self.piece.save(self._nanoseconds(), model)
                self.saved_at = time.monotonic()

    def finish(self) -> Trace:
        self.piece.save(self._nanoseconds())
        return Trace(np.asarray(self.piece.scores), self._nanoseconds())

    def _nanoseconds(self) -> int:
        return self.piece.nanoseconds + self.evaluator.nanoseconds
