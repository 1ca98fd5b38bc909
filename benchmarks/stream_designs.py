"""Generated labels and scores with a known process, for measuring the coverage of stream intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from heldout import average_precision, roc_auc


@dataclass(frozen=True)
class Design:
    """Incidents raise the scores of two detectors, whose noise is autocorrelated and partly shared."""

    name: str
    incidents: int = 20
    length: int = 10  # of an incident, on average
    gap: int = 300  # between incidents, on average
    memory: float = 0.9  # the noise's correlation from one event to the next
    lift: float = 2.0  # in standard deviations of the noise
    severity: float = 0.5  # the standard deviation of the lift between incidents
    missed: float = 0.0  # the share of incidents with no lift
    tail: float = 0.3  # the log-normal spread of the incidents' lengths
    bunching: float = 0.0  # the log-normal spread of the gaps, beyond exponential
    drift: float = 0.0  # the size of a wander in the scores that lasts several gaps
    heavy_noise: bool = False
    mixed: float = 0.0  # the share of normal events within an incident
    dips: float = 0.0  # the share of incidents that lower the weaker detector's scores

    def draw(self, rng, incidents=None):
        """Labels, and the scores of a stronger and a weaker detector."""
        count = incidents or self.incidents
        lengths = np.maximum(1, np.round(self.length * _unit_lognormal(rng, self.tail, count))).astype(int)
        gaps = 1 + (rng.exponential(self.gap, count) * _unit_lognormal(rng, self.bunching, count)).astype(int)
        spans = np.column_stack([gaps, lengths]).ravel()
        lifts = rng.normal(self.lift, self.severity, count) * (rng.random(count) >= self.missed)
        labels = np.repeat(np.tile([False, True], count), spans)
        signal = np.repeat(np.column_stack([np.zeros(count), lifts]).ravel(), spans)
        signs = np.where(rng.random(count) < self.dips, -1, 1).repeat(gaps + lengths) if self.dips else 1
        if self.mixed:
            labels &= rng.random(len(labels)) >= self.mixed
            signal *= labels
        first, other = (_wander(rng, self.memory, len(labels)) for _ in range(2))
        noises = first, 0.8 * first + 0.6 * other
        if self.heavy_noise:
            noises = [np.sinh(noise) for noise in noises]
        slow = self.drift * _wander(rng, 1 - 1 / (2 * self.gap), len(labels)) if self.drift else 0
        return labels, signal + noises[0] + slow, 0.8 * signs * signal + noises[1] + slow

    def truth(self, events=3_000_000):
        """Each metric of the two detectors on a very long stream."""
        labels, *scores = self.draw(np.random.default_rng(1), events // (self.gap + self.length))
        return {f.__name__: [f(labels, s) for s in scores] for f in (average_precision, roc_auc)}


def _unit_lognormal(rng, spread, count):
    return rng.lognormal(-(spread**2) / 2, spread, count)


def _wander(rng, memory, count):
    shocks = rng.normal(size=count) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks, zi=[memory * rng.normal()])[0]


DESIGNS = [
    Design("20 single anomalies, independent scores", length=1, tail=0, memory=0, gap=100),
    Design("200 single anomalies, independent scores", incidents=200, length=1, tail=0, memory=0, gap=50),
    Design("20 incidents"),
    Design("60 incidents", incidents=60),
    Design("20 long incidents, long memory", length=50, gap=500, memory=0.99),
    Design("20 incidents, weak detector", lift=0.5),
    Design("20 incidents, useless detector", lift=0, severity=0),
    Design("20 incidents, near-perfect detector", lift=5),
    Design("20 incidents, 1 in 12 invisible", lift=6, missed=1 / 12),
    Design("20 incidents of very uneven length", tail=1.2, severity=1),
    Design("30 bunched incidents, drifting scores", incidents=30, bunching=1.2, drift=0.7),
    Design("100 incidents, drifting scores", incidents=100, gap=100, drift=1),
    Design("20 incidents, bursts of false alarms", lift=6, severity=1, memory=0.98, heavy_noise=True),
    Design("20 attacks mixed with normal events", length=60, mixed=0.7, severity=1),
    Design("20 mixed attacks, 1 in 12 invisible", length=60, mixed=0.5, lift=6, missed=1 / 12),
    Design("20 incidents, 1 in 12 ranked last by one detector", lift=8, dips=1 / 12),
    Design(
        "25 short incidents, long bursts of false alarms",
        incidents=25,
        length=4,
        gap=200,
        memory=0.99,
        heavy_noise=True,
        lift=8,
        severity=1.5,
        missed=0.3,
    ),
]
