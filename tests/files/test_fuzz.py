"""Damaged files give finite events, a table or an InputError, and never another exception."""

import contextlib
import io
import json
import random
import zipfile

import numpy as np
import pytest

from heldout import InputError, Stream, read_table
from tests.files.test_telemetry import START, hosts, long

ROUNDS = 10
PIECES = [
    '"',
    ",",
    ";",
    "\n",
    "",
    "-",
    "9" * 30,
    "e999",
    "%",
    " ms",
    "{",
    "}",
    "[",
    "]",
    "null",
    ":",
    "/",
    "\0",
    " CET",
]


def telemetry():
    frame = hosts(6, "ab")
    return frame.assign(sent_total=frame.groupby("host").mem.cumsum())


def streams(path, **options):
    for stream in Stream.split(path, **options).values():
        assert np.isfinite(stream.block.values).all()
        json.dumps(stream.reading, allow_nan=False)


def reply():
    values = [[START + 60 * step, str(step % 3)] for step in range(4)]
    result = [{"metric": {"__name__": "up", "instance": host}, "values": values} for host in "ab"]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def incidents(path, **options):
    streams(telemetry(), incidents=path, **options)


CASES = {
    "wide": (telemetry().to_csv(index=False), streams),
    "long": (long(hosts(4, "ab")).to_csv(index=False), streams),
    "words": (hosts(8, "a").to_csv(index=False, date_format="%d %b %Y %H:%M Europe/Paris"), streams),
    "two columns": (
        "date,time,v\n" + "".join(f"2024031{n // 2},{n}:30,{n % 3} ms\n" for n in range(8)),
        streams,
    ),
    "lines": (telemetry().to_json(orient="records", lines=True, date_format="iso"), streams),
    "pandas": (hosts(3, "a").to_json(date_format="iso"), streams),
    "influx": (
        "#group,false,false,false,false,true,true\n#datatype,string,long,dateTime:RFC3339,double,string,string\n"
        "#default,_result,,,,,\n,result,table,_time,_value,_field,_measurement\n"
        + "".join(f",,0,2024-03-14T09:0{n}:00Z,5{n}.5,temp,shed\n" for n in range(6)),
        streams,
    ),
    "cloudwatch": (
        "Id,m1\nStatusCode,Complete\nMessages,\nFull label,Depth\nLabel,Depth\n"
        + "".join(f"2024/03/14 09:0{n}:00,5{n}.5\n" for n in range(6)),
        streams,
    ),
    "graded": (
        "qid,docid,relevance,bm25\n" + "".join(f"q{n // 3},d{n % 3},{n % 3},{n * 7 % 5}\n" for n in range(9)),
        lambda path, **options: read_table(path, relevant=1, **options),
    ),
    "prometheus": (reply(), streams),
    "history": (
        telemetry().to_csv(index=False),
        lambda path, **options: streams(telemetry(), history=path, **options),
    ),
    "windows": ("host,start,end\na,2024-03-14 09:02,2024-03-14 09:03\nb,2024-03-14,\n", incidents),
    "nab": (json.dumps({"a": [["2024-03-14 09:02", "2024-03-14 09:03"]], "b": []}), incidents),
    "table": (
        "task,model,x,success,cost\n1,a,0.5,1,2.5\n1,b,0.25,0,1\n2,a,1.5,0,2\n2,b,3,1,1.5\n",
        read_table,
    ),
    "lists": (
        'text,label\nsend it back,"[""a"", ""b""]"\nwhere is it,"[\'b\']"\nthanks a lot,[]\n',
        read_table,
    ),
    "arms": (
        "prompt,a,b\nsum it,0.5,1\nsay it,0,1\n",
        lambda path, **options: read_table(path, kind="policy", **options),
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_damaged_files(saved, case):
    (clean, read), rng = CASES[case], random.Random(case)
    read(saved(clean))
    for _ in range(ROUNDS):
        text = clean
        for _ in range(rng.choice([1, 1, 2, 5])):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 1, 4, 30]) :]
        print(repr(text))
        with contextlib.suppress(InputError):
            read(saved(text), skip_bad_rows=rng.random() < 0.5)


def test_damaged_zip_files(saved):
    with zipfile.ZipFile(clean := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("events.csv"), "a,b\n1,2\n3,5\n4,4\n", zipfile.ZIP_DEFLATED)
    streams(saved(clean.getvalue(), "events.csv.zip"))
    rng = random.Random(0)
    for _ in range(6 * ROUNDS):
        data = bytearray(clean.getvalue())
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        with contextlib.suppress(InputError):
            streams(saved(data if rng.random() < 0.9 else data[: rng.randrange(len(data))], "events.csv.zip"))
