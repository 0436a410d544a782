"""Looking at training data: what of its views, regions and columns may be used, and the reader that uses it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Ints
from foldwise.cases import clinical, leaks
from foldwise.cases.embedded import EmbeddedImages, embed_images, measure_regions, with_crops
from foldwise.cases.leaks import Leak, drawn_label_caution, find_leaks
from foldwise.cases.measures import WHOLE
from foldwise.cases.reader import (
    OUTLINE,
    REGION,
    CaseReader,
    longer_sides,
    missing_notes,
    plan_pools,
    region_table,
    unusual_notes,
)
from foldwise.data.columns.schema import Column, rounded_outwards
from foldwise.data.dataset import Dataset
from foldwise.data.layout import PLAIN
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.regions import Region
from foldwise.embeddings.contract import Backbone
from foldwise.errors import FoldwiseError
from foldwise.names import quoted
from foldwise.words import counted, later

USUAL = 0.5  # the share of the marked cases that must have a structure or a measure for it to be used


@dataclass(frozen=True)
class TrainingInputs:
    per_image: EmbeddedImages
    reader: CaseReader | None  # None for one plain image a case
    cautions: tuple[str, ...] = ()

    def of_patients(self, embedded: EmbeddedImages, units: Ints) -> "TrainingInputs":
        """The pictures may have shown that a category's cases are fewer patients than the table said."""
        assert self.reader
        columns = clinical.model_columns(embedded.images.by_case(), units)
        return replace(self, per_image=embedded, reader=replace(self.reader, columns=columns))


def embed_training_data(
    images: Dataset, backbone: Backbone, network: Preprocessing | None, backbone_for: Callable[[Dataset], Backbone]
) -> TrainingInputs:
    if images.layout == PLAIN:
        return TrainingInputs(embed_images(images, backbone, network), None)
    if network:
        raise FoldwiseError(
            "A network that --model names reads one whole image at a time. Cases, views, regions, tiles and clinical "
            "columns need the default model: leave out one or the other."
        )
    cases = images.by_case()
    columns = clinical.model_columns(cases)
    cautions = tuple(clinical.cautions(columns, cases))
    if images.labels is not None:
        cautions += tuple(leaks.check_clinical(columns, clinical.encode(columns, cases), cases))
    embedded = _embed(images, backbone, backbone_for)
    return TrainingInputs(embedded, _reader(embedded, columns), cautions)


class LeakScreen:
    """The data without what gives its label away. Each training part finds that from its own labels."""

    def __init__(self, whole: TrainingInputs, backbone: Backbone, backbone_for: Callable[[Dataset], Backbone]) -> None:
        self.whole, self._backbones = whole, (backbone, backbone_for)
        self._leaks: dict[bytes, tuple[Leak, ...]] = {}
        self._screened: dict[tuple[Leak, ...], TrainingInputs] = {}

    def leaks(self, rows: Ints) -> tuple[Leak, ...]:
        if (key := rows.tobytes()) not in self._leaks:
            self._leaks[key] = find_leaks(_as_drawn(self.whole.per_image), rows)
        return self._leaks[key]

    @property
    def images(self) -> Dataset:
        return self.whole.per_image.images

    def redrawn(self, regions: Mapping[int, Region | None]) -> "LeakScreen":
        """With other regions, by the image's row. Their crops are seen as the first ones were."""
        backbone, first = self._backbones[0], self.whole.per_image.crop_backbone
        backbone_for = (lambda _: first) if first else self._backbones[1]
        images, cropper, summaries = measure_regions(self.images.with_regions(regions), backbone)
        for lost in images.excluded[len(self.images.excluded) :]:
            raise FoldwiseError(f"{lost.id}: it could be read at first, and now {lost.reason}. Run the command again.")
        embedded = with_crops(EmbeddedImages(images, self.whole.per_image.embedding), cropper, summaries, backbone_for)
        return LeakScreen(replace(self.whole, per_image=embedded), backbone, backbone_for)

    def without(self, found: tuple[Leak, ...]) -> TrainingInputs:
        """The cases, and their order, stay the same."""
        if found not in self._screened:
            embedded, columns = self.whole.per_image, self.whole.reader.columns if self.whole.reader else ()
            if (images := _without(embedded.images, found)) is not embedded.images:
                embedded = _embed(images, *self._backbones)
            if images.layout.has_regions and (bare := sum(not it.is_marked for it in embedded.regions)):
                note = later(
                    "No region is marked in {images}, where only the whole is seen.", images=counted(bare, "image")
                )
                embedded = replace(embedded, images=replace(embedded.images, notes=(*embedded.images.notes, note)))
            cautions = (
                *self.whole.cautions,
                *leaks.telling_counts(images.by_case()),
                *drawn_label_caution(_as_drawn(embedded)),
            )
            self._screened[found] = TrainingInputs(embedded, _reader(embedded, columns, found), cautions)
        return self._screened[found]


