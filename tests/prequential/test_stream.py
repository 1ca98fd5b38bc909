import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from heldout import InputError, Stream

COLUMNS = {"a": [1.0, 2.0, 3.0], "b": [4.0, 5.0, 6.5], "label": [0, 1, None]}
PAIRS = [({"a": 1.0, "b": 4.0}, 0), ({"a": 2.0, "b": 5.0}, 1), ({"a": 3.0, "b": 6.5}, None)]
X = np.array([COLUMNS["a"], COLUMNS["b"]]).T


def test_every_source_gives_the_same_pairs_again_and_again(tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "events.csv", index=False)
    streams = [
        Stream.from_arrays(X, COLUMNS["label"], ["a", "b"]),
        Stream.from_arrays(pd.DataFrame(X, columns=["a", "b"]), ["ok", "bad", None], anomaly="bad"),
        Stream.from_events(iter(PAIRS)),
        Stream.from_file(tmp_path / "events.csv"),
        Stream.from_file(tmp_path / "events.csv").in_memory(),
        Stream.from_frame(pd.DataFrame(COLUMNS), label="label"),
        Stream.from_frame(pa.table(COLUMNS)),
        Stream.from_frame(pytest.importorskip("polars").DataFrame(COLUMNS)),
    ]
    for stream in streams:
        assert list(stream) == list(stream) == list(pickle.loads(pickle.dumps(stream))) == PAIRS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1, 2], [3, np.nan]]}, "Event 1: Feature 'x1' must be finite"),
        ({"X": [["a"]]}, "table of numbers"),
        ({"X": np.zeros((2, 2, 2))}, "shape"),
        ({"X": X, "y": [0, 1]}, "3 events, but y"),
        ({"X": X, "y": [1, -1, 1]}, "event 1.*anomaly="),
        ({"X": X, "y": ["a", "b", "a"], "anomaly": "c"}, "No event has the label 'c'"),
        ({"X": X, "names": ["a", "a"]}, "distinct names"),
        ({"X": X, "times": np.array(["2024-01-01", "NaT", "2024-01-03"], "M8[D]")}, "time of event 1"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Stream.from_arrays(**arguments)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_times_become_seconds_and_disorder_is_noted(zone):
    stream = Stream.from_arrays(
        X, times=pd.Series(pd.to_datetime([0, 60, 30], unit="s")).dt.tz_localize(zone)
    )
    assert next(stream.blocks()).times.tolist() == [0, 60, 30]
    assert "first at event 2" in stream.notes[0]


def test_shuffling_keeps_labels_with_their_events():
    stream = Stream.from_events(PAIRS)
    assert list(stream.shuffled(3)) == [PAIRS[index] for index in np.random.default_rng(3).permutation(3)]
    assert stream.shuffled(3).fingerprint() != stream.fingerprint() == stream.named("other").fingerprint()


def test_the_normal_label_can_be_named():
    events = Stream.from_arrays([1, 2, 3], ["ok", "scan", "flood"], normal="ok")
    assert [label for _, label in events] == [0, 1, 1]


def test_a_stream_keeps_its_file_when_the_folder_changes(tmp_path, monkeypatch):
    for folder, value in (("one", 1.5), ("two", 2.5)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "events.csv").write_text(f"a,label\n{value},0\n")
    monkeypatch.chdir(tmp_path / "one")
    stream = Stream.from_file("events.csv")
    monkeypatch.chdir(tmp_path / "two")
    assert list(stream) == [({"a": 1.5}, 0)]
