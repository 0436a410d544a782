from pathlib import Path
from typing import Any

import numpy as np

from foldwise.checks.duplicates import find_duplicates, merge_units
from foldwise.checks.rarity import drift
from foldwise.checks.survey import announce, settle_patients
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.identity import dataset_key
from foldwise.data.labels import in_known_classes
from foldwise.embeddings.extraction import extract
from foldwise.errors import FoldwiseError
from foldwise.evaluation.overlap import find_overlap
from foldwise.evaluation.scoring import Judge, subgroup_table
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.models.folder import find_model, model_key
from foldwise.options.common import JobOptions, OutsideOptions, ScoreOptions, StoredModelOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.report.account import Account, Tested
from foldwise.report.heat_maps import heat_map_cards
from foldwise.report.outputs import write_outputs
from foldwise.report.plan import Plan
from foldwise.stats.metrics import Predictions
from foldwise.verbs.predict import open_model


def evaluate(model: str | Path, data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Test a stored model on outside data. Training patients, and copies of training samples, do not count.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise evaluate`.
    """
    options = Options(keywords, DataOptions, OutsideOptions, StoredModelOptions, ScoreOptions, JobOptions)
    folder, seed = find_model(model), options[JobOptions].seed
    if options[DataOptions].window:
        raise FoldwiseError("--window: a stored model keeps the window that it was trained with. Leave it out.")
    if Path(out).expanduser().resolve() in (folder.resolve(), folder.resolve().parent) and folder.name == "model":
        raise FoldwiseError(f"{out}: this folder holds the model under test. Choose another --out.")
    stored = open_model(folder, options[StoredModelOptions])
    with open_job(out, options, data, folder) as job:
        dataset = read_dataset(
            data, options[DataOptions], kind=stored.backbone.preprocessing.kind, known_classes=stored.classes
        )
        dataset = in_known_classes(dataset, stored.classes)
        subgroup_table(dataset.columns, options[ScoreOptions].subgroups)
        conversions = conversion_notes(dataset, stored.network_preprocessing or stored.backbone.preprocessing)
        if finished := job.begin("evaluate", options.to_json(), model_key(folder), dataset_key(dataset)):
            return finished
        announce(dataset)
        extraction = extract(dataset, stored.backbone, stored.network_preprocessing)
        embedding = extraction.embedding
        dataset = settle_patients(extraction.dataset, embedding)
        answers = stored.answer(embedding.records, extraction.network_inputs)
        units = merge_units(len(dataset), dataset.groups, find_duplicates(embedding, dataset.groups))
        labels = dataset.codes(stored.classes)
        predictions = Predictions(labels, answers.predicted, answers.probabilities, answers.scores, units)

        other_patients = options[OutsideOptions].other_patients
        overlap = find_overlap(stored, folder.parent, dataset, embedding, units, other_patients=other_patients)
        crossing = np.isin(np.arange(len(dataset)), list(overlap.seen))
        groups = None if dataset.groups is None else np.array(dataset.groups)
        subgroups = subgroup_table(dataset.columns, options[ScoreOptions].subgroups)
        judge = Judge(stored.classes, cross_validated=False, seed=seed)
        card = judge.scorecard(predictions, answers.candidates, crossing, groups, subgroups, stored.classifier.policy)

        kept = np.flatnonzero(~crossing)
        dataset, embedding, predictions = dataset.exclude(overlap.seen), embedding.take(kept), predictions.take(kept)
        rarity = stored.familiarity.rarity(embedding.features)
        unfamiliar = stored.familiarity.unfamiliar(embedding.features)
        tested = Tested(
            np.arange(len(kept)), predictions, answers.candidates[kept], crossing[kept], card, rarity, unfamiliar
        )
        warnings = [*overlap.warnings, *conversions]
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
            overlap=overlap.sentence,
        )
        write_outputs(account, job.staging, pictures=pictures)
        return job.publish()
