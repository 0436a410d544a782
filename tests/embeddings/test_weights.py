"""Names, downloads and kept weights. The hub is a small server of the tests' own."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import save

from foldwise import FoldwiseError
from foldwise.embeddings.config import REVISIONS
from foldwise.embeddings.hub import repository_of
from foldwise.embeddings.weights import find_pinned_weights, find_weights
from foldwise.jobs.cache import cache_folder
from foldwise.options.common import DEFAULT_BACKBONE

PINNED = f"timm/{DEFAULT_BACKBONE}@{REVISIONS[DEFAULT_BACKBONE]}"
CONFIG = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3}}
FILES = {"config.json": json.dumps(CONFIG).encode(), "model.safetensors": save({"weight": np.ones(3)})}
MADE_UP_TOKEN = "hf_made_up"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        token = self.headers.get("Authorization")
        self.server.requests.append((self.path, token))
        refused = "/private/" in self.path and not token
        blocked = "/absent/" in self.path or "/resnet18" in self.path
        body = b"" if refused or blocked else FILES.get(self.path.rpartition("/")[2], b"")
        self.send_response(401 if refused else 200 if body else 403)
        if refused:
            self.send_header("X-Error-Code", "GatedRepo")
        self.send_header("X-Repo-Commit", REVISIONS[DEFAULT_BACKBONE])
        self.send_header("ETag", f'"{len(body)}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


DOWNLOADS = f"""
import foldwise
from foldwise.embeddings.weights import find_pinned_weights, find_weights
from foldwise.networks.contract import Blueprint
from foldwise.networks.timm_models import create

find_weights("{DEFAULT_BACKBONE}")
config = find_weights("hf-hub:lab/private").config("float32")
print(find_pinned_weights(config, None).repository)
blueprint = Blueprint("resnet18", (64, 64), 3, ("a", "b"), pretrained=True)
for failing in (lambda: find_weights("hf-hub:lab/absent"), lambda: create("resnet18", blueprint)):
    try:
        failing()
    except foldwise.FoldwiseError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """What the hub was asked, and what was printed. The client reads its settings once, so it gets a process."""
    home = tmp_path_factory.mktemp("hub")
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {name: it for name, it in os.environ.items() if not name.startswith("HF_")}
        own |= {"HF_HOME": str(home), "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        own |= {"HF_TOKEN": MADE_UP_TOKEN, "FOLDWISE_CACHE": str(home / "cache")}
        done = subprocess.run([sys.executable, "-c", DOWNLOADS], env=own, capture_output=True, text=True)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    return server.requests, done.stdout.splitlines()


def test_a_token_goes_only_where_a_download_is_refused_without_it(downloads):
    tokens = {}
    for path, token in downloads[0]:
        tokens.setdefault(path.split("/")[2], set()).add(token)
    assert tokens.pop("private") == {None, f"Bearer {MADE_UP_TOKEN}"}
    assert tokens.keys() >= {DEFAULT_BACKBONE, "absent", "resnet18.a1_in1k"}
    assert all(it == {None} for it in tokens.values())


def test_the_default_is_asked_for_at_its_pinned_revision(downloads):
    paths = [path for path, _ in downloads[0] if DEFAULT_BACKBONE in path]
    assert {it.split("/")[4] for it in paths} == {REVISIONS[DEFAULT_BACKBONE]}


def test_a_model_finds_its_repository_again_and_a_failure_names_the_mirror_setting(downloads):
    repository, *failures = downloads[1]
    assert repository == "lab/private"
    assert ["HF_ENDPOINT" in it for it in failures] == [True, True]


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        (DEFAULT_BACKBONE, PINNED),
        ("vit_small_patch14_dinov2", PINNED),
        (f"timm/{DEFAULT_BACKBONE}", PINNED),
        (f"hf-hub:timm/{DEFAULT_BACKBONE}", PINNED),
        ("resnet18", "timm/resnet18.a1_in1k"),
        ("timm/resnet18", "timm/resnet18.a1_in1k"),
        ("timm/resnet18.a2_in1k", "timm/resnet18.a2_in1k"),
        ("hf_hub:lab/skin@v2", "lab/skin@v2"),
    ],
)
def test_a_name_leads_to_its_repository(name, repository):
    assert repository_of(name) == repository


def test_a_mistyped_folder_is_not_sent_to_the_hub():
    with pytest.raises(FoldwiseError, match="neither a folder nor"):
        repository_of("my/wieghts")


@pytest.mark.parametrize("damaged", FILES)
def test_damaged_kept_weights_are_copied_again(tmp_path, damaged):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    config = find_weights(str(tmp_path)).config("float32")
    (cache_folder("weights") / config.sha256 / damaged).write_bytes(b"damaged")
    find_weights(str(tmp_path))
    assert find_pinned_weights(config, None).config("float32") == config


def test_damaged_kept_weights_give_way_to_the_hubs(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDWISE_CACHE", str(tmp_path))
    published = find_weights(DEFAULT_BACKBONE)
    (kept := cache_folder("weights") / published.sha256).mkdir()
    for name, content in FILES.items():
        (kept / name).write_bytes(content)
    assert find_pinned_weights(published.config("int8"), None).folder == published.folder
