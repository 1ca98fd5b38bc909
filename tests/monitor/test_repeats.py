"""A row that a monitor has taken is not taken again, and no other row is mistaken for one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout import Stream
from heldout.monitor import repeats
from heldout.monitor.monitor import Monitor
from tests.monitor.test_monitor import FIXTURES, telemetry


def every_score(past, **options):
    """Each event that it takes alerts, so the alerts show all that it has learned."""
    monitor = Monitor("z_score", threshold=-1, mute=0)
    monitor.learn(Stream.split(past, "label", **{"by": "host", **options}))
    return monitor


def scores(monitor, *frames):
    alerts = [alert for frame in frames for alert in monitor.update(frame.to_dict("records"))]
    return [(alert.series, alert.time, alert.score) for alert in alerts]


def awkward():
    """With a counter, empty cells and a text column, all of which are learned in another form than they come."""
    frame = telemetry(300)
    frame["bytes_total"] = (frame.cpu + 9).groupby(frame.host).cumsum().round(3)
    frame["status"] = np.where(frame.cpu > 1.5, "slow", "fine")
    frame.loc[50::7, "cpu"] = None
    return frame


def long():
    frame = telemetry(150).melt(["time", "host", "label"], var_name="metric")
    return frame.sort_values(["time", "host"], kind="stable", ignore_index=True)


def payments():
    """Ten to a second, and many of those equal."""
    rng = np.random.default_rng(0)
    columns = {"time": 1_700_000_000 + np.arange(600) // 10, "amount": rng.integers(1, 5, 600)}
    return pd.DataFrame({**columns, "host": "shop", "label": 0})


@pytest.mark.parametrize("frame", [awkward(), long(), telemetry(300)], ids=["awkward", "long", "plain"])
@pytest.mark.parametrize("remembered", [4096, 24])
def test_overlapping_inputs_give_what_one_input_gives(frame, remembered, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(repeats, "ROWS_IN_ALL", 0)
    monkeypatch.setattr(repeats, "ROWS_EACH", remembered)
    expected = scores(every_score(frame[:200]), frame[200:])
    every_score(frame[:200]).save(tmp_path / "state")
    found = []
    for parts in ([(0, 300)], [(299, 400)], [(100, 120)], [(390, 500), (20, 600)]):
        monitor = heldout.load(tmp_path / "state")
        found += scores(monitor, pd.concat([frame[start:stop] for start, stop in parts]))
        monitor.save(tmp_path / "state")
    assert found == expected and len(found) in (200, 400)
    assert f"Skipped {len(found) // 2} events that the monitor had taken before." in caplog.text


def test_late_rows_a_clock_set_back_and_a_mistyped_year_lose_nothing(monkeypatch):
    monkeypatch.setattr(repeats, "ROWS_IN_ALL", 0)
    monkeypatch.setattr(repeats, "ROWS_EACH", 40)
    frame = telemetry(400)
    frame.loc[250, "time"] += 40 * 365 * 86_400
    frame.loc[400:, "time"] -= 1800  # within what is remembered
    frame.loc[600:, "time"] -= 7200  # beyond it
    monitor = every_score(frame[:200].drop(190))
    inputs = frame[200:240], frame[190:191], frame[240:400], frame[400:500], frame[500:]
    assert len(scores(monitor, *inputs)) == 601 and monitor.n_repeats == 0


def test_equal_rows_of_one_time_are_all_taken_once():
    frame = payments()
    frame.loc[300::9, "time"] -= 1  # late, and equal to an earlier row
    monitor = every_score(frame[:205])
    assert len(scores(monitor, frame[205:207], frame[207:403])) == 198
    monitor.begin()
    arrivals = monitor.reader.feed(frame[100:].to_csv(index=False).encode(), screen=monitor.screen)
    assert (monitor.n_repeats, len(arrivals.values)) == (303, 197)


def test_rows_without_times_are_always_new():
    monitor = Monitor("z_score", threshold=-1, mute=0)
    monitor.learn(Stream.from_arrays([1, 3] * 50))
    assert len(monitor.update([{"x0": 1}, {"x0": 3}]) + monitor.update([{"x0": 1}, {"x0": 3}])) == 4


def test_a_monitor_of_version_1_knows_the_times_that_it_has_taken():
    frame = telemetry()
    again = heldout.load(FIXTURES / "monitor-v1")
    assert scores(again, frame) == scores(heldout.load(FIXTURES / "monitor-v1"), frame[600:])
    assert again.n_repeats == 600


def test_a_saved_monitor_holds_no_address_or_key_and_still_knows_them(tmp_path):
    frame, key = awkward(), "sk-proj-" + "a1B2c3D4" * 6
    frame["host"] += "na@example.org"
    frame["status"] = frame["status"].map({"slow": key, "fine": "bo@example.org"})
    expected = scores(every_score(frame[:200]), frame[200:])
    every_score(frame[:200]).save(path := Path(tmp_path, "state"))
    found = []
    for part in (frame[200:201], frame[201:400], frame[400:]):
        assert b"example.org" not in path.read_bytes() and key.encode() not in path.read_bytes()
        found += scores(monitor := heldout.load(path), part)
        monitor.save(path)
    assert found == expected and set(monitor.thresholds) == {"ana@example.org", "bna@example.org"}
