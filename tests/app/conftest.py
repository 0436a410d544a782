"""One small run for the app's tests. Each test serves its own copy of it, on this machine's loopback."""

import http.client
import json
import shutil
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from workbench import PIXELS, write_patients

import foldwise
from foldwise.app.opened_run import OpenedRun
from foldwise.app.server import serving
from foldwise.options.verbs import Review

NAMES = {"healthy": "<img src=x onerror=alert(1)>", "sick": "恶性"}


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Six labels are wrong, and one picture is filed again, mirrored, under a new patient."""
    folder = tmp_path_factory.mktemp("planted")
    table = write_patients(folder / "data", patients=45, each=2, sign=22)
    mirrored = Image.open(folder / "data" / table.file[20]).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    mirrored.save(folder / "data/healthy/copy.png")
    table.loc[len(table)] = "healthy/copy.png", "healthy", "p999"
    truth = table.set_index("file").label.map(NAMES)
    table.loc[0:10:2, "label"] = table.label.map({"healthy": "sick", "sick": "healthy"})
    table = table.assign(label=table.label.map(NAMES), age=20 + np.arange(len(table)) // 2)
    table["size"] = [">90", "12 mm", "15", *(f"{1 + it / 10:.1f} mm" for it in range(len(table) - 3))]
    table.to_csv(folder / "labels.csv", index=False)
    given = {"data": folder / "data", "labels": folder / "labels.csv", "label": "label", "group": "patient", "folds": 3}
    result = foldwise.run(**given, **PIXELS, out=folder / "run")
    return SimpleNamespace(folder=folder, given=given | PIXELS, result=result, truth=truth, table=table)


@pytest.fixture
def run(planted, tmp_path):
    return shutil.copytree(planted.result.folder, tmp_path / "run")


class App:
    def __init__(self, opened, address):
        self.opened, self.address, self.parts = opened, address, urlsplit(address)

    def send(self, path, body=None, **headers):
        """`path` follows the token, unless it starts with a slash."""
        connection = http.client.HTTPConnection(self.parts.netloc, timeout=60)
        whole = path if path.startswith("/") else self.parts.path + path
        connection.request(
            "GET" if body is None else "POST", whole, body, {k.replace("_", "-"): v for k, v in headers.items()}
        )
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    def get(self, path):
        return json.loads(self.send(f"api/{path}").content)

    def decide(self, rows, action, reviewer="Li", **said):
        body = json.dumps({"rows": rows, "action": action, "reviewer": reviewer, **said})
        return json.loads(self.send("api/decide", body, Content_Type="application/json").content)

    def drop(self, files):
        parts = (
            b'--edge\r\nContent-Disposition: form-data; name="files"; filename="%s"\r\n\r\n%s\r\n' % (name.encode(), it)
            for name, it in files.items()
        )
        response = self.send(
            "api/try", b"".join(parts) + b"--edge--", Content_Type="multipart/form-data; boundary=edge"
        )
        return list(map(json.loads, response.content.splitlines()))

    @property
    def saved(self):
        return pd.read_csv(self.opened.corrections, dtype=str, keep_default_na=False)


@pytest.fixture
def serve():
    with ExitStack() as servers:

        def serve(run, **given):
            opened = OpenedRun(Review(run, **given))
            return App(opened, servers.enter_context(serving(opened)))

        yield serve


@pytest.fixture
def app(serve, run):
    return serve(run)
