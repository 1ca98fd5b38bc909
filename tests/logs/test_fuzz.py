"""Damaged logs give runs of the right types or a clear error. For a longer run: python -m tests.logs.test_fuzz N"""

import gzip
import json
import logging
import random
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest

from heldout import Trajectory, read_logs, scan
from heldout.base.errors import InputError
from tests.damage import with_damage
from tests.logs.samples import samples

HERE = Path(__file__).parent


def stored(path):
    """The first records of a stored log, which are enough to reach its adapter."""
    records = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    return json.dumps(records[: 14 if "claude" in str(path) else 4])


SAMPLES = [json.dumps(records) for _, records, _ in samples().values()]
SAMPLES += [stored(path) for path in sorted(HERE.rglob("*.gz")) if "live" not in path.name]


def damaged(rng):
    records = with_damage(json.loads(rng.choice(SAMPLES)), rng, rng.randint(1, 4))
    text = json.dumps(records, indent=1) if rng.random() < 0.3 else "\n".join(map(json.dumps, records))
    data = bytearray(text.encode())
    if rng.random() < 0.15:
        start = rng.randrange(len(data) + 1)
        data[start : start + rng.choice([0, 1, 50, 10**6])] = rng.randbytes(rng.randrange(3))
    return data


def fuzz(folder, seeds):
    """How many of the inputs gave runs."""
    read = 0
    for seed in seeds:
        path = folder / "log.json"
        path.write_bytes(damaged(random.Random(seed)))
        try:
            logs = read_logs(path)
        except InputError as error:
            assert str(path) in str(error), seed
            continue
        assert msgspec.json.decode(msgspec.json.encode(list(logs)), type=list[Trajectory]) == logs, seed
        assert all(run.task_id for run in logs), seed
        assert str(scan(logs)) and logs.identity() and len(logs.findings) < 2, seed
        read += 1
    return read


def test_damaged_logs(tmp_path):
    assert 300 < fuzz(tmp_path, range(900)) < 900


@pytest.mark.parametrize(
    "name", ["frameworks/inspect/log.eval", "faults/inspect.eval", "faults/runs.parquet"]
)
def test_damaged_binary_files(name, tmp_path):
    refused = 0
    for seed in range(150):
        rng, data = random.Random(seed), bytearray((HERE / name).read_bytes())
        start = rng.randrange(4, len(data))
        data[start : start + rng.choice([1, 1, 4, 10**6])] = rng.randbytes(rng.choice([1, 1, 4]))
        (tmp_path / "log").write_bytes(data)
        try:
            assert read_logs(tmp_path / "log")[0].steps
        except InputError:
            refused += 1
    assert 0 < refused < 150


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as temporary:
        print(fuzz(Path(temporary), range(int(sys.argv[1]))), "inputs gave runs")
