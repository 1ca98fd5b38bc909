"""Files that were joined end to end, so that a header comes again among the rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.base.errors import InputError
from heldout.files.formats.header import INFLUX_ANNOTATIONS
from heldout.files.formats.rows import Batch, column_names
from heldout.files.options import listed, plain_name
from heldout.files.parsing import cells

TELLING_COLUMNS = 3


class LaterHeaders:
    """Drops each later header, and keeps the cells below it under their names if it orders them differently."""

    def __init__(self, names: Sequence[str], place: Callable[[int], str]) -> None:
        self.names, self.place = list(names), place
        self.order = self.names
        marks = [*names, *INFLUX_ANNOTATIONS]
        spellings = {spelling for name in marks for spelling in (name, name.lower(), name.upper())}
        self.marks = pa.array(spellings)
        self._least_highest_byte = min(max(spelling.encode(), default=0) for spelling in spellings)

    def followed(self, batch: Batch) -> Batch:
        parts, start = [], 0
        for row in self._suspects(batch):
            found = [column[row].as_py() or "" for column in batch.columns.values()]
            order = self.order if found[0] in INFLUX_ANNOTATIONS else self._order(found, batch.numbers[row])
            if order:
                parts.append((self.order, start, row))
                self.order, start = order, row + 1
        if not parts and self.order == self.names:
            return batch
        parts.append((self.order, start, len(batch.numbers)))
        columns = list(batch.columns.values())
        named = [dict(zip(order, (cut[a:b] for cut in columns), strict=True)) for order, a, b in parts]
        return Batch(
            {name: pa.concat_arrays([part[name] for part in named]) for name in self.names},
            np.concatenate([batch.numbers[a:b] for _, a, b in parts]),
            batch.broken,
        )

    def _suspects(self, batch: Batch) -> list[int]:
        """The rows in which a column's name stands as a cell."""
        found = np.zeros(len(batch.numbers), int)
        for column in list(batch.columns.values())[:TELLING_COLUMNS]:
            if cells.highest_byte(column) < self._least_highest_byte:  # numbers, where all names have letters
                continue
            found += cells.mask(pc.is_in(column, self.marks))
            found += cells.mask(pc.starts_with(column, "\ufeff"))
        if len(self.names) > 1 and self.names[0] != "unnamed_1":  # one such cell may be a word like any other
            return np.flatnonzero(found > (len(self.names) > TELLING_COLUMNS)).tolist()
        return np.flatnonzero(found).tolist()

    def _order(self, found: list[str], number: int) -> list[str] | None:
        """The columns as this row orders them, or None if it is a row of data."""
        known = {plain_name(name): name for name in self.names}
        if len(set(found)) < len(found):
            return None
        order = [known.get(plain_name(name)) for name in column_names(found, self.place(number))]
        matching = {name for name in order if name}
        if len(matching) == len(self.names):
            return list(map(str, order))
        if len(matching) > max(1, len(self.names) / 2):
            raise InputError(
                f"{self.place(number)} is a second header, with the columns {listed(found)}, where the first has "
                f"{listed(self.names)}. Give the joined files the same columns."
            )
        return None
