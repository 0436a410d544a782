"""Decisions, and the file that keeps them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import foldwise
from foldwise import FoldwiseError
from foldwise.app.review_state import label_queue
from foldwise.corrections.settling import Corrections
from foldwise.data import read_dataset
from foldwise.options.data import DataOptions


def queue_of(app):
    return [row for (row,) in app.get("run")["queues"]["labels"]]


def test_the_queue_mixes_every_flagged_sample_with_as_many_others():
    ids, flagged = [f"{it}.png" for it in range(1000)], range(0, 300, 3)
    queue = label_queue(ids, {"doubtful": flagged[:70], "rare": flagged[60:], "copy": [1]})
    assert {row for row, it in queue.items() if it.why != "random"} == set(flagged)
    assert sorted({(it.why, it.pool) for it in queue.values()}) == [("doubtful", 100), ("random", 900), ("rare", 100)]
    assert len(queue) == 200
    assert 15 < sum(it.why == "random" for it in list(queue.values())[:50]) < 35
    assert 35 < sum(row >= 550 for row in queue) < 65


def test_a_decision_is_blind_only_until_the_label_was_shown(app):
    first, second, third, fourth, fifth = queue_of(app)[:5]
    outside = min(set(range(91)) - set(queue_of(app)))
    label = app.opened.labels.__getitem__
    for rows, action in (
        ([first], "note"),
        ([first], "label"),
        ([first], "undo"),
        ([first], "label"),
        ([second], "reveal"),
        ([second], "label"),
        ([third], "keep"),
        ([outside], "label"),
        ([fourth], "unsure"),
        ([], "reveal"),
        ([fifth], "unsure"),
    ):
        assert "error" not in app.decide(rows, action, label=label(rows[0]) if rows else "")
    app.decide([fifth], "unsure", reviewer="Wang")
    made = app.saved.query("action in ['keep', 'unsure']")
    assert list(made.blind == "true") == [True, False, False, False, False, True, False, True]
    assert (made.queue.iloc[4], made.pool.iloc[4]) == ("chosen", "")
    assert abs(pd.Timestamp(made.time.iloc[0]) - pd.Timestamp.now("UTC")) < pd.Timedelta("1h")


def test_two_servers_and_many_tabs_lose_no_decision(app, serve, run):
    both, rows = (app, serve(run)), queue_of(app)[:24]
    with ThreadPoolExecutor(6) as tabs:
        list(tabs.map(lambda at: both[at % 2].decide([rows[at]], "unsure"), range(24)))
    assert sorted(app.saved.id) == sorted(app.opened.ids[it] for it in rows)
    assert len(app.get("work?reviewer=+li")["decided"]) == 24


def test_a_killed_app_has_lost_nothing(app, run):
    words = [sys.executable, "-m", "foldwise", "review", run, "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            doomed = type(app)(app.opened, process.stdout.readline().split()[-1])
            doomed.decide([3], "exclude", reason="blurred", note="see the original")
        finally:
            process.kill()
    work = app.get("work?reviewer=Li")
    assert (work["decided"]["3"]["reason"], work["notes"]) == ("blurred", {"3": "see the original"})


def test_the_app_opens_without_loading_what_only_a_model_needs():
    slow = {"sklearn", "scipy.stats", "scipy.ndimage", "matplotlib", "onnxruntime"}
    code = f"import sys, foldwise.app.server; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_text_is_no_formula_and_a_file_that_was_saved_again_keeps_its_additions(app):
    app.decide([0], "exclude", reviewer="=Li()", reason="+cmd|x", note='@"a", b\n看不清')
    assert list(app.saved.loc[0, ["reviewer", "reason", "note"]]) == ["'=Li()", "'+cmd|x", '\'@"a", b 看不清']
    app.saved.assign(Meeting="May").to_csv(app.opened.corrections, sep=";", index=False, lineterminator="\r\n")
    work = app.decide([1], "unsure", reviewer="=Li()")
    assert work["decided"]["0"]["reason"] == "+cmd|x"
    assert list(app.saved.Meeting) == ["May", ""]
    assert json.dumps(work).count("'") == 0


def test_a_copy_of_a_waiting_sample_is_hidden_and_its_label_ends_the_blindness(serve, run):
    def pair(a, b):
        copies = {"id_a": [plain.opened.ids[a]], "id_b": [plain.opened.ids[b]], "score": 0.99, "kind": "near"}
        pd.DataFrame(copies).to_csv(run / "duplicates.csv", index=False)
        return serve(run)

    pd.DataFrame(columns=["id_a", "id_b", "score", "kind"]).to_csv(run / "duplicates.csv", index=False)
    plain = serve(run)
    alike = [it for it in range(91) if plain.opened.labels[it] == plain.opened.labels[0]]
    one, other = [it for it in alike if it in queue_of(plain)][:2]
    outside = next(it for it in alike if it not in queue_of(plain))
    app = pair(one, outside)
    assert set(app.get("work")["veiled"]) == {outside, *queue_of(app)}
    assert outside not in app.decide([one], "unsure", reviewer="Wang")["veiled"]

    app = pair(one, other)
    work = app.decide([one], "label", label=app.opened.labels[one])
    assert one in work["veiled"] and work["decided"][str(one)]["action"] == "label"
    app.decide([one], "reveal")
    app.decide([other], "unsure")
    assert list(app.saved.blind[1:]) == ["true", "false", "false"]


@pytest.mark.parametrize("below", ["", "id;label\n", "id;label\n{id};恶性\n"])
def test_lines_above_the_header_stay_whatever_the_encoding(serve, run, planted, below):
    above, encoding = "Second reading, May\n\n", "gbk" if "恶" in below else None
    (file := run / "corrections.csv").write_bytes((above + below.format(id=planted.table.file[1])).encode("gbk"))
    if encoding:
        with pytest.raises(FoldwiseError, match="--encoding gbk"):
            serve(run)
    serve(run, encoding=encoding).decide([0], "unsure")
    assert file.read_text("utf-8-sig").startswith(f"{above}id,")
    assert sum(serve(run).get("progress")["results"].values()) == 1 + bool(encoding)


def test_a_second_round_follows_a_file_that_was_typed(serve, run, planted, tmp_path, monkeypatch):
    monkeypatch.setattr("foldwise.verbs.run.write_paper", lambda *_, **__: None)
    wrong, gone = planted.table.file[[0, 1]]
    typed = pd.DataFrame({"id": [wrong, gone], "label": [planted.truth[wrong], ""], "action": ["", "exclude"]})
    typed.to_csv(file := run / "corrections.csv", index=False)
    second = foldwise.run(**planted.given, corrections=file, out=tmp_path / "run-corrected", pictures=False)
    app = serve(second.folder)
    assert not app.get("rerun")["outdated"]
    app.decide([app.opened.rows[wrong]], "keep")
    assert (app.get("rerun")["outdated"], app.get("progress")["results"]) == (True, {"relabelled": 1, "excluded": 1})
    data = read_dataset(planted.given["data"], DataOptions(labels=planted.given["labels"], label="label"))
    assert Corrections.read(file, data).outcomes[wrong,].label == planted.truth[wrong]


def test_a_disputed_label_is_hidden_from_someone_who_has_given_no_name_yet(app):
    outside = min(set(range(91)) - set(queue_of(app)) - set(app.get("work?reviewer=")["veiled"]))
    for reviewer, label in zip(("Li", "Wang"), app.opened.target.names, strict=False):
        app.decide([outside], "label", reviewer=reviewer, label=label)
    assert outside in app.get("work?reviewer=")["veiled"]
