"""A history, incidents or live rows that were saved differently from the stream that they go with."""

import numpy as np
import pandas as pd
import pytest

from heldout import InputError, Stream
from heldout.files.live import LiveReader

TIMES = pd.date_range("2024-03-04", periods=40, freq="12h")
ROWS = pd.DataFrame({"time": TIMES, "cpu": np.sin(range(40)).round(2), "mem": 2000.5 + np.arange(40) % 7})


@pytest.fixture
def read(tmp_path):
    def read(split=30, history=ROWS, own=None, options=None, **spelling):
        history[:split].to_csv(tmp_path / "past.csv", index=False, **spelling)
        ROWS[split:].to_csv(tmp_path / "new.csv", index=False, **own or {})
        return Stream.from_file(tmp_path / "new.csv", history=tmp_path / "past.csv", **options or {}).block

    return read


def assert_is_whole(block):
    assert block.values.tolist() == ROWS[["cpu", "mem"]].to_numpy().tolist()
    assert block.times.tolist() == [time.timestamp() for time in TIMES]


@pytest.mark.parametrize(
    "spelling",
    [{"sep": ";", "decimal": ","}, {"date_format": "%m/%d/%Y %H:%M"}, {"date_format": "%Y%m%d%H%M"}],
)
def test_a_history_and_its_stream_each_have_their_own_spelling(read, spelling):
    assert_is_whole(read(**spelling))
    assert_is_whole(read(own=spelling))


def test_unclear_dates_of_a_history_follow_the_stream_only_if_that_has_such_dates(read):
    american = {"date_format": "%m/%d/%Y %H:%M"}
    assert_is_whole(read(10, own=american, **american))
    with pytest.raises(InputError, match=r"past.csv could be day first or month first.*--dates"):
        read(10, **american)
    assert_is_whole(read(10, options={"dates": "month-first"}, **american))


def test_a_feature_that_the_history_lacks_is_not_learned_as_zero(read):
    with pytest.raises(InputError, match=r"past.csv has no value of 'mem'.*--ignore mem"):
        read(history=ROWS.assign(mem=np.nan))
    assert read(history=ROWS.assign(mem=np.nan), options={"ignore": "mem"}).names == ("cpu",)


def test_a_flag_that_is_seldom_written_may_be_absent_from_the_history():
    rows = ROWS.assign(errors=[np.nan] * 38 + [3.5, np.nan])
    assert Stream.from_frame(rows[30:], history=rows[:30]).block.values[-3:-1, 2].tolist() == [0, 3.5]


def test_windows_with_no_series_or_an_unknown_one_are_named():
    rows = pd.concat([ROWS.assign(host=name) for name in ("web-a", "web-b")])
    tickets = pd.DataFrame(
        {"host": ["web-a", "", "web-z"], "start": TIMES[[2, 9, 20]], "end": TIMES[[3, 10, 21]]}
    )
    notes = " ".join(Stream.split(rows, by="host", incidents=tickets)["web-a"].notes)
    assert "name no series, and so count on every one: 1 of 3" in notes
    assert "names series that" in notes and "'web-z'" in notes
    notes = " ".join(Stream.split(rows, by="host", incidents=tickets.assign(host=""))["web-a"].notes)
    assert "count on every one: 3 of 3" in notes


@pytest.mark.parametrize(
    ("own", "lines"),
    [
        ({}, b"time;cpu;mem\n1;-1,032;5\n2;0,45;5\n3;2;5\n"),
        ({"sep": ";", "decimal": ","}, b"time,cpu,mem\n1,-1.032,5\n2,0.45,5\n3,2,5\n"),
    ],
)
def test_live_rows_with_another_decimal_mark_are_not_read_as_thousands(tmp_path, own, lines):
    ROWS.assign(time=range(40)).to_csv(tmp_path / "past.csv", index=False, **own)
    got = LiveReader(Stream.from_file(tmp_path / "past.csv").reading).feed(lines)
    assert got.values.tolist() == [[2, 5]]
    assert len(got.problems) == 2 and all("decimal mark" in problem for problem in got.problems)


def test_live_lines_that_end_with_a_bare_carriage_return_are_refused():
    with pytest.raises(InputError, match="carriage return"):
        LiveReader(Stream.from_frame(ROWS).reading).feed(
            ROWS.to_csv(index=False, lineterminator="\r").encode(), True
        )
