"""`run --corrections`."""

import json

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, mean_absolute_error

import foldwise
from foldwise.jobs.files import checksums


def test_a_reviewer_who_agrees_with_the_model_cannot_raise_the_headline_unnoticed(planted, run):
    """It also replaces the first run, in its own folder, and with no pictures."""
    first = planted.result
    wrong = first.predictions.query("predicted != label")
    decisions = wrong.assign(action="relabel", label=wrong.predicted, reviewer="Dr Secret")[
        ["id", "action", "label", "reviewer"]
    ]
    decisions.iloc[-1, 1:3] = "exclude", ""
    decisions.assign(reason="Mrs Private moved").to_csv(run / "corrections.csv", index=False)
    written = (run / "corrections.csv").read_bytes()
    new = foldwise.run(**planted.given, corrections=run / "corrections.csv", out=run, overwrite=True, pictures=False)

    review, accuracy = new.summary["review"], first.metrics["accuracy"].value
    assert new.metrics["accuracy"].value > accuracy + 0.04
    assert review["first_labels"] == first.summary["metrics"]
    assert review["first_model_on_new_labels"]["accuracy"]["value"] == 1
    assert review["changes_favouring_model"] == review["changes_not_blind"] == len(wrong)
    assert review["label_error"]["share"]["value"] is None
    assert f"accuracy {accuracy:.3f}" in new.summary["verdict"][1] and "favour the model" in new.summary["verdict"][1]
    assert "The scores follow a review" in new.summary["verdict"][1]  # a warning may come between them
    methods = new.report.read_text(encoding="utf-8").split("Methods, for your paper")[-1]
    assert f"changed {len(wrong) - 1} labels and excluded 1 image" in methods and f"accuracy {accuracy:.3f}" in methods
    assert "No label was changed" not in methods
    assert new.folds.set_index("id").fold.equals(first.folds.set_index("id").fold.drop(wrong.id.iloc[-1]))
    assert (run / "corrections.csv").read_bytes() == written
    shareable = [
        run / it for it in checksums(run) if "/" in it.replace(".foldwise/", "") or it.endswith((".json", ".html"))
    ]
    assert not [it for it in shareable if b"Secret" in it.read_bytes() or b"Private" in it.read_bytes()]
    with_a_path = [it for it in checksums(run) if planted.folder.name.encode() in (run / it).read_bytes()]
    assert with_a_path == [".foldwise/trail.safetensors"]


@pytest.mark.parametrize("target", ["grades", "values"])
def test_grades_and_values_with_two_reviewers_and_a_pair_across_folds(planted, tmp_path, target, monkeypatch):
    monkeypatch.setattr("foldwise.verbs.run.write_paper", lambda *_: None)  # it takes longer than all the rest
    table = planted.table.assign(label=planted.table.age % 3 + 2 * (planted.truth.to_numpy() == "恶性"))
    folds, labels = planted.result.folds.set_index("id").fold, table.set_index("file").label
    one = table[:20].assign(label=table.label.clip(upper=3), reviewer="a")
    other = one.assign(label=one.label.where(one.index >= 4, 4), reviewer="b")
    pair = [folds.index[folds == it][-1] for it in "01"]
    decisions = pd.concat([one, other]).rename(columns={"file": "id"})[["id", "label", "reviewer"]].astype(str)
    pd.concat([decisions, pd.DataFrame([{"id": pair[0], "other_id": pair[1], "action": "same"}])]).to_csv(
        tmp_path / "c.csv", index=False
    )
    given = planted.given | {"labels": table, "target": target, "folds_from": planted.result.folder, "pictures": False}
    del given["folds"]
    new = foldwise.run(**given, corrections=tmp_path / "c.csv", out=tmp_path / "new")

    review, now = new.summary["review"], new.folds.set_index("id")
    assert now.unit[pair].nunique() == now.fold[pair].nunique() == 1
    assert 0 < review["moved"] == (now.fold != folds).sum() <= 2
    assert list(now.label[one.file[4:]].astype(float)) == list(one.label[4:])
    assert review["agreement"][0]["kappa"]["value"] == pytest.approx(
        cohen_kappa_score(one.label, other.label, weights="quadratic", labels=range(5))
    )
    reverted = mean_absolute_error(labels[new.predictions.id], new.predictions.predicted.astype(float))
    assert review["new_model_on_first_labels"]["mae"]["value"] == pytest.approx(reverted)
    assert "Reviewers 1 and 2 agreed on" in json.dumps(new.summary["verdict"])


def test_an_outcome_is_explored_corrected_and_tried(planted, serve, tmp_path, monkeypatch):
    monkeypatch.setattr("foldwise.verbs.run.write_paper", lambda *_: None)
    table = planted.table.assign(label=1 * (planted.truth.to_numpy() == "恶性"), days=100 + 7 * planted.table.index)
    table.to_csv(tmp_path / "outcomes.csv", index=False)
    given = planted.given | {"labels": tmp_path / "outcomes.csv", "time": "days", "pictures": False}
    run = foldwise.run(**given, out=tmp_path / "run")
    app, tested = serve(run.folder), run.predictions
    shown = app.get("samples")
    assert shown["answers"] == tested["risk_group"].tolist()
    assert shown["flags"]["wrong"] == tested.query("label == '1' and risk_group == 'low'").index.tolist()
    assert app.get("about/0")["label"] == f"{tested['time'][0]:g}{'+' * (tested['label'][0] == '0')}"
    picture = planted.given["data"] / shown["ids"][0]
    assert "event-free at 365 days" in json.dumps(app.drop({"new.png": picture.read_bytes()}))
    assert "420+ if censored" in json.dumps(app.decide([0], "label", label="soon"))
    app.decide([0], "label", label="2000.0+")
    new = foldwise.run(**given, corrections=app.opened.corrections, out=tmp_path / "new")
    assert new.predictions.loc[0, ["label", "time"]].tolist() == ["0", 2000]
    assert new.summary["review"]["first_labels"]["c_index"]["value"] == pytest.approx(run.metrics["c_index"].value)
