"""Independent pieces of work, run in this process, in local workers or on a Dask cluster."""

import copy
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from heldout.base.checkpoint import Checkpoint
from heldout.base.errors import InputError, check_count, require
from heldout.base.progress import progress
from heldout.base.reads import SESSION_VARIABLES, Reads, changed_reads, recorded

T = TypeVar("T")
Job = tuple[Any, ...]


def run_jobs(function: Callable[..., T], shared: Any, jobs: Sequence[Job], **options: Any) -> list[T]:
    """The outcomes of `finished_jobs`, in the order of the jobs."""
    outcomes = dict(finished_jobs(function, shared, jobs, **options))
    return [outcomes[number] for number in range(len(jobs))]


def finished_jobs(
    function: Callable[..., T],
    shared: Any,
    jobs: Sequence[Job],
    *,
    description: str,
    n_jobs: int = 1,
    scheduler: str | None = None,
    checkpoint: Checkpoint | None = None,
) -> Iterator[tuple[int, T]]:
    """The number of each job with ``function(shared, *job)``, as it finishes. None is kept.

    `shared` goes to a cluster once. With a checkpoint, each outcome (a plain value, not None) is stored
    as it finishes and is not computed again.
    """
    if check_count("n_jobs", n_jobs, minimum=-1) == 0:
        raise InputError("n_jobs must be a number of workers, or -1 for one on each core, not 0.")
    names = [f"job-{number}" for number in range(len(jobs))]
    if checkpoint is not None:
        check_reads(checkpoint, scheduler)
        checkpoint.keep_together("jobs", names, checkpoint.revisions)
        function = functools.partial(_with_reads, function, checkpoint.files)  # type: ignore[assignment]
    pending = {}
    for number, job in enumerate(jobs):
        if checkpoint is not None and (stored := checkpoint.get(names[number])) is not None:
            yield number, stored
        else:
            pending[number] = job
    finished: Iterator[tuple[int, Any]]
    if scheduler is not None:
        finished = _on_cluster(function, shared, pending, scheduler)
    elif n_jobs != 1 and len(pending) > 1:
        finished = _in_workers(function, shared, pending, n_jobs)
    else:
        finished = (_numbered(function, shared, *item) for item in pending.items())
    with progress(description, len(pending)) as advance:
        for number, found in finished:
            outcome, reads = (found, {}) if checkpoint is None else found
            if checkpoint is not None:
                checkpoint.put_reads(reads)
                checkpoint.put(names[number], outcome)
            advance(1)
            yield number, outcome


def check_reads(checkpoint: Checkpoint, scheduler: str | None) -> None:
    """Refuse a checkpoint whose models read something that has changed since, on the machines that run them."""

    def on_workers(jobs: list[Reads]) -> list[str]:
        with require("distributed", "dask").Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(1)
            return sorted(set().union(*client.run(changed_reads, jobs).values()))

    checkpoint.check_reads(changed_reads if scheduler is None else on_workers)


def _with_reads(function: Callable[..., T], named: list[str], *arguments: Any) -> tuple[T, Reads]:
    return recorded(named, lambda: function(*arguments))


def _numbered(function: Callable[..., T], shared: Any, number: int, job: Job) -> tuple[int, T]:
    return number, function(shared, *job)


def _in_workers(
    function: Callable[..., T], shared: Any, jobs: dict[int, Job], n_jobs: int
) -> Iterator[tuple[int, T]]:
    import joblib

    from heldout.base.shipping import Shipment

    if getattr(joblib.parallel.get_active_backend()[0], "uses_threads", False):  # they share objects and code
        calls = (joblib.delayed(_numbered)(function, shared, *item) for item in jobs.items())
        yield from joblib.Parallel(n_jobs, return_as="generator_unordered")(calls)
        return
    # joblib gives each worker its share of the cores for BLAS and OpenMP. Workers of an earlier call are used
    # again only if their initializer got the same arguments, so a new folder, import path or environment
    # starts new ones.
    variables = {name: value for name, value in os.environ.items() if not SESSION_VARIABLES.fullmatch(name)}
    parallel = joblib.Parallel(
        n_jobs,
        backend="loky",
        return_as="generator_unordered",
        initializer=_end_with_parent,
        initargs=(os.getpid(), Path.cwd(), list(sys.path), variables),
    )
    work = Shipment((function, shared))
    yield from parallel(joblib.delayed(_shipped)(work, Shipment(item)) for item in jobs.items())


def _end_with_parent(parent: int, *surroundings: object) -> None:
    """A parent that is killed outright cannot stop its workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(
    function: Callable[..., T], shared: Any, jobs: dict[int, Job], scheduler: str
) -> Iterator[tuple[int, T]]:
    distributed = require("distributed", "dask")
    from heldout.base.shipping import Shipment

    with distributed.Client(scheduler, set_as_default=False) as client:
        # The data is the outcome of a task, not scattered, so the scheduler can restore it when workers die.
        work = client.submit(functools.partial(copy.copy, Shipment((function, shared))), pure=False)
        submitted = (client.submit(_shipped, work, Shipment(item), pure=False) for item in jobs.items())
        for future in distributed.as_completed(submitted, loop=client.loop):
            yield future.result()
            future.release()


def _shipped(work: Any, job: Any) -> tuple[int, Any]:
    number, arguments = job.open()
    function, shared = work.open()
    return number, function(shared, *arguments)
