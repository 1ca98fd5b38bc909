"""A monitor raises the alerts that the evaluation counted, and goes on exactly after it is saved."""

import itertools
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout import InputError, Stream
from heldout.detectors import ZScore
from heldout.metrics.alerts import find_alerts
from heldout.monitor import monitor as monitors
from heldout.monitor.monitor import Monitor

FIXTURES = Path(__file__).parents[1] / "fixtures"


def telemetry(n=1500, hosts=("a", "b")):
    """Rows of interleaved hosts. Every 150 minutes, each has an incident of 4 minutes in its `disk`."""
    rng = np.random.default_rng(0)
    minute = np.arange(n).repeat(len(hosts))
    label = (minute % 150 >= 146).astype(int)
    columns = {"time": 1_700_000_000 + 60 * minute, "host": list(hosts) * n}
    noise = rng.normal(size=(2, len(minute))).round(3)
    return pd.DataFrame({**columns, "cpu": noise[0], "disk": noise[1] + 12 * label, "label": label})


def started(frame, detector="z_score", **rule):
    monitor = Monitor(detector, **rule or {"budget": 8, "per": "day"})
    monitor.learn(Stream.split(frame, "label", by="host"))
    return monitor


def test_one_incident_gives_one_alert_that_names_its_feature():
    frame = telemetry()
    alerts = started(frame[:400], threshold=3).update(frame[400:].to_dict("records"))
    begins = frame[400:].reset_index().query("time % 9000 == (1_700_000_000 + 146 * 60) % 9000")
    assert [(a.position, a.series, a.time) for a in alerts] == list(
        zip(begins.index, begins.host, begins.time, strict=True)
    )
    assert all(
        next(iter(alert.features)) == "disk" and alert.score >= alert.threshold == 3 for alert in alerts
    )


def test_features_are_those_of_the_detector_just_before_the_event():
    frame = telemetry(hosts=["a"]).assign(host="a")
    monitor = Monitor("z_score", threshold=2, mute=0)
    monitor.learn(Stream.from_frame(frame[:100], "label", ignore=["host"]))
    alerts = monitor.update(frame[100:].to_dict("records"))
    model, expected = ZScore(), []
    for position, event in enumerate(frame[["cpu", "disk"]].to_dict("records"), -100):
        if model.score_one(event) >= 2 and position >= 0:
            expected.append((position, pytest.approx(model.contributions(event).get("disk"), abs=1e-3)))
        model.learn_one(event)
    assert len(expected) > 30 and [(a.position, a.features.get("disk", 0)) for a in alerts] == expected


@pytest.mark.parametrize(
    "detector", ["z_score", {"transformers": [{"id": "standard_scaler"}], "model": {"id": "knn"}}]
)
def test_saving_and_the_size_of_the_calls_change_nothing(tmp_path, detector):
    frame = telemetry()
    rows = frame[100:].to_dict("records")
    expected = started(frame[:100], detector).update(rows)
    started(frame[:100], detector).save(tmp_path / "state")
    found, cuts = [], [0, 1, 2, *sorted(np.random.default_rng(0).integers(3, len(rows), 12)), len(rows)]
    for start, stop in itertools.pairwise(cuts):
        monitor = heldout.load(tmp_path / "state")
        found += monitor.update(rows[start:stop])
        monitor.save(tmp_path / "state")
    assert len(expected) > 20 and found == expected


def test_a_new_host_warms_up_by_itself(monkeypatch, caplog):
    monitor = started(telemetry(200), "knn", threshold=5)
    rows = telemetry(200, ["new"]).to_dict("records")
    rows[3]["cpu"] = 99.0
    assert [(alert.series, alert.position) for alert in monitor.update(rows)] == [("new", 146)]
    monkeypatch.setattr(monitors, "MAX_SERIES", 3)
    with caplog.at_level(logging.WARNING):
        monitor.update(rows[0] | {"host": "one too many"})
    assert set(monitor.thresholds) == {"a", "b", "new"} and "the limit is 3 series" in caplog.text


def test_bad_rows_are_reported_and_skipped(caplog):
    frame = telemetry(400)
    rows = frame[200:].to_dict("records")
    expected = started(frame[:200], "knn").update(rows)
    bad = [rows[50] | {"cpu": "oops"}, rows[50] | {"cpu": 1e200}]
    with caplog.at_level(logging.WARNING):
        found = started(frame[:200], "knn").update([*rows[:50], *bad, *rows[50:]])
    assert expected and [(a.time, a.score) for a in found] == [(a.time, a.score) for a in expected]
    assert "'oops'" in caplog.text and "position 51 is skipped" in caplog.text


class Low:
    higher_is_more_anomalous = False

    def score_one(self, x):
        return x["x0"]

    def learn_one(self, x): ...


def test_a_model_of_ones_own_keeps_its_orientation_and_cannot_be_saved(tmp_path):
    values = np.random.default_rng(0).normal(size=2000)
    for rule, turned in [({"threshold": -2.5}, {"threshold": 2.5}), ({"budget": 5}, {"budget": 5})]:
        monitor = Monitor(Low(), **rule)
        alerts = monitor.learn(Stream.from_arrays(values))
        assert [alert.position for alert in alerts] == find_alerts(-values, **turned).indices.tolist() != []
        assert all(alert.score <= alert.threshold < 0 for alert in alerts)
    with pytest.raises(InputError, match="not one of heldout's own"):
        monitor.save(tmp_path / "state")
    assert not list(tmp_path.iterdir())


def test_a_damaged_state_is_refused(tmp_path):
    started(telemetry(200)).save(tmp_path / "state")
    whole, rng = (tmp_path / "state").read_bytes(), np.random.default_rng(0)
    for place in [*rng.integers(1500, size=25), *rng.integers(len(whole), size=25)]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x40]) + whole[place + 1 :]):
            (tmp_path / "state").write_bytes(damaged)
            with pytest.raises(InputError, match="state"):
                heldout.load(tmp_path / "state")


@pytest.mark.parametrize("version", [1, 2])
def test_a_monitor_of_each_version_goes_on(version):
    monitor = heldout.load(FIXTURES / f"monitor-v{version}")
    alerts = monitor.update(telemetry()[600:].to_dict("records"))
    assert {alert.position + 600 for alert in alerts} >= {892, 893, 1192, 1193}
    assert len(alerts) < 40 and not any(np.isnan(list(monitor.thresholds.values())))
