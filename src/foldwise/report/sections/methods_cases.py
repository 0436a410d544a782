"""The methods' account of cases, views, regions, tiles and clinical columns."""

from collections.abc import Iterator

from foldwise.cases.cropping import MARGIN
from foldwise.cases.reader import CaseReader
from foldwise.words import listed, tr


def case_sentences(reader: CaseReader) -> Iterator[str]:
    layout = reader.layout
    if layout.has_cases:
        yield tr("The images of a case shared one label, and got one prediction.")
        yield (
            tr("Features were averaged over the images of each view.")
            if len(layout.views) > 1
            else tr("Their features were averaged.")
        )
    yield from _crops(reader)
    if reader.columns:
        yield tr(
            "The clinical variables were {names}. Categories became indicators. A missing value took the training "
            "mean, and had an indicator of its own.",
            names=listed(it.name for it in reader.columns),
        )


def _crops(reader: CaseReader) -> Iterator[str]:
    if reader.layout.tile:
        yield tr("Images were also cut into tiles of {side} pixels.", side=reader.layout.tile)
    elif reader.layout.has_regions:
        yield tr(
            "Each marked region [drawn by whom, and whether blind to the label] was cropped with a margin of "
            "{margin:.0%} on each side, and its features were computed as for the whole image.",
            margin=MARGIN,
        )
    if reader.measures:
        yield tr(
            "The regions' size, shape and intensity gave {count:,} measurements.",
            count=len(reader.measures),
        )
