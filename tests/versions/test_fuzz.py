"""Damaged results of versions give a comparison that prints, or an InputError, and never another exception."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from heldout import InputError, compare_runs
from tests.damage import with_damage
from tests.files.test_fuzz import PIECES as FILE_PIECES

FIXTURES = Path(__file__).parent / "fixtures"
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 20))
PIECES = [*FILE_PIECES, "9" * 400, "e308", "e-320", "$", "inf", "nan", "total", "pass"]
ROWS = [
    {"suite": "ab"[n % 2], "task": n // 2, "trial": 1, "version": name, "score": n % 3 / 2, "cost": 0.5 + n}
    for name in ("old", "new")
    for n in range(6)
]


def damaged_lines(records, rng):
    return "\n".join(map(json.dumps, with_damage(json.loads(json.dumps(records)), rng, rng.randint(1, 3))))


def promptfoo(folder, rng):
    results = json.loads((FIXTURES / "promptfoo.json").read_text())["results"]["results"]
    read = (
        "testIdx",
        "promptIdx",
        "success",
        "score",
        "namedScores",
        "provider",
        "prompt",
        "testCase",
        "cost",
    )
    (folder / "out.jsonl").write_text(damaged_lines([{key: r[key] for key in read} for r in results], rng))
    return folder / "out.jsonl"


def lm_eval(folder, rng):
    shutil.copytree(FIXTURES / "lm-eval", folder, dirs_exist_ok=True)
    path = rng.choice(sorted(folder.rglob("samples_*")))
    records = [json.loads(line) | {"arguments": {}, "resps": []} for line in path.read_text().splitlines()]
    path.write_text(damaged_lines(records, rng))
    return {"old": FIXTURES / "lm-eval", "new": folder}


def json_rows(folder, rng):
    (folder / "rows.jsonl").write_text(damaged_lines(ROWS, rng))
    return folder / "rows.jsonl"


def csv(folder, rng):
    text = "".join(",".join(map(str, row)) + "\n" for row in [ROWS[0], *(row.values() for row in ROWS)])
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 3, 30]) :]
    (folder / "rows.csv").write_text(text)
    return folder / "rows.csv"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("damaged", [promptfoo, lm_eval, json_rows, csv])
def test_damaged_results(damaged, tmp_path):
    compared = 0
    for seed in range(ROUNDS):
        print(seed)
        try:
            result = compare_runs(damaged(tmp_path, random.Random(seed)))
        except InputError:
            continue
        assert result.to_json() and result.summary()["value"].notna().all()
        compared += 1
    assert 0 < compared < ROUNDS
