"""``heldout detectors`` and ``heldout datasets``: what is built in."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.base.errors import InputError, unknown
from heldout.cli import inputs, output
from heldout.cli import options as shared
from heldout.cli.options import flag

AsJson = Annotated[bool, flag("Print the list as JSON.", None, "--json")]


def detectors(
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Show this one's parameters and paper.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the built-in detectors and transformers."""
    from heldout.detectors.catalog import list_catalog

    entries = list_catalog()
    chosen = [entry for entry in entries if id in (None, entry["id"])]
    if not chosen:
        raise unknown("detector", id, (entry["id"] for entry in entries))
    _show(chosen, ("id", "kind", "summary"), as_json)


def datasets(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Show this one, or a family such as nab, with its credit."),
    ] = None,
    as_json: AsJson = False,
    download: shared.Download = False,
    save: Annotated[
        Path | None, flag("Write a generated data set as an example of a user's file.", "FILE")
    ] = None,
) -> None:
    """List the built-in data sets."""
    names = heldout.datasets.names() if name is None else inputs.family(name) or [name]
    found = [heldout.datasets.info(each) for each in names]
    if (download and name is None) or (save and len(found) > 1):
        raise InputError("Name one data set, as in: heldout datasets generated/sensors --save sensors.csv")
    if save:
        output.check_targets([], [], [save])
        heldout.datasets.write_example(found[0].name, save)
        output.say(f"Wrote {save}", err=True)
    for dataset in found if download else ():
        heldout.datasets.load(dataset.name, download=True)
    fields = ("name", "kind", "summary", "licence", "credit", "source")
    _show([{field: getattr(dataset, field) for field in fields} for dataset in found], fields[:4], as_json)


def _show(entries: Sequence[dict[str, str]], columns: Sequence[str], as_json: bool) -> None:
    """All fields as JSON or for a single entry; otherwise a table of some."""
    if as_json:
        output.say_json(json.dumps(entries))
    elif len(entries) == 1:
        output.say("\n".join(f"{field}: {text}" for field, text in entries[0].items()))
    else:
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        table = Table(Column(columns[0], no_wrap=True), *columns[1:], box=None, pad_edge=False)
        for entry in entries:
            table.add_row(*(Text(entry[column]) for column in columns))
        console = Console(width=None if sys.stdout.isatty() else 200, color_system=None)
        with console.capture() as captured:
            console.print(table)
        output.say("\n".join(map(str.rstrip, captured.get().splitlines())))
