"""Looking at training data: what of its views, regions and columns may be used, and the reader that uses it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.cases import clinical, leaks
from foldwise.cases.clinical import Column
from foldwise.cases.measuring import WHOLE
from foldwise.cases.reader import CaseReader, missing_note, plan_pools, region_table
from foldwise.cases.seeing import Seen, embedded, look_at_regions, with_crops
from foldwise.data.dataset import Dataset
from foldwise.data.layout import PLAIN
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.contract import Backbone
from foldwise.errors import FoldwiseError
from foldwise.words import counted, later

USUAL = 0.5  # the share of the marked cases that must have a structure or a measure for it to be used


@dataclass(frozen=True)
class Sighting:
    seen: Seen
    reader: CaseReader | None  # None for one plain image a case
    cautions: tuple[str, ...] = ()


def see_training_data(
    images: Dataset, backbone: Backbone, network: Preprocessing | None, backbone_for: Callable[[Dataset], Backbone]
) -> Sighting:
    if images.layout == PLAIN:
        return Sighting(embedded(images, backbone, network), None)
    if network:
        raise FoldwiseError(
            "A network that --model names reads one whole image at a time. Cases, views, regions, tiles and clinical "
            "columns need the default model: leave out one or the other."
        )
    is_labelled, cases = images.labels is not None, images.by_case()
    columns = tuple(Column.of(it, cases.columns[it].tolist()) for it in images.layout.clinical)
    encoded = clinical.encode(columns, cases.columns[list(images.layout.clinical)])
    cautions: list[str] = []
    if is_labelled:
        images, cautions = leaks.without_telling_views(images)
        cautions += [*leaks.check_clinical(columns, encoded, cases), *leaks.telling_counts(images.by_case())]
    images, cropper, closer = look_at_regions(images, backbone)
    marked = np.array([closer[it].is_marked for it in images.ids] if images.layout.has_regions else [])
    if len(marked) and not marked.any():
        raise FoldwiseError("Every mask is empty, or no box fits an image. Check --masks or --boxes.")
    if len(marked) and is_labelled and (caution := leaks.telling_regions(images, marked)):
        cautions.append(caution)
        images, cropper, closer = look_at_regions(_without_regions(images), backbone)
    elif not marked.all():
        note = later(
            "No region is marked in {images}, which are seen only whole.", images=counted(int((~marked).sum()), "image")
        )
        images = replace(images, notes=(*images.notes, note))
    seen = with_crops(embedded(images, backbone), cropper, closer, backbone_for)
    structures = _structures(seen)
    table = region_table(seen, structures)
    measures = tuple(table.columns[table.notna().mean() >= USUAL])
    reader = CaseReader(images.layout, plan_pools(seen), structures, measures, columns, seen.crop_backbone)
    return Sighting(seen, reader if images.layout != PLAIN else None, tuple(cautions))


def input_warnings(reader: CaseReader | None, seen: Seen) -> list[str]:
    """For a test on outside data. A stored model cannot do without a region that gives the label away."""
    if reader is None:
        return []
    missing, cases = reader.missing(seen), seen.images.by_case()
    for name in {name for it in missing for name in it.split("|") if name == "region" or name.startswith("view ")}:
        if score := leaks.gives_away(np.array([name in it.split("|") for it in missing]), cases):
            raise FoldwiseError(
                f"Whether a case has its {name} predicts the label (AUC {score:.2f}), so the score would not be the "
                "model's. Give it for every case, or choose with --classes those that have it."
            )
    return [*missing_note(missing), *leaks.telling_counts(cases)]


def _without_regions(images: Dataset) -> Dataset:
    held = tuple(tuple(replace(it, region=None) for it in own) for own in images.held or ())
    return replace(images, held=held, layout=replace(images.layout, masks=None, boxes=False))


def _structures(seen: Seen) -> tuple[str, ...]:
    """Masks of one structure may each give it another value. One that only some labels have is not measured."""
    marked = [it.measures for it in seen.closer if it.measures]
    counts, cases = Counter(name for it in marked for name in it if name != WHOLE), seen.images.by_case()
    if all(len(it) <= 2 for it in marked):
        return (WHOLE,)

    def is_telling(name: str) -> bool:
        return bool(
            cases.labels and leaks.gives_away(seen.in_any_image([name in it.measures for it in seen.closer]), cases)
        )

    return WHOLE, *sorted(it for it, count in counts.items() if count >= USUAL * len(marked) and not is_telling(it))
