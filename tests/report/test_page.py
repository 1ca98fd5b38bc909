import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout import DecisionSpec, DecisionTable, Stream, write_report
from heldout.report.charts import Axis, Chart

HOSTILE = '</style></svg>"><script>document.title="run"</script><img src="x.png"> $\\frac{$ {{7*7}} \x00'
TAGS = "html head meta link title style body main header footer section h1 h2 h3 p span code div figure figcaption"
TAGS += " svg path b i small ul li table thead tbody tr th td dl dt dd"


class ByColumn:
    def clone(self, seed):
        return self

    def fit(self, table):
        pass

    def score(self, table):
        return table.df["signal"].to_numpy()


class Size:
    def learn_one(self, x):
        pass

    def score_one(self, x):
        return abs(x["x"])


def table(kind="ranking"):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        [(f"{t}{HOSTILE}", f"tool{c}", int(c == t % 6)) for t in range(40) for c in range(6)]
    )
    frame.columns = ["task", "tool", "label"]
    frame["signal"] = frame["label"] + rng.normal(0, 0.6, len(frame))
    frame["request"] = [f"{HOSTILE} please do {'word' * 60} number {n // 6}" for n in range(len(frame))]
    if kind == "single":
        rows = frame[frame["label"] == 1].assign(signal="tool1").drop(columns="label")
        return DecisionTable(rows, DecisionSpec(kind, "task", "tool"))
    reward = {"reward": "reward"} if kind == "policy" else {}
    frame = frame.assign(reward=frame["label"] * 30.0 - 5) if reward else frame
    return DecisionTable(frame, DecisionSpec(kind, "task", "label", "tool", **reward), notes=[HOSTILE])


def stream(incidents=30, name=HOSTILE, scale=1.0):
    rng = np.random.default_rng(incidents)
    labels = np.zeros(3000, int)
    labels[100 + 95 * np.arange(incidents)] = 1
    values = (rng.normal(size=3000) + 3 * labels) * scale
    return Stream.from_arrays(values[:, None], labels, ["x"], name=name, times=1.7e9 + 600 * np.arange(3000))


def comparison(streams, **options):
    return heldout.compare_detectors({HOSTILE: Size(), "other": Size()}, streams, **options)


def evaluation():
    return heldout.PrequentialEvaluator(Size(), metrics=True).evaluate(stream())


def board():
    return heldout.compare_models({HOSTILE: ByColumn()}, table(), seeds=[0])


RESULTS = {
    "leaderboard": board,
    **{
        kind: lambda kind=kind: heldout.cross_validate(ByColumn(), table(kind), seeds=[0])
        for kind in ("ranking", "multilabel", "single", "policy")
    },
    "audit": lambda: heldout.audit(heldout.cross_validate(ByColumn(), table(), seeds=[0])),
    "onboarding": lambda: heldout.onboard(heldout.datasets.load("generated/agent-logs"), llm=False).report,
    "replay": lambda: heldout.replay(heldout.datasets.load("generated/agent-logs")),
    "comparison": lambda: comparison(stream(), budget=20),
    "few incidents": lambda: comparison(stream(2)),
    "no incident": lambda: comparison(stream(0)),
    "constant scores": lambda: comparison(stream(scale=0.0)),
    "huge scores": lambda: comparison(stream(scale=1e300), baselines=False),
    "streams": lambda: comparison([stream(n, f"{HOSTILE}{n}") for n in range(8)]),
    "evaluation": evaluation,
    "nothing scored": lambda: heldout.PrequentialEvaluator(Size()).evaluate([]),
    "incidents": lambda: heldout.incident_metrics([0, 1, 0], [0.0, 2.0, 1.0], threshold=1.5),
}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def render(result, folder):
    write_report(result, folder / "report.html")
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_gives_a_self_contained_page_in_which_text_stays_text(name, tmp_path):
    result = RESULTS[name]()
    page = render(result, tmp_path)
    assert page.tags <= set(TAGS.split())
    assert [value for key, value in page.attributes if key in ("src", "href")] == ["data:,"]
    assert not re.search(r"url\(|@import", page.source)
    assert not any(re.search("nan|inf", value) for key, value in page.attributes if key in ("d", "style"))
    assert not re.search(r"\bnan\b", page.text)
    assert all(line in page.text for line in result.verdict())
    assert all(finding.evidence in page.text for finding in result.findings)
    assert render(type(result).from_json(result.to_json()), tmp_path).source == page.source


def test_the_page_shows_the_results_own_figures_in_order(tmp_path):
    result = board()
    text = render(result, tmp_path).text
    own, lead = result.ci(HOSTILE), result.compare(HOSTILE, "chance")
    parts = ["Findings", f"{own.low:.3f} to {own.high:.3f}", f"{lead.low:+.3f} to {lead.high:+.3f}"]
    parts += ["Which shortlist size", "When to defer", "Worst tasks", result.table.fingerprint()]
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL)


