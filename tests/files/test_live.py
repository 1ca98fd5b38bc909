"""Rows that arrive live give the very events that the whole file gives."""

import itertools
import json
import random

import numpy as np
import pandas as pd
import pytest

from heldout import InputError, Stream
from heldout.files import live
from heldout.files.live import LiveReader
from tests.files.test_telemetry import hosts, long, one_host


def messy():
    rng, frame = np.random.default_rng(0), hosts(90)
    frame["mem"] = (frame.groupby("host").mem.cumsum() % 45_000).round(2)
    frame.loc[3:, "cpu"] = frame.cpu[3:].mask(rng.random(len(frame) - 3) < 0.1)
    return frame


SHAPES = {
    "wide": lambda: messy().assign(
        state=np.random.default_rng(0).choice(["ok", "bad, very"], 270, p=[0.98, 0.02])
    ),
    "long": lambda: long(messy()).dropna().sort_values(["time", "host"], kind="stable"),
}
WRITERS = {
    "csv": lambda rows: rows.to_csv(index=False),
    "no header": lambda rows: rows.to_csv(index=False, header=False, lineterminator="\r\n"),
    "reordered": lambda rows: (
        rows[:50].to_csv(index=False) + rows[50:].iloc[:, ::-1].to_csv(index=False, sep=";")
    ),
    "json": lambda rows: rows.to_json(orient="records", lines=True, date_format="iso"),
}


def reader_after(source, **options):
    first, *others = Stream.split(source, **options).values()
    reader = LiveReader(first.reading)
    for stream in others:
        reader.adopt(stream.reading)
    return reader


def fed(reader, data, cuts=(), resume=False):
    """Each event as (series, time, label, *values), and the problems."""
    events, problems, done = [], [], 0
    for cut in [*cuts, len(data)]:
        if resume:
            reader = LiveReader(json.loads(json.dumps(reader.reading(), allow_nan=False)))
        got = reader.feed(data[reader.offset if resume else done : cut], final=cut == len(data))
        names, times = (
            [reader.series[code] for code in got.series],
            got.positions if got.times is None else got.times,
        )
        events += zip(names, times.tolist(), got.labels.tolist(), *got.values.T.tolist(), strict=True)
        problems, done = problems + got.problems, cut
    return events, problems


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("writer", WRITERS)
def test_live_rows_continue_the_file_exactly_however_they_are_cut_or_resumed(saved, shape, writer):
    frame = SHAPES[shape]()
    later = frame.time >= frame.time.min() + pd.Timedelta(minutes=45)
    expected = [
        (name, at, label, *values)
        for name, stream in Stream.split(saved(frame.to_csv(index=False))).items()
        for values, label, at in zip(
            stream.block.values, stream.block.labels, stream.block.times, strict=True
        )
        if at >= frame.time[later].min().timestamp()
    ]
    data = WRITERS[writer](frame[later]).encode()
    cuts = sorted(random.Random(0).sample(range(1, len(data)), 25))
    for pieces, resume in (((), False), (cuts, False), (cuts, True)):
        reader = reader_after(saved(frame[~later].to_csv(index=False)))
        events, problems = fed(reader, data, pieces, resume)
        assert (sorted(events), problems, reader.layout.counters) == (expected, [], ("mem",))


def test_a_pivoted_event_comes_with_its_last_metric_and_a_new_host_joins():
    reader = reader_after(long(hosts()))
    row = {"time": "2024-03-15 00:00:00", "host": "new", "metric": "cpu", "value": np.float32(1.5)}
    assert not len(reader.feed_records([row]).values)
    got = reader.feed_records([row | {"metric": "mem", "value": 7}, row | {"metric": "disk"}])
    assert (got.values.tolist(), reader.series[got.series[0]]) == ([[1.5, 7]], "new")
    assert "'disk', not a metric that was evaluated" in got.problems[0]


