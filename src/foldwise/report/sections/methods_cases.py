"""The methods' account of cases, views, regions, tiles and clinical columns."""

from collections.abc import Iterator

from foldwise.cases.cropping import MARGIN
from foldwise.cases.reader import CaseReader
from foldwise.words import later, listed, tr

WORST_ONE = {
    "image": later("A multiple-instance model scored each case by its most suspicious image."),
    "region": later("A multiple-instance model scored each case by its most suspicious region."),
    "tile": later("A multiple-instance model scored each case by its most suspicious tile."),
}


def case_sentences(reader: CaseReader) -> Iterator[str]:
    layout = reader.layout
    if layout.has_cases:
        yield tr("The images of a case shared one label, and got one prediction.")
    if len(layout.views) > 1:
        yield tr(
            "Each view ({views}) was scored on its own, and all were scored together by their mean features and each "
            "one's difference from that.",
            views=listed(layout.views),
        )
    elif layout.has_cases:
        yield tr("Their features were averaged.")
    yield from _closer_looks(reader)
    yield from (WORST_ONE[it.look] for it in reader.pools if it.how == "each")
    if reader.columns:
        yield tr(
            "These clinical variables were scored by ridge regression, alone and together with the image: {names}. "
            "Categories became indicators. A missing value took the training mean, and had an indicator of its own.",
            names=listed(it.name for it in reader.columns),
        )
    yield tr("The scores of these models were blended, by weights from inner validation.")


def _closer_looks(reader: CaseReader) -> Iterator[str]:
    if reader.layout.tile:
        yield tr(
            "Images were also cut into tiles of {side} pixels, whose features were averaged.", side=reader.layout.tile
        )
    elif reader.layout.has_regions:
        yield tr(
            "Each marked region [drawn by whom, and whether blind to the label] was cropped with a margin of "
            "{margin:.0%} on each side, and was scored in the same way as the whole image.",
            margin=MARGIN,
        )
    if reader.measures:
        yield tr(
            "Ridge regression scored {count:,} measures of the regions' size, shape and intensity.",
            count=len(reader.measures),
        )
