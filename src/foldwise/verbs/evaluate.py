from dataclasses import replace
from pathlib import Path

import numpy as np

from foldwise.cases.training_inputs import input_warnings
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.columns.inference import as_trained
from foldwise.data.dataset import Dataset, dataset_key
from foldwise.data.labels import in_known_classes
from foldwise.data.masks.learnt import manual_masks
from foldwise.errors import FoldwiseError
from foldwise.evaluation.added_value import Rivals
from foldwise.evaluation.appraisal import appraise, check_scoring
from foldwise.evaluation.overlap import find_overlap
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.segmentation import score_outliner
from foldwise.evaluation.survey import announce, with_units
from foldwise.evaluation.transfer import compare_with_development, development_figures
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.manuscript.folder import write_paper
from foldwise.manuscript.reproducing import Origin
from foldwise.models.contributions import column_widths, with_pulls
from foldwise.models.familiarity import drift
from foldwise.models.folder import find_model, model_key, open_model
from foldwise.models.model import Model, inputs_of
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Evaluate
from foldwise.report.case_answers import leads_of
from foldwise.report.outputs import write_outputs
from foldwise.report.result import Plan, RunResult
from foldwise.words import later


@verb(Evaluate)
def evaluate(request: Evaluate) -> Result:
    """Test a stored model on outside data. Training patients, and copies of training samples, do not count.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise evaluate`.
    """
    folder, model = open_for_outside_data(request)
    with open_job(request, folder) as job:
        dataset = read_for_model(model, request)
        conversions = conversion_notes(dataset, model.preprocessing)
        if finished := job.begin("evaluate", request.to_json(), model_key(folder), fingerprint := dataset_key(dataset)):
            return finished
        announce(dataset)
        result = _test(model, folder, dataset, request)
        result = replace(result, warnings=(*conversions, *result.warnings))
        write_outputs(result, job.staging, pictures=request.pictures)
        write_paper(result, model.predictor.rule, Origin(request, fingerprint, model_key(folder)), job.staging)
        return job.publish()


def open_for_outside_data(request: Evaluate) -> tuple[Path, Model]:
    folder = find_model(request.model)
    if request.window:
        raise FoldwiseError("--window: a stored model keeps the window that it was trained with. Leave it out.")
    if request.path.resolve() in (folder.resolve(), folder.resolve().parent) and folder.name == "model":
        raise FoldwiseError(f"{request.out}: this folder holds the model under test. Choose another --out.")
    return folder, open_model(folder, request)


def read_for_model(model: Model, request: Evaluate) -> Dataset:
    dataset = read_dataset(
        request.data,
        request[DataOptions],
        kind=model.preprocessing.kind,
        known=model.target,
        layout=model.layout,
    )
    dataset = in_known_classes(dataset, model.target.names)
    dataset = as_trained(dataset, model.reader.columns if model.reader else ())
    check_scoring(dataset.by_case(), request)
    return dataset


def _test(model: Model, folder: Path, dataset: Dataset, request: Evaluate) -> RunResult:
    embedded = with_units(model.embed(dataset), model.backbone, model.reader)
    per_image, dataset, embedding, units = embedded.per_image, embedded.dataset, embedded.embedding, embedded.units
    cases, others = per_image.images.case_of, request.other_patients
    overlap = find_overlap(
        model, folder.parent, per_image.images, per_image.embedding, units[cases], other_patients=others
    )
    met = {int(cases[row]): reason for row, reason in overlap.seen.items()}
    if model.target.is_drawn:
        answers, outlines = score_outliner(model, embedded)
    else:
        answers, outlines = (
            model.answer(embedded.case_inputs or inputs_of(embedding.records, embedded.network_inputs)),
            {},
        )
    if not outlines and (widths := column_widths(model.reader)) is not None:
        answers = with_pulls(answers, model.predictor.blend, widths, embedded.case_inputs, np.arange(len(dataset)))
    tested = answers.tested(dataset.truth, units, crossing=np.isin(np.arange(len(dataset)), list(met)))
    leads, warnings = leads_of(model, per_image, tested), [] if outlines else input_warnings(model.reader, per_image)
    scorer = Scorer(dataset.target, False, request.seed)
    card = scorer.scorecard(tested, dataset, model.predictor, request.subgroups)
    card = appraise(card, scorer, tested, dataset, model.predictor.rule, request)
    rivals = Rivals.load(folder, request.device).on_outside_data(embedded, tested)
    card = rivals.added_to(card, tested, scorer)
    transfer = compare_with_development(development_figures(model, folder), card, scorer, tested)

    tested, dataset = tested.counted, dataset.exclude(met)
    outlines = {at: outlines[row] for at, row in enumerate(tested.rows.tolist()) if outlines}
    duplicates = embedded.duplicates.among(tested.rows)
    embedding, tested = embedding.take(tested.rows), replace(tested, rows=np.arange(len(tested)))
    drifted = drift(model.familiarity, tested)
    record = model.predictor.record
    plan = Plan(
        model.name,
        model.backbone.config.to_json(),
        model.backbone.preprocessing,
        request.seed,
        network_preprocessing=model.network_preprocessing,
        chosen={record.name: record.chosen},
        reasons={"model": later("Every choice is the stored model's.")},
        options=request.to_json(),
    )
    return RunResult(
        "evaluate",
        dataset,
        embedding,
        tested.units,
        plan,
        tested=tested,
        card=card,
        leads=leads,
        reader=model.reader,
        blend=model.predictor.blend,
        rivals=rivals,
        drifted=bool(drifted.drifted),
        warnings=(*warnings, *overlap.warnings, *[drifted.line] * (drifted.drifted is not False)),
        overlap=overlap.sentence,
        outlines=outlines,
        outliner=model.outliner,
        manual_masks=manual_masks(dataset) if model.layout.learns_masks else None,
        unaudited_duplicates=duplicates,
        transfer=transfer,
        lineage=model.lineage,
    ).with_heat_maps(model)
