"""A checkpoint is refused after a change to a file or variable that its model read."""

import os
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

from heldout import InputError, Stream, compare_detectors, cross_validate
from tests.crossval.tables import table


def setting(suffix="txt"):
    """Its name is computed, so only a read reveals it."""
    return Path("settings", "sign").with_suffix(f".{suffix}")


def from_file():
    return float(setting().read_text())


def through_a_library():
    return pd.read_csv(setting().resolve(), header=None).iloc[0, 0]


def in_a_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(from_file).result()


def by_compiled_code():
    return float(pyarrow.csv.read_csv("settings/sign.txt").column_names[0])


def from_a_database():
    with closing(sqlite3.connect(setting("db"))) as database:
        return database.execute("pragma user_version").fetchone()[0]


def from_a_listing():
    return (-1) ** len(list(Path("settings").glob("*.flip")))


def from_an_optional_file():
    try:
        return float(setting("flip").read_text())
    except FileNotFoundError:
        return 1


def from_a_variable():
    return float(os.getenv("SIGN", "1"))


def from_a_variable_with_a_default():
    return float(os.environ.setdefault("SIGN", "1"))


def with_a_log_a_cache_and_a_key():
    with Path("log.txt").open("a") as log, tempfile.NamedTemporaryFile() as scratch:
        log.write(Path(scratch.name).read_text() + os.environ.get("SHOP_API_KEY", "."))
    cache = Path("cache.txt")
    cache.write_text((cache.read_text() if cache.exists() else "") + ".")
    return from_file()


class Signed:
    def __init__(self, read):
        self.read = read

    def clone(self, seed):
        return self

    def fit(self, table): ...

    def score(self, table):
        return self.read() * table.df["hint"].to_numpy()

    def learn_one(self, x): ...

    def score_one(self, x):
        return self.read() * x["x0"]


@pytest.fixture
def set_sign(tmp_path, monkeypatch):
    (tmp_path / "project" / "settings").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("SIGN", "1")
    monkeypatch.delenv("SIGN")

    def write(sign):
        setting().write_text(f"{sign}\n")
        with closing(sqlite3.connect(setting("db"))) as database:
            database.execute(f"pragma user_version = {sign}")
        if sign < 0:
            setting("flip").write_text("-1")
            monkeypatch.setenv("SIGN", "-1")

    write(1)
    return write


def validated(read, checkpoint="run", **options):
    return cross_validate(Signed(read), table(), seeds=[0], n_splits=2, checkpoint=checkpoint, **options).oof


@pytest.mark.parametrize(
    ("read", "named"),
    [
        *(
            (read, r"file settings.sign\.txt")
            for read in (from_file, through_a_library, in_a_thread, by_compiled_code)
        ),
        (from_a_database, r"sign\.db"),
        (from_a_listing, "folder settings"),
        (from_an_optional_file, r"sign\.flip"),
        (from_a_variable, "environment variable SIGN"),
        (from_a_variable_with_a_default, "environment variable SIGN"),
    ],
)
def test_an_edit_is_refused_and_named(set_sign, read, named):
    assert validated(read).equals(validated(read))
    set_sign(-1)
    with pytest.raises(InputError, match=f"changed since: [^,]*{named}. Restore"):
        validated(read)


def test_what_the_model_writes_and_a_new_key_do_not_count(set_sign, monkeypatch):
    first = validated(with_a_log_a_cache_and_a_key)
    calls = Path("log.txt").read_text()
    monkeypatch.setenv("SHOP_API_KEY", "rotated")
    set_sign(1)  # a new time, the same content
    assert validated(with_a_log_a_cache_and_a_key).equals(first) and Path("log.txt").read_text() == calls


def test_a_copy_of_the_project_is_judged_by_its_own_files(set_sign, monkeypatch):
    first = validated(through_a_library)
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    assert validated(through_a_library).equals(first)
    set_sign(-1)
    with pytest.raises(InputError, match=r"sign\.txt"):
        validated(through_a_library)


def test_workers_report_their_reads_and_get_a_changed_variable(set_sign):
    first = validated(from_a_variable, n_jobs=2)
    set_sign(-1)
    with pytest.raises(InputError, match="SIGN"):
        validated(from_a_variable, n_jobs=2)
    assert validated(from_a_variable, None, n_jobs=2).equals(-first)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_detector_that_reads_a_file_is_noticed_too(set_sign, on_cluster, request):
    options = {"checkpoint": "run"}
    if on_cluster:
        cluster = pytest.importorskip("distributed").LocalCluster(
            n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
        )
        request.addfinalizer(cluster.close)
        options["scheduler"] = cluster.scheduler_address
    stream = Stream.from_arrays(np.arange(60.0) % 10, np.arange(60) % 10 == 9)
    for _ in range(2):
        compare_detectors({"mine": Signed(from_file)}, stream, **options)
    set_sign(-1)
    with pytest.raises(InputError, match=r"sign\.txt"):
        compare_detectors({"mine": Signed(from_file)}, stream, **options)
