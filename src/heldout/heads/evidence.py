"""The features that come from labels. For training rows, each is computed without the row's own task."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from heldout.heads.cues import Cues
from heldout.heads.encoder import Context, Encoded, Encoder, as_features
from heldout.heads.kinship import Kinship
from heldout.heads.ridge import EXACT_ROWS, Ridge, fit_ridge
from heldout.heads.slates import TableSlates
from heldout.heads.sparse import Rows
from heldout.heads.tokens import STEMS

_MOST_CELLS = 30_000_000  # decisions times targets
_OWN_FOLDS = 3


class Labelled(NamedTuple):
    """The training decisions, with a target for each entry and a task number and inner fold for each decision."""

    table: TableSlates
    targets: np.ndarray
    tasks: np.ndarray
    folds: np.ndarray


class Signals(NamedTuple):
    """One row for each feature, one column for each entry."""

    popularity: np.ndarray  # log-odds of the candidate's past rate
    novelty: np.ndarray  # whether it was never chosen, and never offered
    contrasts: np.ndarray  # how much better it should do than the rest of its slate
    levels: np.ndarray  # how well any candidate should do on this decision


@dataclass
class Evidence:
    """Candidates' past rates, and ridges from context to targets and from own columns to the label.

    The targets of a context are its mean label, then for each candidate and each level of an own category
    its lead over that mean. `n_targets` counts the latter, most frequent first, for each such column.
    """

    offers: np.ndarray  # by rank; the last item stands for unseen candidates and is 0
    wins: np.ndarray
    rate: float
    n_targets: list[int]
    context_ridges: list[Ridge]
    own_ridges: list[Ridge]
    kinship: Kinship | None
    cues: Cues | None = None

    @classmethod
    def fit(
        cls, encoder: Encoder, data: Labelled, sample: Encoded, rng: np.random.Generator
    ) -> tuple["Evidence", Signals]:
        """The fitted evidence, and the out-of-fold signals of `sample`: the decisions that have a fold."""
        table, keys = data.table, _keys(encoder, data.table)
        folds = data.folds.repeat(table.sizes)
        held = folds >= 0
        shape = folds.max() + 2, len(encoder.candidates.names) + 1
        cells = (folds + 1) * shape[1] + keys[0] % shape[1]
        offers, wins = (
            np.bincount(cells, w, shape[0] * shape[1]).reshape(shape) for w in (None, data.targets)
        )
        offers[:, -1] = wins[:, -1] = 0
        rate = float((data.targets.sum(dtype=float) + 0.5) / (len(folds) + 1))
        evidence = cls(offers.sum(axis=0), wins.sum(axis=0), rate, [], [], [], None)

        of_context, of_own, of_cues = [], [], None
        if sample.context.views:
            evidence.n_targets = [_count_targets(ranks, table, len(keys)) for ranks in keys]
            targets, one_sided = evidence._context_targets(data, keys)
            context = sample.context if held.all() else encoder.context(table.source, table.first_rows)
            fits = [fit_ridge(view, targets, one_sided, data.folds, rng) for view in context.views]
            evidence.context_ridges, of_context = [fit[0] for fit in fits], [fit[1] for fit in fits]
            by_text = encoder.context_texts and evidence.n_targets[0]
            if by_text and sample.strings:
                evidence.kinship = Kinship.fit(encoder.vocabulary, sample, evidence.n_targets[0])
            if by_text and not encoder.long_context and table.table.spec.kind != "policy":
                chosen = _chosen(data, keys[0], evidence.n_targets[0])
                evidence.cues, of_cues = Cues.fit(_stems(encoder, context), chosen, data.folds)
        if sample.views:
            targets = (data.targets[held] - rate).astype(np.float32)[:, None]
            own_folds = data.tasks.repeat(table.sizes)[held] % _OWN_FOLDS
            fits = [fit_ridge(view, targets, np.zeros(1, bool), own_folds, rng) for view in sample.views]
            evidence.own_ridges, of_own = [fit[0] for fit in fits], [fit[1] for fit in fits]
        others = [(count.sum(axis=0) - count)[folds[held] + 1, sample.candidates] for count in (offers, wins)]
        return evidence, evidence._signals(encoder, sample, others, of_context, of_own, of_cues)

    def signals(self, encoder: Encoder, encoded: Encoded) -> Signals:
        """The signals of new decisions."""
        of_context = [
            r.predict(view) for r, view in zip(self.context_ridges, encoded.context.views, strict=True)
        ]
        of_own = [r.predict(view) for r, view in zip(self.own_ridges, encoded.views, strict=True)]
        counts = [self.offers[encoded.candidates], self.wins[encoded.candidates]]
        of_cues = self.cues and self.cues.predict(_stems(encoder, encoded.context))
        return self._signals(encoder, encoded, counts, of_context, of_own, of_cues)

    def _signals(
        self,
        encoder: Encoder,
        encoded: Encoded,
        counts: list[np.ndarray],
        of_context: list[np.ndarray],
        of_own: list[np.ndarray],
        of_cues: np.ndarray | None,
    ) -> Signals:
        (offers, wins), contexts = counts, encoded.contexts
        imagined = 1 / min(self.rate, 1 - self.rate)  # average offers, enough to see the rarer outcome once
        odds = (wins + imagined * self.rate) / (offers - wins + imagined * (1 - self.rate))
        contrasts, start = [], 1
        for ranks, count in zip([encoded.candidates, *encoded.cells.ranks], self.n_targets, strict=False):
            known = (ranks >= 0) & (ranks < count)
            contrasts += [
                found[contexts, :, (start + ranks) * known].T * known for found in of_context if count
            ]
            start += count
        contrasts += [found[:, :, 0].T for found in of_own]
        if self.kinship is not None:
            contrasts.append(self.kinship.borrow(encoder.vocabulary, encoded, of_context[0][:, 0, 1:]))
        if of_cues is not None:
            known = (encoded.candidates >= 0) & (encoded.candidates < of_cues.shape[2])
            contrasts.append(of_cues[contexts, :, encoded.candidates * known].T * known)
        levels = [found[contexts, :, 0].T for found in of_context]
        parts = [np.log(odds)], [wins < 1e-9, offers == 0], contrasts, levels
        return Signals(*(as_features(part, len(wins)) for part in parts))

    def _context_targets(self, data: Labelled, keys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The matrix of targets, and which of its columns are 0/1 choices among many."""
        sizes, n = data.table.sizes, len(data.folds)
        decisions = np.arange(n).repeat(sizes)
        means = np.bincount(decisions, data.targets) / sizes
        # A slate of one has no rest to lead, so there the lead is over the overall rate.
        leads = data.targets - np.where(sizes > 1, means, self.rate)[decisions]
        parts = [(means - self.rate).astype(np.float32)[:, None]]
        for ranks, count in zip(keys, self.n_targets, strict=True):
            known = (ranks >= 0) & (ranks < count)
            cells = decisions[known] * count + ranks[known]
            with np.errstate(invalid="ignore"):  # NaN marks what the decision did not offer
                lead = np.bincount(cells, leads[known], n * count) / np.bincount(cells, minlength=n * count)
            parts.append(lead.astype(np.float32).reshape(n, count))
        targets = np.hstack(parts)
        one_sided = np.zeros(targets.shape[1], bool)
        one_sided[1 : 1 + self.n_targets[0]] = data.table.table.spec.kind != "policy" and self.rate < 0.25
        return targets, one_sided