def _as_drawn(embedded: EmbeddedImages) -> EmbeddedImages:
    """A model's own outlines follow from the pixels, so whatever they tell of the label is no leak."""
    layout = embedded.images.layout
    return (
        replace(embedded, images=replace(embedded.images, layout=replace(layout, masks=None)))
        if layout.learns_masks
        else embedded
    )


def input_warnings(reader: CaseReader | None, embedded: EmbeddedImages) -> list[str]:
    """For a test on outside data. A stored model cannot do without a region that gives the label away."""
    if reader is None:
        return []
    missing, cases = reader.missing(embedded), embedded.images.by_case()
    is_drawn = not all(isinstance(it.region, LearntMask) for it in embedded.members)
    absent = sorted({lack for it in missing for lack in it})
    for lack in (it for it in absent if (it in (REGION, OUTLINE) and is_drawn) or it.kind == "view"):
        if score := leaks.gives_away(np.array([lack in it for it in missing]), cases):
            name = lack if lack.name else REGION
            raise FoldwiseError(
                f"Whether a case has its {name} predicts the label (AUC {score:.2f}), so the score would not be the "
                "model's. Give it for every case, or choose with --classes those that have it."
            )
    if reader.layout.has_regions and embedded.regions and is_drawn:
        for leak in (it for it in find_leaks(embedded, np.arange(len(cases))) if it.kind == "regions"):
            raise FoldwiseError(f"{leak.finding}, so the score would not be the model's. Mark all cases in one way.")
    return [*missing_notes(missing), *unusual_notes(reader, cases), *leaks.telling_counts(cases)]


def _embed(images: Dataset, backbone: Backbone, backbone_for: Callable[[Dataset], Backbone]) -> EmbeddedImages:
    images, cropper, summaries = measure_regions(images, backbone)
    if images.layout.has_regions and not any(it.is_marked for it in summaries.values()):
        raise FoldwiseError("Every mask is empty, or no box fits an image. Check --masks or --boxes.")
    return with_crops(embed_images(images, backbone), cropper, summaries, backbone_for)


def _reader(embedded: EmbeddedImages, columns: tuple[Column, ...], found: tuple[Leak, ...] = ()) -> CaseReader | None:
    if embedded.images.layout == PLAIN:
        return None
    structures = tuple(it for it in _structures(embedded) if Leak("structure", it) not in found)
    table = region_table(embedded, structures)
    measures = tuple(table.columns[table.notna().mean() >= USUAL])
    lengths = longer_sides(embedded.images) if any("(log pixels)" in it for it in measures) else []
    sides = rounded_outwards(min(lengths), max(lengths)) if lengths else ()
    pools = plan_pools(embedded)
    return CaseReader(embedded.images.layout, pools, structures, measures, columns, embedded.crop_backbone, sides=sides)


def _without(images: Dataset, found: tuple[Leak, ...]) -> Dataset:
    if views := [it.name for it in found if it.kind == "view"]:
        cases, images = len(images.by_case()), images.take(np.argsort(images.case_of, kind="stable"))
        rows = [row for row in range(len(images)) if images.members(row)[0].view in views]
        images = images.exclude(dict.fromkeys(rows, later("having its view gives the label away")), on_purpose=True)
        if len(images.by_case()) < cases:
            raise FoldwiseError(
                f"Having the view {quoted(views[0])} at all gives the label away, and some cases have no other view. "
                "A model would learn which images were taken, and not what they show. Use views that every class has."
            )
        others = tuple(it for it in images.layout.views if it not in views)
        images = replace(images, layout=replace(images.layout, views=others))
    if Leak("regions") in found:
        images = images.with_regions(dict.fromkeys(range(len(images))))
        images = replace(
            images, layout=replace(images.layout, masks=None, boxes=False, mask_schema=None, learns_masks=False)
        )
    return images


def _structures(embedded: EmbeddedImages) -> tuple[str, ...]:
    """Masks of one structure may each give it another value."""
    marked = [it.measures for it in embedded.regions if it.measures]
    counts = Counter(name for it in marked for name in it if name != WHOLE)
    if all(len(it) <= 2 for it in marked):
        return (WHOLE,)
    return WHOLE, *sorted(it for it, count in counts.items() if count >= USUAL * len(marked))
