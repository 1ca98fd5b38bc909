"""The saved form of a fitted agent: versioned JSON with a checksum, and no pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from heldout.base import codec
from heldout.base.errors import InputError
from heldout.base.storage import dump_sealed, parse_sealed
from heldout.heads.card import FeatureCard
from heldout.heads.head import TabHead
from heldout.heads.pointwise import Pointwise
from heldout.heads.sources import as_string
from heldout.heads.stack import Stack

FORMAT = "heldout.agent"
VERSION = 2  # version 1 lacks stems, crosses and cues, and reads as a head that has none
_PLAIN_PARTS = ("card", "classes", "bounds", "head", "seed")


@dataclass
class Fitted:
    """All that an agent learns."""

    card: FeatureCard
    classes: list[Any]
    bounds: tuple[float, float]  # of scores
    model: Stack | Pointwise

    def __post_init__(self) -> None:
        if not 0 <= self.bounds[0] <= self.bounds[1] <= 1:
            raise ValueError("its scores do not lie between 0 and 1")
        self.class_names = [as_string(name) for name in self.classes]


def dump(fitted: Fitted, head: TabHead, seed: int) -> bytes:
    """The content of a saved agent's file."""
    if head.estimator is not None:
        raise InputError(
            "A head with your own estimator cannot be saved without pickle. Use a preset, or pickle it yourself."
        )
    model = fitted.model
    if isinstance(model, Pointwise):
        model = replace(model, estimator=model.export())
    parts = fitted.card, fitted.classes, fitted.bounds, head, seed
    plain = codec.encode(dict(zip(_PLAIN_PARTS, parts, strict=True)))
    body = msgspec.to_builtins({**plain, "model": model}, enc_hook=_encode_array)
    return dump_sealed(FORMAT, VERSION, "agent", body)


@contextmanager
def reading(data: bytes, source: object) -> Iterator[tuple[Fitted, TabHead, int]]:
    """The parts of a saved agent. A failure to use them, inside the block, also counts as damage."""
    body = parse_sealed(data, FORMAT, VERSION, "agent", source)
    try:
        card, classes, bounds, head, seed = (codec.decode(body[name]) for name in _PLAIN_PARTS)
        model: Stack | Pointwise
        if head.preset == "default":
            model = msgspec.convert(body["model"], Stack, dec_hook=_decode_array)
        else:
            model = msgspec.convert(body["model"], Pointwise, dec_hook=_decode_array).restored()
        yield Fitted(card, classes, bounds, model), head, seed
    except (ImportError, OSError):  # a missing extra or embedding model
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]  # numba's complaints about an array run to pages
        raise InputError(f"{source} is damaged: {reason}") from error


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    counts = array.dtype.kind == "i" and array.size and array.min() >= 0
    narrow = np.min_scalar_type(array.max()) if counts else array.dtype
    return {"dtype": array.dtype.name, "stored": codec.encode(array.astype(narrow))}


def _decode_array(wanted: type, value: Any) -> np.ndarray:
    if value["dtype"] not in ("bool", "int32", "int64", "float32", "float64"):
        raise ValueError("an array of numbers was expected")
    return codec.decode(value["stored"]).astype(value["dtype"])
