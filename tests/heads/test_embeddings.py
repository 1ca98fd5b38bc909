"""Sentence embeddings: when a head keeps them, where the encoder comes from, and what is written to disk."""

import contextlib
import http.server
import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tokenizers
from huggingface_hub import constants, file_download
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from heldout import (
    DecisionSpec,
    DecisionTable,
    FeatureCard,
    InputError,
    TabAgent,
    TabHead,
    auto,
    cross_validate,
)
from heldout.base.storage import cache_folder
from heldout.heads.baselines import EmbeddingBaseline, default_baselines
from heldout.heads.embeddings import encoder as encoders
from heldout.heads.learners import selection
from tests.heads.tables import halves, mixed, quality, vocabulary

WORDS = np.array(vocabulary(np.random.default_rng(5), 600)).reshape(12, 50)  # each row means one thing


def write_encoder(folder, seed=0):
    """A BERT without layers, for which a text is the mean of its words and each row of WORDS is one word."""
    folder.mkdir()
    words = {word: number for number, word in enumerate(["?", *WORDS.flat])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": "bert", "hidden_act": "gelu", "num_hidden_layers": 0, "layer_norm_eps": 1e-12}
    (folder / "config.json").write_text(json.dumps(config))
    weights = {
        "word_embeddings.weight": np.random.default_rng(seed)
        .normal(size=(13, 16))
        .repeat([1] + [50] * 12, 0),
        "position_embeddings.weight": np.zeros((256, 16)),
        "token_type_embeddings.weight": np.zeros((1, 16)),
        "LayerNorm.weight": np.ones(16),
        "LayerNorm.bias": np.zeros(16),
    }
    save_file({f"embeddings.{name}": array for name, array in weights.items()}, folder / "model.safetensors")
    return folder


def synonyms(kind, n_tasks=48):
    """The request and the right tool's description mean the same and share no word."""
    rng, rows = np.random.default_rng(0), []
    for task in range(n_tasks):
        request = f"please do {WORDS[task % 12, 1 + task // 12]} {rng.integers(10**6)}"
        rows += [(task, tool, request, f"it does {WORDS[tool, 0]}", tool == task % 12) for tool in range(12)]
    df = pd.DataFrame(rows, columns=["task", "tool", "request", "about", "label"])
    if kind == "single":
        return DecisionTable(df[df.label][["task", "request", "tool"]], DecisionSpec(kind, "task", "tool"))
    return DecisionTable(df, DecisionSpec(kind, "task", "label", "tool"))


def new_process():
    encoders._by_name.clear()
    encoders._by_digest.clear()
    encoders._failure = -np.inf, ""


@pytest.fixture(autouse=True)
def embeddings_on(monkeypatch):
    monkeypatch.delenv("HELDOUT_EMBED")
    new_process()
    yield
    new_process()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The default encoder of the test."""
    monkeypatch.setenv("HELDOUT_ENCODER", str(tmp_path / "encoder"))
    return write_encoder(tmp_path / "encoder")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a network."""
    texts, vector = [], encoders.SentenceEncoder._vector

    def record(self, text):
        texts.extend([text] * (text != "a"))  # the trial at loading
        return vector(self, text)

    monkeypatch.setattr(encoders.SentenceEncoder, "_vector", record)
    return texts


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback that has one model, and an empty local cache. It gives the requests made."""
    files, requests = write_encoder(tmp_path / "served"), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            file = files / self.path.split("/", 5)[-1]
            data = file.read_bytes() if self.path.startswith("/some/model/") and file.is_file() else b""
            self.send_response(200 if data else 404)
            for header in (
                ("X-Repo-Commit", "c" * 40),
                ("ETag", f"{len(data):040}"),
                ("Content-Length", len(data)),
            ):
                self.send_header(*header)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        settings |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}
        for name, value in {**settings, "HF_HUB_DISABLE_TELEMETRY": True}.items():
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setattr(file_download, name, value, raising=False)  # old releases keep copies
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield requests
        server.shutdown()


@pytest.mark.parametrize("kind", ["ranking", "single"])
def test_by_default_texts_that_share_no_word_are_linked(kind, folder):
    table = synonyms(kind)
    assert quality(TabAgent(), table) > 0.85
    assert quality(TabAgent(head=TabHead(kind, embed=False)), table) < 0.4


def test_embeddings_that_do_not_help_leave_no_trace(folder):
    table = mixed("ranking", 40)
    agent, plain = TabAgent().fit(table), TabAgent(head=TabHead(embed=False)).fit(table)
    assert agent.describe_fit() == plain.describe_fit() and "embeddings" not in agent.describe_fit()
    assert np.array_equal(agent.score(table), plain.score(table))
    assert TabAgent(head=TabHead(embed=True)).fit(table).describe_fit()["embeddings"] == str(folder)


def test_a_pilot_spares_most_texts_only_where_embeddings_do_not_help(folder, encoded, monkeypatch):
    monkeypatch.setattr(selection, "_PILOT_CHARACTERS", 1000)
    TabAgent().fit(mixed("ranking", 100))
    assert 20 < len(encoded) < 40
    for kind in "ranking", "single":
        assert TabAgent().fit(synonyms(kind, 200)).describe_fit()["embeddings"]


def test_held_out_labels_and_neighbouring_rows_move_no_score(folder):
    training, new = halves(synonyms("ranking", 60))
    agent = TabAgent().fit(training)
    assert agent.describe_fit()["embeddings"]
    rows = new.df[:12].to_dict("records")
    assert np.array_equal(agent.score_one({}, rows), agent.score(new)[:12])
    noise = synonyms("single", 240)
    noise = noise.with_df(noise.df.assign(tool=np.random.default_rng(0).integers(4, size=240)))
    result = cross_validate(TabAgent(head=TabHead("single", embed=True)), noise, n_splits=2, seeds=[0])
    assert result.confidence[0].mean() < 0.4  # chance is 0.25; a leak inside training would make it sure


def test_each_text_is_encoded_once_for_all_folds_seeds_threads_and_runs(folder, encoded):
    table = synonyms("ranking")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: cross_validate(TabAgent(), table, n_splits=2, seeds=[0, 1]), "ab")
    new_process()
    assert cross_validate(TabAgent(), table, n_splits=2, seeds=[0, 1]).oof.equals(first.oof)
    assert first.oof.equals(second.oof) and sorted(encoded) == sorted({*table.df.request, *table.df.about})


def test_the_cache_holds_no_text_and_nothing_of_live_requests(folder):
    table = synonyms("single")
    agent = TabAgent().fit(table.with_df(table.df.assign(request=table.df.request + " ann@example.com")))
    (file,) = (cache_folder() / "embeddings").glob("*.sqlite")
    before = file.read_bytes()
    agent.score_one({"request": "something new"})
    assert file.read_bytes() == before and b"example.com" not in before and b"please" not in before
    assert file.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", ["garbage", "zeroed vectors", "no folder"])
def test_a_damaged_or_unwritable_cache_changes_no_vector(damage, folder, encoded):
    texts = list(WORDS[:, 0])
    expected = encoders.load_encoder().encode(texts)
    (file,) = (cache_folder() / "embeddings").glob("*.sqlite")
    if damage == "garbage":
        file.write_bytes(b"garbage" * 1000)
    elif damage == "zeroed vectors":
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE vectors SET vector = zeroblob(64)")
    else:
        shutil.rmtree(file.parent)
        file.parent.touch()
    for _ in range(2):
        new_process()
        assert np.array_equal(encoders.load_encoder().encode(texts), expected)
    assert len(encoded) == 12 * (3 if damage == "no folder" else 2)


def test_a_hub_model_is_fetched_once_with_a_message(hub, capsys):
    table, head = synonyms("ranking"), TabHead(encoder="some/model")
    document = TabAgent(head=head).fit(table).to_document()
    assert "fetching the sentence encoder some/model" in capsys.readouterr().err
    new_process()
    hub.clear()
    assert TabAgent(head=head).fit(table).describe_fit()["embeddings"] == "some/model"
    assert not hub and not capsys.readouterr().err
    new_process()
    shutil.rmtree(constants.HF_HUB_CACHE)
    with pytest.raises(
        OSError, match=f"needs the sentence encoder.*hf download some/model --revision {'c' * 40}"
    ):
        TabAgent.from_document(document)
    assert not hub  # a file cannot make the process fetch a model of its choice


def test_without_the_default_encoder_a_run_goes_on_and_says_so(hub):
    table = synonyms("ranking")
    for model in TabAgent(), auto.AutoAgent():
        fits = cross_validate(model, table, n_splits=2, seeds=[0]).fits.values()
        assert all("without sentence embeddings" in fit["notes"][0] for fit in fits)
    assert "embeddings" not in default_baselines(table)
    assert sum("tokenizer.json" in path for path in hub) == 1
    assert "could not be fetched" in TabAgent.from_document(TabAgent().fit(table).to_document()).notes[0]
    for head in TabHead(embed=True), TabHead(encoder="no/model"), TabHead(encoder="./no-folder"):
        with pytest.raises(OSError, match=r"The sentence encoder .* cannot be loaded"):
            TabAgent(head=head).fit(table)


def test_nothing_is_fetched_without_a_text_or_when_switched_off(hub, monkeypatch):
    table = mixed("ranking", 10)
    textless = table.with_df(table.df.drop(columns="request"))
    assert not TabAgent().pinned(textless).fit(textless).notes
    assert not TabAgent(head=TabHead(estimator=LogisticRegression())).fit(table).notes
    monkeypatch.setenv("HELDOUT_EMBED", "0")
    assert not TabAgent().fit(table).notes and not hub
    with pytest.raises(InputError, match="embed must be"):
        TabHead(embed="some/model")


def test_a_table_with_too_much_text_is_not_encoded_unasked(folder, encoded, monkeypatch):
    monkeypatch.setattr(selection, "_MAX_CHARACTERS", 100)
    assert "embed=True" in TabAgent().fit(synonyms("ranking")).notes[0]
    assert "embeddings" not in default_baselines(synonyms("ranking")) and not encoded


def test_a_saved_head_takes_a_copy_of_its_encoder_and_no_other(folder, tmp_path, monkeypatch):
    table = synonyms("ranking")
    agent = TabAgent().fit(table)
    document, expected = agent.to_document(), agent.score(table)
    folder.rename(tmp_path / "moved")
    write_encoder(folder, seed=1)
    new_process()
    with pytest.raises(OSError, match=r"needs the sentence encoder.*files differ.*HELDOUT_ENCODER"):
        TabAgent.from_document(document)
    monkeypatch.setenv("HELDOUT_ENCODER", str(tmp_path / "moved"))
    assert np.array_equal(TabAgent.from_document(document).score(table), expected)


def test_a_worker_that_lacks_the_pinned_encoder_fails(folder, monkeypatch):
    table = synonyms("ranking")
    pinned = TabAgent().pinned(table)
    shutil.rmtree(folder)
    new_process()
    monkeypatch.setenv("HELDOUT_EMBED", "0")
    with pytest.raises(OSError, match="needs the sentence encoder"):
        pinned.clone(1).fit(table)


def test_a_checkpoint_made_without_the_encoder_is_refused_with_it(hub, tmp_path, monkeypatch):
    table, options = synonyms("ranking"), {"n_splits": 2, "seeds": [0], "checkpoint": tmp_path / "run"}
    assert "without sentence embeddings" in str(cross_validate(TabAgent(), table, **options).verdict())
    monkeypatch.setenv("HELDOUT_ENCODER", "some/model")
    with pytest.raises(InputError, match="model"):
        cross_validate(TabAgent(), table, **options)


def test_the_baseline_is_a_cosine_or_a_logistic_regression(folder):
    embed, table = encoders.load_encoder().encode, synonyms("ranking")
    cosines = (embed(list(table.df.request)) * embed(list(table.df.about))).sum(axis=1).reshape(-1, 12) + 1
    scores = default_baselines(table)["embeddings"].fit(table).score(table)
    np.testing.assert_allclose(
        scores.reshape(-1, 12), cosines / (cosines + cosines.max(1)[:, None]), atol=1e-6
    )
    table = synonyms("single")
    vectors = embed(list(table.df.request))
    expected = LogisticRegression(C=10).fit(vectors, table.labels)
    classes, confidence = EmbeddingBaseline().fit(table).score_with_confidence(table)
    assert (classes == expected.predict(vectors)).all()
    np.testing.assert_allclose(confidence, expected.predict_proba(vectors).max(axis=1), atol=0.01)


def real_encoder(name, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    try:
        return encoders.load_encoder(name)
    except OSError:
        pytest.skip(f"{name} is not in the local Hugging Face cache")


def test_bert_in_numpy_agrees_with_onnx_runtime(monkeypatch):
    names = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["will it rain", "weather forecast", "pay the invoice \ud800", ""]
    (rain, forecast, invoice, empty), other = (
        real_encoder(name, monkeypatch).encode(texts) for name in names
    )
    np.testing.assert_allclose([rain, forecast, invoice, empty], other, atol=1e-5)
    assert rain @ forecast > rain @ invoice + 0.2 and not empty.any()


def test_a_multilingual_encoder_serves_requests_in_other_languages(monkeypatch):
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    real_encoder(name, monkeypatch)
    tools = {"a": "get the weather forecast", "b": "pay an invoice", "c": "book a flight"}
    requests = {"Wird es morgen regnen?": "a", "Оплати счёт": "b", "我想订一张去巴黎的机票": "c"}
    rows = [
        (text, tool, text, tools[tool], tool == right) for text, right in requests.items() for tool in tools
    ]
    df = pd.DataFrame(rows, columns=["task", "tool", "request", "about", "label"])
    card = FeatureCard.of(spec := DecisionSpec("ranking", "task", "label", "tool"), text=["request", "about"])
    agent = TabAgent(card, TabHead(embed=True, encoder=name)).fit(DecisionTable(df, spec))
    offered = [{"tool": tool, "about": about} for tool, about in tools.items()]
    for text, right in (
        ("Quel temps fera-t-il ?", 0),
        ("Quiero pagar la factura", 1),
        ("飛行機を予約したい", 2),
    ):
        assert agent.score_one({"request": text}, offered).argmax() == right


def test_a_head_with_embeddings_of_version_2_scores_as_it_did(monkeypatch):
    real_encoder(None, monkeypatch)
    path = Path(__file__).parents[1] / "fixtures" / "agent-embed-v2.json"
    call = json.loads(path.with_suffix(".call.json").read_text())
    assert TabAgent.load(path).score_one(call["context"], call["candidates"]) == pytest.approx(
        call["scores"], rel=1e-3
    )
