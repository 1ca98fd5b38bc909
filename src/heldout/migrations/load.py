"""One way to open anything that heldout saved."""

import os
import pickle
from pathlib import Path
from typing import Any

import msgspec

from heldout.base.errors import InputError
from heldout.base.registry import Format, formats


class _Label(msgspec.Struct):
    format: str


def load(
    path: str | os.PathLike[str],
    trust_extractor: bool = False,
    *,
    sandbox: Any = None,
    redact: Any = None,
    trust_pickle: bool = False,
) -> Any:
    """Open a result, agent, head, detector or monitor that this or an earlier release saved.

    Loading runs no code from the file, unless you pass `trust_pickle`.

    Args:
        path: The file.
        trust_extractor: For an onboarded head: run its extractors in this process. The file itself can never
            ask for that.
        sandbox: For an onboarded head: where its extractors run; a `SubprocessSandbox` by default.
        redact: For an onboarded head whose logs were redacted: the function, or False if live messages are already.
        trust_pickle: Unpickle the file, which can run any code. This also opens a `TabAgent` that 0.2.0 pickled.

    Returns:
        An object of the class that was saved.

    Examples:
        >>> import heldout
        >>> heldout.incident_metrics([0, 1, 1, 0], [0.1, 0.9, 0.8, 0.2], threshold=0.5).save("result.json")
        >>> type(heldout.load("result.json")).__name__
        'IncidentResult'
    """
    with Path(path).open("rb") as file:
        data = file.read(64)
        for format in formats().values():
            if format.open and data.startswith(format.magic):
                return format.open(path)
        data += file.read()
    if trust_pickle and data.startswith(pickle.PROTO):
        from heldout.migrations.retired.pickled_agents import unpickle

        return unpickle(data)
    format = _format_of(data, path)
    if format.load is None:
        raise InputError(f"{path} is a {format.name} file, which only the run that wrote it can use.")
    options = {"trust_extractor": trust_extractor, "sandbox": sandbox, "redact": redact}
    return format.load(data, path, **{name: options[name] for name in format.options})


def _format_of(data: bytes, source: object) -> Format:
    for format in formats().values():
        if data.startswith(format.magic):
            return format
    try:
        name = msgspec.json.decode(data, type=_Label).format
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{source} is damaged or is not a file that heldout saved: {error}.") from error
    if name not in formats():
        advice = (
            " A later release may have written it: upgrade heldout." if name.startswith("heldout.") else ""
        )
        raise InputError(f"{source} is not a file that heldout saved: its format is {name[:40]!r}.{advice}")
    return formats()[name]
