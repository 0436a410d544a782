"""From a small set of medical images to a model and a score that holds on new patients."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from foldwise.errors import FoldwiseError

# Both libraries read these once, as they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin on the cores that the other needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")

__version__ = "0.4.0"

# Loaded on first use, so that importing foldwise is instant.
_HOMES = {
    "adapt": "verbs.adapt",
    "audit": "verbs.audit",
    "compare": "verbs.compare",
    "demo": "verbs.demo",
    "describe": "verbs.describe",
    "embed": "verbs.embed",
    "evaluate": "verbs.evaluate",
    "export": "verbs.export",
    "inspect": "verbs.inspect",
    "open_network": "verbs.trained_network",
    "open_result": "jobs.result",
    "paper": "verbs.paper",
    "predict": "verbs.predict",
    "reproduce": "studies.reproduce",
    "review": "app.server",
    "run": "verbs.run",
    "split": "verbs.split",
}

__all__ = [
    "FoldwiseError",
    "adapt",
    "audit",
    "compare",
    "demo",
    "describe",
    "embed",
    "evaluate",
    "export",
    "inspect",
    "open_network",
    "open_result",
    "paper",
    "predict",
    "reproduce",
    "review",
    "run",
    "split",
]

if TYPE_CHECKING:
    from foldwise.app.server import review
    from foldwise.jobs.result import open_result
    from foldwise.studies.reproduce import reproduce
    from foldwise.verbs.adapt import adapt
    from foldwise.verbs.audit import audit
    from foldwise.verbs.compare import compare
    from foldwise.verbs.demo import demo
    from foldwise.verbs.describe import describe
    from foldwise.verbs.embed import embed
    from foldwise.verbs.evaluate import evaluate
    from foldwise.verbs.export import export
    from foldwise.verbs.inspect import inspect
    from foldwise.verbs.paper import paper
    from foldwise.verbs.predict import predict
    from foldwise.verbs.run import run
    from foldwise.verbs.split import split
    from foldwise.verbs.trained_network import open_network


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
    return getattr(importlib.import_module(f"foldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
