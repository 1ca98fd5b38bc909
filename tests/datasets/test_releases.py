import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from heldout import InputError, datasets
from heldout.datasets import catalog, releases

NAME = "banking77/intent"
FILES = {
    "train.csv": b"text,category\nWhere is my card?,card\nwhere is my  card?,card\n",
    "test.csv": b"text,category\nNA,other\n",
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback stand-in for the host, with two small files in place of the release's."""
    release, asked = catalog.BANKING77, []
    folder = tmp_path / "host" / release.repository / release.commit / release.prefix
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    catalog.datasets()
    hashes = {f"banking77/{name}": hashlib.sha256(content).hexdigest() for name, content in FILES.items()}

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "host")) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(releases, "HOST", f"http://127.0.0.1:{host.server_port}")
        monkeypatch.setattr(releases, "_registry", lambda: hashes)
        host.folder, host.asked, host.cache = folder, asked, tmp_path / "cache" / "datasets" / "banking77"
        yield host
        host.shutdown()


def test_nothing_is_downloaded_unasked_or_twice(server):
    with pytest.raises(InputError, match="download=True"):
        datasets.load(NAME)
    assert server.asked == []
    table = datasets.load(NAME, download=True)
    assert table.df["request"].tolist() == ["Where is my card?", "where is my  card?", "NA"]
    assert (len(table.groups), table.notes) == (2, ())
    assert len(datasets.load(NAME)) == len(datasets.load(NAME, download=True)) == 3
    assert len(server.asked) == 2


def test_a_wrong_or_missing_download_is_refused_and_not_kept(server):
    (server.folder / "train.csv").write_text("text,category\nother,words\n")
    with pytest.raises(InputError, match="SHA256"):
        datasets.load(NAME, download=True)
    (server.folder / "train.csv").unlink()
    with pytest.raises(InputError, match="404"):
        datasets.load(NAME, download=True)
    assert list(server.cache.iterdir()) == []


def test_a_damaged_cache_is_not_used(server):
    datasets.load(NAME, download=True)
    (server.cache / "test.csv").write_text("text,category\n")
    with pytest.raises(InputError, match="no intact copy"):
        datasets.load(NAME)
    assert len(datasets.load(NAME, download=True)) == 3


def test_a_local_copy_comes_first_and_its_changes_are_noted(server, tmp_path, monkeypatch):
    (tmp_path / "banking77").mkdir()
    (tmp_path / "banking77/train.csv").write_bytes(FILES["train.csv"])
    (tmp_path / "banking77/test.csv").write_text("text,category\nedited,other\n")
    monkeypatch.setenv("HELDOUT_DATA", str(tmp_path))
    table = datasets.load(NAME, download=True)
    assert table.df["request"].iloc[-1] == "edited"
    assert len(table.notes) == 1
    assert "differs from the release" in table.notes[0]
    assert server.asked == []


def test_converted_files_say_that_they_cannot_be_downloaded(server):
    with pytest.raises(InputError, match=r"cannot be downloaded.*omi-N_train.pkl.*HELDOUT_DATA"):
        datasets.load("servers/omi-1", download=True)
    assert server.asked == []
