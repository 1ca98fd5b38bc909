"""The default head: out-of-fold ridges, a softmax over each slate, a logistic layer, then trees."""

from dataclasses import dataclass

import numpy as np

from heldout.heads.blend import Blend, Sample
from heldout.heads.boosting import MAX_LEVELS, MAX_ROUNDS, Outcome, fit_trees
from heldout.heads.card import FeatureCard
from heldout.heads.encoder import NARROW, Encoded, Encoder, as_features
from heldout.heads.evidence import Evidence
from heldout.heads.head import TabHead
from heldout.heads.linear import Belief, Linear, fit_logistic, fit_softmax, sigmoid
from heldout.heads.ridge import EXACT_ROWS
from heldout.heads.slates import Slates, TableSlates
from heldout.heads.targets import Labelled
from heldout.heads.tokens import GRAMS, STEMS
from heldout.heads.trees import Trees

_SAMPLE_ENTRIES = 500_000  # the layers above the ridges learn from at most about so many entries,
_SAMPLE_DECISIONS = 100_000  # so many decisions,
_SAMPLE_CELLS = 20_000_000  # and so many cells of numeric and categorical columns
_INNER_FOLDS = 10
# Exact values would tell a tree the entry's inner fold, so it learns from noisy ones.
_JITTER = 0.3  # in log-odds
_CONTRAST_JITTER = 0.02
_MOST_DIFFERENCES = 16
_LEAST_OFFERS = 5  # for an arm to count as a fixed one
_UNSCALED = Linear(np.array([1, 0], np.float32), 0.0)


@dataclass
class Stack:
    """A fitted default head. `scale` weighs the blend's log-odds and the trees' correction of them."""

    encoder: Encoder
    evidence: Evidence
    blend: Blend
    trees: Trees | None
    scale: Linear

    def __post_init__(self) -> None:
        if (
            not self.evidence.offers.shape
            == self.evidence.wins.shape
            == (len(self.encoder.candidates.names) + 1,)
        ):
            raise ValueError("its counts do not fit its candidates")

    @classmethod
    def fit(
        cls, table: TableSlates, card: FeatureCard, targets: np.ndarray, head: TabHead, seed: int
    ) -> "Stack":
        """`targets` lie between 0 and 1, one for each entry of `table`."""
        rng = np.random.default_rng(seed)
        encoder = Encoder.fit(table, card, head.embed)
        tasks = rng.permutation(len(table.table.groups))[table.table.group_codes[table.first_rows]]
        if len(table.table.groups) == 1:  # no other task to learn from, so its decisions stand in
            tasks = rng.permutation(len(tasks))
        folds = _inner_folds(tasks, table.sizes, encoder)
        encoded = encoder.encode(table.take(np.flatnonzero(folds >= 0)))
        evidence, signals = Evidence.fit(encoder, Labelled(table, targets, tasks, folds), encoded, rng)
        targets, tasks = targets[(folds >= 0).repeat(table.sizes)], tasks[folds >= 0]
        blend, sample, margin = Blend.fit(encoded, signals, targets, tasks, head.kind == "policy", rng)
        tasks = tasks[sample.decisions]

        # Trees read a text through its evidence. Evidence from other columns would only distract from those.
        contrasts = signals.contrasts[: None if encoder.context_texts else 0, sample.entries]
        contrasts = rng.normal(contrasts, _CONTRAST_JITTER)
        inputs = _tree_inputs(encoded, sample.entries, rng.normal(margin, _JITTER), contrasts)
        categorical = np.arange(len(inputs)) < len(encoded.context.cells.ranks) + len(encoded.cells.ranks)
        candidates, outcome = (
            encoded.candidates[sample.entries],
            Outcome(sample.targets, sample.weights, margin),
        )
        rounds = MAX_ROUNDS if head.iterations is None else head.iterations
        trees, corrections = fit_trees(inputs, categorical, candidates, outcome, tasks, rounds, rng)
        if head.kind == "policy" and not _beats_fixed_arm(candidates, sample, margin + corrections, tasks):
            return cls(encoder, evidence, blend.fixed(), None, _UNSCALED)
        scale = _fit_scale(np.array([margin, corrections], np.float32), sample, table.single)
        return cls(encoder, evidence, blend, trees, scale)

    def probabilities(self, slates: Slates) -> np.ndarray:
        """One for each entry."""
        encoded = self.encoder.encode(slates)
        parts = np.zeros((2, len(slates.rows)), np.float32)
        signals = self.evidence.signals(self.encoder, encoded)
        parts[0] = self.blend.margin(encoded, signals)
        if self.trees is not None:
            inputs = _tree_inputs(encoded, slice(None), parts[0], signals.contrasts, self.trees.used)
            parts[1] = self.trees.predict(inputs, encoded.candidates)
        margin = self.scale.predict(parts)
        return slates.softmax(margin) if slates.single else sigmoid(margin)


