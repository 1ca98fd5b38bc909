import json

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout import InputError, datasets
from heldout.datasets import catalog, releases

TABLES = {  # decisions, candidates and relevant rows, from each publisher's own counts where it gives them
    "skillsbench/skill-select": (81, 176, 213),
    "metatool/single-tool": (20_614, 199, 20_614),
    "metatool/multi-tool": (497, 47, 994),
    "bfcl/live-multiple": (1053, 457, 1053),
    "routellm/mmlu": (14_042, 2, 20_875),
    "routellm/gsm8k": (1319, 2, 1972),
    "agentdojo/shortlist": (96, 69, 287),
    "agentdojo/routing": (97, 22, 1170),
}


@pytest.fixture
def local(shared_data, monkeypatch):
    monkeypatch.setenv("HELDOUT_DATA", str(shared_data))
    return shared_data


def columns(stream):
    blocks = list(stream.blocks())
    return np.concatenate([block.values for block in blocks]), np.concatenate(
        [block.labels for block in blocks]
    )


@pytest.mark.parametrize("name", TABLES)
def test_public_tables(local, name):
    table = datasets.load(name)
    assert (len(table.decisions), len(table.candidates), table.labels.sum()) == TABLES[name]
    card = datasets.card(name)
    assert card.spec == table.spec
    assert {feature.name for feature in card.features} <= set(table.feature_columns)
    assert table.df.groupby(card.features[0].name, observed=True)[table.spec.group].nunique().max() == 1
    texts = 10e6 if pd.Series(["a"]).dtype != object else 15e6  # each stored once; pandas 2 as Python objects
    assert table.df.memory_usage(deep=True).sum() < texts + 15 * len(table)


def test_banking77(local):
    table = datasets.load("banking77/intent")
    assert (len(table), len(set(table.labels))) == (13_083, 77)
    assert set(datasets.folds("banking77/intent")) == set(table.groups)


def test_skillsbench_has_the_papers_folds_and_admits_to_a_partial_copy(local):
    name = "skillsbench/skill-select"
    assert datasets.folds(name) == json.loads((local / "skillsbench/paper-folds.json").read_text())
    table = datasets.load(name)
    assert "294 of the release's 319" in table.notes[0]
    assert "in 12 of 294" in table.notes[1]
    row = table.df.query("task_uid == 'lean4-proof' and skill_name == 'lean4 memories'").iloc[0]
    folder = local / "skillsbench/tasks/lean4-proof"
    skill = (folder / "environment/skills/lean4-memories/SKILL.md").read_text("utf-8")
    assert (row.task_text, row.relevant) == ((folder / "task.md").read_text("utf-8"), 1)
    assert row.skill_desc.split() == skill[:800].split()


def test_agentdojo_without_descriptions_says_so(local, tmp_path, monkeypatch):
    (tmp_path / "logs/agentdojo").mkdir(parents=True)
    (tmp_path / "logs/agentdojo/runs").symlink_to(local / "logs/agentdojo/runs")
    monkeypatch.setenv("HELDOUT_DATA", str(tmp_path))
    table = datasets.load("agentdojo/shortlist")
    assert "described by their names" in table.notes[0]
    assert table.labels.sum() == TABLES["agentdojo/shortlist"][2]


def test_public_streams(local):
    values, labels = columns(datasets.load("adbench/cardio"))
    order, original = np.random.default_rng(0).permutation(1831), np.load(local / "adbench/6_cardio.npz")
    assert (values == original["X"][order]).all()
    assert (labels == original["y"][order]).all()
    _, labels = columns(datasets.load("nab/nyc_taxi"))
    assert (len(labels), labels.sum(), (np.diff(labels) == 1).sum()) == (10_320, 1035, 5)
    values, labels = columns(datasets.load("servers/omi-1"))
    assert values.shape == (12_960, 19)
    assert (set(labels[:8640]), set(labels[8640:])) == ({-1}, {0, 1})


def test_darpa(local):
    values, labels = columns(datasets.load("darpa/edges"))
    assert len(labels) == 4_554_344
    assert values[0, 2] == 1
    assert np.diff(values[:, 2]).min() >= 0
    assert 0.59 < labels.mean() < 0.61


def test_urls_are_those_recorded_with_the_data(shared_data):
    for release in (
        catalog.METATOOL,
        catalog.BFCL,
        catalog.BANKING77,
        catalog.ROUTELLM,
        catalog.AGENTDOJO,
        catalog.DARPA,
    ):
        sources = json.loads((shared_data / release.folder / "SOURCES.json").read_text())
        recorded = {f"{releases.HOST}/{s['repo']}/{s['commit']}/{s['path']}": s["sha256"] for s in sources}
        for name, sha256 in release.hashes().items():
            assert name.startswith("derived/") or recorded[release.url(name)] == sha256
    for release in (catalog.SKILLSBENCH, catalog.ADBENCH, catalog.NAB):
        source = json.loads((shared_data / release.folder / "release.json").read_text())
        base = f"{releases.HOST}/{source['repo']}/{source['commit']}/"
        assert {release.url(name): sha256 for name, sha256 in release.hashes().items()} == {
            base + path: sha256 for path, sha256 in source["sha256"].items()
        }


def test_generated_data_says_so_and_survives_a_file(tmp_path):
    names = [name for name in datasets.names() if name.startswith("generated/")]
    table, logs, stream, hosts = map(datasets.load, names)
    assert all("generated" in " ".join(each.notes) for each in (table, logs, stream, *hosts.values()))
    for name, file in zip(names, ("table.csv", "logs.jsonl", "stream.csv", "hosts.csv"), strict=True):
        datasets.write_example(name, tmp_path / file)
    assert heldout.read_table(tmp_path / "table.csv").df.to_numpy().tolist() == table.df.to_numpy().tolist()
    assert [run.tool_calls for run in heldout.read_logs(tmp_path / "logs.jsonl")] == [
        r.tool_calls for r in logs
    ]
    assert list(heldout.Stream.from_file(tmp_path / "stream.csv")) == list(stream)
    assert list(heldout.Stream.split(tmp_path / "hosts.csv")["web-3"]) == list(hosts["web-3"])


def test_wrong_names():
    with pytest.raises(InputError, match="Did you mean 'nab/nyc_taxi'"):
        datasets.load("nab/nyc-taxi")
    with pytest.raises(InputError, match="not a decision table"):
        datasets.card("adbench/cardio")
