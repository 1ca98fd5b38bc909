"""From every event's scores to the small summary of one stream that a comparison keeps."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.base.errors import InputError
from heldout.base.results import Finding
from heldout.metrics.incidents import IncidentResult, incident_metrics
from heldout.metrics.scored import runs
from heldout.metrics.vus import vus_pr
from heldout.prequential.findings import audit_labels, audit_scores
from heldout.prequential.passes import Events, Trace
from heldout.prequential.ranking import Ranking
from heldout.prequential.resampling import METRICS, Resamples, Segments, window_starts
from heldout.stats import blocks

MAX_BINS = 1000
MAX_GRADES = 10  # different detectors can agree on so few scores, as two flawless alarms do


@dataclass(frozen=True, eq=False)
class DetectorOutcome:
    """One detector on one stream. Scores are turned so that higher is more anomalous.

    Attributes:
        by_seed: Each metric's value for each seed; NaN if undefined.
        deviations: Each resample's distance from the mean of `by_seed`; empty with too few incidents.
        burst_cost: What one more burst of false alarms would cost each metric.
        microseconds: The time in the model's calls, per event.
        score_max: The highest score in each time bin. This and the rest are from the first seed.
        score_mean: The mean score in each time bin.
        precision: Points on the precision-recall curve.
        recall: Their recalls.
        curve: Each metric within each window of time.
        incidents: The outcome at the threshold or budget, if one was given.
    """

    by_seed: dict[str, np.ndarray]
    deviations: dict[str, np.ndarray]
    burst_cost: dict[str, float]
    microseconds: float
    score_max: np.ndarray
    score_mean: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    curve: dict[str, np.ndarray]
    incidents: IncidentResult | None

    def is_twin(self, other: "DetectorOutcome") -> bool:
        """Whether both gave the same scores, and too many different ones to agree by chance."""
        pairs = [(self.score_max, other.score_max), (self.score_mean, other.score_mean)]
        pairs += [(values, other.by_seed[metric]) for metric, values in self.by_seed.items()]
        same = all(np.array_equal(*pair, equal_nan=True) for pair in pairs)
        return self is other or (same and len(np.unique(self.score_max)) > MAX_GRADES)


@dataclass(frozen=True, eq=False)
class StreamOutcome:
    """All detectors on one stream, judged on the labelled events that every one of them scored.

    Attributes:
        name: The stream's.
        fingerprint: The stream's.
        n_events: All its events.
        n_compared: The judged ones.
        n_anomalies: The anomalies among those.
        n_incidents: Their runs.
        n_episodes: The same, counting close ones once, as the intervals do.
        first_event: The position of the first judged event.
        block_length: The events in a typical block of the bootstrap.
        bin_starts: The position of each time bin's first event.
        bin_times: Its time in seconds, if the stream has times.
        bin_anomalies: The anomalies in each time bin.
        curve_starts: The position of each window's first event.
        detectors: Each detector's outcome, baselines last.
        findings: What the audit found.
        notes: The stream's, such as columns left out.
        scores: With `keep_scores`, columns for all events: position, label (-1 if none), time, and each run's
            raw score (NaN if unscored).
    """

    name: str
    fingerprint: str
    n_events: int
    n_compared: int
    n_anomalies: int
    n_incidents: int
    n_episodes: int
    first_event: int
    block_length: int
    bin_starts: np.ndarray
    bin_times: np.ndarray | None
    bin_anomalies: np.ndarray
    curve_starts: np.ndarray
    detectors: dict[str, DetectorOutcome]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
    scores: dict[str, np.ndarray] | None = None


@dataclass(frozen=True)
class Judging:
    """How a comparison judges each stream. `alarms` holds each detector's options for `incident_metrics`."""

    baselines: tuple[str, ...]
    blind: dict[str, Callable[[int], np.ndarray]]
    alarms: dict[str, dict[str, Any]]
    vus_window: int | None
    n_resamples: int


