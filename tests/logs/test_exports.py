"""Logs whose runs lie in several records or files, as tools really export them."""

import json

import pytest

from heldout import read_logs, to_steps, to_tools
from heldout.base.errors import InputError
from tests.logs import samples as s


def test_a_response_is_given_to_no_request_that_may_not_be_its_own():
    first, second = s.chat_exchanges("The first request, about a lamp.")[0], s.chat_exchanges()[0]
    logs = read_logs([first["request"], second["request"], first["response"], second["response"]])
    assert [run.tool_calls for run in logs] == [[], []]
    assert ["several requests" in item.reason for item in logs.skipped] == [True, True]
    twice = read_logs(s.batch() * 2)
    assert sum("several requests" in item.reason for item in twice.skipped) == 6
    with pytest.raises(InputError, match="its request is not in the logs"):
        read_logs([first["response"]])


def test_the_status_of_a_call_is_not_the_outcome_of_its_task():
    def litellm(request, response):
        options = {"tools": request["tools"]}
        return {"messages": request["messages"], "response": response, "model_parameters": options}

    (run,) = read_logs(
        [{**litellm(**r), "status": "success", "response_cost": 0.25} for r in s.chat_exchanges()]
    )
    assert (run.success, len(run.tools), run.cost_usd) == (None, 3, 0.75)


def test_the_lines_of_one_answer_in_a_transcript_are_one_turn():
    user, first, shipped, second, done, _ = s.anthropic()
    blocks = [*first["content"], second["content"][1]]
    parts = [{"id": "m", "role": "assistant", "content": [b], "usage": {"input_tokens": 9}} for b in blocks]
    lines = [{"sessionId": "s", "message": message} for message in (user, *parts, shipped, done)]
    lines.insert(2, {"sessionId": "s", "agentId": "inner", "message": {"role": "user", "content": "Search."}})
    run, inner = read_logs([lines])
    assert [len(step.calls) or step.name for step in run.steps] == [None, 2, "find_order", "refund"]
    assert run.steps[1].input_tokens == 9 and len(inner.steps) == 1


def test_a_state_that_the_next_record_continues_counts_once(tmp_path):
    records = [{"messages": s.chat()[:size]} for size in (2, 6, 6)]
    logs = read_logs(s.write_lines(tmp_path / "a.jsonl", records))
    assert [len(run.steps) for run in logs] == [6, 6] and "continues them: 1" in " ".join(logs.notes)
    records[0]["success"] = False
    assert len(read_logs(s.write_lines(tmp_path / "a.jsonl", records))) == 3


def test_the_updates_of_a_graph_are_one_run():
    updates = [{"agent" if m["type"] == "ai" else "tools": {"messages": [m]}} for m in s.langchain()[1:]]
    (run,) = read_logs(updates)
    assert run.tool_calls == ["find_order", "refund"] and not run.tools


def test_langchain_keeps_its_own_calls_beside_those_of_the_provider():
    messages = s.langchain()
    messages[1]["content"] = [
        {"type": "server_tool_use", "id": "w", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "w", "content": []},
    ]
    messages[3]["content"] = [
        {"type": "tool_use", "id": "call_b2", "name": "refund", "input": {}}
    ]  # streamed
    calls = [(call.name, call.arguments) for step in to_steps(messages) for call in step.calls]
    assert calls == [("web_search", {}), ("find_order", {"order": 1042}), ("refund", {"cents": 900})]
    assert not to_tools([{"type": "mcp_toolset", "mcp_server_name": "shop"}])


@pytest.mark.parametrize(
    ("score", "success"), [({"value": 0}, False), ({"value": 0, "string_value": "pass"}, True)]
)
def test_langfuse_tables_are_joined(score, success):
    trace = {"id": "t", "bookmarked": False, "public": False, "metadata": {"task_id": 7}}
    (run,) = read_logs(
        [{"trace_id": "t", "name": "success", "data_type": "X", **score}, trace, *s.langfuse_rows()]
    )
    assert (run.task_id, run.success, run.tool_calls) == ("7", success, ["find_order", "refund"])


def test_tau2_results_saved_as_folders_keep_their_domains_and_tickets(tmp_path):
    for domain in ("airline", "telecom"):
        results = s.tau2()
        results["info"]["environment_info"]["domain_name"] = results["tasks"][0]["ticket"] = domain
        (run,) = results.pop("simulations")
        run["messages"] = [message for message in run["messages"] if message["role"] != "user"]
        (tmp_path / domain / "simulations").mkdir(parents=True)
        (tmp_path / domain / "results.json").write_text(json.dumps(results))
        (tmp_path / domain / "simulations" / "a.json").write_text(json.dumps(run))
    assert [(run.group, run.steps[0].text, len(run.tools)) for run in read_logs(tmp_path)] == [
        ("airline/ANSWER", "airline", 3),
        ("telecom/ANSWER", "telecom", 3),
    ]


def test_the_results_of_a_users_own_calls_are_left_out_without_a_requestor():
    messages = s.chat()
    own = [
        {"role": "user", "tool_calls": [{"name": "check_phone"}]},
        {"role": "tool", "content": "No signal"},
    ]
    assert to_steps([*messages[:3], *own, *messages[3:]]) == to_steps(messages)
