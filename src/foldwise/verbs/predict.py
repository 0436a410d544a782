from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from PIL import Image

from foldwise.arrays import Floats
from foldwise.checks.rarity import drift
from foldwise.checks.survey import require_samples
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.dataset import Dataset, Exclusion
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.extraction import Sample, extract_batches
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import atomic
from foldwise.jobs.inputs import Inputs, find_inputs
from foldwise.jobs.ledger import Ledger
from foldwise.jobs.result import read_table
from foldwise.jobs.tables import csv_text, write_csv
from foldwise.models.folder import load_model
from foldwise.models.model import Model
from foldwise.models.policy import make_policy
from foldwise.options.common import DecisionOptions, PredictOptions, StoredModelOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.report.answer_tables import answer_columns, excluded_table
from foldwise.report.overlay import overlay
from foldwise.words import counted

HEAT_MAP_HEIGHT = 256


@dataclass(frozen=True, repr=False)
class Prediction:
    """`print(prediction)` gives the lines that the command shows."""

    path: Path
    samples: int
    excluded: tuple[Exclusion, ...]
    drifted: bool | None  # None when the batch was too small to tell
    lines: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    @property
    def table(self) -> pd.DataFrame:
        return read_table(self.path)


def predict(model: str | Path, data: Any, *, out: str | Path, **keywords: Any) -> Prediction:
    """Classify a file, a folder or an array with a stored model, and write one row a sample to the CSV file `out`.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise predict`.
    """
    options = Options(keywords, StoredModelOptions, PredictOptions)
    path = Path(out).expanduser()
    heat_maps = f"{path.stem}-heat-maps" if options[PredictOptions].explain else None
    excluded = path.with_name(f"{path.stem}-excluded.csv")
    ledger = _claim(path, heat_maps, data)
    stored = open_model(model, options[StoredModelOptions])
    dataset = read_dataset(data, DataOptions(), labelled=False, kind=stored.backbone.preprocessing.kind)
    require_samples(dataset)
    conversions = conversion_notes(dataset, stored.network_preprocessing or stored.backbone.preprocessing)
    # Excel needs a byte-order mark to read UTF-8; plain ASCII is kinder to other readers without one.
    encoding = "utf-8" if all(map(str.isascii, (*dataset.ids, *stored.classes, path.stem))) else "utf-8-sig"
    with ledger.staging() as staging:
        with atomic(staging / path.name) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
            dataset, rarity, probabilities = _write_rows(
                stored, dataset, file, staging / heat_maps if heat_maps else None
            )
        if dataset.excluded:
            write_csv(staging / excluded.name, excluded_table(dataset))
        ledger.publish(staging, last=path.name)

    lines = [f"Wrote {counted(len(dataset), 'prediction')} to {path}.", *dataset.notes, *conversions]
    if (policy := stored.classifier.policy).prevalence is not None and policy.positive is not None:
        positive = stored.classes[policy.positive]
        lines.append(f'Probabilities are restated for a clinic where {100 * policy.prevalence:g}% are "{positive}".')
    if dataset.excluded:
        first = dataset.excluded[0]
        lines.append(
            f"Left out {len(dataset.excluded):,}, listed in {excluded}. The first is {first.id}: {first.reason}"
        )
    drifted = drift(stored.familiarity, rarity, dataset.ids, probabilities)
    return Prediction(path, len(dataset), dataset.excluded, drifted.drifted, (*lines, drifted.line))


def open_model(path: str | Path, options: StoredModelOptions) -> Model:
    """The stored model, with the prevalence that the user now names."""
    model = load_model(path, backbone=options.backbone and str(options.backbone), device=options.device)
    if options.prevalence is None and options.positive is None:
        return model
    classifier, trained = model.classifier, model.classifier.policy
    positive = options.positive or (None if trained.positive is None else model.classes[trained.positive])
    asked = DecisionOptions(trained.sensitivity, options.prevalence, positive)
    policy = make_policy(asked, model.classes, classifier.calibration.shares)
    if trained.sensitivity is not None and policy.positive != trained.positive:
        raise FoldwiseError(
            f'--positive: the model\'s threshold was set to find the class other than "{positive}". Leave it out.'
        )
    return replace(model, classifier=replace(classifier, policy=policy))


def _claim(path: Path, heat_maps: str | None, data: Any) -> Ledger:
    if path.is_dir():
        raise FoldwiseError(f"{path}: this is a folder. Give --out a file, such as {path / 'predictions.csv'}.")
    inputs = find_inputs(path.parent, data)
    if heat_maps and inputs.hold(path.with_name(heat_maps)):
        raise FoldwiseError(
            f"{path.with_name(heat_maps)}: the heat maps would lie inside the data, and be taken for samples. "
            "Choose --out elsewhere."
        )
    # A table may lie in the data's folder, where the user asked for it: it is no sample.
    ledger = Ledger.beside(path, Inputs(inputs.paths.difference(path.resolve().parents)))
    ledger.require_room([path.name])
    return ledger


def _write_rows(model: Model, dataset: Dataset, file: TextIO, heat_maps: Path | None) -> tuple[Dataset, Floats, Floats]:
    """Returns the samples that could be read, with their rarity and probabilities."""
    failures: dict[int, str] = {}
    rarities: list[Floats] = []
    probabilities = []
    keep = not model.backbone.pin.patch_grid  # at up to a megabyte a picture, an archive would fill the disk
    for batch in extract_batches(dataset, model.backbone, model.network_preprocessing, keep=keep):
        failures |= {it.row: it.failure for it in batch if it.failure is not None}
        if readable := [it for it in batch if it.failure is None]:
            table = _answer(model, dataset, readable, heat_maps)
            file.write(csv_text(table, header=not rarities))
            rarities.append(table["rarity"].to_numpy())
            probabilities.append(table[[f"p_{name}" for name in model.classes]].to_numpy())
    dataset = dataset.exclude(failures)
    require_samples(dataset)
    return dataset, np.concatenate(rarities), np.concatenate(probabilities)


def _answer(model: Model, dataset: Dataset, samples: list[Sample], heat_maps: Path | None) -> pd.DataFrame:
    records = np.array([it.features for it in samples])
    features = records[MAIN]
    answers = model.answer(
        records, np.array([it.network_input for it in samples]) if model.network_preprocessing else None
    )
    probabilities = model.classifier.for_clinic(answers.probabilities)
    columns = {
        "id": [dataset.ids[it.row] for it in samples],
        **answer_columns(model.classes, answers.predicted, probabilities, answers.candidates),
        "rarity": model.familiarity.rarity(features),
        "unfamiliar": model.familiarity.unfamiliar(features),
    }
    if heat_maps:
        # Numbered, not named after the id, which is the user's text and no safe path.
        names = [f"{it.row + 1:06d}.png" for it in samples]
        for sample, code, name in zip(samples, answers.predicted, names, strict=True):
            pictures = overlay(*model.explain(dataset.sources[sample.row], int(code)), HEAT_MAP_HEIGHT)
            with atomic(heat_maps / name) as scratch:
                Image.fromarray(np.hstack([np.asarray(it) for it in pictures])).save(scratch)
        columns["heat_map"] = [f"{heat_maps.name}/{name}" for name in names]
    return pd.DataFrame(columns)
