"""A monitor's file whose checksums fit, but whose content is damaged, gives an error or alerts, and never a crash."""

import contextlib
import copy
import os
import random

import pytest

import heldout
from heldout import InputError
from heldout.base.documents import read_document, write_document
from heldout.compiled.bounds import DamagedStateError
from tests.damage import with_damage
from tests.detectors.test_forged import FLOATS, damage_a_field
from tests.monitor.test_monitor import started, telemetry

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
PAST, FUTURE = telemetry(400)[:760], telemetry(400)[760:].to_dict("records")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "state"
    started(PAST, "half_space_trees").save(path)
    return path


def test_a_position_out_of_range_stops_the_monitor(saved, tmp_path):
    monitor = heldout.load(saved)
    monitor._series["a"].detector.state.feature[...] = 2**30
    monitor.save(tmp_path / "state")
    with pytest.raises(DamagedStateError):
        heldout.load(tmp_path / "state").update(FUTURE)


def test_any_damaged_number_gives_alerts_or_an_error(saved, tmp_path):
    for seed in range(ROUNDS):
        monitor, rng = heldout.load(saved), random.Random(seed)
        damage_a_field(monitor._series["a"].detector, rng)
        numbers = rng.choice(monitor._series["b"].alerter.arrays).reshape(-1)
        numbers[rng.choice([rng.randrange(numbers.size), slice(None)])] = rng.choice(FLOATS)
        monitor.save(tmp_path / "state")
        with contextlib.suppress(DamagedStateError):
            assert all(alert.to_json() for alert in heldout.load(tmp_path / "state").update(FUTURE))


def test_any_damaged_header_is_refused_or_gives_alerts(saved, tmp_path):
    line, _, numbers = saved.read_bytes().partition(b"\n")
    header, refused = read_document("heldout.monitor", line, saved), 0
    for seed in range(ROUNDS):
        print(seed)
        try:
            line = write_document("heldout.monitor", with_damage(copy.deepcopy(header), random.Random(seed)))
        except UnicodeError:  # JSON cannot hold it
            continue
        (tmp_path / "state").write_bytes(line + b"\n" + numbers)
        try:
            assert all(alert.to_json() for alert in heldout.load(tmp_path / "state").update(FUTURE))
        except InputError:
            refused += 1
    assert ROUNDS / 4 < refused < ROUNDS
