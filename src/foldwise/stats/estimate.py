from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """None stands for what could not be measured."""

    value: float | None
    low: float | None
    high: float | None
