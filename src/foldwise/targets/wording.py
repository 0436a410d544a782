"""An answer in a clinician's words."""

from dataclasses import dataclass, field

UNREACHABLE = 1e8  # a margin this wide is that of a label which training could not learn


@dataclass(frozen=True)
class Bar:
    name: str
    probability: float
    is_answer: bool
    cut: float | None = None  # the probability from which it is the answer


@dataclass(frozen=True)
class WordedAnswer:
    answer: str
    certainty: str
    outputs: dict[int, str]  # those worth a heat map, with its caption
    bars: list[Bar] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def percent(probability: float) -> str:
    """Never 0 or 100, since no answer is certain."""
    hundredths = 100 * probability
    return "< 0.1 %" if hundredths < 0.1 else "> 99 %" if hundredths > 99 else f"{hundredths:.2g} %"