def _stems(encoder: Encoder, context: Context) -> list[Rows]:
    return [terms.between(*encoder.vocabulary.span(STEMS)) for terms in context.terms]


def _chosen(data: Labelled, ranks: np.ndarray, count: int) -> Any:
    """The labels as a sparse matrix, with a row for each decision and a column for each of `count` candidates."""
    from scipy import sparse

    kept = (data.targets > 0) & (ranks >= 0) & (ranks < count)
    decisions = np.arange(len(data.folds)).repeat(data.table.sizes)
    return sparse.csr_array((data.targets[kept], (decisions[kept], ranks[kept])), (len(data.folds), count))


def _keys(encoder: Encoder, table: TableSlates) -> list[np.ndarray]:
    """For every entry, the rank of its candidate and of its level in each own category."""
    order, columns = table.table.order, encoder.own_columns
    classes = np.arange(len(table.names))
    codes = np.tile(classes, len(order)) if table.single else table.table.candidate_codes[order]
    levels = zip(columns.categories, columns.levels, strict=True)
    own = [level.ranks(table.source.coded(name))[order] for name, level in levels]
    return [encoder.candidates.ranks((codes, table.names)), *own]


def _count_targets(ranks: np.ndarray, table: TableSlates, n_keys: int) -> int:
    """How many of a column's values get a target. Labels play no part, or having one would give them away."""
    offers, n = np.bincount(ranks[ranks >= 0]), len(table.sizes)
    if table.single:
        return len(offers)
    if offers[offers > 1].sum() < 0.05 * len(ranks):  # new decisions will hardly offer them again
        return 0
    frequent = int((offers >= (1 if n <= EXACT_ROWS else 4)).sum())
    return min(frequent, _MOST_CELLS // n // n_keys, max(1_000_000 // n, 2048))
