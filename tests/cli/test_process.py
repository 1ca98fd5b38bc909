"""What only a real process shows: signals, file descriptors, pipes and limits."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

CV = "cv table.csv --model mine:ByHint --seeds 0,1 --json"


def process(line, *, before="", input=None, **environment):
    command = [sys.executable, "-c", f"{before}\nfrom heldout.cli import main; main()", *line.split()]
    return subprocess.run(
        command, input=input, capture_output=True, text=True, env={**os.environ, **environment}
    )


def figures(text):
    document = json.loads(text)
    return document["verdict"], document["summary"]


def test_a_killed_cv_resumes_to_the_same_result(run, folder, monkeypatch):
    killed = process(f"{CV} --checkpoint saved", DIE_AT="7", DIE_BY="SIGKILL")
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, "")
    assert "environment variable DIE_AT" in run(f"{CV} --checkpoint saved").err
    monkeypatch.setenv("DIE_AT", "7")  # the count is past it
    resumed = run(f"{CV} --checkpoint saved --scores resumed.csv")
    # Of 13 fits, five were kept. The sixth is stored with its refit, in which the run died.
    assert len((folder / "calls").read_text()) == 7 + (13 - 5)
    assert figures(resumed.out) == figures(run(f"{CV} --scores whole.csv").out)
    assert (folder / "resumed.csv").read_bytes() == (folder / "whole.csv").read_bytes()
    pd.read_csv("table.csv").assign(hint=0.5).to_csv("table.csv", index=False)
    assert "belongs to another run" in run(f"{CV} --checkpoint saved").err


def test_a_killed_stream_resumes_to_the_same_result(run, folder):
    pd.concat([pd.read_csv("events.csv")] * 4).to_json("events.jsonl", orient="records", lines=True)
    line = "stream events.jsonl --detector half_space_trees --detector mine:Size --json"
    save_often = "from heldout.prequential import passes; passes.SAVE_EVERY_SECONDS = 0"
    killed = process(f"{line} --checkpoint saved", before=save_often, DIE_AT="5", DIE_BY="SIGKILL")
    assert killed.returncode == -signal.SIGKILL
    assert list(folder.glob("saved/*part*"))  # the trees had got through the first block of two
    assert figures(run(f"{line} --checkpoint saved").out) == figures(run(line).out)
    assert "belongs to another run" in run(f"{line} --checkpoint saved --warmup 300").err


@pytest.mark.parametrize("by", ["SIGINT", "SIGTERM"])
def test_an_interrupt_leaves_nothing_behind(folder, by):
    (folder / "temporary").mkdir()
    line = "stream - --detector mine:Size --summary out.csv"
    events = (folder / "events.csv").read_text()
    allow = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # background jobs ignore it
    )
    done = process(line, before=allow, input=events, DIE_AT="2", DIE_BY=by, TMPDIR=str(folder / "temporary"))
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "Interrupted.")
    assert not [*folder.glob("out.csv"), *folder.glob(".*"), *folder.glob("temporary/*")]


def test_a_full_disk_keeps_the_earlier_file(folder):
    (folder / "out.csv").write_text("earlier")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    done = process(f"{CV} --scores out.csv", before=limit, PYTHONDONTWRITEBYTECODE="1")
    assert (done.returncode, done.stderr) == (2, "Error: out.csv: File too large.\n")
    assert (folder / "out.csv").read_text() == "earlier"
    assert not list(folder.glob(".*"))


def test_only_json_reaches_standard_output_and_workers_change_nothing(run):
    line = "cv table.csv --model mine:Noisy --model mine:ByHint --seeds 0 --json"
    serial, parallel = process(line), process(f"{line} --n-jobs 2")
    assert figures(serial.stdout) == figures(parallel.stdout)
    assert all(text in done.stderr for text in ("from Python", "from C") for done in (serial, parallel))


def test_help_loads_no_numerical_library():
    probe = (
        "import atexit, sys; atexit.register(lambda: print({'numpy', 'pyarrow', 'rich'} & set(sys.modules)))"
    )
    done = process("stream --help", before=probe)
    assert (done.returncode, done.stderr) == (0, "set()\n")
    assert "--detector" in done.stdout


def test_a_closed_pipe_changes_neither_the_files_nor_the_status(folder):
    command = [
        sys.executable,
        "-m",
        "heldout",
        *f"{CV} --summary out.csv --known hint --fail-under mrr=0.1".split(),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        running.stdout.close()
    assert (running.returncode, (folder / "out.csv").exists()) == (0, True)
