"""Adds the running release's files to stored.zip, each with the scores that it went on to give."""

import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import heldout
from heldout import detectors as d

X = np.random.default_rng(0).normal(10, 1, size=(240, 2)).round(1)
MODELS = {
    "trees": (d.HalfSpaceTrees(3, np.int64(4), 20), 2),
    "pipeline": (d.Select(["a", "b"]) | d.Rename({"a": "z"}) | d.MinMaxScaler() | d.KNN(3, 20), 4),
    "auto_series": (d.AutoSeries(), 5),
    "m_stream": (d.MStream(buckets=64), 4),
    "kswin": (d.KSWIN(), 4),
}

with zipfile.ZipFile(sys.argv[1], "a", zipfile.ZIP_LZMA) as archive, tempfile.TemporaryDirectory() as folder:
    for name, (model, protocol) in MODELS.items():
        drifts = hasattr(model, "update_many")
        model.update_many(X[:200, 0]) if drifts else model.score_learn_many(X[:200], "ab")
        files = {f"{heldout.__version__}/{name}.pickle": pickle.dumps(model, protocol)}
        if hasattr(model, "save"):
            model.save(path := Path(folder, name))
            files[f"{json.loads(path.read_bytes())['version']}/{name}.detector"] = path.read_bytes()
        expected = model.update_many(X[200:, 0] + 9) if drifts else model.score_learn_many(X[200:], "ab")
        case = {"learned": 200, "names": "ab", "rows": X[200:].tolist(), "expected": expected.tolist()}
        for file in files.keys() - archive.namelist():
            archive.writestr(file, files[file])
            archive.writestr(f"{file}.json", json.dumps(case))
