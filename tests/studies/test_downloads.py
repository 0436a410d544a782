"""Downloads, from a server that the test starts."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from studies.classic import write_cifar, write_idx

import foldwise
from foldwise.studies.datasets import HOMES, Home, download, locate, recognise


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The served folder, and the files that were fetched from it."""
    folder, fetched = write_idx(tmp_path / "served"), []
    write_cifar(tmp_path / "cifar-10-batches-bin")
    shutil.make_archive(folder / "cifar-10-binary", "gztar", tmp_path, "cifar-10-batches-bin")

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            fetched.extend([self.path] * (self.command == "GET"))

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
    monkeypatch.setenv("FOLDWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, home in HOMES.items():
        checksums = {it: hashlib.md5((folder / it).read_bytes()).hexdigest() for it in home.checksums}
        monkeypatch.setitem(HOMES, name, Home(f"http://127.0.0.1:{server.server_port}/", checksums, home.unpacks_to))
    yield folder, fetched
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["mnist", "cifar10"])
def test_a_set_is_fetched_once(name, served):
    for wanted in (HOMES[name].checksums, ()):
        served[1].clear()
        assert recognise(locate((name,), (), None)[name]) == name
        assert {it[1:] for it in served[1]} == set(wanted)


def test_a_cut_file_is_fetched_again(served):
    file = download("mnist") / "train-images-idx3-ubyte.gz"
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    served[1].clear()
    download("mnist")
    assert file.read_bytes() == whole
    assert set(served[1]) == {f"/{file.name}"}


@pytest.mark.parametrize(("content", "cause"), [(b"other", "checksum is wrong"), (None, "404")])
def test_a_wrong_or_missing_file_is_refused(content, cause, served, tmp_path):
    file = served[0] / "t10k-images-idx3-ubyte.gz"
    file.write_bytes(content) if content else file.unlink()
    with pytest.raises(foldwise.FoldwiseError, match=f"{cause}.*--data"):
        foldwise.reproduce("lenet5", out=tmp_path / "study")
    assert not list((tmp_path / "cache").rglob(file.name))
