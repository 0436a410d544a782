from dataclasses import asdict, dataclass, field
from typing import Any

from foldwise.data.preprocessing import Preprocessing
from foldwise.jobs.formats import FORMAT, versions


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

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "versions": versions()}
