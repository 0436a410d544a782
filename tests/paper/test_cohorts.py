"""One manuscript for several cohorts, with its statistics checked against other libraries."""

import json
import re
import shutil
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from workbench import PIXELS, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.cli import main

STORED = Path(__file__).parents[1] / "stored"
ASKED = {"label": "label", "group": "patient", "clinical": "age,size_mm,smoker", "readers": "rating"}


def hospital(folder, patients, seed, older=0):
    """The size tells the label, and the age does not."""
    table, random = (
        write_patients(folder, patients, 1, sign=9, seed=seed, prefix=f"h{seed}x"),
        np.random.default_rng(seed),
    )
    sick = table.label == "sick"
    return table.assign(
        age=random.normal(60 + older, 10, patients).round(),
        size_mm=random.normal(20 + 6 * sick, 5).round(1),
        smoker=np.where(random.random(patients) < 0.25 + 0.2 * sick, "yes", "no"),
        rating=np.clip(random.normal(2.5 + sick, 1).round(), 1, 5).astype(int),
    )


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohorts")
    tables = [hospital(folder / f"data{seed}", 90, seed, older=8 * seed) for seed in (0, 1)]
    foldwise.run(folder / "data0", labels=tables[0], out=folder / "run", folds=3, **ASKED, **PIXELS)
    foldwise.evaluate(folder / "run/model", folder / "data1", labels=tables[1], out=folder / "test", **ASKED)
    for it in ("data0", "data1"):  # it works from the finished folders alone
        shutil.rmtree(folder / it)
    assert main(["paper", str(folder / "run"), "--external", str(folder / "test"), "--out", str(folder / "paper")]) == 0
    return folder, tables


def table(folder, title):
    (sheet,) = (it for it in openpyxl.load_workbook(folder / "tables.xlsx") if it["A1"].value.startswith(title))
    return [(row[0].strip(), *row[1:]) for row in sheet.iter_rows(min_row=3, values_only=True) if row[0]]


def numbers(cell):
    return [float(it) for it in re.findall(r"-?\d*\.?\d+", str(cell))]


def prose(folder):
    return [it.text for it in docx.Document(folder / "paper.docx").paragraphs]


def test_table_1_has_each_cohort_and_their_standardised_differences(written):
    folder, (first, second) = written
    rows = {name: cells for name, *cells in table(folder / "paper", "Characteristics of the participants")}
    assert rows["Characteristic"] == ["Development set", "External test set", "SMD"]
    gap = abs(first.age.mean() - second.age.mean()) / np.sqrt((first.age.var() + second.age.var()) / 2)
    assert rows["age, median (IQR)"][2] == pytest.approx(gap, abs=0.005) and gap > 0.5
    a, b = ((it.smoker == "yes").mean() for it in (first, second))
    assert rows["yes"][2] == pytest.approx(abs(a - b) / np.sqrt((a * (1 - a) + b * (1 - b)) / 2), abs=0.005)


def test_the_rivals_of_an_external_cohort_and_the_p_value_agree_with_delong(written):
    pauc = pytest.importorskip("pauc")
    folder, (_, second) = written
    rows = table(folder / "paper", "Comparison of the model")
    outside = {name: cells for name, *cells in rows[[it[0] for it in rows].index("External test set") :]}
    assert {"Combined model", "Clinical variables", "Size", "Images", "Reader: rating"} < outside.keys()
    sick = (second.label == "sick").to_numpy()
    assert numbers(outside["Size"][0])[0] == pytest.approx(roc_auc_score(sick, second.size_mm), abs=0.02)

    scores = foldwise.open_result(folder / "test").predictions.set_index("id").score_sick[second.file].to_numpy()
    model, reader = (pauc.ROC(sick.astype(int), it, direction="<") for it in (scores, second.rating.to_numpy()))
    delong, (gap, low, high) = pauc.compare(model, reader, method="delong"), numbers(outside["Reader: rating"][3])
    assert gap == pytest.approx(model.auc - reader.auc, abs=0.001)
    assert (high - low) / 2 == pytest.approx(1.96 * gap / norm.isf(delong.p_value / 2) * np.sign(gap), rel=0.15)
    stated = numbers(outside["Reader: rating"][4])[0]
    assert norm.isf(stated / 2) == pytest.approx(norm.isf(delong.p_value / 2), rel=0.15, abs=0.02)


def test_odds_ratios_are_those_of_statsmodels_and_an_idle_input_counts_least(written):
    folder, (first, _) = written
    terms = first[["age", "size_mm"]].assign(smoker=1.0 * (first.smoker == "yes"))
    fitted = sm.Logit(1.0 * (first.label == "sick"), sm.add_constant(terms)).fit(disp=0)
    rows = table(folder / "paper", "Association")[1:4]
    assert [it[0] for it in rows] == ["age, per unit", "size_mm, per unit", "smoker: yes vs no"]
    for row, name in zip(rows, terms, strict=True):
        assert numbers(row[3]) == pytest.approx(np.exp([fitted.params[name], *fitted.conf_int().loc[name]]), abs=0.006)
        assert numbers(row[4])[0] == pytest.approx(max(fitted.pvalues[name], 0.001), abs=0.006)
    shares = {name: cells[1] for name, *cells in table(folder / "paper", "Contribution")[1:5]}
    assert sum(shares.values()) == pytest.approx(100, abs=0.3) and shares["size_mm"] > 3 * shares["age"]


