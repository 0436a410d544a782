"""The stages that every verb on labelled data starts with: plan, embed, and merge patients and duplicates."""

from dataclasses import dataclass, replace

from foldwise.arrays import Array, Ints
from foldwise.checks.duplicates import Duplicates, find_duplicates, merge_units
from foldwise.checks.kinship import with_confirmed_groups
from foldwise.data import plan_preprocessing
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.data.losses import require_same_question, require_samples
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.embeddings.backbones import choose_backbone
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.embedding import Embedding
from foldwise.embeddings.extraction import extract
from foldwise.embeddings.pixels import PIXELS
from foldwise.jobs.progress import say
from foldwise.options.common import FeatureOptions
from foldwise.options.verbs import Embed, Surveying
from foldwise.words import counted

# Beside a network that learns from pictures this small, a pretrained backbone costs more than it tells.
TINY_PICTURE = 32


@dataclass(frozen=True)
class Survey:
    dataset: Dataset  # without the samples that could not be decoded
    backbone: Backbone
    embedding: Embedding
    duplicates: Duplicates
    labels: Ints
    units: Ints
    reasons: dict[str, str]
    network_preprocessing: Preprocessing | None = None
    network_inputs: Array | None = None


def survey(dataset: Dataset, request: Surveying | Embed, network: InputNeeds | None = None) -> Survey:
    """With `network`, its inputs are prepared from the same decoding."""
    announce(dataset)
    features, window = request[FeatureOptions], request.window
    if network and features.backbone is None and max(max(it.header.shape) for it in dataset.sources) <= TINY_PICTURE:
        features = replace(features, backbone=PIXELS)
    backbone, reasons = choose_backbone(dataset, features, window)
    network_preprocessing = None
    if network:
        network_preprocessing, network_reasons = plan_preprocessing(dataset, network, window)
        reasons |= {f"network {name}": reason for name, reason in network_reasons.items()}
    extraction = extract(dataset, backbone, network_preprocessing)
    embedding = extraction.embedding
    dataset = settle_patients(extraction.dataset, embedding)
    duplicates = find_duplicates(embedding, dataset.groups)
    units = merge_units(len(dataset), dataset.groups, duplicates)
    return Survey(
        dataset,
        backbone,
        embedding,
        duplicates,
        dataset.codes(),
        units,
        reasons,
        network_preprocessing,
        extraction.network_inputs,
    )


def announce(dataset: Dataset) -> None:
    """What was read, before the slow work starts."""
    require_samples(dataset)
    for line in (data_line(dataset), *dataset.notes, *dataset.private_notes):
        say(line)


def settle_patients(dataset: Dataset, embedding: Embedding) -> Dataset:
    """Once the pictures have been seen, add the groups that they support, and say so."""
    require_samples(dataset)
    require_same_question(dataset)  # decoding may have dropped more
    settled = with_confirmed_groups(dataset, embedding.features)
    if found := [new.origin for old, new in zip(dataset.clues, settled.clues, strict=True) if new.used != old.used]:
        note = (
            f"Samples that share {' or '.join(dict.fromkeys(found))} look more alike than others of their class, so "
            f"they stay together, in {counted(len(set(settled.groups or ())), 'group')}. If these are not patients, "
            "name the right ones with --group or --group-pattern, or add --group none."
        )
        settled = replace(settled, notes=(*settled.notes, note))
        say(note)
    if warning := grouping_warning(settled):
        say(warning)
    return settled
