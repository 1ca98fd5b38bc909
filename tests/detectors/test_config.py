import contextlib
import dataclasses
import functools
import hashlib
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout import DetectorConfig, InputError
from heldout.base import codec
from heldout.detectors import catalog

SCALED = {
    "transformers": [{"id": "min_max_scaler"}],
    "model": {"id": "half_space_trees", "params": {"seed": 7}},
}


def trees(**params):
    return {"model": {"id": "half_space_trees", "params": params}}


def test_the_fingerprint_is_of_compact_sorted_json_with_defaults():
    text = (
        '{"model":{"id":"half_space_trees","params":{"height":8,"n_trees":10,"seed":0,"window_size":250}},'
        '"transformers":[],"version":1}'
    )
    for mapping in (trees(), trees(seed=None), trees(height=8, seed=0)):
        assert DetectorConfig.from_mapping(mapping).fingerprint() == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize("id", ["half_space_trees", "sdo_stream"])
def test_a_seeded_config_has_aberrants_fingerprint(id):
    mapping = {"model": {"id": id, "params": {"seed": 7}}}
    peer = pytest.importorskip("aberrant.catalog").DetectorConfig.from_mapping(mapping)
    assert DetectorConfig.from_mapping(mapping).fingerprint() == peer.fingerprint()


def test_a_default_has_one_spelling():
    def fingerprint(scaler, model):
        parts = {"id": "min_max_scaler", "params": scaler}, {"id": "sdo_stream", "params": model}
        return DetectorConfig.from_mapping({"transformers": parts[:1], "model": parts[1]}).fingerprint()

    assert fingerprint({}, {}) == fingerprint({"feature_range": [0.0, 1.0]}, {"T": 512, "standardize": True})
    assert fingerprint({}, {}) != fingerprint({}, {"standardize": False})
    scaler = DetectorConfig.from_mapping(SCALED).normalized().transformers[0]
    assert repr(scaler.as_dict()["params"]) == "{'feature_range': [0, 1], 'clip': False}"


def test_odd_parameters_get_a_clear_error():
    with pytest.raises(InputError, match="time_key must name a feature"):
        DetectorConfig.from_mapping({"model": {"id": "sdo_stream", "params": {"time_key": ["t"]}}})
    huge = DetectorConfig.from_mapping({"model": {"id": "m_stream", "params": {"warm_up_buckets": 2**63}}})
    with pytest.raises(InputError, match="too large"):
        huge.build().learn_one({"a": 1})


def test_a_config_is_json_and_cannot_change():
    config = DetectorConfig.from_mapping(SCALED)
    assert json.loads(json.dumps(dataclasses.asdict(config)))["model"] == SCALED["model"]
    with pytest.raises(TypeError, match="cannot change"):
        config.model.params["seed"] = 1


def test_configs_are_detached_values():
    mapping = {"transformers": [{"id": "rename", "params": {"mapping": {"a": "b"}}}], **trees()}
    config = DetectorConfig.from_mapping(mapping)
    copies = {
        pickle.loads(pickle.dumps(config)),
        codec.decode(codec.encode(config)),
        config.from_mapping(config.as_dict()),
    }
    mapping["transformers"][0]["params"]["mapping"]["a"] = "changed"
    assert copies == {config}
    assert config.build() is not config.build()


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"modle": {}}, "Did you mean 'model'"),
        ({}, "'model' is missing"),
        ({"model": {"id": "half_space_tree"}}, "Did you mean 'half_space_trees'"),
        ({"model": {"id": "null", "param": {}}}, "Did you mean 'params'"),
        (trees(n_tree=3), "Did you mean 'n_trees'"),
        (trees(height=0), "half_space_trees: height must be"),
        (trees(n_trees=10**9), "n_trees must be"),
        (trees(seed=[[[[[[1]]]]]]), "nested"),
        ({"model": {"id": "moving_average"}}, "needs the parameter 'window_size'"),
        ({**trees(), "version": 2}, "version 2"),
        ({**trees(), "transformers": [{"id": "null"}]}, "Unknown transformer"),
    ],
)
def test_mistakes_are_named(mapping, message):
    with pytest.raises(InputError, match=message):
        DetectorConfig.from_mapping(mapping)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "params", "model"]), inner)
    ),
    max_leaves=5,
)


@given(VALUES, st.data())
def test_any_input_gives_a_config_or_a_clear_error(value, data):
    for entry in catalog.list_catalog():
        names = [parameter.split("=")[0] for parameter in entry["parameters"].split(", ")]
        part = {"id": entry["id"], "params": {data.draw(st.sampled_from(names)): value}}
        for mapping in (value, {"model": part}, {**trees(), "transformers": [part]}):
            with contextlib.suppress(InputError):
                assert len(DetectorConfig.from_mapping(mapping).fingerprint()) == 64


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: {"model": functools.reduce(lambda inner, _: [inner], range(5000), [])},
            "Expected a mapping",
        ),
        (lambda: {"model": {"id": "null"}, "version": 10**5000}, "has version"),
        (lambda: {"model": {"id": "random", "params": {"seed": 10**5000}}}, "seed is too long"),
        (lambda: {"model": {"id": "null", "params": {"a": [[[0] * 999] * 999] * 999}}}, "more than 200,000"),
    ],
)
def test_a_huge_config_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        DetectorConfig.from_mapping(make())
