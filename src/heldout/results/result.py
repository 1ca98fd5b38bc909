"""What every result can do: state a verdict, print, display in a notebook and round-trip through JSON."""

import html
import os
import platform
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heldout.base import codec
from heldout.base.documents import blaming, read_document, write_document
from heldout.base.errors import InputError
from heldout.base.storage import atomic_write
from heldout.results.finding import Finding
from heldout.results.masked import masked_document
from heldout.results.verdict import Verdict

if TYPE_CHECKING:
    import pandas as pd

FORMAT = "heldout.result"


class Result:
    """Base of the result dataclasses, which supply `verdict`, `summary` and `findings`."""

    __slots__ = ()

    def verdict(self) -> Verdict:
        """The answer: a recommendation, its evidence, reasons to doubt it, and notes."""
        raise NotImplementedError

    def summary(self) -> "pd.DataFrame":
        """One row per estimate, with the columns ``value``, ``ci_low``, ``ci_high`` and ``n``."""
        raise NotImplementedError

    def overview(self) -> "pd.DataFrame":
        """The summary that printing, notebooks and JSON show."""
        return self.summary()

    @property
    def findings(self) -> Sequence[Finding]:
        """What the audit found. If a subclass makes this a `cached_property`, loading gives it the saved ones."""
        return ()

    def provenance(self) -> dict[str, Any]:
        """What is needed to repeat the run."""
        return {}

    def __str__(self) -> str:
        return self.verdict().as_text(self.overview().to_string(float_format="{:.3f}".format))

    def _repr_html_(self) -> str:
        verdict = self.verdict()
        parts = [f"<p><b>{html.escape(verdict.headline)}</b></p>"]
        parts += [f"<p>{html.escape(line)}</p>" for line in verdict.evidence]
        parts.append(self.overview().to_html(float_format="{:.3f}".format))
        for heading, lines in verdict.lists.items():
            parts += [f"<p>{heading}:</p><ul>", *(f"<li>{html.escape(line)}</li>" for line in lines), "</ul>"]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def to_json(self) -> str:
        """The whole result, masked. ``data`` and ``findings`` restore it; the other keys are for readers."""
        body = {
            "verdict": list(self.verdict()),
            "summary": self.overview().reset_index().to_dict("records"),
            "findings": [asdict(finding) for finding in self.findings],
            "data": codec.encode(self),
        }
        return write_document(FORMAT, masked_document(body)).decode()

    @staticmethod
    def from_json(text: str | bytes, source: object = "The text") -> Any:
        """The result that `to_json` wrote. `source` names the text in errors."""
        body = read_document(FORMAT, text, source)
        with blaming(source):
            result = codec.decode(body["data"])
            if isinstance(getattr(type(result), "findings", None), cached_property):
                vars(result)["findings"] = [Finding(**fields) for fields in body["findings"]]
            str(result)  # the file has no checksum, and damage is better met here than in a later call
        if not isinstance(result, Result):
            raise InputError(f"{source} is damaged: it holds no result.")
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_json` to `path`, whole or not at all."""
        with atomic_write(path) as file:
            file.write(self.to_json().encode())


def load_result(path: str | os.PathLike[str]) -> Any:
    """Read a result written by its ``save`` method or by a command's ``--json``.

    Args:
        path: The file. Unlike `load`, this refuses any other kind.

    Returns:
        The result, with the figures that it was saved with.

    Examples:
        >>> import heldout
        >>> heldout.incident_metrics([0, 1, 1, 0], [0.1, 0.9, 0.8, 0.2], threshold=0.5).save("result.json")
        >>> heldout.load_result("result.json").caught
        1
    """
    return Result.from_json(Path(path).read_bytes(), path)


def versions() -> dict[str, str]:
    """The versions of Python, heldout and those numerical libraries that are loaded."""
    names = ("heldout", "numpy", "pandas", "scipy", "numba", "sklearn", "lightgbm", "catboost")
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return {"python": platform.python_version(), **{name: found for name, found in loaded.items() if found}}
