"""The linear layers of the default head, which blend similarities, evidence and columns into log-odds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heldout.heads.encoder import NARROW, Encoded, as_features
from heldout.heads.evidence import Signals
from heldout.heads.linear import Belief, Linear, fit_logistic, fit_softmax
from heldout.heads.slates import Slates

_KEPT_ENTRIES = 6000  # negatives are thinned to about so many in all,
_KEPT_EACH = 8  # or to so many in each decision
# A feature that hardly varies in training must not be blown up. These are its least assumed spreads.
_LEAST_SPREAD_OF_SUPPORT = 0.03
_LEAST_SPREAD = 0.3


class Sample(NamedTuple):
    """The entries that the layers learn from, with weights that undo the sampling."""

    entries: np.ndarray
    decisions: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@dataclass
class Blend:
    """`ranker` shares out each slate; `calibrator` turns that share and the features into log-odds.

    The first feature of both is the candidate's popularity. Policies and slates of one need no ranker.
    """

    ranker: Linear | None
    calibrator: Linear

    @classmethod
    def fit(
        cls,
        encoded: Encoded,
        signals: Signals,
        targets: np.ndarray,
        tasks: np.ndarray,
        policy: bool,
        rng: np.random.Generator,
    ) -> tuple["Blend", Sample, np.ndarray]:
        """The blend, the sample that it learned from, and its log-odds there. `tasks` numbers each decision's task."""
        slates, features = encoded.slates, _features(encoded, signals)
        belief = _ranker_belief(
            features, len(encoded.similarities) + len(encoded.stem_similarities), len(signals.contrasts)
        )
        sample = _thin(slates, targets, Linear(belief.mean.astype(np.float32), 0).predict(features), rng)
        ranker = None
        if not policy and slates.sizes.max() > 1:
            kept = features.take(sample.entries, axis=1)
            worth = 1 / np.sqrt(np.bincount(tasks)[tasks])  # a task's decisions partly repeat each other
            wins = sample.targets * (worth / worth.mean())[sample.decisions]
            ranker = fit_softmax(kept, wins, sample.weights, sample.decisions, belief)
            sample = _thin(slates, targets, ranker.predict(features), rng)
        extras = _extras(features, ranker, slates, signals)
        kept = np.concatenate([part.take(sample.entries, axis=1) for part in (features, extras)])
        exclusive = bool((slates.total(targets) == 1).all())
        belief = _calibrator_belief(kept, belief, ranker is not None, exclusive)
        calibrator = fit_logistic(kept, sample.targets, sample.weights, belief)
        return cls(ranker, calibrator), sample, calibrator.predict(kept)

    def margin(self, encoded: Encoded, signals: Signals) -> np.ndarray:
        """The log-odds of each entry."""
        features = _features(encoded, signals)
        return self.calibrator.predict(
            np.concatenate([features, _extras(features, self.ranker, encoded.slates, signals)])
        )

    def fixed(self) -> "Blend":
        """The blend that ranks by popularity alone."""
        weights = np.zeros_like(self.calibrator.weights)
        weights[0] = 1
        return Blend(self.ranker, Linear(weights, 0.0))


def _features(encoded: Encoded, signals: Signals) -> np.ndarray:
    slates, cells = encoded.slates, encoded.cells
    support = np.concatenate([encoded.similarities, encoded.stem_similarities, signals.contrasts])
    parts = [signals.popularity, support, slates.standardize(support), signals.novelty, encoded.matches]
    if 0 < len(cells.filled) <= NARROW:
        parts += [cells.filled, slates.standardize(cells.filled), cells.gaps]
    if sum(cells.n_levels) <= NARROW:
        parts += [
            ranks == np.arange(n)[:, None] for ranks, n in zip(cells.ranks, cells.n_levels, strict=True)
        ]
    return as_features(parts, len(slates.rows))


def _extras(features: np.ndarray, ranker: Linear | None, slates: Slates, signals: Signals) -> np.ndarray:
    """What only the calibrator sees: the slate's size, its expected level, and the ranker's opinion."""
    sizes = slates.sizes.repeat(slates.sizes)
    parts = [np.log(sizes)[None], signals.levels]
    if ranker is not None:
        margin = ranker.predict(features)
        lead = margin - slates.largest(margin)
        log_share = lead - np.log(slates.total(np.exp(lead)))
        parts.append(np.array([margin, log_share, -np.log(1e-6 - np.expm1(log_share)) * (sizes > 1)]))
    return np.concatenate(parts, dtype=np.float32)


def _spread(features: np.ndarray, small: slice | np.ndarray) -> np.ndarray:
    least = np.full(len(features), _LEAST_SPREAD)
    least[small] = _LEAST_SPREAD_OF_SUPPORT
    return np.maximum(features.std(axis=1), least)


def _ranker_belief(features: np.ndarray, n_similarities: int, n_contrasts: int) -> Belief:
    """Before any data, similarities and evidence count equally, and neither ever counts against a candidate.

    Out-of-fold evidence is slightly lower where the label is 1; the floor stops a fit from using that.
    """
    counts = np.array([n_similarities, n_contrasts] * 2)
    support = np.repeat(0.5 / np.maximum(counts, 1), counts)
    spread = _spread(features, slice(1, 1 + n_similarities + n_contrasts))
    sizes = [1, len(support), len(features) - len(support) - 1]
    mean = np.concatenate([[0], support, np.zeros(sizes[2])]) / spread
    penalty = np.repeat([1, 25, 1], sizes) * spread**2
    mean[0], penalty[0] = 0.5, 4
    return Belief(mean, penalty, np.repeat([0, 0, -np.inf], sizes))


def _calibrator_belief(features: np.ndarray, ranker: Belief, ranked: bool, exclusive: bool) -> Belief:
    """Before any data, the ranker's shares are the probabilities; without a ranker, past rates are."""
    n = len(ranker.mean)
    floor = np.concatenate([ranker.floor, [-np.inf], np.zeros(len(features) - n - 1)])
    mean, penalty = np.zeros(len(features)), 2 * _spread(features, ~np.isinf(floor)) ** 2
    if ranked:
        penalty[:n] *= 30
        mean[-2:], penalty[-3:] = (1, exclusive), 10
    else:
        mean[0], penalty[0] = 1, 30
    return Belief(mean, penalty, floor)


def _thin(slates: Slates, targets: np.ndarray, margin: np.ndarray, rng: np.random.Generator) -> Sample:
    """The positives, and a sample of the negatives that favours the hard ones."""
    sizes = slates.sizes.repeat(slates.sizes)
    wanted = np.maximum(max(_KEPT_ENTRIES / len(slates.sizes), _KEPT_EACH), 2 * slates.total(targets))
    hardness = np.sqrt(slates.softmax(margin))
    share = 0.8 * hardness / slates.total(hardness) + 0.2 / sizes
    chance = np.where((targets > 0) | (sizes <= wanted), 1, np.minimum(wanted * share, 1))
    kept = np.flatnonzero(rng.random(len(chance)) < chance)
    decisions = np.searchsorted(slates.offsets, kept, side="right") - 1
    return Sample(kept, decisions, targets[kept], 1 / chance[kept])
