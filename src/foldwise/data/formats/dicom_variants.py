"""Frames of one series that lie in the same places, told apart and named: water and fat, echoes, cardiac phases."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foldwise.data.formats.dicom_tags import FrameTags

# Only these names are used, since other header text must reach no id. A Dixon image is a magnitude too, so it is first.
CONTRASTS = {
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "fat-fraction": {"FF", "FAT_FRAC", "FAT_FRACTION"},
    "in-phase": {"IP", "IN_PHASE"},
    "opposed-phase": {"OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE"},
    "phase": {"P", "PHASE"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
    "magnitude": {"M", "MAGNITUDE"},
}

Variant = tuple[Any, ...]  # a frame's value for each of DISTINCTIONS


@dataclass(frozen=True)
class Distinction:
    name: str  # a template for the value
    read: Callable[[FrameTags], Any]
    ranked: bool = False  # the value differs between patients, so its rank is named


def _contrast(tags: FrameTags) -> str | None:
    words = {*tags.image_type[2:], *tags.values("ComplexImageComponent")}
    return next((name for name, spellings in CONTRASTS.items() if words & spellings), None)


def _first(*names: str) -> Callable[[FrameTags], float | None]:
    return lambda tags: next((value for name in names if (value := tags.number(name)) is not None), None)


DISTINCTIONS = (
    Distinction("{}", _contrast),
    Distinction("echo-{:g}", _first("EchoNumbers")),
    Distinction("echo-{}", _first("EffectiveEchoTime", "EchoTime"), ranked=True),
    Distinction("cardiac-{:02}", _first("NominalCardiacTriggerDelayTime", "TimeSlotVector"), ranked=True),
    Distinction("cardiac-{:02}", _first("NominalPercentageOfCardiacPhase"), ranked=True),
    Distinction("time-{:02g}", _first("TemporalPositionIdentifier", "TemporalPositionIndex")),
    Distinction("cardiac-{:02}", _first("TriggerTime"), ranked=True),
    Distinction("b-{:g}", _first("DiffusionBValue")),
    Distinction("energy-{:g}", _first("EnergyWindowVector")),
    Distinction("detector-{:g}", _first("DetectorVector")),
    Distinction("acquisition-{:g}", _first("AcquisitionNumber")),
    Distinction("type-{}", lambda tags: tags.image_type, ranked=True),
)


def variant_of(tags: FrameTags) -> Variant:
    return tuple(distinction.read(tags) for distinction in DISTINCTIONS)


def divide(variants: list[Variant], places: list[int], fewest: int) -> dict[str, list[int]] | None:
    """The frames' numbers in named sets, each with at least `fewest` places and one frame in each, if that can be."""

    def split(frames: list[int], start: int) -> dict[str, list[int]] | None:
        if len({places[frame] for frame in frames}) == len(frames):
            return {"": frames} if len(frames) >= fewest else None
        for at in range(start, len(DISTINCTIONS)):
            names = _names(DISTINCTIONS[at], [(places[frame], variants[frame][at]) for frame in frames])
            parts = defaultdict(list)
            for frame, name in zip(frames, names, strict=False):
                parts[name].append(frame)
            inner = {name: split(part, at + 1) for name, part in sorted(parts.items())}
            if inner and all(inner.values()):
                return {
                    f"{name}-{ending}".strip("-"): part
                    for name, sets in inner.items()
                    for ending, part in (sets or {}).items()
                }
        return None

    return split(list(range(len(variants))), 0)


def _names(distinction: Distinction, frames: list[tuple[int, Any]]) -> list[str]:
    """A name for each (place, value), or none if the values do not tell a place's frames apart."""
    at_place = defaultdict(set)
    for place, value in frames:
        at_place[place].add(value)
    counts, everywhere = {len(values) for values in at_place.values()}, {value for _, value in frames}
    if max(counts) == 1:
        return []
    if not distinction.ranked:
        return ["" if value is None else distinction.name.format(value) for _, value in frames]
    # Trigger times follow the heart rate, and so differ from slice to slice. A lost file would shift their ranks.
    shared = len(everywhere) == max(counts)
    if None in everywhere or not (shared or len(counts) == 1):
        return []
    order = {place: sorted(everywhere if shared else values) for place, values in at_place.items()}
    return [distinction.name.format(order[place].index(value) + 1) for place, value in frames]
