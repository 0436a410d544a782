"""The stages that every verb on labelled data starts with: plan, embed, and merge patients and duplicates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Array, Ints
from foldwise.cases.embedded import EmbeddedImages
from foldwise.cases.leaks import Leak, leak_cautions
from foldwise.cases.reader import CaseReader
from foldwise.cases.training_inputs import LeakScreen, embed_training_data
from foldwise.checks.duplicates import Duplicates, find_duplicates, merge_units
from foldwise.checks.patients import with_confirmed_groups
from foldwise.data import plan_preprocessing
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.data.exclusions import require_same_question, require_samples
from foldwise.data.linking import named_rows
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.embeddings.backbones import choose_backbone
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.contract import Backbone, Embedding
from foldwise.embeddings.encoders.pixels import PIXELS
from foldwise.evaluation.duration import say_duration
from foldwise.jobs.progress import say
from foldwise.options.common import FeatureOptions
from foldwise.options.split import SplitOptions
from foldwise.options.verbs import DatasetRequest, Embed, Run
from foldwise.words import counted, later, paragraph, tr, translated

# Beside a network that learns from pictures this small, a pretrained backbone costs more than it tells.
TINY_PICTURE = 32


@dataclass(frozen=True)
class EmbeddedDataset:
    dataset: Dataset  # without the samples that could not be decoded
    backbone: Backbone
    embedding: Embedding
    duplicates: Duplicates
    labels: Ints
    units: Ints
    reasons: dict[str, str]
    per_image: EmbeddedImages  # image by image, where all else is case by case
    network_preprocessing: Preprocessing | None = None
    network_inputs: Array | None = None
    reader: CaseReader | None = None
    case_inputs: dict[str, Array] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    screen: LeakScreen | None = None  # of labelled cases
    leaks: tuple[Leak, ...] = ()  # what `per_image` and `reader` do without

    def for_training(self, rows: Ints) -> "EmbeddedDataset":
        """Without the views and regions that give the label away in these rows."""
        if not self.screen or (found := self.screen.leaks(rows)) == self.leaks:
            return self
        return self.without(found)

    def for_folds(self, rounds: Sequence[Ints], *, keeps_first: bool) -> "EmbeddedDataset":
        """As the kept model sees it, with cautions that also hold for the models that learn from `rounds`."""
        if not self.screen:
            return self
        kept = self.for_training(rounds[0]) if keeps_first else self
        found = leak_cautions(kept.leaks, [self.screen.leaks(it) for it in rounds])
        return replace(kept, cautions=(*found, *self.screen.without(kept.leaks).cautions))

    def without(self, leaks: tuple[Leak, ...]) -> "EmbeddedDataset":
        assert self.screen is not None
        own = self.screen.without(leaks)
        inputs = own.reader.inputs(own.per_image) if own.reader else {}
        return replace(
            self,
            dataset=own.per_image.images.by_case(),
            embedding=own.per_image.by_case(inputs[MAIN]) if own.reader else own.per_image.embedding,
            per_image=own.per_image,
            reader=own.reader,
            case_inputs=inputs,
            cautions=(*leak_cautions(leaks), *own.cautions),
            leaks=leaks,
        )


def embed_dataset(
    dataset: Dataset, request: DatasetRequest | Embed, network: InputNeeds | None = None, *, may_stop_early: bool = True
) -> EmbeddedDataset:
    """With `network`, its inputs are prepared from the same decoding."""
    announce(dataset)
    features, window = request[FeatureOptions], request.window
    if network and features.backbone is None and max(max(it.header.shape) for it in dataset.sources) <= TINY_PICTURE:
        features = replace(features, backbone=PIXELS)
    backbone, reasons = choose_backbone(
        dataset, features, window, may_look_closer=network is None, may_stop_early=may_stop_early
    )
    if backbone.config.tuned_size and isinstance(request, Run) and not dataset.target.is_drawn:
        say_duration(dataset, backbone, request[SplitOptions], request.device)
    network_preprocessing = None
    if network:
        network_preprocessing, network_reasons = plan_preprocessing(dataset, network, window)
        reasons |= {f"network {name}": reason for name, reason in network_reasons.items()}
    crop_reasons: dict[str, str] = {}

    def crop_backbone(crops: Dataset) -> Backbone:
        chosen, why = choose_backbone(crops, features, window)
        crop_reasons.update({f"crops: {name}": why[name] for name in ("size", "views") if name in why})
        return chosen

    inputs = embed_training_data(dataset, backbone, network_preprocessing, crop_backbone)
    embedded = with_units(inputs.per_image, backbone, inputs.reader)
    if warning := grouping_warning(embedded.per_image.images):
        say(warning)
    if inputs.reader and dataset.labels is not None:
        screen = LeakScreen(inputs.of_patients(embedded.per_image, embedded.units), backbone, crop_backbone)
        embedded = replace(embedded, screen=screen).without(screen.leaks(np.arange(len(embedded.dataset))))
    for caution in embedded.cautions:
        say(caution)
    reasons |= crop_reasons if embedded.per_image.crops else {}
    return replace(embedded, reasons=reasons, network_preprocessing=network_preprocessing)


def with_units(per_image: EmbeddedImages, backbone: Backbone, reader: CaseReader | None) -> EmbeddedDataset:
    """Patients and copies are looked for among the images. Then each case becomes one row."""
    images = settle_patients(per_image.images, per_image.embedding)
    per_image = replace(per_image, images=images)
    duplicates = find_duplicates(per_image.embedding, images.groups, named_rows(images))
    units = merge_units(len(images), images.groups, duplicates)
    if images.layout.each_box:  # two boxes of one picture may well show the same surroundings
        duplicates = duplicates.take(duplicates.differing([it.rpartition("#")[0] for it in images.ids]))
    dataset, inputs = images.by_case(), reader.inputs(per_image) if reader else {}
    return EmbeddedDataset(
        dataset,
        backbone,
        per_image.by_case(inputs[MAIN]) if reader else per_image.embedding,
        duplicates.between(images.case_of) if dataset.are_cases else duplicates,
        dataset.codes(),
        units[np.unique(images.case_of, return_index=True)[1]],
        {},
        per_image,
        network_inputs=per_image.network_inputs,
        reader=reader,
        case_inputs=inputs,
    )


def announce(dataset: Dataset) -> None:
    """What was read, before the slow work starts."""
    require_samples(dataset)
    masks = [paragraph(schema.describe())] if (schema := dataset.layout.mask_schema) else []
    for line in (data_line(dataset), *masks, *dataset.all_notes):
        say(line)


def settle_patients(dataset: Dataset, embedding: Embedding) -> Dataset:
    """Once the pictures have been seen, add the groups that they support, and say so."""
    require_samples(dataset)
    require_same_question(dataset)  # decoding may have dropped more
    settled = with_confirmed_groups(dataset, embedding.features)
    if found := [new.origin for old, new in zip(dataset.clues, settled.clues, strict=True) if new.used != old.used]:
        note = later(
            "Samples that share {origins} look more alike than others of their class, so they stay together, in "
            "{groups}. If these are not patients, name the right ones with --group or --group-pattern, or add "
            "--group none.",
            origins=tr(" or ").join(map(translated, dict.fromkeys(found))),
            groups=counted(len(set(settled.groups or ())), "group"),
        )
        settled = replace(settled, notes=(*settled.notes, note))
        say(note)
    return settled
