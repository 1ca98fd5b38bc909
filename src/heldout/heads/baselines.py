"""The obvious alternatives to a learned head."""

from typing import Any

import numpy as np

from heldout.base.errors import InputError
from heldout.crossval.baselines import simple_baselines
from heldout.crossval.columns import id_codes
from heldout.crossval.table import DecisionTable
from heldout.heads.card import FeatureCard, resolve_card
from heldout.heads.encoder import has_words, split_columns
from heldout.heads.slates import Slates, TableSlates
from heldout.heads.sources import Strings, joined
from heldout.heads.text import Vectors, Vocabulary, similarities
from heldout.heads.tokens import SPACE_SHIFT, WORDS, count_terms

_K1, _B = 1.2, 0.75


class BM25:
    """Ranks candidates by Okapi BM25 (k1 1.2, b 0.75), with no use of labels.

    The query is the decision's texts; a document is the candidate's id and texts, or the class's name.
    Document frequencies come from the training candidates. A score ``s`` is returned as ``s / (s + m)``,
    where ``m`` is the best in its decision, so that a threshold of 0.5 picks the best.

    Args:
        card: The text columns to read. None infers them from the training rows.
    """

    def __init__(self, card: FeatureCard | None = None) -> None:
        self.card = card

    def clone(self, seed: int) -> "BM25":
        return BM25(self.card)

    def fit(self, table: DecisionTable) -> "BM25":
        self._classes, slates, self._queries, self._documents = _sides(table, self.card)
        if not self._queries:
            raise InputError("BM25 needs a text column that is the same throughout each decision.")
        _, documents = self._candidates(slates.take(np.arange(1 if slates.single else len(slates.sizes))))
        self._vocabulary = Vocabulary.fit(documents)
        self._mean_length = max(_words(documents).weights.sum() / len(documents), 1)
        return self

    def score(self, table: DecisionTable) -> np.ndarray:
        if not hasattr(self, "_vocabulary"):
            raise InputError("This BM25 is not fitted yet. Call fit(table) first.")
        slates = TableSlates(table.current(), self._classes)
        scores = np.concatenate([self._score(batch) for batch in slates.batches()])
        if slates.single:
            scores = np.array(self._classes)[scores.reshape(len(table), -1).argmax(axis=1)]
        out = np.empty_like(scores)
        out[slates.table.order] = scores
        return out

    def _candidates(self, slates: Slates) -> Strings:
        return joined(
            [slates.candidates, *(slates.source.strings(name, slates.rows) for name in self._documents)]
        )

    def _score(self, slates: Slates) -> np.ndarray:
        query_codes, queries = joined([slates.source.strings(name, slates.rows) for name in self._queries])
        codes, documents = self._candidates(slates)
        offsets, keys, counts = _words(documents)
        owners = np.arange(len(documents)).repeat(np.diff(offsets))
        relative_length = np.bincount(owners, counts)[owners] / self._mean_length
        frequency = np.append(self._vocabulary.frequency, 0)[self._vocabulary.columns(keys)]
        idf = np.log1p((self._vocabulary.n_texts - frequency + 0.5) / (frequency + 0.5))
        weights = idf * counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * relative_length))
        weighted = Vectors(offsets, keys, weights.astype(np.float32))
        scores = similarities(_words(queries), query_codes, weighted, codes, np.arange(len(codes)))[WORDS]
        scores = scores.astype(float)
        return scores / np.maximum(scores + slates.largest(scores), 1e-12)


def default_baselines(table: DecisionTable) -> dict[str, Any]:
    """The models that a head should beat, by name: chance, the most popular choice, and BM25 if it applies."""
    baselines = simple_baselines(table)
    if table.spec.kind != "policy":
        _, slates, queries, documents = _sides(table, None)
        if queries and (documents or has_words(slates.names)):
            baselines["bm25"] = BM25(FeatureCard.of(table.spec, text=queries + documents))
    return baselines


def _sides(
    table: DecisionTable, card: FeatureCard | None
) -> tuple[list[Any], TableSlates, list[str], list[str]]:
    """The classes, the slates, the context's text columns and the candidates'."""
    classes = id_codes(table.df[table.spec.label])[1].tolist() if table.spec.kind == "single" else []
    slates = TableSlates(table, classes)
    context, own = split_columns(slates, resolve_card(card, table))
    return classes, slates, context.columns("text"), own.columns("text")


def _words(texts: list[str]) -> Vectors:
    """The counts of words alone."""
    offsets, keys, counts = count_terms(texts, grams=False)
    words = np.flatnonzero(keys >> SPACE_SHIFT == WORDS)
    return Vectors(np.searchsorted(words, offsets), keys[words], counts[words].astype(np.float32))
