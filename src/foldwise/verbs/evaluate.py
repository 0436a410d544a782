from dataclasses import replace
from pathlib import Path

import numpy as np

from foldwise.checks.duplicates import find_duplicates, merge_units
from foldwise.checks.survey import announce, settle_patients
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.identity import dataset_key
from foldwise.data.labels import in_known_classes
from foldwise.embeddings.extraction import extract
from foldwise.errors import FoldwiseError
from foldwise.evaluation.overlap import find_overlap
from foldwise.evaluation.scoring import Judge
from foldwise.evaluation.subgroups import subgroup_table
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.models.familiarity import drift
from foldwise.models.folder import find_model, model_key, open_model
from foldwise.models.model import Model, inputs_of
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Evaluate
from foldwise.report.account import Account
from foldwise.report.heat_maps import heat_map_cards
from foldwise.report.outputs import write_outputs
from foldwise.report.plan import Plan
from foldwise.words import later, tr


@verb(Evaluate)
def evaluate(request: Evaluate) -> Result:
    """Test a stored model on outside data. Training patients, and copies of training samples, do not count.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise evaluate`.
    """
    folder = find_model(request.model)
    if request.window:
        raise FoldwiseError("--window: a stored model keeps the window that it was trained with. Leave it out.")
    if request.path.resolve() in (folder.resolve(), folder.resolve().parent) and folder.name == "model":
        raise FoldwiseError(f"{request.out}: this folder holds the model under test. Choose another --out.")
    model = open_model(folder, request)
    with open_job(request, folder) as job:
        dataset = read_dataset(
            request.data,
            request[DataOptions],
            kind=model.preprocessing.kind,
            known_kind=model.target.kind,
            known_classes=model.target.names,
        )
        dataset = in_known_classes(dataset, model.target.names)
        subgroup_table(dataset.columns, request.subgroups)
        conversions = conversion_notes(dataset, model.preprocessing)
        if finished := job.begin("evaluate", request.to_json(), model_key(folder), dataset_key(dataset)):
            return finished
        announce(dataset)
        account = _test(model, folder.parent, dataset, request)
        account = replace(account, warnings=(*conversions, *account.warnings))
        write_outputs(account, job.staging, pictures=request.pictures)
        return job.publish()


def _test(model: Model, run_folder: Path, dataset: Dataset, request: Evaluate) -> Account:
    extraction = extract(dataset, model.backbone, model.network_preprocessing)
    embedding = extraction.embedding
    dataset = settle_patients(extraction.dataset, embedding)
    units = merge_units(len(dataset), dataset.groups, find_duplicates(embedding, dataset.groups))
    overlap = find_overlap(model, run_folder, dataset, embedding, units, other_patients=request.other_patients)
    answers = model.answer(inputs_of(embedding.records, extraction.network_inputs))
    tested = answers.tested(dataset.truth, units, crossing=np.isin(np.arange(len(dataset)), list(overlap.seen)))
    card = Judge(model.target, False, request.seed).scorecard(tested, dataset, model.predictor, request.subgroups)

    tested, dataset = tested.counted, dataset.exclude(overlap.seen)
    embedding, tested = embedding.take(tested.rows), replace(tested, rows=np.arange(len(tested)))
    # The verdict names no file.
    drifted = drift(
        model.familiarity, tested, [tr("row {number} of predictions.csv", number=row + 1) for row in tested.rows]
    )
    record = model.predictor.record
    plan = Plan(
        model.name,
        model.backbone.pin.to_json(),
        model.backbone.preprocessing,
        request.seed,
        network_preprocessing=model.network_preprocessing,
        chosen={record.name: record.chosen},
        reasons={"model": later("Every choice is the stored model's.")},
        options=request.to_json(),
    )
    return Account(
        "evaluate",
        dataset,
        embedding,
        tested.units,
        plan,
        tested=tested,
        card=card,
        heat_maps=heat_map_cards(model, dataset, tested) if request.pictures else (),
        warnings=(*overlap.warnings, *[drifted.line] * (drifted.drifted is not False)),
        overlap=overlap.sentence,
    )
