"""The labelled scores that metrics need, and the scores that still wait for a label."""

from array import array

import numpy as np

from heldout.base.errors import InputError


def extend(column: array, values: np.ndarray) -> None:
    """Append to a standard-library array, which grows in place where numpy's would be copied."""
    column.frombytes(np.ascontiguousarray(values, column.typecode).data.cast("B"))


class Samples:
    """Counts all labelled, scored events, and keeps the latest `window` of them (None: all; 0: none).

    An unlabelled event's score waits for `horizon` further events.
    """

    def __init__(self, window: int | None, horizon: int) -> None:
        self.window, self.horizon = window, horizon
        self.count = self.anomalies = 0
        self._columns: tuple[array, array, array] = array("q"), array("b"), array("d")  # index, label, score
        self._capacity = float("inf") if window is None else 2 * window
        self._waiting: tuple[np.ndarray, np.ndarray] | None = None  # index and score, at index % size

    def add(self, index: int, label: int | None, score: float | None) -> None:
        """Take one event."""
        if label is None:
            if self.horizon:
                self._wait(index, np.nan if score is None else score)
        elif score is not None:
            self.count += 1
            self.anomalies += label
            if self._capacity:
                indices, labels, scores = self._columns
                indices.append(index)
                labels.append(label)
                scores.append(score)
                if len(scores) > self._capacity:
                    self._trim()

    def add_block(self, first: int, labels: np.ndarray, scores: np.ndarray) -> None:
        """Take consecutive events. A missing label is -1 and a missing score NaN."""
        unlabelled = labels < 0
        if self.horizon and unlabelled.any():
            recent = max(0, len(labels) - self.horizon - 1)
            rows = recent + np.flatnonzero(unlabelled[recent:])
            self._wait(first + rows, scores[rows])
        judged = ~(unlabelled | np.isnan(scores))
        self.count += int(np.count_nonzero(judged))
        self.anomalies += int(np.count_nonzero(judged & (labels == 1)))
        if self._capacity:
            rows = np.flatnonzero(judged)[-(self.window or 0) :]
            self._extend(first + rows, labels[rows], scores[rows])
            if len(self._columns[0]) > self._capacity:
                self._trim()

    def add_late(self, index: int, label: int, n_seen: int) -> None:
        """Take the label of an earlier event."""
        if index >= n_seen:
            raise InputError(f"Event {index} has not arrived: there have been {n_seen:,} events.")
        if n_seen - 1 - index > self.horizon:
            raise InputError(
                f"The label of event {index} is {n_seen - 1 - index:,} events late, and scores wait for "
                f"{self.horizon:,}. Raise label_horizon."
            )
        place = index % (self.horizon + 1)
        if self._waiting is None or self._waiting[0][place] != index:
            raise InputError(f"Event {index} already has a label.")
        self._waiting[0][place] = -1
        score = float(self._waiting[1][place])
        self.add(index, label, None if np.isnan(score) else score)

    def latest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Copies of the window's indices, labels and scores, in the order of the stream."""
        indices, labels, scores = (np.array(column) for column in self._columns)
        if (indices[1:] < indices[:-1]).any():  # some labels came late
            order = np.argsort(indices, kind="stable")
            indices, labels, scores = indices[order], labels[order], scores[order]
        first = -(self.window or 0)
        return indices[first:], labels[first:].view(bool), scores[first:]

    def _trim(self) -> None:
        kept = self.latest()
        for column in self._columns:
            del column[:]
        self._extend(*kept)

    def _extend(self, *columns: np.ndarray) -> None:
        for column, values in zip(self._columns, columns, strict=True):
            extend(column, values)

    def _wait(self, index: int | np.ndarray, score: float | np.ndarray) -> None:
        size = self.horizon + 1
        if self._waiting is None:
            self._waiting = np.full(size, -1), np.zeros(size)
        self._waiting[0][index % size] = index
        self._waiting[1][index % size] = score