def judge(
    name: str,
    fingerprint: str,
    events: Events,
    traces: dict[str, list[Trace]],
    judging: Judging,
    rng: np.random.Generator,
) -> StreamOutcome:
    """Summarise one stream. `traces` holds each detector's runs, with higher scores more anomalous."""
    common, findings = _common_events(name, events, traces, judging.baselines)
    judged = _Judged(events, common, judging)
    detectors, tallies = {}, {}
    for key, found in traces.items():
        detectors[key], tallies[key] = judged.measure(key, found)
    for key, make in judging.blind.items():
        start = time.perf_counter_ns()
        trace = Trace(make(len(common)), time.perf_counter_ns() - start)
        detectors[key], tallies[key] = judged.measure(key, [trace])

    labels = judged.labels
    own = [key for key in traces if key not in judging.baselines]
    resamples = Resamples(judged.segments, [tallies[key][0] for key in own], judging.n_resamples, rng)
    if resamples.supported:
        seed_weights = blocks.unit_weights(max(map(len, traces.values())), judging.n_resamples, rng)
        detectors = {
            key: _resampled(each, tallies[key], resamples, seed_weights) for key, each in detectors.items()
        }
    for key in own:
        auc = detectors[key].by_seed["roc_auc"].mean()
        findings += audit_scores(key, labels, traces[key][0].scores[judged.pick], auc)
    if not resamples.supported and labels.any():
        findings.append(_too_few(judged.segments.n_incidents, resamples.sizes))
    bin_starts = judged.positions(judged.bins)
    return StreamOutcome(
        name=name,
        fingerprint=fingerprint,
        n_events=len(common),
        n_compared=len(labels),
        n_anomalies=int(resamples.sizes.sum()),
        n_incidents=judged.segments.n_incidents,
        n_episodes=judged.segments.n_episodes,
        first_event=int(bin_starts[0]),
        block_length=round(len(labels) / len(resamples.sizes)),
        bin_starts=bin_starts,
        bin_times=None if judged.times is None else judged.times[judged.bins],
        bin_anomalies=np.diff(np.searchsorted(np.flatnonzero(labels), [*judged.bins, len(labels)])),
        curve_starts=judged.positions(judged.windows),
        detectors=detectors,
        findings=(*audit_labels(labels), *findings),
        notes=events.notes,
    )


class _Judged:
    """The judged events of a stream, and their division into time bins, windows and segments."""

    def __init__(self, events: Events, common: np.ndarray, judging: Judging) -> None:
        starts, stops = runs(common)
        self.pick: Any = slice(starts[0], stops[0]) if len(starts) == 1 else np.flatnonzero(common)
        self.events, self.judging = events, judging
        self.labels = events.labels[self.pick] == 1
        self.times = None if events.times is None else events.times[self.pick]
        self.bins = np.unique(np.linspace(0, len(self.labels), MAX_BINS, endpoint=False).astype(int))
        self.windows = window_starts(len(self.labels))
        self.segments = Segments(self.labels)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        return self.events.positions(
            self.pick.start + rows if isinstance(self.pick, slice) else self.pick[rows]
        )

    def measure(self, name: str, traces: list[Trace]) -> tuple[DetectorOutcome, list[np.ndarray]]:
        """A detector's outcome but for the bootstrap, and the tallies of its runs, which that needs."""
        labels, vus_window = self.labels, self.judging.vus_window
        values: list[list[Any]] = []
        tallies: list[np.ndarray] = []
        for trace in reversed(traces):  # the rest is about the first seed, so that one comes last
            scores = trace.scores[self.pick]
            ranking = Ranking(labels, scores)
            extra = [] if vus_window is None else [vus_pr(labels, scores, vus_window)]
            values.insert(0, [*ranking.metrics(), *extra])
            tallies.insert(0, ranking.tally(self.segments.edges))
        hits, false_alarms = tallies[0].sum(axis=0).cumsum(axis=1)[:, 1::2]
        with np.errstate(over="ignore", invalid="ignore"):  # a model's scores may be near the largest float
            sums = np.nan_to_num(np.add.reduceat(scores, self.bins))
        outcome = DetectorOutcome(
            by_seed=dict(zip((*METRICS, "vus_pr"), np.array(values, np.float64).T.copy(), strict=False)),
            deviations={},
            burst_cost={},
            microseconds=sum(trace.nanoseconds for trace in traces) / len(traces) / 1000 / len(trace.scores),
            score_max=np.maximum.reduceat(scores, self.bins),
            score_mean=sums / np.diff(self.bins, append=len(labels)),
            precision=hits / (hits + false_alarms),
            recall=hits / hits[-1:],
            curve=dict(zip(METRICS, ranking.windowed(self.windows), strict=True)),
            incidents=_incidents(labels, scores, self.times, self.judging.alarms.get(name)),
        )
        return outcome, tallies


