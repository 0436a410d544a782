"""Choose the intensity rule from a look at a few samples, without their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.preprocessing import Preprocessing, Window
from foldwise.data.scan import Header, Source
from foldwise.data.transforms import USUAL_WHITES, as_planned, plain_white, thinned
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.words import later, tr

FEWEST_SAMPLES, MOST_SAMPLES = 5, 64
VALUES_TO_DECODE = 400_000_000
SAMPLES_FOR_COLOUR = 8
MOST_TINT = 0.05  # of a picture's contrast, so that a few coloured marks leave it grey

LUNG, SOFT_TISSUE, BRAIN, BONE = (-1000.0, 400.0), (-160.0, 240.0), (-20.0, 100.0), (-450.0, 1050.0)
WINDOW_NAMES = {LUNG: later("lung"), SOFT_TISSUE: later("soft-tissue"), BRAIN: later("brain"), BONE: later("bone")}
# Their slices are scaled by one rule, whatever window a technician left in each file.
TOMOGRAPHS = ("CT", "MR", "PT", "NM")


def decode_some(sources: Sequence[Source], plan: Preprocessing | None = None) -> Iterator[Array]:
    """Samples evenly spread through the set, one at a time."""
    typical = float(np.median([np.prod(source.header.shape, dtype=float) for source in sources]))
    count = min(len(sources), int(np.clip(VALUES_TO_DECODE / typical, FEWEST_SAMPLES, MOST_SAMPLES)))
    for at in np.linspace(0, len(sources) - 1, count).round().astype(int):
        try:
            scan = sources[at].load()
            yield (as_planned(scan, plan) if plan else scan).values
        except UnreadableSample:
            continue  # It is listed when all samples are decoded.


def are_grey(sources: Sequence[Source]) -> bool:
    """By their values, since grey pictures are often saved as colour."""
    some = [it for it in sources[:: 1 + len(sources) // SAMPLES_FOR_COLOUR] if it.header.channels > 1]
    return not some or all(_is_grey(it.reshape(-1, it.shape[-1])) for it in decode_some(some))


def _is_grey(pixels: Array) -> bool:
    some = pixels[:: 1 + len(pixels) // 10_000].astype(np.float64)
    return bool(np.ptp(some, axis=1).mean() <= MOST_TINT * some.std())


def middle(values: Array, share: float) -> Array:
    """The central box that spans about this share of each side."""
    margins = [int(side * (1 - share) / 2) for side in values.shape]
    return values[tuple(slice(margin, side - margin) for margin, side in zip(margins, values.shape, strict=True))]


@dataclass(frozen=True)
class SampledValues:
    """Some of one sample's values: from all of it, and from its middle."""

    whole: Floats
    middle: Floats

    @classmethod
    def of(cls, values: Array) -> "SampledValues":
        return cls(*(thinned(it, 50_000).astype(np.float32).ravel() for it in (values, middle(values, 1 / 2))))


def choose_intensity(
    sources: Sequence[Source], plan: Preprocessing, given: tuple[float, ...]
) -> tuple[Preprocessing, str]:
    """The plan with its intensity rule, and the reason."""
    deep = [source for source in sources if not source.header.eight_bit]
    mostly_deep = 2 * len(deep) >= len(sources)
    if not mostly_deep and (ends := _ends(deep, plan)):
        plan = replace(plan, deep_white=_smallest_white(ends))
    if given:
        if len(given) != 2 or not np.isfinite(given).all() or given[0] >= given[1]:
            raise FoldwiseError("--window takes the values for black and white, lower first: --window=-1000,400.")
        window = float(given[0]), float(given[1])
        on_deep_scale = mostly_deep or window[0] < 0 or window[1] > 255
        return replace(plan, intensity="window", window=window, deep=on_deep_scale), later(
            "--window makes {span}.", span=_span(window)
        )
    if not mostly_deep:
        if not deep:
            return plan, later("8-bit values are used as they are.")
        both = "8-bit values are used as they are, and {count:,} deeper samples are scaled to 8 bits as a viewer would."
        return plan, later(both, count=len(deep))
    plan = replace(plan, deep=True)
    if plan.separate_channels:
        return _by_channel(deep, plan)
    headers = [source.header for source in deep]
    if any(header.voi for header in headers) and _usual_modality(headers) not in TOMOGRAPHS:
        return _as_viewed(deep, plan)
    shared, reason = _shared_rule(deep, plan)
    return replace(plan, intensity="window" if shared else "percentiles", window=shared), reason


def check_scale(sources: Sequence[Source], plan: Preprocessing) -> None:
    """Refuse deep samples whose scale an 8-bit model could only guess."""
    if plan.revision == 1 or plan.deep or plan.deep_white is None:
        return
    ends = _ends([source for source in sources if not source.header.eight_bit], plan)
    if not ends:
        return
    white = _smallest_white(ends)
    # Widening 8 bits to 16 multiplies by 256 or 257, which tells dark pictures from those of 12 bits.
    widened = any(all(high % factor == 0 for _, high in ends) for factor in (256, 257))
    if white is None or white > plan.deep_white or (white < plan.deep_white == USUAL_WHITES[-1] and not widened):
        low, high = min(low for low, _ in ends), max(high for _, high in ends)
        raise FoldwiseError(
            f"The model was trained on 8-bit values, and these run from {low:g} to {high:g} on an unknown scale. "
            f"Save them in 8 bits, or train again and state their scale with --window={min(low, 0):g},"
            f"{max(white or high, 256):g}."
        )