def test_the_oracle_is_a_bound_and_no_rival(tmp_path):
    text = render(heldout.compare_models({"mine": ByColumn()}, table("policy"), seeds=[0]), tmp_path).text
    assert "oracle upper bound" in text
    assert "oracle" not in text.partition("minus each rival")[2].partition("Paired differences")[0]


def test_worst_tasks_are_shown_with_their_own_requests_and_ties(tmp_path):
    frame = table().df.assign(request=lambda df: "About " + df["task"].str.removesuffix(HOSTILE) + ".")
    frame["task"] = "T" + frame["task"].str.removesuffix(HOSTILE)
    frame["signal"] = -frame["label"]
    result = heldout.cross_validate(ByColumn(), DecisionTable(frame, table().spec), seeds=[0])
    text = render(result, tmp_path).text
    shown = re.findall(r"T(\d+)\s+0.000\s+1\s+About (\d+)\.", text)
    assert len(shown) == 10
    assert all(task == request for task, request in shown)
    assert "ties with 30 more" in text


def test_an_interval_without_enough_incidents_is_not_drawn(tmp_path):
    many, few = (heldout.compare_detectors({"size": Size()}, stream(incidents)) for incidents in (30, 2))
    assert ("class", "interval") in render(many, tmp_path).attributes
    assert ("class", "interval") not in render(few, tmp_path).attributes


def test_size_is_bounded_for_many_streams_and_detectors(tmp_path):
    result = heldout.compare_detectors({f"d{n}": Size() for n in range(6)}, stream(name="s"))
    copies = tuple(dataclasses.replace(result.streams[0], name=f"s{n}") for n in range(80))
    assert len(render(dataclasses.replace(result, streams=copies), tmp_path).source) < 2_000_000


def test_marks_lie_where_their_values_do():
    chart = Chart("", Axis(0, 10), Axis(-1, 1)).line([0, 5, 6, 10], [-1, 0.5, np.nan, 1])
    assert chart.marks[0].path == "M0 100.0h0L50 25.0M100 0.0h0"
    assert chart.y.ticks == [(0, "−1"), (25, "−0.5"), (50, "0"), (75, "0.5"), (100, "1")]
    assert [label for _, label in Axis(8500, 12_500).ticks] == ["9k", "10k", "11k", "12k"]
    assert Axis(1, 1000, logarithmic=True).ticks == [(0, "1"), (33.33, "10"), (66.67, "100"), (100, "1,000")]


def test_only_a_result_makes_a_report(tmp_path):
    with pytest.raises(TypeError, match="not from dict"):
        write_report({}, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


MEASURE = """<script>onload = () => { document.body.textContent = JSON.stringify(Array.from(frames).map(view => {
  const page = view.document;
  const texts = [...page.querySelectorAll("p, span, td, small, li")].filter(e => e.textContent.trim());
  return {
    title: page.title, overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    requests: view.performance.getEntriesByType("resource").length,
    font: Math.min(...texts.map(e => parseFloat(view.getComputedStyle(e).fontSize))),
    plot: Math.min(...[...page.querySelectorAll("svg")].map(e => e.getBoundingClientRect().width)),
  };
})); };</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_on_a_phone_and_a_desktop(tmp_path):
    frames = []
    for name in ("leaderboard", "comparison"):
        # Without its content policy, the page must still run nothing and load nothing.
        source = re.sub("<meta http-equiv.*", "", render(RESULTS[name](), tmp_path).source)
        frames += [
            f'<iframe width="{width}" srcdoc="{html.escape(source)}"></iframe>' for width in (360, 1200)
        ]
    (tmp_path / "frames.html").write_text(
        f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8"
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "frames.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    measured = json.loads(re.search("<body>(.*)</body>", shown)[1])
    assert len(measured) == 4
    for page in measured:
        assert page["title"].endswith("heldout")
        assert (page["overflow"], page["requests"]) == (0, 0)
        assert page["font"] >= 12
        assert page["plot"] >= 200


def test_features_proposed_by_an_llm_are_listed_as_text(tmp_path):
    report = RESULTS["onboarding"]()
    feature = heldout.ProposedFeature("asks_refund", HOSTILE, "decision", "num", "", "kept", 0.125)
    discovery = dataclasses.replace(report.discovery, features=(feature,))
    page = render(dataclasses.replace(report, discovery=discovery), tmp_path)
    assert all(text in page.text for text in ("asks_refund", "0.125", HOSTILE))
    assert page.tags <= set(TAGS.split())