def _common_events(
    stream: str, events: Events, traces: dict[str, list[Trace]], baselines: Sequence[str]
) -> tuple[np.ndarray, list[Finding]]:
    """The labelled events that every run scored."""
    common = labelled = events.labels >= 0
    if not labelled.any():
        raise InputError(
            f"None of the {len(labelled):,} events of {stream} has a label, so detectors cannot be compared. "
            "Give the labels, or name their column."
        )
    counts = {}
    for name, found in traces.items():
        scored = np.logical_and.reduce([labelled, *(~np.isnan(trace.scores) for trace in found)])
        counts[name] = np.count_nonzero(scored)
        common = common & scored
        if not common.any():
            raise InputError(
                f"Detector {name!r} was still warming up at the last labelled event of {stream}, which has "
                f"{len(labelled):,} events. Give a longer stream, or parameters with a shorter warm-up."
            )
    shared = np.count_nonzero(common)
    own = {name: count for name, count in counts.items() if name not in baselines}
    if max(own.values()) == shared:
        return common, []
    evidence = (
        f"{min(own, key=own.__getitem__)} has the longest warm-up, so the detectors are compared on the "
        f"{shared:,} labelled events that all of them scored, of up to {max(own.values()):,}."
    )
    return common, [Finding("different-warmups", evidence, "Their figures may differ when they run alone.")]


def _resampled(
    outcome: DetectorOutcome, tallies: list[np.ndarray], resamples: Resamples, seed_weights: np.ndarray
) -> DetectorOutcome:
    """Seeds are resampled too, so that a lucky one does not pass for a better detector."""
    weights = seed_weights[: len(tallies)]
    weights = weights / weights.sum(axis=0)
    values = np.array([outcome.by_seed[metric] for metric in METRICS])
    unbiased = np.sqrt((len(tallies) + 1) / max(len(tallies) - 1, 1))  # these weights understate a spread
    moves = (values - values.mean(axis=1, keepdims=True)) @ weights * unbiased
    for tally, weight in zip(tallies, weights, strict=True):
        moves += weight * resamples.deviations(tally)
    costs = np.mean([resamples.burst_cost(tally) for tally in tallies], axis=0)
    return replace(
        outcome,
        deviations=dict(zip(METRICS, moves.astype(np.float32), strict=True)),
        burst_cost=dict(zip(METRICS, costs.tolist(), strict=True)),
    )


def _incidents(
    labels: np.ndarray, scores: np.ndarray, times: np.ndarray | None, options: dict[str, Any] | None
) -> IncidentResult | None:
    if options is None:
        return None
    if times is not None and options["per"] != "day" and (times[1:] < times[:-1]).any():
        times = None  # the stream's notes say that they are out of order
    return incident_metrics(labels, scores, times=times, **options)


def _too_few(n_incidents: int, sizes: np.ndarray) -> Finding:
    return Finding(
        "too-few-incidents",
        f"An interval needs {blocks.MIN_INCIDENTS} incidents in {blocks.MIN_UNITS} separate stretches. "
        f"The judged events hold {n_incidents:,} in {np.count_nonzero(sizes):,}, so the bounds are 0 and 1.",
        "Treat the figures as anecdotes. Evaluate a longer stream, or several.",
    )
