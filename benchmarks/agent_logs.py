"""Logs for the benchmarks of agents: the public corpora split by task, and generated ones of any size."""

import json
import random

import heldout
from benchmarks.harness import DATA
from heldout import Step, Tool, ToolCall, Trajectory
from heldout.agents.discovery.prefix import seen_before, turn_steps

LOGS = DATA / "logs"
CORPORA = ("tau1_airline", "tau2_retail", "agentdojo", "livemcpbench")


def split(corpus, logs=LOGS, seed=0):
    """The runs of two thirds of the tasks, and those of the rest. AgentDojo is cut to every fourth run."""
    runs = heldout.read_logs(logs / corpus)[:: 4 if corpus == "agentdojo" else 1]
    tasks = sorted({run.group for run in runs})
    later = set(random.Random(seed).sample(tasks, len(tasks) // 3))
    return [run for run in runs if run.group not in later], [run for run in runs if run.group in later]


def turns(run):
    """What a live head sees at each turn of a run, the tools on offer, and the names that the agent then called."""
    for index in turn_steps(run.steps):
        called = [call.name for call in run.steps[index].calls]
        yield run.steps[: seen_before(run.steps, index)], run.offered(index), called


def airline_with_50_tools():
    """Its records, the 14 airline tools and 36 of LiveMCPBench as OpenAI defines them, and a head for those."""
    tools = json.loads((LOGS / "tau1_airline" / "derived" / "tools.json").read_text())
    for tool in heldout.read_logs(LOGS / "livemcpbench")[0].tools[: 50 - len(tools)]:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        tools.append({"type": "function", "function": function})
    path = LOGS / "tau1_airline" / "gpt-4o-airline.json"
    runs = [record["traj"] for record in json.loads(path.read_text())]
    prefixes = [
        run[:end] for run in runs for end, message in enumerate(run) if message["role"] == "assistant"
    ]
    return prefixes, tools, heldout.read_logs(path, tools=tools)


def generated(tasks, turns, n_tools, words=20):
    """Runs that walk through the first few tools."""
    chance = random.Random(0)
    tools = tuple(Tool(f"tool_{number}", f"Does job {number}.") for number in range(n_tools))
    runs = []
    for task in range(tasks):
        steps = [Step("user", " ".join(f"w{chance.randrange(5000)}" for _ in range(words)))]
        for turn in range(turns):
            name = tools[(turn + chance.randrange(2)) % n_tools].name
            steps.append(Step("assistant", calls=(ToolCall(name, {"id": f"X{chance.randrange(10**6):06}"}),)))
            text = " ".join(f"X{chance.randrange(10**6):06}" for _ in range(words))
            steps.append(Step("tool", text, name=name))
        runs.append(Trajectory(str(task), steps, True, tools))
    return runs


def large_catalog(n_runs=1000, n_tools=2000):
    """Runs of five calls and a reply. Each request names its tools' subjects, and most tools are rarely called."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(3000)]
    subjects = [chance.sample(words, 12) for _ in range(n_tools)]
    tools = tuple(
        Tool(f"{own[0]}_{own[1]}", " ".join(own), {"type": "object", "required": [f"{own[2]}_id"]})
        for own in subjects
    )
    runs = []
    for task in range(n_runs):
        needed = chance.choices(range(n_tools), [1 / (rank + 5) for rank in range(n_tools)], k=5)
        said = [word for number in needed for word in chance.sample(subjects[number], 3)] + chance.sample(
            words, 10
        )
        steps = [Step("user", " ".join(said))]
        for number in needed:
            call = ToolCall(
                tools[number].name, {f"{subjects[number][2]}_id": f"X{chance.randrange(10**6):06}"}
            )
            steps += [Step("assistant", calls=(call,)), Step("tool", " ".join(chance.sample(words, 30)))]
        runs.append(Trajectory(str(task), [*steps, Step("assistant", "Done.")], True, tools))
    return runs


def noisy_agent(seed, n_tools, named):
    """``draw(tasks, repeats)`` gives runs of one agent. A share `named` of the tools needed show in the request."""
    chance = random.Random(seed)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(400)]
    subjects = [chance.sample(words, 6) for _ in range(n_tools)]
    tools = tuple(Tool(f"{own[0]}_{own[1]}", " ".join(own)) for own in subjects)
    weights = [1 / (rank + 2) for rank in range(n_tools)]

    def draw(tasks, repeats):
        runs = []
        for task in range(tasks):
            needed = chance.choices(range(n_tools), weights, k=chance.randint(1, 3))
            said = [word for n in needed if chance.random() < named for word in chance.sample(subjects[n], 2)]
            request = " ".join(said + chance.sample(words, 6))
            for _ in range(repeats):
                steps = [Step("user", request)]
                for number in needed:
                    tool = chance.choices(tools, weights)[0] if chance.random() < 0.05 else tools[number]
                    result = " ".join(chance.sample(words, 4))
                    steps += [Step("assistant", calls=(ToolCall(tool.name),)), Step("tool", result)]
                runs.append(
                    Trajectory(str(task), [*steps, Step("assistant", "Done.")], chance.random() < 0.8, tools)
                )
        return runs

    return draw
