"""From every event's scores to the outcome on one stream."""

import functools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from heldout.base.errors import InputError
from heldout.masking import mask_text
from heldout.metrics.alerts import MUTE, find_alerts
from heldout.metrics.curves import METRICS
from heldout.metrics.incidents import count_alerts, incident_table
from heldout.metrics.scored import runs
from heldout.metrics.vus import vus_pr
from heldout.prequential.findings import audit_labels, audit_scores, different_warmups, too_few_incidents
from heldout.prequential.outcomes import Columns, DetectorOutcome, StreamOutcome
from heldout.prequential.passes import Events, Trace
from heldout.prequential.resampling import RANKING_METRICS, Blocks, Segments, window_starts
from heldout.prequential.slots import ANOMALIES, NORMALS
from heldout.results.finding import Finding
from heldout.stats import jackknife
from heldout.stats.blocks import effective_count
from heldout.stats.jackknife import IntervalTable, Variance

MAX_BINS = 1000
MAX_INCIDENTS = 500
MAX_EPISODES = 10
UNUSUAL = 0.01  # the share of events from which episodes are formed
FIRST_EVENTS = 100  # of a stream are no episode: they are unusual only for want of earlier ones
FEW_SCORES = 10  # different detectors can agree on so few distinct scores, as two flawless alarms do


class NothingJudged(InputError):
    """A stream ended before every detector had warmed up."""


@dataclass(frozen=True)
class Settings:
    """How a comparison summarises each stream.

    Attributes:
        baselines: Their names.
        blind: Those that read no features, with the function that gives their scores for a number of events.
        alert_rules: Each detector's options for `find_alerts`.
        vus_window: That of the metric "vus_pr", if it is wanted.
        bins: How many time bins to keep for charts.
    """

    baselines: tuple[str, ...] = ()
    blind: Mapping[str, Callable[[int], np.ndarray]] = field(default_factory=dict)
    alert_rules: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    vus_window: int | None = None
    bins: int = MAX_BINS


class Summary(NamedTuple):
    """A stream's outcome, and what a mean over streams needs besides.

    Attributes:
        outcome: What the result keeps.
        spreads: Each metric's variance and burst costs, if it has an interval.
        same: Which detectors gave the same scores.
        even_incidents: How many incidents of equal length would weigh as these do.
    """

    outcome: StreamOutcome
    spreads: dict[str, tuple[Variance, np.ndarray]]
    same: np.ndarray
    even_incidents: float


def summarise(
    name: str,
    fingerprint: str,
    events: Events,
    traces: dict[str, list[Trace]],
    settings: Settings,
    first: int = 0,
) -> Summary:
    """Judge the events from `first` on. `traces` holds each detector's runs, with higher scores more anomalous."""
    labelled = bool((events.labels >= 0).any())
    eligible = events.labels >= (0 if labelled else -1)
    eligible[:first] = False
    common, findings = _common_events(name, eligible, traces, settings.baselines)
    judged = _Judged(events, common, labelled, settings)
    traces = traces | {key: [_timed(make, len(common))] for key, make in settings.blind.items()}
    detectors, tallies = {}, {}
    for key, found in traces.items():
        detectors[key], tallies[key] = judged.measure(key, found)

    labels, segments = judged.labels, judged.segments
    own = [key for key in traces if key not in settings.baselines]
    blocks = Blocks(segments, [tallies[key][0] for key in own])
    spreads = blocks.spreads(list(tallies.values())) if blocks.supported else {}
    same = _same_scores([[trace.scores[judged.pick] for trace in found] for found in traces.values()])
    by_seed = [each.by_seed for each in detectors.values()]
    intervals = {
        metric: intervals_of(
            metric,
            len(labels),
            [each[metric] for each in by_seed],
            spreads.get(metric),
            segments.n_episodes,
            same,
        )
        for metric in by_seed[0]
    }

    findings = [
        *(audit_labels(labels, events.times is not None) if labelled else ()),
        *events.findings,
        *findings,
    ]
    for key in own:
        auc = detectors[key].by_seed["roc_auc"].mean()
        findings += audit_scores(key, labels, traces[key][0].scores[judged.pick], auc)
    if not blocks.supported and labels.any():
        findings.append(too_few_incidents(len(segments.starts), blocks.sizes))
    bin_starts = events.positions(judged.rows(judged.bins))
    outcome = StreamOutcome(
        name=name,
        fingerprint=fingerprint,
        n_events=len(common),
        n_compared=len(labels),
        n_anomalies=int(segments.lengths.sum()),
        n_incidents=len(segments.starts),
        n_episodes=segments.n_episodes,
        first_event=int(bin_starts[0]),
        block_length=round(len(labels) / len(blocks.sizes)),
        bin_starts=bin_starts,
        bin_times=None if events.times is None else events.times[judged.rows(judged.bins)],
        bin_anomalies=np.diff(np.searchsorted(np.flatnonzero(labels), [*judged.bins, len(labels)])),
        curve_starts=events.positions(judged.rows(judged.windows)),
        detectors=detectors,
        intervals=intervals,
        findings=(*findings, *judged.findings),
        notes=tuple(map(mask_text, events.notes)),
        labelled=labelled,
        incidents=judged.stretches(segments.starts[:MAX_INCIDENTS], segments.lengths[:MAX_INCIDENTS]),
    )
    return Summary(outcome, spreads, same, effective_count(segments.lengths))


