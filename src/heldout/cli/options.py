"""The options that several commands share."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from heldout.base.errors import InputError

Names = list[str] | None

COLUMN_LISTS = ("decision", "eval", "features", "ignore", "categorical")
READER_SETTINGS = (
    *("kind", "group", "label", "candidate", "reward", "time", "time_zone"),
    *("separator", "decimal", "dates", "encoding", "header", "sheet"),
)


def flag(help: str, metavar: str | None = None, *names: str) -> Any:
    """An option whose default is not shown, since `help` says what happens without it."""
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Json = Annotated[bool, flag("Print the whole result as JSON, and nothing else.", None, "--json")]
Report = Annotated[Path | None, flag("Write the result as one HTML page.", "FILE")]
Summary = Annotated[Path | None, flag("Write the table of estimates (.csv, .tsv or .parquet).", "FILE")]
PerTask = Annotated[Path | None, flag("Write each task's metrics (.csv, .tsv or .parquet).", "FILE")]
FailUnder = Annotated[
    Names, flag("Exit with 1 if any model's interval reaches under X. May be repeated.", "METRIC=X")
]
Download = Annotated[bool, flag("Download a named data set if there is no copy here.", None, "--download")]

Splits = Annotated[int | None, flag("The number of folds (default 5).", "N")]
FoldSeed = Annotated[int | None, flag("The seed that assigns tasks to folds.", "N")]
Jobs = Annotated[int, flag("Worker processes; -1 for one on each core (default 1).", "N")]
Scheduler = Annotated[str | None, flag("Run on this Dask cluster.", "ADDRESS")]
Checkpoint = Annotated[Path | None, flag("Keep finished work here, and resume from it.", "DIR")]

Features = Annotated[Names, flag("Use just these feature columns.", "COL,...")]
Ignore = Annotated[Names, flag("Leave these columns out.", "COL,...")]
Separator = Annotated[str | None, flag("The character between cells, if it is not recognised.", "CHAR")]
Decimal = Annotated[str | None, flag("The decimal mark, . or , where 1,234 is ambiguous.", "MARK")]
Encoding = Annotated[str | None, flag("The text encoding, if not UTF-8 or UTF-16.", "NAME")]
Header = Annotated[
    bool | None, flag("Whether a row of column names comes first.", None, "--header/--no-header")
]
Sheet = Annotated[str | None, flag("The sheet of a workbook.", "NAME")]
SkipBadRows = Annotated[bool, flag("Skip and count bad rows instead of stopping.", None, "--skip-bad-rows")]


def split(values: Iterable[str] | None) -> list[str]:
    """The items of an option that may be repeated, or given once with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def whole_numbers(name: str, values: Iterable[str] | None) -> list[int]:
    try:
        return [int(item) for item in split(values)]
    except ValueError:
        raise InputError(f"{name} takes whole numbers, such as 0,1,2, not {split(values)}.") from None


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the library's own defaults serve for the rest."""
    return {name: value for name, value in options.items() if value is not None and value != []}


def reading_options(params: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's parameters that the user set and that go to the file's reader."""
    options = {name: split(params.get(name)) for name in COLUMN_LISTS}
    options |= {name: list(params.get(name) or ()) for name in ("anomaly", "normal")}
    plain = {name: params.get(name) for name in READER_SETTINGS}
    return given(**options, **plain, skip_bad_rows=params["skip_bad_rows"] or None)