def test_the_main_text_is_short_and_cites_each_exhibit_in_order(written):
    text = prose(written[0] / "paper")
    main_text = text[: text.index("References")]
    assert [it.split(":")[0] for it in text[3:8]] == [
        "Background",
        "Purpose",
        "Materials and Methods",
        "Results",
        "Conclusion",
    ]
    for kind, most in (("Table", 5), ("Figure", 6)):
        captions = [found[1] for it in main_text if (found := re.match(rf"{kind} (\w+)\. ", it))]
        cited = re.findall(rf"{kind} (\d)", " ".join(it for it in main_text if not re.match(rf"{kind} \d\. ", it)))
        assert captions == list(dict.fromkeys(cited)) == [str(it + 1) for it in range(len(captions))]
        assert 3 < len(captions) <= most
    assert not re.search(r"Fold \d|unless|--[a-z]|not tested on external", " ".join(main_text))
    assert {it.stem.split("-", 2)[2] for it in (written[0] / "paper/figures").iterdir()} >= {"flow", "roc", "sites"}


def test_pictures_come_only_when_asked_for_and_chinese_needs_no_new_run(written, tmp_path):
    folder = written[0]
    assert not any(b"<image" in it.read_bytes() for it in folder.glob("*/**/figure-*.svg"))
    foldwise.paper(folder / "run", external=folder / "test", names="北院", examples=True, language="zh", out=tmp_path)
    assert b"<image" in next(tmp_path.glob("figures/figure-?-examples.svg")).read_bytes()
    text = prose(tmp_path)
    assert any("北院" in it for it in text)
    assert not [it for it in text[: text.index("参考文献")] if re.search(r"[a-z]{2,} [a-z]{2,}", it)]


def test_a_run_on_its_own_gives_the_paper_that_it_wrote_itself(written, tmp_path):
    foldwise.paper(written[0] / "run", out=tmp_path)
    assert (tmp_path / "paper.docx").read_bytes() == (written[0] / "run/paper/paper.docx").read_bytes()


def test_folders_that_do_not_belong_together_are_refused(written, study, tmp_path):
    run, test = written[0] / "run", written[0] / "test"
    for first, asked, cause in (
        (study[1].folder, {"external": test}, "tested another model"),
        (run, {"external": study[1].folder}, "no result of `foldwise evaluate`"),
        (run, {"external": [test, test]}, "twice"),
        (run, {"external": test, "names": "a,b,c"}, "--names has 3"),
        (run, {"out": run, "overwrite": True}, "Choose another --out"),
        (STORED / "format-1/run", {"examples": True}, "keep no pictures"),
    ):
        with pytest.raises(FoldwiseError, match=cause):
            foldwise.paper(first, **{"out": tmp_path / "out"} | asked)
    assert not (tmp_path / "out").exists()


def test_cohorts_must_have_one_positive_class(written, tmp_path):
    run, rows = written[0] / "run", hospital(tmp_path / "data", 30, 3)
    other = next(it for it in rows.label if it != "sick")
    foldwise.evaluate(run, tmp_path / "data", labels=rows, positive=other, out=tmp_path / "test", **ASKED)
    with pytest.raises(FoldwiseError, match=f'positive class is "{other}" in .* with --positive sick'):
        foldwise.paper(run, external=tmp_path / "test", out=tmp_path / "out")


def test_a_run_of_an_earlier_format_gives_its_scores_and_says_what_it_lacks(tmp_path):
    result = foldwise.paper(STORED / "format-1/run", out=tmp_path)
    auc = json.loads((STORED / "format-1/run/summary.json").read_bytes())["metrics"]["auc"]
    assert any(f"AUC was {auc['value']:.3f} (95% CI, {auc['low']:.3f} to" in it for it in prose(tmp_path))
    assert "An earlier foldwise" in str(result) and result.report.is_file()


def test_held_out_sites_are_the_cohorts_of_a_run_and_only_some_intervals_are_widened(tmp_path):
    rows, random = hospital(tmp_path / "data", 60, 2), np.random.default_rng(0)
    rows = rows.assign(
        days=random.integers(30, 900, 60), died=1 * (rows.label == "sick"), site=["Alba", "Brod"] * 15 + ["Cork"] * 30
    )
    rows = rows.assign(site=random.permutation(rows.site)).drop(columns=["label", "rating"])
    first, twin = (rows.file[rows.site == it].iloc[0] for it in ("Alba", "Cork"))
    shutil.copy(tmp_path / "data" / first, tmp_path / "data" / twin)
    asked = {"label": "died", "time": "days", "horizons": 500, "group": "patient", "holdout_by": "site"}
    result = foldwise.run(tmp_path / "data", labels=rows, out=tmp_path / "run", pictures=False, **asked, **PIXELS)
    paper = result.folder / "paper"
    assert table(paper, "Characteristics of the participants")[0][1:] == ("All", "Alba", "Brod", "Cork", "Largest SMD")
    stated = {name: cells for name, *cells in table(paper, "Performance of the model")}["C index"][1:]
    own = [it["metrics"]["c_index"]["value"] for it in result.summary["held_out"].values()]
    assert [numbers(it)[0] for it in stated] == pytest.approx(own, abs=0.0006)
    assert (paper / "figures/figure-2-roc.svg").read_text("utf-8").count("Size, AUC") == 3
    assert re.search(r"factor of 1\.4\. Those of Kaplan–Meier estimates.* were not", " ".join(prose(paper)))
    assert "came from several sites (1 group) were all counted with" in " ".join(prose(paper))
    assert "means over the held-out sites" in prose(paper)[5] and "occurred in 30 of " in prose(paper)[6]
    assert not (result.folder / "examples").exists()
