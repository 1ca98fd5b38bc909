"""``heldout watch`` prints the alerts that the evaluation counted, and loses none when it is stopped."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import heldout
from heldout.results.result import Result
from tests.monitor.test_monitor import started, telemetry

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and pipes")
FRAME = telemetry()
TEXT = FRAME[200:].to_csv(index=False)


@pytest.fixture
def expected(run):
    """The lines of one unbroken run. The file ``state`` is as before it."""
    Path("new.csv").write_text(TEXT)
    for name in ("state", "unbroken"):
        started(FRAME[:200]).save(name)
    lines = run("watch new.csv --state unbroken").out.splitlines()
    assert len(lines) > 30
    return lines


def unplaced(lines):
    """Positions start again in each input."""
    return [line.partition(",")[2] for line in lines]


def process(source, before=""):
    command = [sys.executable, "-c", f"{before}\nfrom heldout.cli import main; main()", "watch", source]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*command, "--state", "state"], text=True, **pipes)


def test_a_growing_file_is_read_on_from_where_it_was_left(run, expected):
    lines = []
    for size in (10, 20_003, 20_003, 50_001, len(TEXT), len(TEXT)):  # in the middle of lines
        Path("new.csv").write_text(TEXT[:size])
        lines += run("watch new.csv --state state").out.splitlines()
    assert lines == expected


def test_json_lines_in_a_second_file_go_on_from_the_first(run, expected):
    FRAME[200:1000].to_csv("first.csv", index=False)
    FRAME[1000:].to_json("second.jsonl", orient="records", lines=True)
    lines = [
        line
        for name in ("first.csv", "second.jsonl")
        for line in run(f"watch {name} --state state").out.splitlines()
    ]
    assert unplaced(lines) == unplaced(expected)


def test_a_bad_row_is_reported_and_skipped(run, expected):
    lines = TEXT.splitlines(keepends=True)
    Path("new.csv").write_text("".join([*lines[:99], "1700009000,a,\x1b[2J,1,0\n", *lines[99:]]))
    done = run("watch new.csv --state state")
    assert done.status == 0 and unplaced(done.out.splitlines()) == unplaced(expected)
    assert "new.csv, line 100" in done.err and "\x1b" not in done.err


@pytest.mark.parametrize(
    ("state", "message"), [("missing", "no monitor missing"), ("table.csv", "not a heldout.monitor")]
)
def test_a_wrong_state_is_named(run, state, message):
    done = run(f"watch events.csv --state {state}")
    assert done.status == 2 and message in done.err


@posix
def test_no_alert_is_lost_after_a_kill(run, expected):
    die_at_the_twentieth = """
import os, heldout.cli.watch as command, heldout.monitor.watching as watching
watching.READ_BYTES, watching.MIN_SAVE_SECONDS, watching.SAVING_SHARE = 4000, 0, 1e9
report, seen = command._report, []
def dying(alerts, problems):
    seen.extend(alerts)
    os.kill(os.getpid(), 9) if len(seen) >= 20 else report(alerts, problems)
command._report = dying
"""
    with process("new.csv", die_at_the_twentieth) as killed:
        first = killed.communicate()[0].splitlines()
    second = run("watch new.csv --state state").out.splitlines()
    assert killed.returncode == -signal.SIGKILL and len(second) < len(expected)
    assert list(dict.fromkeys(first + second)) == expected


@posix
def test_an_open_pipe_alerts_at_once_and_a_stop_saves_the_state(run, expected):
    position, rows = json.loads(expected[5])["position"], TEXT.splitlines(keepends=True)[1:]
    with process("-") as watcher:
        watcher.stdin.write("".join(rows[: position + 1]))  # without a header, as tail -f gives them
        watcher.stdin.flush()
        assert [watcher.stdout.readline().strip() for _ in range(6)] == expected[:6]
        assert "Another process is watching" in run("watch new.csv --state state").err
        with pytest.raises(heldout.InputError, match="Another process"):
            heldout.load("unbroken").save("state")
        watcher.terminate()
        assert watcher.wait(60) == 0
    Path("rest.csv").write_text("".join(rows[position + 1 :]))
    rest = run("watch rest.csv --state state").out.splitlines()
    assert unplaced(rest) == unplaced(expected[6:])


@posix
def test_alerts_that_nobody_read_are_printed_again(run, expected):
    with process("new.csv") as watcher:
        watcher.stdout.close()
        assert watcher.wait(60) != 0
    assert run("watch new.csv --state state").out.splitlines() == expected


def test_watch_prints_exactly_the_alerts_that_the_evaluation_counted(run):
    """With a counter, empty cells and a mistyped time, through the commands alone."""
    frame = FRAME.assign(bytes_total=(FRAME.cpu + 9).groupby(FRAME.host).cumsum().round(3))
    frame.loc[50::37, "cpu"], frame.loc[2001, "time"] = None, FRAME.time[2001] - 600
    frame[:600].assign(label=0).to_csv("past.csv", index=False)
    frame[600:].to_csv("later.csv", index=False)
    options = "--by host --detector z_score --budget 6 --per-day"
    assert run(f"stream past.csv {options} --save state").status == 0
    result = Result.from_json(run(f"stream later.csv --history past.csv {options} --json").out)
    printed = pd.DataFrame(map(json.loads, run("watch later.csv --state state").out.splitlines()))
    for stream in result.streams:
        counted = stream.detectors["z_score"].incidents
        rows = frame.iloc[600 + printed.position[printed.series == stream.name]]
        minutes = rows.time[rows.label == 1] // 60 - FRAME.time[0] // 60
        assert counted.false_alarms == (rows.label == 0).sum() > 2
        assert counted.delays == tuple(minutes.groupby(minutes // 150).min() % 150 - 146) != ()


def test_an_input_without_one_good_row_is_an_error(run, expected):
    before = Path("state").read_bytes()
    Path("new.csv").write_text("yesterday,a,1,2\n" * 50)
    done = run("watch new.csv --state state")
    assert done.status == 2 and "no row could be read" in done.err and "30 more" in done.err
    assert Path("state").read_bytes() == before


def test_a_file_that_is_newest_first_is_refused_and_leaves_the_state_alone(run, expected):
    FRAME[200:][::-1].to_csv("reversed.csv", index=False)
    done = run("watch reversed.csv --state state")
    assert (done.status, done.out) == (2, "") and "newest first" in done.err
    assert run("watch new.csv --state state").out.splitlines() == expected


def test_an_export_that_overlaps_the_last_repeats_no_alert(run, expected):
    FRAME[:1000].to_csv("first.csv", index=False)
    FRAME[700:].to_json("second.jsonl", orient="records", lines=True)
    first, second, again = (
        run(f"watch {name} --state state") for name in ("first.csv", "second.jsonl", "new.csv")
    )
    assert unplaced((first.out + second.out).splitlines()) == unplaced(expected)
    assert (again.status, again.out) == (0, "")
    for done, count in ((first, "200"), (second, "300"), (again, "2,800")):
        assert done.err == f"Skipped {count} events that the monitor had taken before.\n"


def test_a_last_line_without_a_newline_alerts_once(run, expected):
    end = json.loads(expected[5])["position"] + 2
    lines, unfinished = [], "\n".join(TEXT.splitlines()[:end])
    for text in (unfinished, unfinished, TEXT):
        Path("new.csv").write_text(text)
        lines += run("watch new.csv --state state").out.splitlines()
        assert len(lines) >= 6
    assert lines == expected
