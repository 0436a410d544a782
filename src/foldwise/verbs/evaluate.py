from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Ints
from foldwise.checks.duplicates import find_duplicates, merge_units
from foldwise.checks.rarity import drift
from foldwise.checks.survey import announce, require_samples
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.identity import dataset_key
from foldwise.embeddings.embedding import Embedding
from foldwise.embeddings.extraction import extract
from foldwise.errors import FoldwiseError
from foldwise.evaluation.scoring import Judge, subgroup_table
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result, open_result
from foldwise.models.folder import find_model, model_key
from foldwise.models.model import Model
from foldwise.options.common import JobOptions, OutsideOptions, ScoreOptions, StoredModelOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.report.account import Account, Tested
from foldwise.report.heat_maps import heat_map_cards
from foldwise.report.outputs import write_outputs
from foldwise.report.plan import Plan
from foldwise.stats.metrics import Predictions
from foldwise.verbs.predict import open_model
from foldwise.words import counted


def evaluate(model: str | Path, data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Test a stored model on outside data. Copies of its training samples are kept out of the score.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise evaluate`.
    """
    options = Options(keywords, DataOptions, OutsideOptions, StoredModelOptions, ScoreOptions, JobOptions)
    folder, seed = find_model(model), options[JobOptions].seed
    if options[DataOptions].window:
        raise FoldwiseError("--window: a stored model keeps the window that it was trained with. Leave it out.")
    if Path(out).expanduser().resolve() in (folder.resolve(), folder.resolve().parent) and folder.name == "model":
        raise FoldwiseError(f"{out}: this folder holds the model under test. Choose another --out.")
    stored = open_model(folder, options[StoredModelOptions])
    with open_job(out, options, data) as job:
        dataset = read_dataset(
            data, options[DataOptions], kind=stored.backbone.preprocessing.kind, known_classes=stored.classes
        )
        dataset = _in_model_classes(dataset, stored.classes)
        subgroup_table(dataset.columns, options[ScoreOptions].subgroups)
        if finished := job.begin("evaluate", options.to_json(), model_key(folder), dataset_key(dataset)):
            return finished
        announce(dataset)
        extraction = extract(dataset, stored.backbone, stored.network_preprocessing)
        dataset, embedding = extraction.dataset, extraction.embedding
        require_samples(dataset)
        answers = stored.answer(embedding.records, extraction.network_inputs)
        units = merge_units(len(dataset), dataset.groups, find_duplicates(embedding, dataset.groups))
        labels = dataset.codes(stored.classes)
        predictions = Predictions(labels, answers.predicted, answers.probabilities, answers.scores, units)

        shared, warnings = (set(), []) if options[OutsideOptions].other_patients else _shared_groups(folder, dataset)
        seen = _seen_in_training(stored, shared, dataset, embedding, units)
        crossing = np.isin(np.arange(len(dataset)), list(seen))
        if crossing.all():
            raise FoldwiseError(
                f"All {len(dataset):,} samples are copies of training samples or come from the same patients, so "
                "nothing is left to test on. Give data that the model has not seen."
            )
        groups = None if dataset.groups is None else np.array(dataset.groups)
        subgroups = subgroup_table(dataset.columns, options[ScoreOptions].subgroups)
        judge = Judge(stored.classes, cross_validated=False, seed=seed)
        card = judge.scorecard(predictions, answers.candidates, crossing, groups, subgroups, stored.classifier.policy)

        kept = np.flatnonzero(~crossing)
        dataset, embedding, predictions = dataset.exclude(seen), embedding.take(kept), predictions.take(kept)
        rarity = stored.familiarity.rarity(embedding.features)
        unfamiliar = stored.familiarity.unfamiliar(embedding.features)
        tested = Tested(
            np.arange(len(kept)), predictions, answers.candidates[kept], crossing[kept], card, rarity, unfamiliar
        )
        preprocessing = stored.network_preprocessing or stored.backbone.preprocessing
        warnings += conversion_notes(dataset, preprocessing)
        numbered = tuple(
            f"row {row + 1} of predictions.csv" for row in range(len(dataset))
        )  # the verdict names no file
        if (drifted := drift(stored.familiarity, rarity, numbered, predictions.probabilities)).drifted is not False:
            warnings.append(drifted.line)
        record = stored.classifier.record
        plan = Plan(
            stored.name,
            stored.backbone.pin.to_json(),
            stored.backbone.preprocessing,
            seed,
            network_preprocessing=stored.network_preprocessing,
            chosen={record.name: record.chosen},
            reasons={"model": "Every choice is the stored model's."},
            options=options.to_json(),
        )
        pictures = options[JobOptions].pictures
        account = Account(
            "evaluate",
            dataset,
            stored.classes,
            embedding,
            predictions.units,
            plan,
            tested=tested,
            heat_maps=heat_map_cards(stored, dataset, tested) if pictures else (),
            warnings=tuple(warnings),
        )
        write_outputs(account, job.staging, pictures=pictures)
        return job.publish()


def _in_model_classes(dataset: Dataset, classes: tuple[str, ...]) -> Dataset:
    require_samples(dataset)
    labels = dataset.labels or ()
    unknown = {row: f'the model has no such class: "{it}"' for row, it in enumerate(labels) if it not in classes}
    if len(unknown) == len(dataset):
        raise FoldwiseError(
            f"The labels ({', '.join(dataset.classes[:8])}) are not the model's classes ({', '.join(classes)}). "
            "Rename them, or choose another column with --label."
        )
    if unknown:
        names = ", ".join(sorted({labels[row] for row in unknown}))
        note = f"Left out {counted(len(unknown), 'sample')} of classes that the model does not know: {names}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return dataset.exclude(unknown)


def _seen_in_training(
    model: Model, shared: set[str], dataset: Dataset, embedding: Embedding, units: Ints
) -> dict[int, str]:
    """Why each row must not count."""
    copies = {row: f"{kind} copy of a training sample" for row, kind in model.fingerprints.find_copies(embedding)}
    seen = {row: "its group was in the training data" for row, it in enumerate(dataset.groups or ()) if it in shared}
    # A copy shows that its whole patient was trained on, under whatever name.
    relatives = np.flatnonzero(np.isin(units, units[list(copies)])).tolist()
    return dict.fromkeys(relatives, "its group holds a copy of a training sample") | seen | copies


def _shared_groups(folder: Path, dataset: Dataset) -> tuple[set[str], list[str]]:
    """A model holds no patient id, so only its run folder can tell."""
    if dataset.groups is None:
        return set(), []
    unchecked = "Whether any patient was also in the training data could not be checked, because {}."
    if not (folder.parent / "folds.csv").is_file():
        return set(), [unchecked.format("the model is not in its run folder")]
    run = open_result(folder.parent)
    if run.summary["groups"] is None or run.summary["groups_are_pseudonyms"] or dataset.groups_are_pseudonyms:
        return set(), [unchecked.format("the two sets have no patient ids to compare")]
    folds = run.folds
    tested_once = "test" if (folds["fold"] == "test").any() else "val"
    shared = set(folds["group"][folds["fold"] != tested_once]) & set(dataset.groups)
    if shared == set(dataset.groups):
        return set(), [
            "Every group has the name of a training group. If they are the same patients, this score is leaky; "
            "if the two sources merely number patients alike, say so with --other-patients."
        ]
    advice = (
        f"{counted(len(shared), 'group')} with the name of a training group did not count. "
        "If those are different patients, add --other-patients."
    )
    return shared, [advice] if shared else []