def _inner_folds(tasks: np.ndarray, sizes: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Each decision's fold, or -1 if the upper layers have enough without it. `tasks` are in random order."""
    entries = min(_SAMPLE_ENTRIES, _SAMPLE_CELLS // max(len(encoder.own_columns), 1))
    decisions = min(_SAMPLE_DECISIONS, _SAMPLE_CELLS // max(len(encoder.context_columns), 1))
    cost = np.bincount(tasks, np.maximum(sizes / entries, 1 / decisions))
    n_tasks = max(int((cost.cumsum() <= 1).sum()), 6)
    # Folds cost nothing where ridges are solved exactly. Elsewhere each is a fit that lacks a quarter at most.
    n_folds = _INNER_FOLDS if len(tasks) <= EXACT_ROWS else int(np.ceil(4 * min(n_tasks / len(cost), 1)))
    return np.where(tasks < n_tasks, tasks % n_folds, -1)


def _tree_inputs(
    encoded: Encoded,
    entries: np.ndarray | slice,
    margin: np.ndarray,
    contrasts: np.ndarray,
    used: np.ndarray | None = None,
) -> np.ndarray:
    """The inputs of trees at some entries: all, or those numbered in `used`. Categories come first."""
    context, own, contexts = encoded.context.cells, encoded.cells, encoded.contexts[entries]
    ranks = np.concatenate([context.ranks[:, contexts], own.ranks[:, entries]])
    parts = [np.where((ranks >= 0) & (ranks < MAX_LEVELS), ranks, np.nan), margin, own.scaled[:, entries]]
    parts += [encoded.matches[:, entries], encoded.similarities[GRAMS::STEMS, entries]]
    if 0 < len(own.raw) <= NARROW:
        parts.append(encoded.slates.standardize(own.filled)[:, entries])
    if 0 < len(context.raw) * len(own.raw) <= _MOST_DIFFERENCES:  # such as a budget less a price
        parts += [np.arcsinh(row[contexts] - own.raw[:, entries]) for row in context.raw]
    inputs, numbers = as_features(parts, len(contexts)), context.scaled
    if used is not None:  # the context may be wide, so only what is used is spread over the entries
        starts = len(inputs), len(inputs) + len(numbers)
        one, two = used.searchsorted(starts)
        inputs, numbers = inputs[used[:one]], numbers[used[one:two] - starts[0]]
        contrasts = contrasts[used[two:] - starts[1]]
    return np.concatenate([inputs, numbers.take(contexts, axis=1), contrasts], dtype=np.float32)


def _fit_scale(parts: np.ndarray, sample: Sample, single: bool) -> Linear:
    """Stopping early leaves trees too timid, and classes need a softmax; both are set right here."""
    held = ~np.isnan(parts[1])
    parts = np.compress(held, parts, axis=1)
    _, decisions, targets, weights = (column[held] for column in sample)
    belief = Belief(np.ones(2), np.full(2, 10.0), np.zeros(2))
    if single:
        return fit_softmax(parts, targets, weights, decisions, belief._replace(mean=np.full(2, 0.8)))
    return fit_logistic(parts, targets, weights, belief) if parts[1].any() else _UNSCALED


def _beats_fixed_arm(candidates: np.ndarray, sample: Sample, margin: np.ndarray, tasks: np.ndarray) -> bool:
    """Whether following `margin` earns more than the best arm overall does, by a standard error over tasks."""
    arms = candidates + 1
    offers = np.bincount(arms)[arms]
    means = np.where(
        offers < _LEAST_OFFERS, sample.targets.mean(), np.bincount(arms, sample.targets)[arms] / offers
    )
    held = ~np.isnan(margin)
    starts = np.flatnonzero(np.diff(sample.decisions[held], prepend=-1))
    sizes = np.diff(starts, append=held.sum())
    if sizes.max(initial=0) <= 1:  # only the arm that was played is known, so there is nothing to compare
        return True

    def earned(scores: np.ndarray) -> np.ndarray:
        top = scores[held] == np.maximum.reduceat(scores[held], starts).repeat(sizes)
        return np.add.reduceat(top * sample.targets[held], starts) / np.add.reduceat(top * 1.0, starts)

    gains = earned(margin) - earned(means)
    by_task = np.bincount(tasks[held][starts], gains - gains.mean())
    return bool(gains.sum() > np.sqrt(by_task @ by_task))