def intervals_of(
    metric: str,
    n_events: int,
    by_seed: list[np.ndarray],
    spread: tuple[Variance, np.ndarray] | None,
    n_episodes: float,
    same: np.ndarray,
    method: str = jackknife.BLOCKS,
) -> IntervalTable:
    """A metric's table, from each detector's values. Without a `spread` it holds only the estimates."""
    estimates = np.array([values.mean() for values in by_seed])
    if spread is None:
        method = jackknife.TOO_FEW if metric in RANKING_METRICS else jackknife.NO_INTERVAL
        return IntervalTable(method, n_events, estimates)
    variance = spread[0] + Variance.of_seeds(by_seed)
    return jackknife.interval_table(method, n_events, estimates, variance, n_episodes, spread[1], same)


class _Judged:
    """The judged events of a stream, and their division into time bins, windows and segments."""

    def __init__(self, events: Events, common: np.ndarray, labelled: bool, settings: Settings) -> None:
        starts, stops = runs(common)
        self.pick: Any = slice(starts[0], stops[0]) if len(starts) == 1 else np.flatnonzero(common)
        self.events, self.common, self.settings = events, common, settings
        self.all_labels = events.labels if labelled else np.zeros_like(events.labels)
        self.labels = events.labels[self.pick] == 1
        self.bins = np.unique(np.linspace(0, len(self.labels), settings.bins, endpoint=False).astype(int))
        self.windows = window_starts(len(self.labels))
        self.segments = Segments(self.labels)
        self.findings: dict[Finding, None] = {}

    @functools.cached_property
    def _positions(self) -> np.ndarray | None:
        return self.events.positions(np.arange(len(self.common))) if len(self.events.gaps) else None

    def rows(self, judged: np.ndarray) -> np.ndarray:
        """Where judged events stand among all events."""
        return self.pick.start + judged if isinstance(self.pick, slice) else self.pick[judged]

    def stretches(self, starts: np.ndarray, lengths: np.ndarray) -> Columns:
        """Runs of judged events, in the source's terms."""
        first, times = self.rows(starts), self.events.times
        columns = {"position": self.events.positions(first), "events": lengths}
        if times is None:
            return columns
        return columns | {
            "time": times[first],
            "seconds": times[self.rows(starts + lengths - 1)] - times[first],
        }

    def measure(self, name: str, traces: list[Trace]) -> tuple[DetectorOutcome, list[np.ndarray]]:
        """A detector's outcome, and the tallies of its runs, which the intervals need."""
        labels, vus_window = self.labels, self.settings.vus_window
        values: list[list[Any]] = []
        tallies: list[np.ndarray] = []
        for trace in reversed(traces):  # the rest is about the first seed, so that one comes last
            scores = trace.scores[self.pick]
            slots = self.segments.slots(scores)
            extra = [] if vus_window is None else [vus_pr(labels, scores, vus_window)]
            values.insert(0, [*self.segments.metrics(slots.totals), *extra])
            tallies.insert(0, slots.tally(self.segments.edges))
        hits, false_alarms = tallies[0].sum(axis=0)[[ANOMALIES, NORMALS]].cumsum(axis=1)[:, 1::2]
        with np.errstate(over="ignore", invalid="ignore"):  # a model's scores may be near the largest float
            sums = np.nan_to_num(np.add.reduceat(scores, self.bins))
        outcome = DetectorOutcome(
            by_seed=dict(zip((*RANKING_METRICS, "vus_pr"), np.array(values, float).T.copy(), strict=False)),
            microseconds=sum(trace.nanoseconds for trace in traces) / len(traces) / 1000 / len(trace.scores),
            score_max=np.maximum.reduceat(scores, self.bins),
            score_mean=sums / np.diff(self.bins, append=len(labels)),
            precision=hits / (hits + false_alarms),
            recall=hits / hits[-1:],
            curve=dict(zip(METRICS, slots.windowed(self.windows), strict=True)),
            episodes={} if name in self.settings.blind else self._episodes(scores),
            **self._alerts(name, trace.scores),
        )
        return outcome, tallies

    def _episodes(self, scores: np.ndarray) -> Columns:
        """The highest-scoring events, with those that would share an alert joined."""
        young = min(max(FIRST_EVENTS - self.rows(np.array(0)), 0), len(scores) // 5)
        scores = np.append(np.full(young, scores.min()), scores[young:]) if young else scores
        under = len(scores) - 1 - max(int(UNUSUAL * len(scores)), min(MAX_EPISODES, len(scores) - 1))
        high = np.flatnonzero((scores > np.partition(scores, under)[under]) | (scores == scores.max()))
        firsts = np.flatnonzero(np.diff(high, prepend=-MUTE - 1) > MUTE)
        lengths = high[np.append(firsts[1:], len(high)) - 1] - high[firsts] + 1
        peaks = np.maximum.reduceat(scores[high], firsts)
        top = np.lexsort((-lengths, -peaks))[:MAX_EPISODES]
        return self.stretches(high[firsts][top], lengths[top]) | {"score": peaks[top]}

    def _alerts(self, name: str, scores: np.ndarray) -> dict[str, Any]:
        """The fields of an outcome that come from the alerts which a monitor would have raised."""
        if (rule := self.settings.alert_rules.get(name)) is None:
            return {}
        events, labels = self.events, self.all_labels
        alerts = find_alerts(scores, events.times, events.labels, **rule)
        try:
            counts = count_alerts(alerts, labels, self.common, self._positions)
        except InputError as error:
            self.findings[Finding("no-threshold", str(error), "")] = None
            return {}
        edges = np.append(self.rows(self.bins), self.rows(np.array(-1 % len(self.labels))) + 1)
        raised = alerts.indices[self.common[alerts.indices]]
        alert_bins = {
            "threshold": alerts.thresholds[edges[1:] - 1],
            "alerts": np.diff(np.searchsorted(raised, edges)).astype(np.int32),
            "false_alerts": np.diff(np.searchsorted(raised[labels[raised] == 0], edges)).astype(np.int32),
        }
        starts, _, noticed = incident_table(alerts, labels, self.common)
        delays = {"events": noticed - starts}
        delays |= {} if events.times is None else {"seconds": events.times[noticed] - events.times[starts]}
        too_early = np.full(len(self.segments.starts) - len(starts), np.nan)
        delays = {
            unit: np.append(too_early, np.where(noticed < 0, np.inf, np.maximum(delay, 0)))[:MAX_INCIDENTS]
            for unit, delay in delays.items()
        }
        return {"incidents": counts, "alert_bins": alert_bins, "delays": delays}


def _common_events(
    stream: str, eligible: np.ndarray, traces: dict[str, list[Trace]], baselines: tuple[str, ...]
) -> tuple[np.ndarray, list[Finding]]:
    """The eligible events that every run scored."""
    common, counts = eligible, {}
    for name, found in traces.items():
        scored = np.logical_and.reduce([eligible, *(~np.isnan(trace.scores) for trace in found)])
        if name not in baselines:
            counts[name] = int(np.count_nonzero(scored))
        common = common & scored
        if not common.any():
            raise NothingJudged(
                f"Detector {name!r} was still warming up at the last event to judge in {stream}, which has "
                f"{len(eligible):,} events. Give a longer stream, or a shorter warm-up (warmup=, --warmup)."
            )
    return common, different_warmups(counts, int(np.count_nonzero(common)))


def _timed(make: Callable[[int], np.ndarray], count: int) -> Trace:
    start = time.perf_counter_ns()
    return Trace(make(count), time.perf_counter_ns() - start)


def _same_scores(scores: list[list[np.ndarray]]) -> np.ndarray:
    """Which detectors gave the same scores, and too many different ones to agree by chance."""
    same = np.eye(len(scores), dtype=bool)
    for a, b in zip(*np.triu_indices(len(scores), 1), strict=True):
        first, second = scores[a], scores[b]
        if (
            len(first) == len(second)
            and first[0][-1] == second[0][-1]
            and all(map(np.array_equal, first, second))
        ):
            same[a, b] = same[b, a] = len(np.unique(first[0])) > FEW_SCORES
    return same
