"""The verbs' keywords are explicit, typed and checked."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from workbench import PIXELS

import foldwise
from foldwise import FoldwiseError
from foldwise.cli import main
from foldwise.options.verbs import Run
from foldwise.splitters import BalancedKFold

RIGHT = """
from pathlib import Path
import foldwise
result = foldwise.run("x", out=Path("y"), labels="a.csv", subgroups="sex,age", window=[0, 1.5], effort="fast")
value: float | None = result.metrics["auc"].value
foldwise.predict(model=result.folder, data=["a.png"], out="p.csv", explain=True)
"""
WRONG = ['run("x", out="y", foldz=3)', 'run("x", out="y", folds="3")', 'run("x", out="y", effort="max")', 'audit("x")']


def test_mypy_accepts_right_calls_and_finds_each_wrong_one(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "mine.py").write_text(RIGHT + "\n".join(f"foldwise.{it}" for it in WRONG))
    # Third-party packages are left unread, which is most of the time that mypy takes.
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path={foldwise.__path__[0]}/..\nno_site_packages=True\n")
    words = [sys.executable, "-m", "mypy", "mine.py", "--follow-imports=silent"]
    said = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
    assert {int(it.split(":")[1]) for it in said.splitlines() if ": error:" in it} == {7, 8, 9, 10}, said


def test_an_editor_sees_every_keyword_with_its_default():
    parameters = inspect.signature(foldwise.run).parameters
    assert next(iter(parameters)) == "data"
    assert (parameters["folds"].default, parameters["subgroups"].default) == (5, ())
    assert all(it.kind is not it.VAR_KEYWORD for it in parameters.values())


def test_numpy_numbers_and_handy_forms_become_plain_values():
    asked = Run("x", out="y", seed=np.int64(3), pictures=np.False_, size=np.array([9, 8]), window="-1,2", positive=1)
    assert (asked.seed, asked.pictures, asked.size, asked.window, asked.positive) == (3, False, (9, 8), (-1, 2), "1")
    assert {type(asked.seed), type(asked.size[0])} == {int}


@pytest.mark.parametrize(
    "wrong",
    [{"pictures": "no"}, {"overwrite": 1}, {"folds": True}, {"folds": 2.5}, {"effort": "max"}, {"size": "9,big"}],
)
def test_a_value_of_the_wrong_kind_is_refused(wrong):
    with pytest.raises(FoldwiseError, match=f"{next(iter(wrong))} cannot"):
        foldwise.run("x", out="y", **wrong)


def test_a_misspelt_keyword_gets_the_right_one():
    with pytest.raises(TypeError, match="Did you mean 'labels'"):
        foldwise.run("x", out="y", lables="a.csv")


def test_help_leads_with_the_usual_flags(capsys):
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    shown = capsys.readouterr().out
    assert shown.index("--labels") < shown.index("--effort") < shown.index("--splitter")


def test_a_result_shows_itself_in_a_notebook_with_its_text_escaped(study):
    result = study[1]
    shown = type(result)(result.folder, result.summary | {"verdict": ["<script>"]})._repr_html_()
    assert "&lt;script&gt;" in shown
    assert f"{result.metrics['auc'].value:.3f}" in shown


def test_features_come_with_ids_labels_and_groups_for_scikit_learn(study):
    found = foldwise.embed(study[0], **PIXELS)
    assert list(found.ids) == list(study[1].folds.id)
    assert len(set(found.groups)) == 40
    scores = cross_val_score(
        LogisticRegression(), found.features, found.labels, groups=found.groups, cv=BalancedKFold()
    )
    assert scores.mean() > 0.75
    unlabelled = foldwise.embed(study[0] / "sick", **PIXELS)
    assert unlabelled.labels is None
    np.testing.assert_array_equal(unlabelled.features, found.features[found.labels == "sick"])
