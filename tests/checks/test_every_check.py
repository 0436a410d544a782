"""What every check promises, on data with a fault of each kind and on data too small to check."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from stats.answers import answered
from workbench import PIXELS, save, texture, write_patients

from foldwise.checks.audit import CHECKERS, findings, run_checks
from foldwise.checks.contract import AuditInput
from foldwise.data import read_dataset
from foldwise.evaluation.survey import embed_dataset
from foldwise.options.data import DataOptions
from foldwise.options.verbs import Embed
from foldwise.report.sections.audit import audit_sections

every_check = pytest.mark.parametrize("name", [it.name for it in CHECKERS])


def sure_of_all_but_the_first(labels):
    scores = 5.0 * np.eye(2)[np.r_[1 - labels[0], labels[1:]]]
    return answered(labels, softmax(scores, axis=1), scores=scores)


def audited(folder, table):
    options = DataOptions(labels=table, label="label", group="patient")
    found = embed_dataset(read_dataset(folder, options), Embed(None, **PIXELS))
    answers = sure_of_all_but_the_first(found.labels) if len(table) > 4 else "there are too few groups"
    subject = AuditInput(found.dataset, found.embedding, found.labels, found.units, found.duplicates, answers)
    return run_checks(subject), subject


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    table = write_patients(folder, patients=60, each=1)
    save(folder / "sick/p900.png", np.zeros((48, 48, 3)))
    save(folder / "sick/p901.png", 128 + 200 * texture(np.random.default_rng(0), blur=4))
    (folder / "sick/p902.png").write_bytes((folder / "healthy/p002_0.png").read_bytes())
    added = pd.DataFrame([(f"sick/p90{it}.png", "sick", f"p90{it}") for it in range(3)], columns=table.columns)
    table = pd.concat([table, added], ignore_index=True)
    table["clinic"] = table["label"].map({"sick": "north", "healthy": "south"})
    return {"faulty": audited(folder, table), "tiny": audited(folder, table[:4])}


@every_check
@pytest.mark.parametrize("data", ["faulty", "tiny"])
def test_the_answer_has_one_shape(audits, data, name):
    audit, subject = audits[data]
    check = audit.checks(subject.dataset)[name]
    assert {len(it) for it in (check.score, check.flagged, check.reason, *check.columns.values())} == {
        len(subject.labels)
    }
    assert list(check.reason != "") == list(check.flagged)
    assert np.isnan(check.score).all() == bool(check.not_run)
    assert not np.isnan(check.score[check.flagged]).any()
    assert json.loads(json.dumps(check.summary, allow_nan=False)) == check.summary


@every_check
def test_a_fault_is_flagged_and_told_without_naming_a_sample(audits, name):
    audit, subject = audits["faulty"]
    check = audit.checks(subject.dataset)[name]
    assert check.flagged.any()
    assert check.score[check.flagged].min() > np.median(np.append(check.score[~check.flagged], 0))
    assert check.findings
    assert not any(it in str((check.findings, check.summary)) for it in ("p0", "p9", "north"))


@every_check
def test_a_check_that_could_not_run_says_so_everywhere(audits, name):
    audit, subject = audits["tiny"]
    dataset = subject.dataset
    check, sections = audit.checks(dataset)[name], audit_sections(audit, dataset, subject.embedding.previews)
    (section,) = (it for it in sections if it.title.lower() == name)
    said = [
        any(f"{name} could not run" in it.text for it in findings(audit, dataset)),
        "could not run" in str(section.blocks[0]),
        *(audit.summary(dataset)[key] is None for key in check.summary),
    ]
    assert set(said) == {bool(check.not_run)}


def test_the_table_and_the_summary_are_as_documented(audits):
    audit, subject = audits["faulty"]
    columns = ["id", "label", "label_doubt", "doubtful", "suggested", "rarity", "rare", "exposure"]
    assert list(audit.table(subject.dataset)) == columns
    keys = {"duplicate_pairs", "doubtful_labels", "rare_samples", "badly_exposed", "shortcuts"}
    assert set(audit.summary(subject.dataset)) == keys
