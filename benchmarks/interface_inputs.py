"""Generated files of any size, shaped as users' are: results of evals, tables of decisions, logs and telemetry."""

import json

import numpy as np
import pandas as pd


def sentences(rng, count, words):
    """Made-up words with the skewed frequencies of real ones."""
    syllables = [a + b for a in "bdfklmnprst" for b in "aeiou"]
    vocabulary = np.array(["".join(word) for word in np.random.default_rng(0).choice(syllables, (5000, 3))])
    return [" ".join(row) for row in vocabulary[rng.zipf(1.3, (count, words)) % len(vocabulary)].tolist()]


def eval_results(path, tasks, seed=0):
    rng = np.random.default_rng(seed)
    task = np.arange(tasks).repeat(3)
    columns = {"task_id": [f"case-{number}" for number in task], "topic": [f"t{n}" for n in task % 40]}
    columns |= {"score": rng.beta(4, 2, task.size).round(3), "cost": rng.lognormal(-5, 1, task.size).round(6)}
    pd.DataFrame(columns).to_json(path, orient="records", lines=True)


def tickets(path, tasks, classes, words):
    rng = np.random.default_rng(0)
    label, cues = rng.integers(classes, size=tasks), sentences(rng, classes, 4)
    texts = [f"{text} {cues[own]}" for text, own in zip(sentences(rng, tasks, words), label, strict=True)]
    columns = {"task_id": range(tasks), "text": texts, "plan": rng.choice(["free", "pro"], tasks)}
    pd.DataFrame({**columns, "label": [f"queue_{own}" for own in label]}).to_csv(path, index=False)


def tries(path, tasks, arms):
    rng = np.random.default_rng(0)
    hard, arm = rng.random(tasks) < 0.4, np.tile(np.arange(arms), tasks)
    prompts = [
        text + " prove it" * int(own) for text, own in zip(sentences(rng, tasks, 30), hard, strict=True)
    ]
    columns = {"task_id": np.arange(tasks).repeat(arms), "prompt": np.repeat(prompts, arms)}
    success = rng.random(arm.size) < np.where(hard.repeat(arms), 0.1 + 0.8 * arm / arms, 0.9)
    columns |= {"model": [f"model-{own}" for own in arm], "success": success.astype(int)}
    costs = ((1 + arm) * rng.lognormal(-7, 0.3, arm.size)).round(6)
    pd.DataFrame({**columns, "cost": costs}).to_csv(path, index=False)


def chats(path, runs, n_tools, words):
    rng = np.random.default_rng(0)
    about = sentences(rng, n_tools, 15)
    tools = [
        {"type": "function", "function": {"name": f"tool_{number}", "description": text}}
        for number, text in enumerate(about)
    ]
    with path.open("w") as file:
        for run, request in enumerate(sentences(rng, runs, 20)):
            needed = rng.zipf(1.5, rng.integers(1, 7)) % n_tools
            messages = [{"role": "user", "content": " ".join([request, *(about[n][-20:] for n in needed)])}]
            for number, result in zip(needed, sentences(rng, len(needed), words), strict=True):
                name = f"call_{len(messages)}"
                call = {
                    "id": name,
                    "type": "function",
                    "function": {"name": f"tool_{number}", "arguments": "{}"},
                }
                messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
                messages.append({"role": "tool", "tool_call_id": name, "content": result})
            messages.append({"role": "assistant", "content": "Done."})
            print(json.dumps({"task_id": f"t{run}", "tools": tools, "messages": messages}), file=file)


def telemetry(path, rows, width, hosts=1, start=0, incidents=None):
    """`rows` minutes of each host. With `incidents`, the labels go to that file as windows of time."""
    rng = np.random.default_rng(abs(start))
    minute = np.arange(start, start + rows).repeat(hosts)
    times = np.datetime64("2026-01-05T00:00:00") + minute * np.timedelta64(60, "s")
    label = minute % min(rows // 2, 700) >= min(rows // 2, 700) - 6
    values = np.sin(minute / 229)[:, None] + rng.normal(5, 0.3, (minute.size, width))
    values[label, 0] += 1.5
    frame = pd.DataFrame(values.round(3)).add_prefix("metric_")
    frame.insert(0, "time", times)
    if hosts > 1:
        frame.insert(1, "host", np.tile([f"host-{number}" for number in range(hosts)], rows))
    if incidents:
        windows = np.unique(times[label]).reshape(-1, 6)
        pd.DataFrame({"start": windows[:, 0], "end": windows[:, -1]}).to_csv(incidents, index=False)
    else:
        frame["label"] = label.astype(int)
    frame.to_csv(path, index=False)
