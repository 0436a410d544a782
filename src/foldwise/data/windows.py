"""Choose the intensity rule from a few samples, without their labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.dataset import Header, Source
from foldwise.data.inspecting import decode_some, middle
from foldwise.data.intensity import thinned
from foldwise.errors import FoldwiseError

LUNG, SOFT_TISSUE, BRAIN, BONE = (-1000.0, 400.0), (-160.0, 240.0), (-20.0, 100.0), (-450.0, 1050.0)
WINDOW_NAMES = {LUNG: "lung", SOFT_TISSUE: "soft-tissue", BRAIN: "brain", BONE: "bone"}


@dataclass(frozen=True)
class IntensityRule:
    intensity: Literal["8-bit", "window", "percentiles"]
    window: tuple[float, float] | None
    deep: bool
    reason: str


@dataclass(frozen=True)
class Values:
    """Some of one sample's values: from all of it, and from its middle."""

    whole: Floats
    middle: Floats


def choose_intensity(sources: tuple[Source, ...], given: tuple[float, ...]) -> IntensityRule:
    deep = [source for source in sources if not source.header.eight_bit]
    mostly_deep = 2 * len(deep) >= len(sources)
    if given:
        if len(given) != 2 or not np.isfinite(given).all() or given[0] >= given[1]:
            raise FoldwiseError("--window takes the values for black and white, lower first: --window=-1000,400.")
        window = float(given[0]), float(given[1])
        on_deep_scale = mostly_deep or (bool(deep) and (window[0] < 0 or window[1] > 255))
        return IntensityRule("window", window, on_deep_scale, f"--window makes {_span(window)}.")
    if not mostly_deep:
        others = f", and {len(deep):,} deeper samples are scaled to 8 bits as a viewer would" if deep else ""
        return IntensityRule("8-bit", None, False, f"8-bit values are used as they are{others}.")

    headers = [source.header for source in deep]
    inspected = _inspect(deep)
    modality = _usual_modality(headers)
    if inspected and modality in ("CT", None) and _in_hounsfield_units(inspected, tagged=modality == "CT"):
        window = _ct_window(inspected)
        evidence = "The scans are CT" if modality else "The values look like CT's Hounsfield units"
        reason = f"{evidence}, and their tissues suit a {WINDOW_NAMES[window]} window: {_span(window)}."
        return IntensityRule("window", window, True, f"{reason} --window sets another.")
    if (
        not inspected
        or headers[0].kind == "volume"
        or modality == "MR"
        or len({it.bits for it in headers} - {None}) > 1
    ):
        reason = "The scans share no fixed unit, so each is scaled between its own percentiles 0.5 and 99.5."
        return IntensityRule("percentiles", None, True, reason)
    window = _shared_window(inspected)
    reason = f"One window for all pictures keeps their differences in brightness: {_span(window)}"
    return IntensityRule("window", window, True, f"{reason}, from the range of {len(inspected)} of them.")


def _span(window: tuple[float, float]) -> str:
    return f"{window[0]:g} black and {window[1]:g} white"


def _usual_modality(headers: list[Header]) -> str | None:
    modalities = [None if header.modality == "OT" else header.modality for header in headers]
    return max(sorted(set(modalities), key=str), key=modalities.count)


def _inspect(sources: list[Source]) -> list[Values]:
    return [
        Values(*(thinned(it, 50_000).astype(np.float32).ravel() for it in (values, middle(values, 1 / 2))))
        for values in decode_some(sources)
    ]


def _share(values: Floats, low: float, high: float) -> float:
    return float(((values >= low) & (values < high)).mean())


def _in_hounsfield_units(inspected: list[Values], tagged: bool) -> bool:
    """CT has air near -1000, or else fat below zero and soft tissue above. MRI and PET have no such negatives."""

    def with_air(values: Floats) -> bool:
        air_or_lung, too_low = _share(values, -1100, -500), _share(values, max(-1900, values.min() + 1), -1200)
        # Signed maps, such as phase, spread evenly past -1000. CT stops there, padding aside.
        return air_or_lung > 0.01 and too_low < 0.1 * air_or_lung

    def tissue_only(values: Floats) -> bool:
        low, median, high = np.percentile(values, [0.5, 50, 99.5])
        return bool(low < -5 and 5 < abs(median) < 200 and high < 2000 and _share(values, -200, 300) > 0.6)

    if tagged:
        # Without its rescale, CT is stored with air near 0 and water near 1000.
        return bool(np.median([it.whole.min() < -20 or _share(it.whole, 900, 1200) < 0.05 for it in inspected]))
    return bool(np.mean([with_air(it.whole) or tissue_only(it.whole) for it in inspected]) >= 0.5)


def _ct_window(inspected: list[Values]) -> tuple[float, float]:
    """By the tissues in the middle of the scans, away from the air around the patient."""

    def amount(low: float, high: float) -> float:
        return float(np.mean([_share(it.middle, low, high) for it in inspected]))

    lung, fat, soft, bone = amount(-960, -400), amount(-200, -30), amount(-30, 150), amount(250, 4000)
    body = lung + fat + soft + bone
    if lung > 0.15 * body or body < 0.01:
        return LUNG
    if bone > 0.35 * body:
        return BONE
    skull = np.mean([_share(it.whole, 500, 4000) for it in inspected]) > 0.02
    # No fat lies inside the skull, and grey and white matter differ by only 10 units.
    return BRAIN if skull and amount(0, 60) > 0.6 * body and fat < 0.08 * body else SOFT_TISSUE


def _shared_window(inspected: list[Values]) -> tuple[float, float]:
    """Wide enough for nearly every picture, whatever a few hot pixels or one odd file hold."""
    ranges = np.array([np.percentile(it.whole, [0.1, 99.9]) for it in inspected])
    low, high = np.percentile(ranges[:, 0], 2, method="nearest"), np.percentile(ranges[:, 1], 98, method="nearest")
    if high <= low:
        low, high = min(it.whole.min() for it in inspected), max(it.whole.max() for it in inspected)
    # A range that nearly fills a usual scale takes that scale, so that an 8-bit copy gives the same input.
    for white in (1.0, 255.0, 4095.0, 65535.0):
        if low >= 0 and high <= white and high - low > white / 2:
            return 0.0, white
    return float(low), float(high if high > low else low + max(1, abs(low)))
