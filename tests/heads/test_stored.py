import json
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from heldout import InputError, TabAgent, TabHead
from heldout.base import codec
from heldout.base.storage import checksum
from heldout.heads.stored import VERSION
from tests.heads.tables import METRIC, halves, mixed

FIXTURE = Path(__file__).parents[1] / "fixtures" / "agent-v1.json"


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("kind", METRIC)
def test_a_loaded_agent_gives_the_same_scores(kind, preset, tmp_path):
    if preset == "paper":
        pytest.importorskip("catboost")
    table = mixed(kind, 30)
    training, new = halves(table.with_df(table.df.rename(columns={"size": 0})))
    agent = TabAgent(head=TabHead(kind, preset, iterations=5)).fit(training)
    agent.save(tmp_path / "agent.json")
    embedded = json.loads(json.dumps(agent.to_document()))
    for loaded in TabAgent.load(tmp_path / "agent.json"), TabAgent.from_document(embedded):
        assert np.array_equal(loaded.predict_proba(new), agent.predict_proba(new))
        assert (loaded.classes, loaded.head, loaded.card) == (agent.classes, agent.head, agent.fitted_card)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_version_opens_and_scores_as_it_did(version):
    path = FIXTURE.with_name(f"agent-v{version}.json")
    call = json.loads(path.with_suffix(".call.json").read_text())
    scores = TabAgent.load(path).score_one(call["context"], call["candidates"])
    assert scores == pytest.approx(call["scores"], rel=1e-3)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace("tool1", "tool9"), "checksum"),
        (lambda text: text.replace('"version":1', '"version":99'), "Upgrade heldout"),
        (lambda text: "{}", "not a heldout.agent file"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(edit, message, tmp_path):
    (tmp_path / "bad.json").write_text(edit(FIXTURE.read_text()))
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        TabAgent.load(tmp_path / "bad.json")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and key != "stored":
            yield from places(value[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_edits_under_a_fresh_checksum_give_a_working_agent_or_a_clear_error():
    text, chance, refused = FIXTURE.read_text(), random.Random(0), 0
    for _ in range(400):
        document = json.loads(text)
        holder, key = chance.choice(list(places(document["agent"])))
        if key == "stored":
            array = codec.decode(holder[key])
            holder[key] = codec.encode(chance.choice([array[:-1], array[::-1], array.astype(float) + 1e6]))
        else:
            holder[key] = chance.choice([None, -1, 10**6, "x", [], {}, 0.5])
        try:
            TabAgent.from_document({**document, "sha256": checksum(document["agent"])})
        except InputError:
            refused += 1
    assert 200 < refused < 400


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("edit", "message"), [(lambda wins: wins[:1], "do not fit"), (lambda wins: -wins, "not finite")]
)
def test_an_edit_that_shows_only_with_known_candidates_gets_a_clear_error(edit, message):
    table = mixed("ranking", 20)
    document = TabAgent().fit(table).to_document()
    wins = document["agent"]["model"]["evidence"]["wins"]
    wins["stored"] = codec.encode(edit(codec.decode(wins["stored"])))
    with pytest.raises(InputError, match=message):
        TabAgent.from_document({**document, "sha256": checksum(document["agent"])}).score(table)


def test_an_own_estimator_is_not_saved_and_the_old_file_stays(tmp_path):
    (tmp_path / "agent.json").write_text("old")
    with pytest.raises(InputError, match="without pickle"):
        TabAgent(head=TabHead(estimator=LogisticRegression())).fit(mixed("ranking", 10)).save(
            tmp_path / "agent.json"
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
