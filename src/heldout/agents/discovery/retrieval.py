"""A first stage for long tool lists: it picks the few candidates of a decision that the head then ranks."""

import functools
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.agents.discovery.prefix import Candidates, Prefix
from heldout.agents.logs.trajectory import Tool

_WORD = re.compile(r"[^\W\d_][^\W\d_A-Z]{2,}")
_ALWAYS = ""  # the term of every decision, which makes its tools the popular ones
_TOOLS_PER_TERM = 20
_FEWEST_TASKS = 2  # with one, a training decision would be handed its own answer

_POSTING = np.dtype([("tool", np.intp), ("weight", np.float64)])
# For the hash of a term: the numbers of the tools chosen where it occurred, and a weight for each.
Associations = dict[int, tuple[list[int], list[float]]]


class Retriever:
    """Orders `tools` for a decision: those that the run has touched, then learned associations, then shared words.

    Attributes:
        size: How many the head ranks.
    """

    def __init__(self, size: int, tools: Sequence[Tool], associations: Associations) -> None:
        self.size, self.associations, self._tools = size, associations, tools
        self._numbers = {tool.name: number for number, tool in enumerate(tools)}
        self._learned = {key: _postings(own, by) for key, (own, by) in associations.items()}
        self._lexical = _inverted_index(tools)
        self._positions = functools.lru_cache(16)(self._positions_of)

    def __reduce__(self) -> tuple[Any, ...]:
        return Retriever, (self.size, self._tools, self.associations)  # the cache does not pickle

    @classmethod
    def fit(
        cls, size: int, tools: Sequence[Tool], examples: Iterable[tuple[str, Mapping[str, Any], list[str]]]
    ) -> "Retriever":
        """Learn from the task, the context and the choices of each training decision."""
        numbers = {tool.name: number for number, tool in enumerate(tools)}
        tasks: dict[str, int] = {}
        parts = [np.empty((3, 0), np.int64)]
        for task, context, chosen in examples:
            terms, known = _terms(context), [-1, *(numbers[name] for name in chosen if name in numbers)]
            part = np.empty((3, len(known), len(terms)), np.int64)
            part[0], part[1].T[:], part[2] = terms, known, tasks.setdefault(task, len(tasks))
            parts.append(part.reshape(3, -1))
        # The tool -1 is chosen in every decision, so its count is that of the term's tasks.
        seen = pd.DataFrame(np.hstack(parts).T, columns=["term", "tool", "task"]).drop_duplicates()
        pairs = seen.groupby(["term", "tool"], sort=False)["task"].agg(n="size", first="min").reset_index()
        pairs = pairs[pairs["n"] >= _FEWEST_TASKS]
        pairs = pairs.sort_values(["term", "n", "first", "tool"], ascending=[True, False, True, True])
        associations: Associations = {}
        for term, tool, n in zip(*(pairs[name].tolist() for name in ("term", "tool", "n")), strict=True):
            if tool < 0:
                n_tasks, room = n, size if term == _hashed(_ALWAYS) else _TOOLS_PER_TERM
            elif len((own := associations.setdefault(term, ([], [])))[0]) < room:
                own[0].append(tool)
                own[1].append(round((n / (n_tasks + 1)) ** 2, 6))
        return cls(size, tools, associations)

    def order(self, prefix: Prefix, context: Mapping[str, Any], candidates: Candidates) -> np.ndarray:
        """The rows of `candidates`, the most promising first."""
        positions, terms = self._positions(candidates), _terms(context)
        learned = self._summed(self._learned, terms)[positions]
        lexical = self._summed(self._lexical, sorted({*terms, *_words(context["last_result"])}))[positions]
        priority = lexical / (lexical.max() or 1) + 1e-3 * learned / (learned.max() or 1)
        # Shared words get half of the places, so that a tool that was seldom called can be found.
        likeliest = _largest_first(learned)[: self.size // 2]
        priority[likeliest] += 2
        for row, turns_ago in prefix.touched(candidates).items():
            priority[row] += 4 / (1 + turns_ago / self.size)
        return np.concatenate([_largest_first(priority), np.flatnonzero(~(priority > 0))])

    def _positions_of(self, candidates: Candidates) -> np.ndarray:
        return np.array([self._numbers.get(tool.name, len(self._numbers)) for tool in candidates.tools])

    def _summed(self, index: Mapping[int, bytes], terms: Iterable[int]) -> np.ndarray:
        """A score for each known tool, and a last 0 for any other."""
        found = np.frombuffer(b"".join(filter(None, map(index.get, terms))), _POSTING)
        return np.bincount(found["tool"], found["weight"], len(self._numbers) + 1)


def _postings(tools: Sequence[int], weights: Iterable[float]) -> bytes:
    """As bytes, which are joined many times faster than small arrays."""
    postings = np.empty(len(tools), _POSTING)
    postings["tool"], postings["weight"] = tools, weights
    return postings.tobytes()


def _largest_first(values: np.ndarray) -> np.ndarray:
    """The positions of the positive values, which are few."""
    (positive,) = (values > 0).nonzero()
    return positive[np.argsort(-values[positive], kind="stable")]


def _inverted_index(tools: Sequence[Tool]) -> dict[int, bytes]:
    """For each word, the tools that have it, weighted by its rarity and the shortness of their text."""
    texts = [_words(f"{tool.name} {tool.description}") for tool in tools]
    lengths = np.sqrt([len(words) + 10 for words in texts])
    having = defaultdict(list)
    for number, words in enumerate(texts):
        for word in words:
            having[word].append(number)
    return {
        word: _postings(own, math.log(len(tools) / len(own)) / lengths[own]) for word, own in having.items()
    }


def _terms(context: Mapping[str, Any]) -> list[int]:
    after = _hashed(f"{context['last_call']} {context['last_role']}")
    return sorted({_hashed(_ALWAYS), after, *_words(context["request"]), *_words(context["last_message"])})


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> tuple[int, ...]:
    return tuple({_hashed(word.lower().removesuffix("s")) for word in _WORD.findall(text)})


def _hashed(term: str) -> int:
    """A saved head holds no word of the logs."""
    return zlib.crc32(term.encode(errors="replace"))
