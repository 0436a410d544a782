from dataclasses import asdict, dataclass, field
from typing import Any

from foldwise.checks.survey import Survey
from foldwise.data.preprocessing import Preprocessing
from foldwise.jobs.formats import FORMAT, versions
from foldwise.models.learners import ModelChoice
from foldwise.options.verbs import JobRequest
from foldwise.splitters.folds import Folds
from foldwise.splitters.table import reason_for
from foldwise.words import later

WHY_THE_PROBE = later("Ridge regression on frozen features needs little data, and tunes itself inside each fold.")


@dataclass(frozen=True)
class Plan:
    """Every choice that a job made, and why."""

    model: str | None
    backbone: dict[str, Any]
    preprocessing: Preprocessing
    seed: int
    splitter: str | None = None
    network_preprocessing: Preprocessing | None = None
    recipe: dict[str, Any] | None = None
    chosen: dict[str, dict[str, Any]] = field(default_factory=dict)  # inside each training part
    reasons: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, surveyed: Survey, request: JobRequest, folds: Folds | None = None, choice: ModelChoice | None = None
    ) -> "Plan":
        reasons = surveyed.reasons | ({"splitter": reason_for(folds)} if folds else {})
        if choice:
            reasons["model"] = WHY_THE_PROBE if choice.is_probe else later("It was named with --model.")
        return cls(
            choice.name if choice else None,
            surveyed.backbone.pin.to_json(),
            surveyed.backbone.preprocessing,
            request.seed,
            folds.method if folds else None,
            surveyed.network_preprocessing if choice else None,
            reasons={name: it for name, it in reasons.items() if choice or not name.startswith("network")},
            options=request.to_json(),
        )

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "versions": versions()}
