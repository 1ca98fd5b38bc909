"""The features that come from labels. For training rows, each is computed without the row's own task."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heldout.heads.cues import Cues
from heldout.heads.encoder import Context, Encoded, Encoder, as_features
from heldout.heads.kinship import Kinship
from heldout.heads.ridge import EXACT_ROWS, Ridge, fit_ridge
from heldout.heads.sparse import Rows
from heldout.heads.targets import Labelled
from heldout.heads.tokens import STEMS

_OWN_FOLDS = 3
_MOST_SURPRISES = 200_000  # decisions times candidates


class Signals(NamedTuple):
    """One row for each feature, one column for each entry."""

    popularity: np.ndarray  # log-odds of the candidate's past rate
    novelty: np.ndarray  # whether it was never chosen, and never offered
    contrasts: np.ndarray  # how much better it should do than the rest of its slate
    levels: np.ndarray  # how well any candidate should do on this decision


class _Found(NamedTuple):
    """What the parts of `Evidence` say about some slates: out of fold in training, or as fitted."""

    offers: np.ndarray
    wins: np.ndarray
    of_context: list[np.ndarray]
    of_own: list[np.ndarray]
    of_cues: np.ndarray | None


@dataclass
class Evidence:
    """Candidates' past rates, ridges from context to targets and from own columns to the label, and cues.

    The targets of a context are its mean label, then for each candidate and each level of an own category
    its lead over that mean. `n_targets` counts the latter, most frequent first, for each such column.
    The ridge of the texts may have the candidates' surprises as further targets.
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
        keys, folds = data.keys(encoder), data.folds.repeat(data.table.sizes)
        held = folds >= 0
        shape = folds.max() + 2, len(encoder.candidates.names) + 1
        cells = (folds + 1) * shape[1] + keys[0] % shape[1]
        offers, wins = (
            np.bincount(cells, w, shape[0] * shape[1]).reshape(shape) for w in (None, data.targets)
        )
        offers[:, -1] = wins[:, -1] = 0
        evidence = cls(offers.sum(axis=0), wins.sum(axis=0), data.rate, [], [], [], None)
        offers, wins = ((n.sum(axis=0) - n)[folds[held] + 1, sample.candidates] for n in (offers, wins))
        of_context, of_cues = evidence._fit_context(encoder, data, keys, sample, rng)

        targets = (data.targets[held] - evidence.rate).astype(np.float32)[:, None]
        own_folds = data.tasks.repeat(data.table.sizes)[held] % _OWN_FOLDS
        fits = [fit_ridge(view, targets, np.zeros(1, bool), own_folds, rng) for view in sample.views]
        evidence.own_ridges, of_own = [fit[0] for fit in fits], [fit[1] for fit in fits]
        return evidence, evidence._signals(encoder, sample, _Found(offers, wins, of_context, of_own, of_cues))

    def _fit_context(
        self,
        encoder: Encoder,
        data: Labelled,
        keys: list[np.ndarray],
        sample: Encoded,
        rng: np.random.Generator,
    ) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Fit the parts that read the context. Returns the out-of-fold predictions of ridges and of cues."""
        if not sample.context.views:
            return [], None
        self.n_targets = [data.count_targets(ranks, len(keys)) for ranks in keys]
        count, whole = self.n_targets[0], (data.folds >= 0).all()
        policy = data.table.table.spec.kind == "policy"
        context = sample.context if whole else encoder.context(data.table.source, data.table.first_rows)
        leads, of_cues = data.leads(keys, self.n_targets), None
        targets = [leads] * len(context.views)
        if encoder.context_texts and count:
            if sample.strings:
                self.kinship = Kinship.fit(encoder.vocabulary, sample, count)
            if not (policy or encoder.long_context):
                chosen = data.chosen(keys[0], count)
                self.cues, of_cues = Cues.fit(_stems(encoder, context), chosen, data.folds)
                # Surprises double the targets, and with them the work of fitting and of scoring.
                cheap = len(leads) <= EXACT_ROWS and len(leads) * count <= _MOST_SURPRISES
                if sample.strings and whole and cheap:
                    targets[0] = np.hstack([leads, data.surprises(sample, count)])
        of_context = []
        for view, goals in zip(context.views, targets, strict=True):
            one_sided = np.zeros(goals.shape[1], bool)  # true of 0/1 choices among many
            one_sided[1 : 1 + count] = not policy and self.rate < 0.25
            ridge, found = fit_ridge(view, goals, one_sided, data.folds, rng)
            self.context_ridges.append(ridge)
            of_context.append(found)
        return of_context, of_cues

    def signals(self, encoder: Encoder, encoded: Encoded) -> Signals:
        """The signals of new decisions."""
        found = _Found(
            self.offers[encoded.candidates],
            self.wins[encoded.candidates],
            [r.predict(view) for r, view in zip(self.context_ridges, encoded.context.views, strict=True)],
            [r.predict(view) for r, view in zip(self.own_ridges, encoded.views, strict=True)],
            None if self.cues is None else self.cues.predict(_stems(encoder, encoded.context)),
        )
        return self._signals(encoder, encoded, found)

    def _signals(self, encoder: Encoder, encoded: Encoded, found: _Found) -> Signals:
        (offers, wins, of_context, of_own, of_cues), contexts = found, encoded.contexts
        imagined = 1 / min(self.rate, 1 - self.rate)  # average offers, enough to see the rarer outcome once
        odds = (wins + imagined * self.rate) / (offers - wins + imagined * (1 - self.rate))
        contrasts, start = [], 1
        for ranks, count in zip([encoded.candidates, *encoded.cells.ranks], self.n_targets, strict=False):
            contrasts += _of_entries(
                [table[:, :, start : start + count] for table in of_context], contexts, ranks
            )
            start += count
        contrasts += [table[:, :, 0].T for table in of_own]
        if self.kinship is not None:
            contrasts.append(self.kinship.borrow(encoder.vocabulary, encoded, of_context[0][:, 0, 1:]))
        if of_cues is not None:
            contrasts += _of_entries([of_cues], contexts, encoded.candidates)
            surprises = of_context[0][:, :1, start:]
            contrasts += _of_entries([surprises], contexts, encoded.candidates)
        levels = [table[contexts, :, 0].T for table in of_context]
        parts = [np.log(odds)], [wins < 1e-9, offers == 0], contrasts, levels
        return Signals(*(as_features(part, len(wins)) for part in parts))


def _of_entries(tables: list[np.ndarray], contexts: np.ndarray, ranks: np.ndarray) -> list[np.ndarray]:
    """From tables indexed by context, feature and rank, each entry's features; 0 if its rank has none."""
    if not (count := tables[0].shape[2]):
        return []
    known = (ranks >= 0) & (ranks < count)
    columns = ranks * known
    return [table[contexts, :, columns].T * known for table in tables]


def _stems(encoder: Encoder, context: Context) -> list[Rows]:
    return [terms.between(*encoder.vocabulary.span(STEMS)) for terms in context.terms]
