import json
from pathlib import Path

import pytest

import heldout
from tests.cli.checks import assert_one_error, values
from tests.discovery import shop


def test_agent_scans_then_judges_and_calls_no_llm_unasked(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setattr(
        "heldout.agents.discovery.llm_choice.auto_llm", lambda *_, **__: pytest.fail("an LLM was set up")
    )
    assert run("datasets generated/agent-logs --save logs.jsonl").status == 0
    assert json.loads(run("agent logs.jsonl --scan --json").out)["runs"] == 160
    done = run(
        "agent logs.jsonl --decision ToolShortlist --price 2 8 --model mine:First --save my.head --json"
    )
    found = values(done)
    assert found["head", "p@r"] > 0.8 > found["mine:First", "p@r"]
    assert "input tokens for $" in done.out
    assert done.err.startswith("160 runs of 80 tasks")
    choice = heldout.load("my.head").decide([{"role": "user", "content": "where is my parcel"}])
    assert "track_parcel" in choice.candidates


def test_agent_resumes_from_a_checkpoint(run, folder):
    line = "agent generated/agent-logs --model mine:First --json"
    first = values(run(f"{line} --checkpoint saved --n-jobs 2"))
    pieces = {path: path.stat().st_mtime_ns for path in folder.glob("saved/**/job-*")}
    assert values(run(f"{line} --checkpoint saved")) == first == values(run(line))
    assert len(pieces) >= 10
    assert pieces == {path: path.stat().st_mtime_ns for path in folder.glob("saved/**/job-*")}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("agent generated/agent-logs --dry-run", "need --llm"),
        ("agent generated/agent-logs --cache-price 3 1", "multiples of the input price"),
        ("serve head.json --host 0.0.0.0", "HELDOUT_TOKEN"),
        ("agent generated/agent-logs --decision Nothing", "NextToolCall"),
    ],
)
def test_an_error_is_one_message(run, line, message):
    assert_one_error(run(line + " --json" * line.startswith("agent")), message)


def test_logs_that_were_not_read_whole_fail_the_floor(run, folder):
    lines = [json.dumps(record) for record in shop.chats(10)]
    line = "agent logs.jsonl --n-splits 2 --fail-under p@r=0.01 --save head.json"
    Path("logs.jsonl").write_text("\n".join(lines))
    assert run(line).status == 0
    in_use = Path("head.json").read_bytes()
    Path("logs.jsonl").write_text("\n".join([*lines, *(own[:-9] for own in lines[:4])]))
    done = run(line)
    assert done.status == 1 and "unread-log-parts" in done.out
    assert Path("head.json").read_bytes() == in_use
