"""The result of comparing detectors: intervals, paired differences, alerts and a verdict."""

import itertools
import json
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.base import codec
from heldout.base.errors import InputError, check_share
from heldout.base.models import score_sign
from heldout.base.progress import progress
from heldout.detectors.catalog import RENAMED
from heldout.detectors.config import DetectorConfig
from heldout.detectors.core.parameters import check_choice
from heldout.metrics.incidents import IncidentResult, pooled
from heldout.prequential import tables, wording
from heldout.prequential.outcomes import StreamOutcome
from heldout.prequential.pooling import listed, pooled_findings
from heldout.prequential.resampling import BY_INCIDENT
from heldout.prequential.sources import as_streams
from heldout.results.finding import SEVERITIES, Finding
from heldout.results.ranking import Ranking, all_pairs
from heldout.results.result import Result
from heldout.results.verdict import Verdict
from heldout.stats.interval import Interval
from heldout.stats.jackknife import IntervalTable

if TYPE_CHECKING:
    import pandas as pd

    from heldout.monitor.monitor import Monitor

DEFAULT_METRIC = "average_precision"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare_detectors` found. An estimate is the mean over seeds and, by default, over streams.

    Attributes:
        streams: The outcome on each stream.
        baselines: The names of the baselines.
        seeds: The seeds given; empty if each detector ran with its own.
        definitions: Each detector's config, or a description of its model.
        warmups: The events that each detector learned before it was scored.
        nab: Each detector's NAB score, if one was asked for.
        versions: Of Python and the libraries.
        audit: The findings that concern no single stream.
        intervals: Each metric's intervals for the mean over streams, in the order of `detectors`.
        ranking: The detectors and baselines by the headline metric, and which the winner is shown to beat.
        baseline_configs: Those of the baselines that can be deployed.
        alert_rules: Each detector's threshold or budget, with its muting.
        tuned: With `tune`, the parameters chosen for each detector.

    Examples:
        >>> import heldout
        >>> result = heldout.compare_detectors("knn", heldout.datasets.load("generated/sensors"))
        >>> result.detectors
        ('knn', 'z-score', ..., 'random', 'event counter')
        >>> result.compare("knn", "random").excludes_zero
        True
    """

    streams: tuple[StreamOutcome, ...]
    baselines: tuple[str, ...]
    seeds: tuple[int, ...]
    definitions: dict[str, DetectorConfig | str]
    warmups: dict[str, int]
    nab: dict[str, float]
    versions: dict[str, str]
    audit: tuple[Finding, ...]
    intervals: dict[str, IntervalTable]
    ranking: Ranking
    baseline_configs: dict[str, DetectorConfig] = field(default_factory=dict)
    alert_rules: dict[str, dict[str, Any]] = field(default_factory=dict)
    tuned: dict[str, dict[str, Any]] | None = None

    __repr__ = Result.__str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Comparison) and codec.fingerprint(self) == codec.fingerprint(other)

    def __hash__(self) -> int:
        return hash(tuple(stream.fingerprint for stream in self.streams))

    @property
    def detectors(self) -> tuple[str, ...]:
        """All names, baselines last."""
        return tuple(self.streams[0].detectors)

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics, the headline first."""
        return tuple(dict.fromkeys([self.ranking.metric, *self.intervals]))

    @property
    def best(self) -> str | None:
        """The detector, not a baseline, that is highest on the headline metric; None if that is undefined."""
        return self.ranking.best

    @property
    def recommended(self) -> str:
        """The one to deploy: the best that reads the data, baseline or not. Without anomalies, the first.

        If only some have a threshold, it is one of those.
        """
        return next((name for name in self._usable if name in self.alert_rules), self._usable[0])

    @property
    def _usable(self) -> list[str]:
        order = self.ranking.estimates if self.ranking.winner else self.detectors
        return [name for name in order if name not in self.blind]

    @property
    def blind(self) -> tuple[str, ...]:
        """The baselines that ignore the features."""
        return self.baselines[-2:]

    @property
    def has_intervals(self) -> bool:
        """Whether there were enough incidents for them."""
        return self.intervals[self.ranking.metric].bounds is not None

    @property
    def labelled(self) -> bool:
        """Whether any event has a label. If not, quality was not measured."""
        return any(stream.labelled for stream in self.streams)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know of the streams, such as columns left out."""
        by_note: dict[str, list[str]] = {}
        for stream in self.streams:
            for note in stream.notes:
                by_note.setdefault(note, []).append(stream.name)
        return tuple(
            note if len(names) == len(self.streams) else f"{listed(names)}: {note}"
            for note, names in by_note.items()
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Reasons to doubt the comparison, the gravest first."""
        found = [*pooled_findings(self.streams, self.has_intervals), *self.audit]
        return tuple(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)))

    def verdict(self) -> Verdict:
        """Which detector to use, the evidence, and reasons to doubt it."""
        return wording.verdict(self)

    def ci(
        self, name: str, metric: str = DEFAULT_METRIC, stream: str | None = None, *, confidence: float = 0.95
    ) -> Interval:
        """A detector's metric with its interval, which is 0 to 1 when there are too few incidents.

        The estimate is NaN where the metric is undefined. `stream` picks one of several streams.
        """
        return self._test([name], metric, stream, confidence)[0]

    def compare(
        self,
        a: str,
        b: str,
        metric: str = DEFAULT_METRIC,
        stream: str | None = None,
        *,
        confidence: float = 0.95,
    ) -> Interval:
        """The paired difference, `a` minus `b`."""
        return self._test([a, b], metric, stream, confidence)[0]

    def p_value(self, a: str, b: str, metric: str = DEFAULT_METRIC, stream: str | None = None) -> float:
        """The two-sided p-value of the paired difference, not corrected for other comparisons."""
        return self._test([a, b], metric, stream)[1]

    def comparisons(self, metric: str = DEFAULT_METRIC, stream: str | None = None) -> "pd.DataFrame":
        """Every pair but those of two baselines, with p-values before and after Holm's correction."""
        return all_pairs(self.detectors, lambda a, b: self._test([a, b], metric, stream), self.baselines)

    def by_seed(self, name: str, metric: str = DEFAULT_METRIC, stream: str | None = None) -> np.ndarray:
        """A detector's metric for each seed. One that takes no seed has one value."""
        check_choice("detector", name, self.detectors)
        check_choice("metric", metric, self.metrics)
        values = np.array([each.detectors[name].by_seed[metric] for each in self._chosen(stream)])
        defined = values[~np.isnan(values[:, 0])]
        return defined.mean(axis=0) if len(defined) else np.array([math.nan])

    def costs(self) -> dict[str, float]:
        """The microseconds that each detector's calls took per event."""
        events = [stream.n_events for stream in self.streams]
        return {
            name: float(
                np.average([each.detectors[name].microseconds for each in self.streams], weights=events)
            )
            for name in self.detectors
        }

    def summary(self, stream: str | None = None) -> "pd.DataFrame":
        """One row per detector and metric. ``seed_sd`` is the standard deviation over seeds."""
        import pandas as pd

        rows = []
        for name, metric in itertools.product(self.detectors, self.metrics):
            values = self.by_seed(name, metric, stream)
            spread = values.std(ddof=1) if len(values) > 1 else math.nan
            figures = self.ci(name, metric, stream).as_row()
            rows.append({"detector": name, "metric": metric, **figures, "seed_sd": spread})
        return pd.DataFrame(rows).set_index(["detector", "metric"])

    def overview(self) -> "pd.DataFrame":
        """The summary without what says nothing here. With no labels, the most unusual episodes."""
        if not self.labelled:
            episodes = self.episodes()
            return episodes.astype({"time": str} if "time" in episodes else {})
        summary = self.summary()
        if self.ranking.metric != BY_INCIDENT:
            summary = summary.drop(BY_INCIDENT, level="metric", errors="ignore")
        return summary if summary["seed_sd"].notna().any() else summary.drop(columns="seed_sd")

    def alert_counts(self, name: str, stream: str | None = None) -> IncidentResult | None:
        """What a detector's alerts came to, added up over the streams; None if it had no threshold."""
        chosen = [each for each in self._chosen(stream) if stream or each.labelled == self.labelled]
        found = [result for each in chosen if (result := each.detectors[name].incidents)]
        return pooled(found) if found else None

    def incidents(self, stream: str | None = None) -> "pd.DataFrame":
        """What each detector's alerts gave at the `threshold` or `budget`, over all streams or on one.

        Under a budget, ``threshold`` is the one to deploy next; each stream has its own.
        """
        import pandas as pd

        rates = ["median_delay", "false_alarms_per_1000", "false_alarms_per_day", "threshold"]
        columns = ["caught", "incidents", *rates, "false_alarms"]
        found = {name: self.alert_counts(name, stream) for name in self.detectors}
        rows = {name: [getattr(each, column) for column in columns] for name, each in found.items() if each}
        if not rows:
            raise InputError("Counting incidents needs a threshold or a budget, and a stream that it fits.")
        frame = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("detector")
        return frame.astype(dict.fromkeys(rates, float))

    def incident_log(self, name: str | None = None) -> "pd.DataFrame":
        """Each incident, and whether and how late a detector caught it; by default the `recommended` one.

        Returns:
            A row for each of a stream's first 500 incidents: ``stream``, ``position``, ``time``, its length in
            ``events`` and ``seconds``, ``outcome`` ("caught", "missed" or "no threshold"), ``delay_events`` and
            ``delay_seconds``. Times and seconds need a stream with times.
        """
        name = check_choice("detector", name or self.recommended, self.detectors)
        return tables.incident_log(self.streams, name)

    def episodes(self, name: str | None = None, count: int = 10) -> "pd.DataFrame":
        """The stretches that a detector found most unusual; by default the `recommended` one.

        Returns:
            Up to `count` rows, at most 10 of a stream, the highest ``score`` first, with ``stream``, ``position``,
            ``time`` and the length in ``events``.
        """
        name = check_choice("detector", name or self.recommended, self.detectors)
        return tables.episodes(self.streams, name, count)

    def monitor(self, stream: Any, name: str | None = None) -> "Monitor":
        """A `Monitor` with a detector's config and its threshold or budget, which has learned the stream.

        Args:
            stream: What was compared on, or later data: one stream, or the series of one file.
            name: A catalog detector or baseline. By default the `recommended` one.

        Returns:
            The monitor. On the same stream it has raised the very alerts that this result counts.
        """
        from heldout.monitor.monitor import Monitor

        names = [each for each in self._usable if each in self.alert_rules]
        if not names:
            raise InputError("A monitor needs a threshold or a budget. Compare the detectors with one.")
        name = check_choice("detector to deploy", name or self.recommended, names)
        config = (self.definitions | self.baseline_configs)[name]
        if not isinstance(config, DetectorConfig):
            raise InputError(
                f"This result holds no config of {name}. Pass that model to heldout.Monitor yourself."
            )
        streams = as_streams(stream)
        if len({each.series for each in streams}) < len(streams):
            raise InputError(
                "A monitor tells series apart by a column. Put them in one file, and use Stream.split."
            )
        if evaluated := RENAMED.get(self.versions.get("heldout", ""), {}).get(config.model.id):
            config = replace(config, model=replace(config.model, id=evaluated))
        model, rule = config.build(), dict(self.alert_rules[name])
        if rule["threshold"] is not None:
            rule["threshold"] *= score_sign(model)
        monitor = Monitor(model, warmup=self.warmups.get(name), **rule)
        with progress("Monitor", len(streams)) as advance:
            for each in streams:
                monitor.learn(each)
                advance(1)
        return monitor

    def provenance(self) -> dict[str, Any]:
        """What is needed to run it again."""
        described: dict[str, Any] = {f"data: {stream.name}": stream.fingerprint for stream in self.streams}
        if len(described) > 20:
            described = {f"data: {len(described):,} streams": codec.fingerprint(described)}
        for name, definition in self.definitions.items():
            described[f"detector: {name}"] = definition
            if isinstance(definition, DetectorConfig):
                described[f"detector: {name}"] = json.dumps(definition.as_dict())
                described[f"config: {name}"] = definition.fingerprint()
            described[f"warm-up: {name}"] = self.warmups[name]
        seeds = ", ".join(map(str, self.seeds)) or "each detector's own"
        return {**described, "seeds": seeds, **self.versions}

    def _chosen(self, stream: str | None) -> list[StreamOutcome]:
        if stream is not None:
            check_choice("stream", stream, [each.name for each in self.streams])
        return [each for each in self.streams if stream in (None, each.name)]

    def _test(
        self, names: list[str], metric: str, stream: str | None, confidence: float = 0.95
    ) -> tuple[Interval, float]:
        stored = self.intervals if stream is None else self._chosen(stream)[0].intervals
        places = [self.detectors.index(check_choice("detector", name, self.detectors)) for name in names]
        table = stored[check_choice("metric", metric, self.metrics)]
        return table.test(places[0], places[1] if places[1:] else None, check_share("confidence", confidence))
