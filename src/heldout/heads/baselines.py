"""The obvious alternatives to a learned head."""

import os
from typing import Any

import numpy as np
import pandas as pd

from heldout.base.errors import InputError
from heldout.crossval.baselines import simple_baselines
from heldout.crossval.columns import id_codes
from heldout.crossval.table import DecisionTable
from heldout.heads.blas import one_blas_thread
from heldout.heads.card import FeatureCard, resolve_card
from heldout.heads.embeddings.encoder import EncoderId, load_encoder
from heldout.heads.features.featurizer import has_words, split_columns
from heldout.heads.features.semantic import Embedded, Embedder, pooled
from heldout.heads.features.tfidf import Vectors, Vocabulary, similarities
from heldout.heads.features.tokens import SPACE_SHIFT, WORDS, count_terms
from heldout.heads.head import Embed, TabHead
from heldout.heads.learners.selection import too_long_to_encode
from heldout.heads.slates import Slates, TableSlates
from heldout.heads.sources import RecordSource, Strings, TableSource, joined

_K1, _B = 1.2, 0.75


class BM25:
    """Ranks candidates by Okapi BM25 (k1 1.2, b 0.75), with no use of labels.

    The query is the decision's texts; a document is the candidate's id and texts, or the class's name.
    Document frequencies come from the training candidates. A score ``s`` is returned as ``s / (s + m)``,
    where ``m`` is the best in its decision, so that a threshold of 0.5 picks the best.

    Args:
        card: The text columns to read. None infers them from the training rows.

    References:
        Robertson and Zaragoza (2009), The Probabilistic Relevance Framework: BM25 and Beyond.

    Examples:
        >>> from heldout import BM25, datasets
        >>> table = datasets.load("generated/tool-choice")
        >>> float(BM25().fit(table).score(table).max())
        0.5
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
        return _best_at_half(slates, scores.astype(float))


class EmbeddingBaseline:
    """What one would write with sentence embeddings alone.

    Candidates are ranked by the cosine of their texts with the decision's, with no use of labels; as in `BM25`,
    the best scores 0.5. Classes are chosen by logistic regression (C 10) on the vector of the row's texts.

    Args:
        card: The text columns to read. None infers them from the training rows.
        encoder: A hub model or a folder, as in `TabHead`.

    Examples:
        >>> import heldout
        >>> table = heldout.datasets.load("generated/tool-choice")
        >>> baseline = heldout.EmbeddingBaseline(heldout.datasets.card("generated/tool-choice"))
        >>> baseline.card.columns("text")
        ['request', 'description']

        Fitting fetches the encoder:

        >>> len(baseline.fit(table).score(table))  # doctest: +SKIP
        2880
    """

    def __init__(
        self, card: FeatureCard | None = None, encoder: str | os.PathLike[str] | None = None
    ) -> None:
        self.card, self.encoder = card, encoder
        self._pin: EncoderId | None = None

    def clone(self, seed: int) -> "EmbeddingBaseline":
        clone = EmbeddingBaseline(self.card, self.encoder)
        clone._pin = self._pin
        return clone

    def pinned(self, table: DecisionTable) -> "EmbeddingBaseline":
        pinned = self.clone(0)
        pinned._pin = self._pin or load_encoder(self.encoder).id
        return pinned

    def fit(self, table: DecisionTable) -> "EmbeddingBaseline":
        self._classes, slates, self._queries, self._documents = _sides(table, self.card)
        if not self._queries:
            raise InputError(
                "EmbeddingBaseline needs a text column that is the same throughout each decision."
            )
        self._embedder, self._named = (
            Embedder(self._pin or load_encoder(self.encoder).id),
            has_words(slates.names),
        )
        if not (slates.single or self._named or self._documents):
            raise InputError("EmbeddingBaseline needs candidates with a text, or with words in their ids.")
        if len(self._classes) > 1:
            from sklearn.linear_model import LogisticRegression

            codes, vectors = self._contexts(slates.source, slates.first_rows)
            labels = id_codes(table.df[table.spec.label])[0][slates.first_rows]
            with one_blas_thread():
                self._classifier = LogisticRegression(C=10, max_iter=1000).fit(vectors[codes], labels)
        return self

    def score(self, table: DecisionTable) -> np.ndarray:
        if not hasattr(self, "_embedder"):
            raise InputError("This EmbeddingBaseline is not fitted yet. Call fit(table) first.")
        if self._classes:
            return self.score_with_confidence(table)[0]
        slates, out = TableSlates(table.current(), []), np.empty(len(table))
        out[slates.table.order] = np.concatenate([self._cosines(batch) for batch in slates.batches()])
        return out

    def score_with_confidence(self, table: DecisionTable) -> tuple[np.ndarray, np.ndarray]:
        shares = np.ones((len(table), 1))
        if len(self._classes) > 1:
            codes, vectors = self._contexts(TableSource(table.df), np.arange(len(table)))
            shares = self._classifier.predict_proba(vectors)[codes]
        return pd.Series(self._classes).to_numpy()[shares.argmax(axis=1)], shares.max(axis=1)

    def _contexts(self, source: TableSource | RecordSource, rows: np.ndarray) -> Embedded:
        return pooled([self._embedder.embed(source.strings(name, rows), True) for name in self._queries])

    def _cosines(self, slates: Slates) -> np.ndarray:
        strings = [slates.source.strings(name, slates.rows) for name in self._documents]
        own = self._embedder.candidates(strings + [slates.candidates] * self._named, self._named, True)
        scores = self._contexts(slates.source, slates.rows).cosines(pooled(own, self._named)).astype(float)
        return _best_at_half(slates, np.maximum(1 + scores, 0))


def default_baselines(
    table: DecisionTable, embed: Embed = "auto", encoder: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """The models that a head should beat, by name: chance, the most popular choice, BM25 and embeddings."""
    baselines = simple_baselines(table)
    if table.spec.kind == "policy":
        return baselines
    _, slates, queries, documents = _sides(table, None)
    card = FeatureCard.of(table.spec, text=queries + documents)
    if comparable := queries and (documents or has_words(slates.names)):
        baselines["bm25"] = BM25(card)
    head = TabHead(embed=embed, encoder=encoder)
    wanted = head.may_embed and (comparable or (queries and slates.single))
    affordable = wanted and not (embed == "auto" and too_long_to_encode(slates, queries + documents))
    if affordable and isinstance(head.pinned().pin, EncoderId):
        baselines["embeddings"] = EmbeddingBaseline(card, encoder).pinned(table)
    return baselines


def _best_at_half(slates: Slates, scores: np.ndarray) -> np.ndarray:
    return scores / np.maximum(scores + slates.largest(scores), 1e-12)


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
