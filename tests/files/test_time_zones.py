"""`time_zone=`, against pandas' conversion of known moments to local clocks."""

import json

import numpy as np
import pandas as pd
import pytest

from heldout import InputError, Stream
from heldout.cli import main
from heldout.files.live import LiveReader

AUTUMN, SPRING = "2025-10-25 22:00", "2025-03-29 22:00"


def export(start=AUTUMN, zone="Europe/Berlin", layout="%Y-%m-%d %H:%M:%S", step="10min", count=40):
    moments = pd.date_range(start, periods=count, freq=step, tz="UTC")
    frame = pd.DataFrame({"time": moments.tz_convert(zone).strftime(layout), "cpu": np.sin(np.arange(count))})
    return frame, [moment.timestamp() for moment in moments]


@pytest.mark.parametrize("start", [AUTUMN, SPRING])
@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%Y%m%d%H%M", "%d %b %Y %I:%M %p"])
def test_local_times_run_on_through_a_change_of_the_clocks(start, layout):
    frame, seconds = export(start, layout=layout)
    assert Stream.from_frame(frame, time_zone="Europe/Berlin").block.times.tolist() == seconds


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame[::-1],
        lambda frame: frame.assign(time=pd.to_datetime(frame.time)),
        lambda frame: frame.assign(date=frame.time.str[:10], time=frame.time.str[11:]),
        lambda frame: pd.concat([frame.assign(host=name) for name in "ab"]),
        lambda frame: pd.concat([frame.assign(host=name) for name in "ab"]).sort_index(kind="stable"),
    ],
)
def test_other_shapes_of_export(reshape):
    frame, seconds = export()
    for stream in Stream.split(reshape(frame), time_zone="Europe/Berlin").values():
        assert stream.block.times.tolist() == seconds


@pytest.mark.parametrize("zone", ["+05:30", "-03:00", "UTC", "Asia/Kathmandu", "Australia/Lord_Howe"])
def test_offsets_and_odd_zones(zone):
    frame, seconds = export("2025-04-05 12:00", zone)
    assert Stream.from_frame(frame, time_zone=zone).block.times.tolist() == seconds


@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M:%S%z", "%Y%m%dT%H%M%z", "%Y-%m-%d %H:%M %Z", "epoch"])
def test_times_with_a_zone_of_their_own_keep_it(layout):
    frame, seconds = export(layout=layout)
    frame = frame.assign(time=seconds) if layout == "epoch" else frame
    assert Stream.from_frame(frame, time_zone="Asia/Tokyo").block.times.tolist() == seconds


@pytest.mark.parametrize(("own", "window"), [("%z", ""), ("", "+02:00"), ("", "")])
def test_the_zone_holds_for_whichever_file_names_none(own, window):
    frame, _ = export("2025-10-20 08:00", layout=f"%Y-%m-%d %H:%M{own}", step="h", count=8)
    windows = [(f"2025-10-20 13:00{window}", f"2025-10-20 14:00{window}")]
    if own or window:
        with pytest.raises(InputError, match="--time-zone Europe/Berlin"):
            Stream.from_frame(frame, incidents=windows)
    stream = Stream.from_frame(frame, incidents=windows, time_zone="Europe/Berlin")
    assert [label for _, label in stream] == [0, 0, 0, 1, 1, 0, 0, 0]


def test_a_day_as_a_window_is_the_local_day_however_long():
    frame, _ = export("2025-10-25 12:00", step="h", layout="%Y-%m-%d %H:%M%z")
    stream = Stream.from_frame(frame, incidents=[("2025-10-26", "2025-10-26")], time_zone="Europe/Berlin")
    assert [label for _, label in stream] == [0] * 10 + [1] * 25 + [0] * 5


def test_live_rows_go_on_in_the_zone_after_each_restart(tmp_path):
    frame, seconds = export()
    frame[:15].to_csv(tmp_path / "past.csv", index=False)
    reading, found = Stream.from_file(tmp_path / "past.csv", time_zone="Europe/Berlin").reading, []
    for line in frame[15:].to_csv(index=False, header=False).splitlines(keepends=True):
        reader = LiveReader(json.loads(json.dumps(reading)))
        found += reader.feed(line.encode()).times.tolist()
        reading = reader.reading()
    assert found == seconds[15:]
    reading["layout"]["clock"]["zone"] = "../Mars"
    with pytest.raises(InputError, match="damaged"):
        LiveReader(reading)


def test_the_command_takes_it_and_a_checkpoint_tells_zones_apart(tmp_path):
    frame, seconds = export(count=200)
    frame.to_csv(path := tmp_path / "cpu.csv", index=False)
    options = ["--detector", "z_score", "--time-zone", "Europe/Berlin", "--scores", str(tmp_path / "out.csv")]
    with pytest.raises(SystemExit, match="0"):
        main(["stream", str(path), *options])
    assert [pd.Timestamp(at).timestamp() for at in pd.read_csv(tmp_path / "out.csv").time] == seconds
    assert Stream.from_file(path).fingerprint() != Stream.from_file(path, time_zone="+01:00").fingerprint()


@pytest.mark.parametrize("zone", ["Europe/Berlim", "EST", "", "+25:00", "../etc/passwd", "Europe/", 2])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(InputError, match="Unknown time zone"):
        Stream.from_frame(export()[0], time_zone=zone)
