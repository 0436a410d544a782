"""What a label means. One `Target` decides all that depends on its kind."""

from typing import Any

from foldwise.jobs.formats import with_tuples
from foldwise.targets.classes import Classes
from foldwise.targets.contract import Target
from foldwise.targets.findings import Findings
from foldwise.targets.grades import Grades
from foldwise.targets.masks import Masks
from foldwise.targets.parsing import Guess, LabelTable
from foldwise.targets.survival import Survival
from foldwise.targets.values import Values

TARGETS: dict[str, type[Target]] = {it.kind: it for it in (Classes, Findings, Grades, Values, Masks, Survival)}
# What labels are when nothing says otherwise; when each is a list; and when their heading speaks of an order.
USUAL, OF_LISTS, OF_STEPS = Classes.kind, Findings.kind, Grades.kind
OF_MASKS = Masks.kind  # when there are masks and nothing else


def recognise(table: LabelTable) -> tuple[str, Guess | None]:
    """A later kind in the table is the more particular, and is asked first."""
    return next(((kind, it) for kind in reversed(TARGETS) if (it := TARGETS[kind].recognise(table))), (USUAL, None))


def load_target(stored: dict[str, Any]) -> Target:
    fields = with_tuples(stored)
    return TARGETS[fields.pop("kind")](**fields)


def target_of(summary: dict[str, Any]) -> Target:
    """Of a finished job."""
    kind = summary.get("target", USUAL)
    return load_target({"kind": kind, "names": summary["classes"], **summary.get("target_settings", {})})


def target_summary(target: Target) -> dict[str, Any]:
    own = {"target": target.kind, "classes": target.names, "number_columns": target.number_columns}
    return own | ({"target_settings": target.settings} if target.settings else {})
