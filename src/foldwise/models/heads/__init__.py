"""One head for each way of reading a block."""

from importlib import import_module
from typing import Any

from foldwise.arrays import Array
from foldwise.models.contract import Head

# By the kind that a model folder names. Each module has a `load_head`, and is imported only when a model needs it.
HEADS = {
    "ridge": ".ridge",
    "layout": ".spatial",
    "tally": ".counting",
    "attention": ".attention",
    "tuned": ".fine_tuned",
    "network": ".network",
    "table": ".table",
    "instances": ".multiple_instance",
    "gaps": ".fallback",
    "joint": "foldwise.jobs.retired",
}


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> Head:
    head: Head = import_module(HEADS[settings["kind"]], __name__).load_head(settings, tensors, device)
    return head