def test_every_bad_row_is_reported_masked_and_skipped(monkeypatch):
    monkeypatch.setattr(live, "MAX_ROW_BYTES", 100)
    rows = [
        b"T,1,2",
        b"T,ana@example.org,2",
        b"T,x,2",
        b"soon,1,2",
        b"T,1",
        b'T,"1,2',
        b"T,\xff,2",
        b"9" * 500,
        b"{",
    ]
    data = b"\n".join([*rows, b"", b"T,3,4\n"]).replace(b"T", b"2024-03-15 00:00")
    for cuts in ((), range(7, len(data), 7)):
        events, problems = fed(reader_after(one_host()), data, cuts)
        assert [event[3:] for event in events] == [(1, 2), (3, 4)]
        assert [problem.split(":")[0] for problem in problems] == [
            f"The input, line {n}" for n in range(2, 10)
        ]
        assert "example.org" not in problems[0]


def test_decimal_commas_units_and_midnight_carry_over(saved):
    reader = reader_after(saved("time;temp\n23:00;1,5 °C\n23:30;2,5 °C\n"))
    events, problems = fed(reader, "00:00;3,5 °C\n00:30;40,5 °F\n".encode())
    assert events == [("", 86400, -1, 3.5)]
    assert "not a number in '°C'" in problems[0]


def test_a_header_without_a_needed_column_stops_the_reader():
    with pytest.raises(InputError, match="line 1: the header lacks 'mem'"):
        reader_after(one_host()).feed(b"time,cpu,label\n")


def test_a_stream_of_arrays_is_continued_by_its_names():
    reader = LiveReader(Stream.from_arrays([[1, 2]], names=["a", "b"], times=[0]).reading)
    assert fed(reader, b"b,a,time\n4,3,60\n5,,1970-01-01T00:02:00Z\n")[0] == [
        ("", 60, -1, 3, 4),
        ("", 120, -1, 3, 5),
    ]


@pytest.mark.parametrize("shape", SHAPES)
def test_damaged_lines_never_raise_and_never_depend_on_the_cuts(shape):
    rng, frame = random.Random(1), SHAPES[shape]()
    reading = reader_after(frame).reading()
    clean = (WRITERS["no header"](frame[:15]) + WRITERS["json"](frame[15:25])).encode()
    for _ in range(25):
        data = bytearray(clean)
        for at in rng.sample(range(len(data)), 20):
            data[at : at + 1] = rng.choice(
                [b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"e999", b"%", b"{", b"[", b"9"]
            )
        events, problems = fed(LiveReader(reading), bytes(data))
        assert np.isfinite([event[3:] for event in events]).all()
        assert fed(LiveReader(reading), bytes(data), sorted(rng.sample(range(1, len(data)), 4))) == (
            events,
            problems,
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_a_damaged_reading_is_refused_or_harmless(shape):
    frame = SHAPES[shape]()
    reading, data = json.dumps(reader_after(frame).reading()), WRITERS["no header"](frame[:6]).encode()
    refused = 0
    for part, junk in itertools.product(
        ("layout", "progress", "series"), (None, -1, "x", [], ["cpu"], {"cpu": []})
    ):
        for key in json.loads(reading)[part]:
            damaged = json.loads(reading)
            damaged[part][key] = junk
            try:
                assert np.isfinite(LiveReader(damaged).feed(data, final=True).values).all()
            except InputError:
                refused += 1
    assert refused > 100


def test_a_live_date_is_read_only_in_an_order_that_the_export_or_the_user_gave(saved):
    rows, line = one_host(), b"03/04/2031 10:00,1,2\n"
    events, problems = fed(reader_after(saved(rows.to_csv(index=False))), line)
    assert events == []
    assert "03/04/2031" in problems[0] and "--dates month-first" in problems[0]

    march = pd.Timestamp("2031-03-04 10:00").timestamp()
    named = reader_after(saved(rows.to_csv(index=False)), dates="month-first")
    american = rows.assign(time=rows.time - rows.time[0] + pd.Timestamp("2031-01-20"))
    shown = reader_after(saved(american.to_csv(index=False, date_format="%m/%d/%Y %H:%M")))
    for reader in (named, shown):
        assert fed(reader, line) == ([("", march, -1, 1, 2)], [])
