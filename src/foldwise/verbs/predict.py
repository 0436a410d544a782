from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from foldwise.cases.reader import missing_notes, unusual_notes
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.columns.inference import as_trained
from foldwise.data.dataset import Dataset, Exclusion
from foldwise.data.exclusions import require_samples
from foldwise.data.masks.learnt import LearntMask
from foldwise.embeddings.extraction import extract_batches
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import atomic, csv_text, write_csv
from foldwise.jobs.ledger import Inputs, Ledger, find_inputs
from foldwise.jobs.result import read_table
from foldwise.models.familiarity import drift
from foldwise.models.folder import open_model
from foldwise.models.model import Model, inputs_of
from foldwise.models.outlining.answers import in_units_of, outline_images
from foldwise.options.data import CaseOptions, DataOptions, TableOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Predict
from foldwise.report.answer_tables import answers_table, excluded_table
from foldwise.report.case_answers import Leads
from foldwise.report.heat_maps import write_heat_maps
from foldwise.report.outlines import write_masks
from foldwise.targets.predictions import Predictions
from foldwise.words import counted

Answered = tuple[Dataset, Predictions, Leads | None]


@dataclass(frozen=True, repr=False)
class Prediction:
    """`print(prediction)` gives the lines that the command shows."""

    path: Path
    samples: int
    excluded: tuple[Exclusion, ...]
    drifted: bool | None  # None when the batch was too small to tell
    lines: tuple[str, ...]
    number_columns: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    @property
    def table(self) -> pd.DataFrame:
        return read_table(self.path, self.number_columns)


@verb(Predict)
def predict(request: Predict) -> Prediction:
    """Answer for a file, a folder or an array with a stored model, and write one row a sample to the CSV file `out`.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise predict`.
    """
    path, data = request.path, request.data
    heat_maps = f"{path.stem}-heat-maps" if request.explain else None
    masks = f"{path.stem}-masks"
    excluded = path.with_name(f"{path.stem}-excluded.csv")
    page = path.with_name(f"{path.stem}-report.html")
    ledger = _claim(path, heat_maps, request.inputs())
    ledger.require_room([page.name] * request.report)
    stored = open_model(request.model, request)
    if stored.target.is_drawn:
        if heat_maps:
            raise FoldwiseError("--explain: this model draws outlines, and has no heat maps. --report shows them.")
        _require_outside_the_data(path.with_name(masks), "masks", request.inputs())
    options = DataOptions(**vars(request[TableOptions]), **vars(request[CaseOptions]), ignore_split=True)
    dataset = read_dataset(data, options, labelled=False, kind=stored.backbone.preprocessing.kind, layout=stored.layout)
    require_samples(dataset)
    dataset = as_trained(dataset, stored.reader.columns if stored.reader else ())
    conversions = conversion_notes(dataset, stored.preprocessing)
    # Excel needs a byte-order mark to read UTF-8; plain ASCII is kinder to other readers without one.
    ids, layout = (*dataset.ids, *dataset.by_case().ids), stored.layout
    texts = (*ids, *stored.target.names, *layout.views, *layout.clinical, path.stem)
    texts += tuple(it for name in dataset.layout.clinical for it in set(dataset.columns[name]))
    encoding = "utf-8" if all(map(str.isascii, texts)) else "utf-8-sig"
    with ledger.staging() as staging:
        with atomic(staging / path.name) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
            leads, outlines = None, list[LearntMask]()
            if stored.target.is_drawn:
                dataset, answers, outlines = _write_masks(stored, dataset, file, staging / masks)
            else:
                write = _write_cases if stored.reader else _write_rows
                dataset, answers, leads = write(stored, dataset, file, staging / heat_maps if heat_maps else None)
        if dataset.excluded:
            write_csv(staging / excluded.name, excluded_table(dataset))
        if leads and len(leads.measures):
            write_csv(staging / f"{path.stem}-measures.csv", leads.measures)
        if request.report:
            from foldwise.report.clinician_page import write_case_page  # templates are slow to load

            write_case_page(staging / page.name, stored, dataset, answers, conversions, leads, outlines)
        ledger.publish(staging, last=path.name)

    lines = [
        f"Wrote {counted(len(dataset), 'prediction')} to {path}.",
        *[f"Masks: {path.with_name(masks)}"] * bool(outlines),
        *[f"Report: {page}"] * request.report,
        *dataset.all_notes,
        *conversions,
    ]
    if (policy := stored.predictor.rule.policy).prevalence is not None and policy.positive is not None:
        positive = stored.target.names[policy.positive]
        lines.append(f'Probabilities are restated for a clinic where {100 * policy.prevalence:g}% are "{positive}".')
    if dataset.excluded:
        first = dataset.excluded[0]
        lines.append(
            f"Left out {len(dataset.excluded):,}, listed in {excluded}. The first is {first.id}: {first.reason}"
        )
    drifted = drift(stored.familiarity, answers, dataset.ids)
    return Prediction(
        path, len(dataset), dataset.excluded, drifted.drifted, (*lines, drifted.line), stored.target.number_columns
    )


