"""Public anomaly benchmarks as streams."""

import json
import zipfile

import numpy as np

from heldout.datasets.catalog import Dataset
from heldout.datasets.releases import Files
from heldout.prequential.stream import Stream


def adbench(files: Files, dataset: Dataset) -> Stream:
    """Shuffled: the rows have no time order, and many sets keep their anomalies at the end."""
    with np.load(files.one(dataset.member)) as arrays:
        events, labels = arrays["X"], arrays["y"]
    order = np.random.default_rng(0).permutation(len(labels))
    return Stream.from_arrays(events[order], labels[order], name=dataset.name, notes=files.notes)


def nab(files: Files, dataset: Dataset) -> Stream:
    """An event is anomalous when it lies in one of the series' windows."""
    rows = np.loadtxt(
        files.one(dataset.member), [("time", "M8[s]"), ("value", float)], delimiter=",", skiprows=1
    )
    windows = json.loads(files.one("labels/combined_windows.json").read_bytes())
    labels = np.zeros(len(rows), bool)
    for first, last in windows[dataset.member.removeprefix("data/")]:
        labels |= (rows["time"] >= np.datetime64(first)) & (rows["time"] <= np.datetime64(last))
    events = rows["value"][:, None]
    return Stream.from_arrays(
        events, labels, ["value"], times=rows["time"], name=dataset.name, notes=files.notes
    )


def servers(files: Files, dataset: Dataset) -> Stream:
    """The unlabelled training part, then the labelled test part."""
    train, test = (
        np.loadtxt(files.one(name), delimiter=",", skiprows=1)
        for name in (dataset.member.replace("_test", "_train"), dataset.member)
    )
    events = np.vstack([train, test[:, :-1]])
    labels = np.concatenate([np.full(len(train), np.nan), test[:, -1]])
    names = [f"m{number}" for number in range(events.shape[1])]
    return Stream.from_arrays(events, labels, names, name=dataset.name, notes=files.notes)


def darpa(files: Files, dataset: Dataset) -> Stream:
    """In time order. Addresses are numbered, and ``t`` counts the distinct minutes from 1."""
    import pandas as pd

    with (
        zipfile.ZipFile(files.one("darpa_original.zip")) as archive,
        archive.open("darpa_original.csv") as file,
    ):
        rows = pd.read_csv(file, names=["src", "dst", "time", "attack"], dtype="category")
    addresses = rows["src"].cat.categories.union(rows["dst"].cat.categories)
    stamps = rows["time"].cat.categories  # MM/DD/YYYY-HH:MM, where the last night runs into "07/32"
    days = pd.to_timedelta(stamps.str[3:5].astype(int) - 1, "D")
    minutes = (pd.to_datetime(stamps.str[:3] + stamps.str[6:], format="%m/%Y-%H:%M") + days).to_numpy()
    # The file steps back once, near its end.
    order = np.argsort(minutes[rows["time"].cat.codes], kind="stable")
    rows = rows.take(order)
    ends = [rows[end].cat.set_categories(addresses).cat.codes for end in ("src", "dst")]
    codes = rows["time"].cat.codes
    ticks = np.unique(minutes, return_inverse=True)[1] + 1
    events = np.column_stack([*ends, ticks[codes]])
    labels = (rows["attack"] != "-").to_numpy()
    names = ["src", "dst", "t"]
    return Stream.from_arrays(
        events, labels, names, times=minutes[codes], name=dataset.name, notes=files.notes
    )
