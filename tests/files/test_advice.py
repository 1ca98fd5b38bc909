"""Wherever an error or a note names an option, following it works, and the command has that flag."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main

import heldout
from heldout import InputError, Stream, read_table
from heldout.cli.app import app
from tests.files.test_telemetry import hosts, long, one_host


def csv(frame):
    return frame.to_csv(index=False)


AMBIGUOUS = "date,metric,value\n01/02/2024,a,1\n01/02/2024,b,5\n01/03/2024,a,2\n01/03/2024,b,4\n"
DISKS = pd.concat([hosts().assign(device=name) for name in ("sda", "sdb")])
SCATTERED = pd.DataFrame(
    {"time": range(3000), "metric": [f"m{n // 2}" for n in range(3000)], "value": np.sin(range(3000))}
)
SLATES = "1,a,1\n1,b,0\n2,a,0\n2,b,1\n"

# A file, the option that its message names, and the value that a user would choose if the message gives none.
STREAMS = [
    ("a,b\n1,2\nx,3\n4,5\n", "skip_bad_rows", None),
    ("a;b\n1,234;5\n", "decimal", None),
    ("a,b\n1,café\n".encode("cp1252"), "encoding", None),
    ("a:b\n1:x\n2:y\n", "separator", ":"),
    ("1,2\n3,5\n", "header", None),
    ("0,1,2\n5,7,6\n", "header", None),
    ("v,label\n3,ok\n5,bad\n4,ok\n", "anomaly", None),
    ("v,label\n3,ok\n5,bad\n4,ok\n", "normal", "ok"),
    ("v,anomaly,outlier\n3,0,0\n5,1,0\n", "label", "outlier"),
    ("v,w\n12%,1\n13,5\n14%,2\n", "ignore", None),
    ("date,v\n01/02/2024,1\n01/03/2024,5\n", "dates", None),
    (AMBIGUOUS, "dates", None),
    (
        ("time,v\n2025-10-20 13:00+02:00,1\n", {"incidents": [("2025-10-20 12:00", "2025-10-20 14:00")]}),
        "time_zone",
        None,
    ),
    ("id,v\n7,1\n3,5\n", "features", ["id", "v"]),
    ("who,v\nann,1\nbo,5\n", "categorical", ["who"]),
    ("host,v\nann,1\nbo,5\n", "by", None),
    ((csv(hosts()), {"ignore": "host"}), "by", "host"),
    (csv(one_host().assign(sent_total=one_host().mem.cumsum())), "gauges", "sent_total"),
    (csv(SCATTERED), "by", None),
    (csv(one_host(200).assign(refund=lambda rows: rows.label)), "ignore", None),
    ((csv(DISKS), {"by": "host"}), "by", None),
    ((csv(DISKS), {"by": "host"}), "pivot", None),
    (
        (
            csv(long(one_host()).rename(columns={"time": "n"}).assign(n=np.tile(range(40), 2))),
            {"pivot": "metric"},
        ),
        "time",
        "n",
    ),
    (
        ("who,v\n" + "".join(f"u{n},{n % 7}\n" for n in range(30)), {"features": ["who", "v"]}),
        "categorical",
        None,
    ),
    (
        ("date,v\n01/02/2024,1\n01/03/2024,5\n", {"incidents": [("2024-02-01", "2024-02-02")]}),
        "dates",
        "day-first",
    ),
    (("date,v\n2024-02-01,1\n2024-02-05,5\n", {"incidents": [("01/02/2024", "02/02/2024")]}), "dates", None),
]
TABLES = [
    ("task,tool,good\n" + SLATES, "label", "good"),
    ("who,tool,label\n" + SLATES, "group", "who"),
    ("task,thing,label\n" + SLATES, "candidate", "thing"),
    ("task,thing,label\n" + SLATES, "kind", None),
    ("task,tool,model,label\n1,a,m,1\n1,b,m,0\n", "candidate", "tool"),
    ("task,round,tool,label\n1,1,a,1\n1,1,b,0\n1,2,a,0\n1,2,b,1\n", "decision", "round"),
    ("task,tool,x,label\n1,a,1.5,1\n1,b,l.5,0\n1,c,2,0\n", "categorical", ["x"]),
    ("task,tool,label\n1,a,1\n1,b,\n1,c,0\n", "skip_bad_rows", None),
    ("task,tool,label\n1,a,2\n1,b,0\n2,a,0\n2,b,2\n", "relevant", None),
    ("prompt,small,large\nsum it,1,0\nsay it,0,1\n", "kind", None),
    (("prompt,small,large,rare\nsum it,1,0,0\nsay it,0,1,1\n", {"kind": "policy"}), "ignore", ["rare"]),
    ("task,tool,run_id,label\n1,a,7,1\n1,b,8,0\n", "features", ["run_id"]),
]


def stream_notes(path, **options):
    streams = [each.in_memory() for each in Stream.split(path, **options).values()]
    return [*streams[0].notes, *map(str, streams[0].findings)]


@pytest.mark.parametrize(
    ("read", "content", "name", "value"),
    [(stream_notes, *case) for case in STREAMS]
    + [(lambda *a, **k: read_table(*a, **k).notes, *c) for c in TABLES],
    ids=[case[1] for case in STREAMS + TABLES],
)
def test_advice_works(saved, read, content, name, value):
    content, options = content if isinstance(content, tuple) else (content, {})
    path = saved(content)
    try:
        said = " ".join(read(path, **options))
    except InputError as error:
        said = str(error)
    advice = re.search(rf"\b{name}=(.*?) ?\(--(no-)?{name.replace('_', '-')}\b", said)
    assert advice, said
    read(path, **options | {name: ast.literal_eval(advice[1]) if value is None else value})


def test_no_advice_to_skip_rows_when_none_would_be_left(saved):
    with pytest.raises(InputError) as error:
        stream_notes(saved("time,v\nsoon,1\nlater,2\n"), time="time")
    assert "--skip" not in str(error.value)


def test_every_option_that_a_message_names_is_tried_here_and_is_a_flag():
    root = Path(heldout.__file__).parent
    sources = [
        *root.glob("files/**/*.py"),
        *(root / "crossval" / f"{n}.py" for n in ("reading", "roles", "reshaping")),
    ]
    named = {name for path in sources for name in re.findall(r"option\(['\"](\w+)", path.read_text("utf-8"))}
    assert named - {case[1] for case in STREAMS + TABLES} == {
        "sheet"
    }  # see test_two_sheets_of_data_need_a_choice
    commands = typer.main.get_command(app).commands
    for command, cases in (("stream", STREAMS), ("cv", TABLES)):
        flags = {flag for parameter in commands[command].params for flag in parameter.opts}
        assert {f"--{case[1].replace('_', '-')}" for case in cases} <= flags