def _claim(path: Path, heat_maps: str | None, given: list[Any]) -> Ledger:
    if path.is_dir():
        raise FoldwiseError(f"{path}: this is a folder. Give --out a file, such as {path / 'predictions.csv'}.")
    inputs = find_inputs(path.parent, *given)
    if heat_maps:
        _require_outside_the_data(path.with_name(heat_maps), "heat maps", given)
    # A table may lie in the data's folder, where the user asked for it: it is no sample.
    ledger = Ledger.beside(path, Inputs(inputs.paths.difference(path.resolve().parents)))
    ledger.require_room([path.name])
    return ledger


def _require_outside_the_data(folder: Path, what: str, given: list[Any]) -> None:
    if find_inputs(folder.parent, *given).hold(folder):
        raise FoldwiseError(
            f"{folder}: the {what} would lie inside the data, and be taken for samples. Choose --out elsewhere."
        )


def _write_masks(
    model: Model, dataset: Dataset, file: TextIO, folder: Path
) -> tuple[Dataset, Predictions, list[LearntMask]]:
    dataset, answers, outlines = outline_images(model, dataset)
    table = answers_table(model.predictor, list(dataset.ids), answers)
    table["sizes_in"] = [in_units_of(it.image, model.target).size_cell for it in outlines]
    table.insert(1, "mask", write_masks(folder, dataset, dict(enumerate(outlines))))
    file.write(csv_text(table))
    return dataset, answers, outlines


def _write_cases(model: Model, images: Dataset, file: TextIO, heat_maps: Path | None) -> Answered:
    assert model.reader
    embedded = model.embed(images)
    cases, answers = embedded.images.by_case(), model.answer(model.reader.inputs(embedded))
    leads = Leads(model.reader, embedded, answers)
    table = answers_table(model.predictor, list(cases.ids), answers)
    missing = ["|".join(map(str, it)) for it in leads.missing]
    table = table.assign(driven_by=list(map(leads.name, cases.ids)), missing=missing)
    table = table.assign(unusual=table["id"].map(leads.unusual)) if model.reader.columns else table
    if heat_maps:
        table = table.join(
            pd.DataFrame(write_heat_maps(model, cases, list(range(len(cases))), answers, heat_maps, leads))
        )
    file.write(csv_text(table))
    notes = (*cases.notes, *missing_notes(leads.missing), *unusual_notes(model.reader, cases))
    return replace(cases, notes=notes), answers, leads


def _write_rows(model: Model, dataset: Dataset, file: TextIO, heat_maps: Path | None) -> Answered:
    """Returns the samples that could be read, and their answers."""
    failures: dict[int, str] = {}
    answered: list[Predictions] = []
    config = model.backbone.config
    keep = not (config.patch_grid or config.tuned_size)  # an archive of such large blocks would fill the disk
    for batch in extract_batches(dataset, model.backbone, model.network_preprocessing, keep=keep):
        failures |= {it.row: it.failure for it in batch if it.failure is not None}
        if readable := [it for it in batch if it.failure is None]:
            pixels = np.array([it.network_input for it in readable]) if model.network_preprocessing else None
            answers = model.answer(inputs_of(np.array([it.features for it in readable]), pixels))
            table = answers_table(model.predictor, [dataset.ids[it.row] for it in readable], answers)
            if heat_maps:
                maps = write_heat_maps(model, dataset, [it.row for it in readable], answers, heat_maps)
                table = table.join(pd.DataFrame(maps))
            file.write(csv_text(table, header=not answered))
            answered.append(answers)
    dataset = dataset.exclude(failures)
    require_samples(dataset)
    return dataset, Predictions.joined(answered), None
