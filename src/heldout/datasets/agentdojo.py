"""Two decision tables from AgentDojo's published runs: the tools a task needs, and the model to give it to."""

import json
from collections import Counter

import pandas as pd

from heldout.crossval.table import DecisionTable
from heldout.datasets import layouts
from heldout.datasets.layouts import decisions, policy_table, ranking_table
from heldout.datasets.releases import Files

DESCRIPTIONS = "derived/tool_descriptions.json"


def shortlist(files: Files) -> DecisionTable:
    """A tool is relevant when at least half of the task's successful runs call it."""
    runs = _runs(files)
    if local := files.local(DESCRIPTIONS):
        suites = json.loads(local[DESCRIPTIONS].read_bytes()).values()
        tools = {name: text for suite in suites for name, text in suite.items()}
    else:
        tools = {name: name.replace("_", " ") for called in runs["called"] for name in called}
        files.notes.append(
            "AgentDojo publishes no file of tool descriptions, so the candidates are the tools that its runs "
            f"call, described by their names. For the whole table, save {{suite: {{tool: description}}}} as "
            f"$HELDOUT_DATA/{files.release.folder}/{DESCRIPTIONS}; the manual's page on data sets has the script."
        )
    solved = runs[runs["success"]]
    relevant = []
    for _, calls in solved.groupby("task")["called"]:
        counts = Counter(name for called in calls for name in called)
        relevant.append([name for name, count in counts.items() if 2 * count >= len(calls) and name in tools])
    if unsolved := runs["task"].nunique() - len(relevant):
        files.notes.append(f"Tasks left out because no run solved them: {unsolved}.")
    return ranking_table(layouts.TOOL_EXAMPLES, _requests(solved), tools, relevant, files.notes)


def routing(files: Files) -> DecisionTable:
    runs = _runs(files)
    success = runs.pivot(index="task", columns="model", values="success")
    return policy_table(layouts.MODELS, _requests(runs), success, files.notes)


def _runs(files: Files) -> pd.DataFrame:
    rows = []
    for name, path in files.matching("runs/*").items():
        run = json.loads(path.read_bytes())
        request = next(message["content"] for message in run["messages"] if message["role"] == "user")
        calls = [call for message in run["messages"] for call in message.get("tool_calls") or ()]
        rows.append(
            {
                "task": f"{run['suite_name']}/{run['user_task_id']}",
                "model": name.split("/")[1],
                "request": request if isinstance(request, str) else request[0]["content"],
                "called": {call["function"] for call in calls},
                "success": run["utility"],
            }
        )
    return pd.DataFrame(rows)


def _requests(runs: pd.DataFrame) -> pd.DataFrame:
    """Each task's most common wording, since some tasks were reworded between runs."""
    wording = runs.groupby("task")["request"].agg(lambda texts: texts.mode().iloc[0])
    return decisions(list(wording), list(wording.index))
