"""From a small set of medical images to a classifier and a score that holds on new patients."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from foldwise.core.errors import FoldwiseError

# Both libraries read these once, as they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__version__ = "0.2.0"

# Loaded on first use, so that importing foldwise is instant.
_HOMES = {
    "audit": "api.audit",
    "compare": "api.compare",
    "demo": "api.demo",
    "describe": "api.describe",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "open_network": "api.trained_network",
    "open_result": "api.result",
    "predict": "api.predict",
    "reproduce": "studies.reproduce",
    "run": "api.run",
    "split": "api.split",
}

__all__ = [
    "FoldwiseError",
    "audit",
    "compare",
    "demo",
    "describe",
    "evaluate",
    "export",
    "open_network",
    "open_result",
    "predict",
    "reproduce",
    "run",
    "split",
]

if TYPE_CHECKING:
    from foldwise.api.audit import audit
    from foldwise.api.compare import compare
    from foldwise.api.demo import demo
    from foldwise.api.describe import describe
    from foldwise.api.evaluate import evaluate
    from foldwise.api.export import export
    from foldwise.api.predict import predict
    from foldwise.api.result import open_result
    from foldwise.api.run import run
    from foldwise.api.split import split
    from foldwise.api.trained_network import open_network
    from foldwise.studies.reproduce import reproduce


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
    return getattr(importlib.import_module(f"foldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
