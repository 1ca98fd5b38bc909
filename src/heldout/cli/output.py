"""What an evaluation leaves behind: text or JSON on standard output, files, and an exit status."""

import contextlib
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from heldout.base.errors import InputError
from heldout.base.outputs import check_outputs
from heldout.base.text import printable


def say(text: object, *, err: bool = False, bold: bool = False) -> None:
    """Print text as text: nothing in it is markup, and control characters are spelled out."""
    visible = printable(str(text))
    _echo(typer.style(visible, bold=True) if bold else visible, err)


def say_json(document: str | bytes) -> None:
    """Print JSON as UTF-8, whatever the terminal's encoding."""
    _echo(document.encode() if isinstance(document, str) else document)


def _echo(text: str | bytes, err: bool = False) -> None:
    try:
        typer.echo(text, err=err)
    except BrokenPipeError:
        # The reader, such as head, has seen enough. Files and the exit status are still due.
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


@contextlib.contextmanager
def working() -> Iterator[None]:
    """While models run, whatever they print goes to standard error."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except KeyboardInterrupt:
        say("Interrupted.", err=True)
        raise
    except (SystemExit, EOFError) as error:  # these would end the command silently, perhaps as a success
        raise InputError(f"The run was ended by {error!r}, raised in a model or a reader.") from error


def check_targets(
    sources: Iterable[str], exports: Sequence[Path | None], others: Sequence[Path | None]
) -> None:
    """Refuse before the work, not after it, files that cannot or must not be written."""
    from heldout.files.export import check_suffix

    for path in filter(None, exports):
        check_suffix(path)
    check_outputs([*exports, *others], sources)


def parse_floors(texts: Iterable[str] | None) -> list[tuple[str, float]]:
    """The metric and the value of each ``--fail-under``."""
    floors = []
    for text in texts or ():
        metric, _, number = text.partition("=")
        try:
            floor = float(number)
        except ValueError:
            floor = math.nan
        if not math.isfinite(floor):
            raise InputError(f"--fail-under takes METRIC=X, such as p@r=0.8 or roc_auc=0.9, not {text!r}.")
        floors.append((metric.strip().lower(), floor))
    return floors


def show(result: Any, as_json: bool, after: Iterable[object] = ()) -> None:
    """The verdict, the estimates and the findings, or the JSON."""
    if as_json:
        say_json(result.to_json())
        return
    headline, _, rest = str(result).partition("\n")
    say(headline, bold=True)
    say("\n\n".join([rest, *map(str, after)]))


def write_files(result: Any, report: Path | None, exports: Mapping[Path | None, Callable[[], Any]]) -> None:
    """The report, and each export that was asked for: a path with the function that makes its frame."""
    from heldout.files.export import write_frame

    with working():
        for path, frame in exports.items():
            if path is not None:
                write_frame(frame(), path)
                say(f"Wrote {path}", err=True)
        if report is not None:
            from heldout.report.page import write_report

            write_report(result, report)
            say(f"Wrote {report}", err=True)


def enforce(
    floors: Sequence[tuple[str, float]],
    names: Iterable[str],
    interval: Callable[[str, str], Any],
    findings: Iterable[Any] = (),
    save: Path | None = None,
) -> None:
    """Exit with 1 unless every model's lower bound reaches every floor, and no finding undermines the figures.

    No interval is a failure too. Call it before writing `save`, so that a failure replaces nothing that is in use.
    """
    blocking = dict.fromkeys(finding.code for finding in findings if finding.blocking and floors)
    if failed := bool(blocking):
        say(f"FAILED: the figures cannot be trusted; see {', '.join(blocking)}.", err=True)
    for name in names:
        for metric, floor in floors:
            low = interval(name, metric).low
            found = "there is no interval" if math.isnan(low) else f"the lower bound is {low:.4f}"
            say(
                f"{'Passed' if low >= floor else 'FAILED'}: {name} needs {metric} {floor:g}; {found}.",
                err=True,
            )
            failed |= not low >= floor
    if failed:
        if save:
            say(f"{save} was not written.", err=True)
        raise typer.Exit(1)
