"""All that foldwise knows of its earlier formats. A stored file is brought up to date as it is read, never on disk."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foldwise.jobs.files import checksum
from foldwise.jobs.formats import FORMAT
from foldwise.jobs.retired import JOINED
from foldwise.jobs.tensors import State


def _as_blend(state: State) -> State:
    """Before format 3 every target was classes, and a lone ridge or network was not stored as a blend."""
    settings, tensors = state
    rule = dict(settings["classifier"])
    scorer, record = rule.pop("scorer"), rule.pop("record")
    if scorer["kind"] == "stack":
        heads, weights, prefix = scorer["members"], scorer["weights"], "heads."
    else:
        block = "backbone" if scorer["kind"] == "probe" else "network pixels"
        heads, weights, prefix = {block: scorer}, {block: 1.0}, f"heads.{block}."
    additions = {"probe": {"kind": "ridge", "basis": "support"}, "network": {"link": "softmax"}}
    blend = {"heads": {name: it | additions.get(it["kind"], {}) for name, it in heads.items()}, "weights": weights}
    target = {"kind": "classes", "names": settings["classes"]}
    renamed = {re.sub(r"^scorer\.", prefix, name): it for name, it in tensors.items()}
    return settings | {"predictor": {"target": target, "blend": blend, "rule": rule, "record": record}}, renamed


def _with_column_kinds(state: State) -> State:
    """Before format 4 a column had no unit and no range, so its numbers are taken as they stand."""
    settings, tensors = state
    if not (cases := settings.get("cases")):
        return state
    columns = [
        {"name": it["name"], "role": "input", "named": True, "unit": None}
        | ({"kind": "category", "categories": it["categories"]} if it["categories"] else {"kind": "amount"})
        for it in cases["columns"]
    ]
    return settings | {"cases": cases | {"columns": columns}}, tensors


def _with_joined_blocks(state: State) -> State:
    """Before format 4, heads read the clinical columns together with other blocks."""
    settings, tensors = state
    joined = {name: it for name, it in JOINED.items() if name in settings["predictor"]["blend"]["heads"]}
    return (settings | {"cases": settings["cases"] | {"joined": joined}} if joined else settings), tensors


# For each format, the steps that bring a model's settings and tensors to it from the format before.
MODEL_STEPS: dict[int, list[Callable[[State], State]]] = {
    3: [_as_blend],
    4: [
        _with_column_kinds,
        _with_joined_blocks,
    ],
}


def upgrade_model(state: State) -> State:
    """`format` keeps the number that the model was stored in."""
    for number in range(state[0]["format"] + 1, FORMAT + 1):
        for step in MODEL_STEPS.get(number, ()):
            state = step(state)
    return state


def has_checksums(model_settings: dict[str, Any]) -> bool:
    return bool(model_settings["format"] >= 3 or "checksum" in model_settings)


# What formats 1 and 2 wrote inside each folder of a result.
_WRITTEN_INSIDE = {"figures": ("*.svg",), "model": ("model.json", "model.safetensors", "backbone/**/*")}


def upgrade_record(record: dict[str, Any], folder: Path, path: Path) -> dict[str, Any]:
    """The record, read from `path`, of what a job wrote in `folder`.

    Formats 1 and 2 listed only the top level, with no checksums. A file that is newer than the result is the user's,
    and the rest can only be presumed ours.
    """
    if "format" in record:
        return record
    finished = max(it.stat().st_mtime for it in (path, folder / "summary.json") if it.exists())
    listed = [folder / name for name in record["files"]]
    listed += [it for top in listed for pattern in _WRITTEN_INSIDE.get(top.name, ("**/*",)) for it in top.glob(pattern)]
    named = {it.relative_to(folder).as_posix(): it for it in listed}
    return {
        "key": record["key"],
        "files": {name: checksum(it) for name, it in named.items() if it.is_file() and it.stat().st_mtime <= finished},
        "folders": [name for name, it in named.items() if it.is_dir()],
        "presumed": True,
    }


def number_columns(summary: dict[str, Any]) -> list[str]:
    """Before format 4, a summary did not list those of its target."""
    measured = ["label", "predicted", "guess", "suggested"] * (summary.get("target") == "values")
    return list(summary.get("number_columns", measured))
