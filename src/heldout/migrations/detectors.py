"""Saved detectors and their configs, and the pickles that were the only way to keep a detector in 0.2.0."""

import io
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np

from heldout.base.errors import InputError
from heldout.base.registry import Format, migration, register_classes, register_format

_PIPELINES = {"Pipeline", "CompiledPipeline", "TransformerPipeline"}
_RENAMED = {
    "heldout.detectors.auto_series.AutoSeries": "SeriesNovelty",
    "heldout.detectors.series.auto_series.AutoSeries": "SeriesViews",
}


def with_todays_ids(description: dict[str, Any], release: str) -> dict[str, Any]:
    """A model's description, as `release` wrote it, for the same algorithms today."""
    from heldout.detectors.catalog import RENAMED

    if "steps" in description:
        return {"steps": [with_todays_ids(step, release) for step in description["steps"]]}
    return description | {"id": RENAMED[release].get(description["id"], description["id"])}


@migration("heldout.detector", 1)
def _detector_keeps_its_algorithm(body: dict[str, Any]) -> dict[str, Any]:
    return body | {"model": with_todays_ids(body["model"], "0.3.0")}


def _load(data: bytes, source: object) -> Any:
    from heldout.detectors.stored import read_detector

    return read_detector(data, source)


def _load_pickle(data: bytes, source: object) -> Any:
    """The pickle is read as inert records. The model is built by its constructor, and then given the numbers."""
    from heldout.base.documents import blaming

    try:
        with blaming(source):
            return _model(_RecordReader(io.BytesIO(data)).load())
    except InputError as error:
        if not isinstance(error.__cause__, _ForeignClassError):
            raise
        raise InputError(
            f"{source} is a pickle that holds {error.__cause__}, which is not a built-in detector. Opening it could "
            "run code: if you trust the file, pass trust_pickle=True, or use pickle.load."
        ) from None


class _ForeignClassError(Exception):
    pass


class _Record:
    """Stands for any object of a pickle: what it was called with, and the state that it was given."""

    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _RecordReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        known = module.startswith(("heldout.detectors.", "numpy.")) or module in ("numpy", "_codecs")
        if not known and (module, name) not in {
            ("heldout.compiled.state", "State"),
            ("__builtin__", "bytes"),
        }:
            raise _ForeignClassError(f"{module}.{name}"[:100])
        renamed = _RENAMED.get(f"{module}.{name}", name)
        return type(name, (_Record,), {"name": renamed})


def _model(record: Any) -> Any:
    from heldout.base import codec
    from heldout.detectors import catalog, make_pipeline
    from heldout.detectors.core.state import is_learned, raw_fields

    places = {place.split(":")[1]: place for place in catalog.STORED.values()}
    name = record.name if isinstance(record, _Record) else type(record).__name__
    if name in _PIPELINES:
        return make_pipeline(*map(_model, record.state["steps"]))
    if name not in places:
        raise _ForeignClassError(f"a {name[:100]}")
    kind, saved = catalog.load(places[name]), record.state or {}
    # Drift detectors kept their parameters only as attributes.
    args, kwargs = _plain(saved.get("_arguments")) or (
        (),
        {key: saved[key] for key in kind.__signature__.parameters},
    )
    params = kind.__signature__.bind(*args, **kwargs).arguments
    model = kind(**params | ({"seed": saved["seed"]} if "seed" in saved else {}))
    fields: dict[str, Any] = {name: value for name, value in _fields(saved.get("state")) if is_learned(name)}
    if "drift_detected" in saved:
        model._relearn({"detected": saved["drift_detected"], "fields": fields})
    elif saved.get("_fixed"):
        count = _plain(saved["_learn_count"]).item() if "_learn_count" in saved else 0
        names = _plain(saved.get("_names"))
        if kind.id == "m_stream":  # it has gained two fields
            fields = raw_fields(model.allocate(model._checked_inputs(names))) | fields
        model._relearn({"names": codec.encode(names), "count": count, "fields": fields})
    return model


def _fields(state: Any, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for name, value in ((state and state.state) or {}).items():
        if isinstance(value, _Record) and value.name == "State":
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, np.asarray(_plain(value)).tobytes()


def _plain(value: Any) -> Any:
    """`value`, with numpy's arrays and numbers in place of their records."""
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if not isinstance(value, _Record):
        return value
    if value.name in ("encode", "bytes"):  # how protocol 2 writes bytes
        return "".join(value.arguments[:1]).encode("latin1")
    if value.name == "scalar":
        return _array(*value.arguments).item()
    if value.name == "_frombuffer":
        return _array(value.arguments[1], value.arguments[0])
    if value.name == "_reconstruct":
        return _array(value.state[2], value.state[4])
    raise _ForeignClassError(f"a {value.name[:100]}")


def _array(dtype: _Record, data: Any) -> np.ndarray:
    return np.frombuffer(
        _plain(data), np.dtype(dtype.arguments[0])
    )  # which refuses a dtype that holds objects


register_classes(
    ComponentConfig="heldout.detectors.config:ComponentConfig",
    DetectorConfig="heldout.detectors.config:DetectorConfig",
)
register_format(Format("heldout.detector", {1: 3, 2: 3}, sealed="detector", load=_load))
register_format(Format("heldout.pickled-detector", {1: 2}, load=_load_pickle, magic=(b"\x80",)))
