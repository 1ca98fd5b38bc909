"""A head meets live messages as `redact` left the logs."""

import json
import pickle
import re
from pathlib import Path

import pytest

from heldout import InputError, ToolFilter, load, onboard, read_logs
from heldout.agents.serving.served_head import ServedHead
from tests.discovery import shop


def hide(record):
    return json.loads(re.sub(r"\+\d{8,}", "[phone]", json.dumps(record)))


def chat(number):
    """Only a phone number tells that the agent will escalate."""
    record = shop.chat(number, last="escalate" if number % 2 else "refund")
    record["messages"][0]["content"] = "Please help me" + f" on +49{number**3 + 10**8}" * (number % 2)
    return record


RECORDS = list(map(chat, range(16)))
LIVE = chat(501)["messages"][:3]
CLEAN = hide(LIVE)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("redacted") / "head.json"
    return onboard(RECORDS, redact=hide, n_splits=2, embed=False, out=path), path


def test_live_messages_are_redacted_like_the_logs(trained):
    head, path = trained
    expected = head.decide(CLEAN, shop.TOOLS)
    assert head.decide(LIVE, shop.TOOLS) == expected == load(path, redact=hide).decide(LIVE, shop.TOOLS)
    as_given = load(path, redact=False)
    assert as_given.decide(CLEAN, shop.TOOLS) == expected != as_given.decide(LIVE, shop.TOOLS)
    assert ServedHead(path, {}, False, hide).current.head.decide(LIVE, shop.TOOLS) == expected
    assert "+49" in LIVE[0]["content"]


def test_the_filter_redacts_and_returns_the_tools_as_they_were(trained):
    seen = []
    tool_filter = ToolFilter(trained[1], k=1, redact=lambda record: seen.append(record) or hide(record))
    sent = tool_filter(LIVE, shop.TOOLS)
    assert sent == ToolFilter(trained[0], k=1)(CLEAN, shop.TOOLS) and len(sent) < len(shop.TOOLS)
    assert seen[0]["messages"][0] == LIVE[0] and tool_filter.status().failures == 0


def test_a_saved_head_does_not_answer_without_it(trained):
    path = trained[1]
    assert "redact=" in str(load(path).report)
    for use in (
        lambda: load(path).decide(LIVE),
        lambda: ToolFilter(path),
        lambda: ServedHead(path, {}, False),
    ):
        with pytest.raises(InputError, match=r"redact=.*--redact"):
            use()


def test_runs_taken_out_of_redacted_logs_still_need_it():
    with pytest.raises(InputError, match="redact="):
        onboard(read_logs(RECORDS, redact=hide)[:12], n_splits=2, embed=False).decide(LIVE)


def of_own_format(record):
    assert "+49" not in json.dumps(record["turns"])
    return {"messages": record["turns"]}


def hide_turns(record):
    return record | {"turns": hide(record.get("turns", []))}


def drop_user(record):
    del record["user"]
    return record


@pytest.mark.parametrize(
    ("key", "adapter", "redact", "needed", "works_live"),
    [
        ("messages", "auto", hide, True, True),
        ("messages", "auto", drop_user, False, False),
        ("messages", "auto", lambda record: hide(drop_user(record)), True, False),
        ("turns", of_own_format, hide, True, True),
        ("turns", of_own_format, hide_turns, True, False),
    ],
)
def test_it_is_used_live_only_where_it_is_needed_and_does_the_same(key, adapter, redact, needed, works_live):
    records = [{key: record["messages"], "user": "ana"} for record in RECORDS]
    logs = read_logs(records, adapter, redact=redact)
    assert (logs[0].source.endswith("(redacted)"), logs.redact is redact) == (needed, works_live)
    assert pickle.loads(pickle.dumps(logs)) == logs


def test_a_head_of_version_4_asks_for_it_and_one_of_version_3_does_not():
    fixtures = Path(__file__).parents[1] / "fixtures"
    assert load(fixtures / "head-v3.json").decide("Hello").candidates
    assert load(fixtures / "head-v4.json", redact=False).decide("Hello", k=1).candidates == ["look_up"]
    with pytest.raises(InputError, match="redact="):
        load(fixtures / "head-v4.json").decide("Hello")
