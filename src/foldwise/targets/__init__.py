"""What a label means. One `Target` decides all that depends on its kind."""

from typing import Any

from foldwise.targets.classes import Classes
from foldwise.targets.contract import Target
from foldwise.targets.findings import Findings
from foldwise.targets.grades import Grades
from foldwise.targets.values import Values

TARGETS: dict[str, type[Target]] = {it.kind: it for it in (Classes, Findings, Grades, Values)}


def load_target(stored: dict[str, Any]) -> Target:
    fields = {name: tuple(it) if isinstance(it, list) else it for name, it in stored.items()}
    return TARGETS[fields.pop("kind")](**fields)


def target_of(summary: dict[str, Any]) -> Target:
    """Of a finished job."""
    kind = summary.get("target", Classes.kind)
    return load_target({"kind": kind, "names": summary["classes"], **summary.get("target_settings", {})})


def target_summary(target: Target) -> dict[str, Any]:
    settings = {name: it for name, it in vars(target).items() if name != "names"}
    own = {"target": target.kind, "classes": target.names, "number_columns": target.number_columns}
    return own | ({"target_settings": settings} if settings else {})