def _ends(deep: Sequence[Source], plan: Preprocessing) -> list[Window]:
    """The ranges of some samples whose white neither a header nor their type states."""
    unstated = [source for source in deep if not (source.header.display or source.header.voi)]
    inspected = decode_some(unstated, plan) if unstated else ()
    return [(float(values.min()), float(values.max())) for values in inspected if not plain_white(values)]


def _smallest_white(ends: list[Window]) -> float | None:
    return next((white for white in USUAL_WHITES if all(low >= 0 and high <= white for low, high in ends)), None)


def _by_channel(deep: list[Source], plan: Preprocessing) -> tuple[Preprocessing, str]:
    inspected = [list(map(SampledValues.of, np.moveaxis(values, -1, 0))) for values in decode_some(deep, plan)]
    headers = [source.header for source in deep]
    windows = tuple(_rule(headers, [it[at] for it in inspected])[0] for at in range(plan.separate_channels))
    each = tr("; ").join(tr(_span(window) if window else "its own percentiles") for window in windows)
    return replace(plan, intensity="channels", channel_windows=windows), later(
        "Each channel has its own scale: {scales}.", scales=each
    )


def _as_viewed(deep: list[Source], plan: Preprocessing) -> tuple[Preprocessing, str]:
    reason = later("Each picture goes through its own DICOM window or lookup table, as in a viewer.")
    window = None
    if others := [source for source in deep if not source.header.voi]:
        # A few without one look most like the rest when each fills the range.
        window = _shared_rule(others, plan)[0] if 2 * len(others) > len(deep) else None
        rest = _span(window) if window else later("each is scaled between its own percentiles")
        reason = later("{reason} For the {count:,} with neither: {rest}.", reason=reason, count=len(others), rest=rest)
    return replace(plan, intensity="viewer", window=window), reason


def _shared_rule(deep: list[Source], plan: Preprocessing) -> tuple[Window | None, str]:
    return _rule([source.header for source in deep], list(map(SampledValues.of, decode_some(deep, plan))))


def _rule(headers: list[Header], inspected: list[SampledValues]) -> tuple[Window | None, str]:
    """One window for all, or None for each sample's own percentiles."""
    modality = _usual_modality(headers)
    if inspected and modality in ("CT", None) and _in_hounsfield_units(inspected, tagged=modality == "CT"):
        window = _ct_window(inspected)
        evidence = later("The scans are CT") if modality else later("The values look like CT's Hounsfield units")
        reason = later(
            "{evidence}, and their tissues suit a {name} window: {span}.",
            evidence=evidence,
            name=WINDOW_NAMES[window],
            span=_span(window),
        )
        return window, later("{reason} --window sets another.", reason=reason)
    if (
        not inspected
        or headers[0].kind == "volume"
        or modality == "MR"
        or len({it.bits for it in headers} - {None}) > 1
    ):
        return None, later("The scans share no fixed unit, so each is scaled between its own percentiles 0.5 and 99.5.")
    window = _shared_window(inspected)
    reason = later("One window for all pictures keeps their differences in brightness: {span}", span=_span(window))
    return window, later("{reason}, from the range of {count} of them.", reason=reason, count=len(inspected))


def _span(window: tuple[float, float]) -> str:
    return later("{black:g} black and {white:g} white", black=window[0], white=window[1])


def _usual_modality(headers: list[Header]) -> str | None:
    modalities = [None if header.modality == "OT" else header.modality for header in headers]
    return max(sorted(set(modalities), key=str), key=modalities.count)


def _share(values: Floats, low: float, high: float) -> float:
    return float(((values >= low) & (values < high)).mean())


def _in_hounsfield_units(inspected: list[SampledValues], tagged: bool) -> bool:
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


def _ct_window(inspected: list[SampledValues]) -> tuple[float, float]:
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


def _shared_window(inspected: list[SampledValues]) -> tuple[float, float]:
    """Wide enough for nearly every picture, whatever a few hot pixels or one odd file hold."""
    ranges = np.array([np.percentile(it.whole, [0.1, 99.9]) for it in inspected])
    low, high = np.percentile(ranges[:, 0], 2, method="nearest"), np.percentile(ranges[:, 1], 98, method="nearest")
    if high <= low:
        low, high = min(it.whole.min() for it in inspected), max(it.whole.max() for it in inspected)
    # A range that nearly fills a usual scale takes that scale, so that an 8-bit copy gives the same input.
    for white in (1.0, *USUAL_WHITES):
        if low >= 0 and high <= white and high - low > white / 2:
            return 0.0, white
    return float(low), float(high if high > low else low + max(1, abs(low)))
