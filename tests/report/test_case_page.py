import html
import re

import numpy as np
import pytest
from workbench import save, write_patients

import foldwise
from foldwise.stats.calibration import Calibration
from foldwise.targets.classes import Classes
from foldwise.targets.classes.rule import ClassRule
from foldwise.targets.findings import Findings
from foldwise.targets.findings.rule import FindingsRule
from foldwise.targets.policy import Policy


def logit(share):
    return np.log(share / (1 - share))


def read(target, rule, scores):

    return list(target.worded(rule, rule.answer(np.array(scores))))


def lesion(policy, threshold, probability):
    """A tenth of the training data was malignant."""
    shares = np.array([0.9, 0.1])
    rule = ClassRule(Calibration(1.0, np.log(shares), shares), np.zeros(2), policy, threshold)
    return read(Classes(("benign", "malignant")), rule, [[0, logit(probability) - logit(0.1)]])[0]


def test_malignant_at_18_percent_is_explained_by_its_usual_share():
    reading = lesion(Policy(1), None, 0.18)
    assert (reading.answer, reading.certainty) == ("malignant", "probability 18 %")
    assert 'at only 18 %? Among cases in general 10 % are "malignant"' in reading.reasons[0]
    assert not lesion(Policy(1), None, 0.09).reasons
    assert not lesion(Policy(1), None, 0.6).reasons


def test_or_by_the_wanted_sensitivity_or_the_clinic():
    reason = lesion(Policy(1, 0.95), logit(0.04) - logit(0.1), 0.05).reasons[0]
    assert 'find 95 % of "malignant" cases, so it answers "malignant" from a probability of 4 %' in reason
    assert "in general 2 % are" in lesion(Policy(1, None, 0.02), None, 0.18).reasons[0]


def test_a_finding_is_flagged_where_its_bar_passes_its_mark():
    swapped = np.eye(2)[::-1]
    rule = FindingsRule(np.ones(2), np.zeros(2), logit(np.array([0.07, 0.3])), None, swapped)
    (reading,) = read(Findings(("Mass", "Effusion")), rule, [logit(np.array([0.2, 0.1]))])
    assert reading.answer == "Flagged: Mass"
    assert [it.cut for it in reading.bars] == pytest.approx([0.07, 0.3])
    assert "Mass from 7 %" in reading.reasons[0]


def test_the_page_has_each_case_with_its_answer_pictures_and_warning(study, tmp_path):
    write_patients(tmp_path / "new", patients=2, each=1, seed=3, prefix="<img src=x>")
    save(tmp_path / "new" / "stripes.png", np.indices((48, 48, 3))[0] // 4 % 2 * 255)
    (tmp_path / "new" / "broken.png").write_bytes(b"broken")
    table = foldwise.predict(study[1].folder, tmp_path / "new", out=tmp_path / "p.csv", report=True).table
    top, *cases = (tmp_path / "p-report.html").read_text(encoding="utf-8").split("<article")
    assert "broken.png" in top
    assert list(table.unfamiliar) == [False, False, True]
    for case, row in zip(cases, table.itertuples(), strict=True):
        assert html.escape(row.id) in case
        assert f"<strong>{row.predicted}</strong>" in case
        stated = float(re.search(r"probability\D+(\d+) %", case)[1])
        assert stated == pytest.approx(100 * getattr(row, f"p_{row.predicted}"), abs=1)
        assert case.count("<img") == case.count("data:image/jpeg") == 2
        assert ("Do not rely on its answer" in case) == row.unfamiliar


def test_a_page_of_the_users_own_is_never_replaced(study, tmp_path):
    (tmp_path / "p-report.html").write_text("mine")
    with pytest.raises(foldwise.FoldwiseError, match="never replaced"):
        foldwise.predict(study[1].folder, study[0], out=tmp_path / "p.csv", report=True)
    assert (tmp_path / "p-report.html").read_text() == "mine"
