"""The saved state of a monitor."""

from typing import Any

from heldout.base.registry import Format, migration, register_format
from heldout.migrations.detectors import with_todays_ids


def _open(path: Any) -> Any:
    from heldout.monitor.monitor import Monitor

    return Monitor.load(path)


register_format(
    Format(
        "heldout.monitor", {1: 3, 2: 3}, sealed="monitor", open=_open, magic=(b'{"format":"heldout.monitor"',)
    )
)


@migration("heldout.monitor", 1)
def _monitor_remembers_no_rows(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"has_rows": False}


@migration("heldout.monitor", 1)
def _monitor_keeps_its_algorithm(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"detector": with_todays_ids(header["detector"], "0.3.0")}
