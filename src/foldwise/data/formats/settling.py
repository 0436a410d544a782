"""What no file can say of itself, and only the whole set shows."""

from foldwise.data.dataset import Kind
from foldwise.data.formats.arrays import ARRAY_TYPES, has_channels_last
from foldwise.data.sample import Reading, Sample
from foldwise.words import counted, later

SCOUT = "it is a scout (LOCALIZER), taken only to plan a scan"
CAPTURE = "it is a secondary capture, such as a screenshot, in a study that has a volume"
RECORD = "this DICOM file is a dose map, a plan or a report, not an image"
NOT_SAMPLES = (SCOUT, CAPTURE, RECORD)


def settle(reading: Reading, kind: Kind | None) -> None:
    """`kind` is what a trained model takes."""
    _exclude_captures(reading.samples)
    _settle_short_axes(reading, kind)
    if kind is None:
        _note_few_slices(reading)


def without_extras(samples: list[Sample]) -> list[Sample]:
    """Without the scouts and screen captures that scanners put beside a series."""
    _exclude_captures(samples)
    return [sample for sample in samples if sample.problem not in NOT_SAMPLES] or samples


def _exclude_captures(samples: list[Sample]) -> None:
    def is_capture(sample: Sample) -> bool:
        source = (sample.slices[0] if sample.slices else sample).source
        return source is not None and source.header.capture

    def is_volume(sample: Sample) -> bool:
        return bool(sample.slices or (sample.source and len(sample.source.header.spacing or ()) == 3))

    def study(sample: Sample) -> tuple[str | None, ...]:
        return sample.patient, sample.study or "/".join(sample.folders)

    volumes = [sample for sample in samples if sample.patient is not None and is_volume(sample)]
    # Converters write whole scans as secondary captures too. These give way only to a scanner's own volume.
    with_any, with_own = set(map(study, volumes)), {study(it) for it in volumes if not is_capture(it)}
    for sample in filter(is_capture, samples):
        if study(sample) in (with_own if is_volume(sample) else with_any):
            for each in (sample, *sample.slices):
                each.problem = CAPTURE


def _settle_short_axes(reading: Reading, kind: Kind | None) -> None:
    """An array's short axis may hold channels or slices. Only the number of slices varies from sample to sample."""
    sources = [(sample, sample.source) for sample in reading.usable if sample.source]
    doubtful = [(sample, volume) for sample, source in sources if (volume := getattr(source, "as_volume", None))]
    if not doubtful:
        return
    depths = {(it.header.kind, it.header.channels) for _, it in sources if it.header.file_type in ARRAY_TYPES}
    if kind == "volume" or (kind is None and len(depths) > 1):
        for sample, volume in doubtful:
            sample.source = volume
    elif kind is None:
        reading.notes.append(
            later(
                "The short axis of {arrays} was taken for channels. If it holds slices, give each sample the shape "
                "(slices, height, width, 1).",
                arrays=counted(len(doubtful), "array"),
            )
        )


def _note_few_slices(reading: Reading) -> None:
    headers = [sample.source.header for sample in reading.usable if sample.source]
    depths = {it.shape[0] for it in headers}
    if len(depths) == 1 and all(it.file_type in ARRAY_TYPES and has_channels_last(it.shape[::-1]) for it in headers):
        reading.notes.append(
            later(
                "Each array was taken for a volume of {slices}. If these are channels, give each sample the shape "
                "(height, width, channels).",
                slices=counted(depths.pop(), "slice"),
            )
        )
