"""The gate. `.ci/run` also runs the verbs in an environment that really has no torch."""

import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.embeddings.backbones import choose_backbone
from foldwise.embeddings.metric import MetricNetwork
from foldwise.extras import require_torch
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions


@pytest.fixture
def dataset():
    return read_dataset(np.zeros((4, 64, 64, 3), np.uint8), DataOptions(), labelled=False)


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)


def test_the_command_installs_the_extra_into_this_python_and_fetches_no_foldwise(no_torch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extra = project["optional-dependencies"]["torch"]
    with pytest.raises(FoldwiseError) as refusal:
        require_torch("This")
    words = shlex.split(str(refusal.value).partition("Add it with: ")[2], posix=False)
    installer, packages = (" ".join(it).replace('"', "") for it in (words[: -len(extra)], words[-len(extra) :]))
    assert packages == " ".join(extra)
    assert installer in (f"{sys.executable} -m pip install", f"uv pip install --python {sys.executable}")


@pytest.mark.parametrize("asked", [{"effort": "high"}, {"backbone": "resnet18"}, {"device": "cuda"}])
def test_what_needs_torch_is_named_with_the_command(no_torch, dataset, asked):
    with pytest.raises(FoldwiseError, match=f"{next(iter(asked.values()))}.* needs .*pip install"):
        choose_backbone(dataset, FeatureOptions(**asked), ())


def test_the_metric_network_asks_for_torch_when_it_is_fitted(no_torch):
    with pytest.raises(FoldwiseError, match="pip install"):
        MetricNetwork().fit(np.eye(4), [0, 0, 1, 1])


def test_torch_with_a_gpu_does_not_change_the_default_features(dataset, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    assert choose_backbone(dataset, FeatureOptions(), ())[0].config.precision == "int8"
    assert choose_backbone(dataset, FeatureOptions(device="cuda"), ())[0].config.precision == "float32"
