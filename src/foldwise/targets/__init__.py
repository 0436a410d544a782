"""What a label means. One `Target` decides all that depends on its kind."""

from typing import Any

from foldwise.targets.classes import Classes
from foldwise.targets.contract import Target
from foldwise.targets.findings import Findings
from foldwise.targets.grades import Grades
from foldwise.targets.values import Values

TARGETS: dict[str, type[Target]] = {it.kind: it for it in (Classes, Findings, Grades, Values)}


def load_target(stored: dict[str, Any]) -> Target:
    return TARGETS[stored["kind"]](tuple(stored["names"]))
