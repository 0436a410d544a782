"""Time to an event, against lifelines, scikit-survival and dcurves, and as users give it."""

import json

import lifelines
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import foldwise
from foldwise.data import read_dataset
from foldwise.errors import FoldwiseError
from foldwise.graphs import open_session
from foldwise.jobs.result import open_result
from foldwise.options.data import DataOptions
from foldwise.stats import ridge, table_ridge
from foldwise.stats.intervals import Draws
from foldwise.stats.metrics import THRESHOLDS
from foldwise.targets.survival import Survival
from foldwise.targets.survival.appraisal import prognosis
from foldwise.targets.survival.estimators import Cox, Outcomes, concordance, net_benefit
from foldwise.targets.survival.rule import answers_of

TARGET = Survival(("died",), (0.5,))


def simulated(count, seed=0, decimals=12):
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, 4))
    death, end = random.exponential(np.exp(-features[:, :2] @ [1, 0.5])), random.uniform(0, 2, count)
    return features, np.column_stack([np.minimum(death, end).round(decimals), death <= end])


def test_concordance_of_many_with_ties_is_that_of_lifelines():
    features, truth = simulated(3000, decimals=1)
    risks, ones = features[:, 0].round(1), np.ones((1, 3000))
    (ours,) = concordance(Outcomes.of(truth), risks, np.zeros(3000, dtype=int), ones, [ones])
    assert ours[0] == pytest.approx(lifelines.utils.concordance_index(truth[:, 0], -risks, truth[:, 1]))


def test_risk_groups_follow_up_and_hazard_ratio_are_those_of_lifelines():
    features, truth = simulated(400)
    risks, folds = features[:, :1], np.arange(400) % 2
    tested = answers_of(risks, np.exp(-0.5 * np.exp(risks))).tested(truth, np.arange(400), folds=folds)
    found = prognosis(tested, (0.5,), Draws.of(tested.units, cross_validated=False))
    table = pd.DataFrame({"time": truth[:, 0], "event": truth[:, 1], "high": risks[:, 0] > 0, "fold": folds})
    cox = lifelines.CoxPHFitter().fit(table, "time", "event", strata="fold")
    assert found.hazard_ratio.value == pytest.approx(cox.hazard_ratios_["high"], rel=1e-4)
    limits = np.exp(cox.confidence_intervals_.loc["high"]).tolist()
    assert [found.hazard_ratio.low, found.hazard_ratio.high] == pytest.approx(limits, rel=0.04)
    high = lifelines.KaplanMeierFitter().fit(*truth[table["high"]].T)
    assert found.risk_groups["high"].survival[0].value == pytest.approx(high.predict(0.5))
    reverse = lifelines.KaplanMeierFitter().fit(truth[:, 0], 1 - truth[:, 1])
    assert found.median_follow_up == pytest.approx(reverse.median_survival_time_)


def test_several_images_of_a_patient_are_one_event():
    features, truth = simulated(60)
    rows = np.repeat(np.arange(60), 3)
    tested = answers_of(features[rows, :1], np.full((180, 1), 0.5)).tested(truth[rows], rows)
    found = prognosis(tested, (0.5,), Draws.of(rows, cross_validated=False))
    assert (found.patients, found.events) == (60, truth[:, 1].sum())


def test_net_benefit_is_that_of_dcurves():
    import dcurves

    features, truth = simulated(300)
    table = pd.DataFrame({"time": truth[:, 0], "event": truth[:, 1], "p": 1 - np.exp(-0.5 * np.exp(features[:, 0]))})
    some = [9, 24, 34]
    theirs = dcurves.dca(table, "event", ["p"], THRESHOLDS[some].tolist(), time=0.5, time_to_outcome_col="time")
    ours = net_benefit(Outcomes.of(truth), 0.5, table["p"].to_numpy())[some]
    assert ours == pytest.approx(theirs.query("model == 'p'")["net_benefit"].to_numpy())


def test_the_heads_reach_the_penalised_cox_fit_of_scikit_survival():
    features, truth = simulated(200, decimals=2)
    outcomes, rows = Surv.from_arrays(truth[:, 1] == 1, truth[:, 0]), np.arange(200)
    solved = next(table_ridge._by_steps(features, TARGET.newton_step(truth)))[0]
    expected = CoxPHSurvivalAnalysis(alpha=table_ridge.PENALTIES[-1]).fit(features, outcomes).coef_
    assert solved[:, 0] == pytest.approx(expected, abs=0.01)
    lesson = ridge.Lesson(rows, truth, rows, 0 * rows, TARGET.design, TARGET.loss, TARGET.newton_step)
    model = ridge.fit_ridge(features, lesson, penalties=(1.4,)).model
    terms = model.terms(features)[:, 1:].astype(float)
    gaps = model.scores(features)[:, 0] - CoxPHSurvivalAnalysis(alpha=1.4).fit(terms, outcomes).predict(terms)
    assert gaps.std() < 0.03
    assert Cox.fit(features[:, 0], truth).slope == pytest.approx(
        CoxPHSurvivalAnalysis().fit(features[:, :1], outcomes).coef_[0], rel=1e-4
    )


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for number in range(80):
        Image.fromarray(random.integers(0, 255, (16, 16), dtype=np.uint8)).save(folder / f"{number:02d}.png")
    return folder


def read(images, columns, **options):
    table = pd.DataFrame({"file": [f"{it:02d}.png" for it in range(80)]} | columns)
    return read_dataset(images, DataOptions(labels=table, label=next(iter(columns)), **options))


DAYS, DIED = np.arange(80) * 20 + 13, np.arange(80) % 2 == 0
START = pd.Timestamp("2015-03-14") + pd.to_timedelta(np.arange(80), "D")
END = START + pd.to_timedelta(DAYS, "D")


@pytest.mark.parametrize(
    "words",
    [
        *(("1", "0"), ("Yes", "no"), ("Dead", "Alive"), ("死亡", "存活"), ("是", "否"), ("1:DECEASED", "0:LIVING")),
        *(("0 = dead", "1 = alive"), ("Dead (1)", "Lost to follow up"), ("died", "lost-to-follow-up")),
    ],
)
def test_events_are_read_in_any_usual_words_and_never_pass_for_classes(images, words):
    columns = {"vital status": np.where(DIED, *words), "OS days": DAYS}
    dataset = read(images, columns, time=("os days",))
    assert dataset.truth.tolist() == np.column_stack([DAYS, DIED]).tolist()
    assert dataset.target.horizons == (365, 1095)
    assert "OS days" not in dataset.columns
    with pytest.raises(FoldwiseError, match='--target survival --label "vital status" --time "OS days"'):
        read(images, columns)
    assert read(images, columns, target="classes").target.kind == "classes"


@pytest.mark.parametrize(
    ("heading", "event", "censored"),
    [
        *(
            (it, 0, 1)
            for it in ("状态(0=死亡)", "status (0=dead, 1=other)", "生存状态（0死亡 1存活）", "status (dead=0)")
        ),
        *(
            (it, 0, 1)
            for it in ("status (1=alive)", "死亡0存活1", "Dead(0)/Alive(1)", "status_0_dead", "died (0: yes)")
        ),
        *(
            (it, 1, 0)
            for it in ("Death (0=no, 1=yes)", "death (0/1)", "death 0-1", "1-year death", "death_1y", "died.1")
        ),
        *((it, 2, 1) for it in ("censor (1=censored, 2=event)", "death: no=1, yes=2")),
    ],
)
def test_a_heading_that_spells_out_its_codes_is_followed(images, heading, event, censored):
    dataset = read(images, {heading: np.where(DIED, event, censored), "days": DAYS}, time=("days",))
    assert dataset.truth[:, 1].tolist() == DIED.tolist()


@pytest.mark.parametrize(
    ("event", "time"),
    [
        *(("fustat", "futime"), ("PFI", "PFI.time"), ("death", "surv_time"), ("death", "OStime")),
        *(("relapse", "TTR (months)"), ("stroke", "days_to_stroke")),
    ],
)
def test_an_event_beside_its_time_is_known_by_short_names_too(images, event, time):
    with pytest.raises(FoldwiseError, match=f"--target survival --label {event} --time"):
        read(images, {event: 1 * DIED, time: DAYS})


@pytest.mark.parametrize(
    ("label", "other"),
    [("smoker", "smoker_years"), ("malignant", "surv_time"), ("statin", "time"), ("pe", "time to ct")],
)
def test_an_ordinary_class_may_have_a_time_beside_it(images, label, other):
    assert read(images, {label: 1 * DIED, other: DAYS}).target.kind == "classes"


@pytest.mark.parametrize("heading", ["age_years", "pack years", "scan time", "Follow-up #"])
def test_other_numbers_beside_a_class_are_no_time_to_it(images, heading):
    label = "died" if heading != "Follow-up #" else "label"
    assert read(images, {label: 1 * DIED, heading: DAYS}).target.kind == "classes"


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d 00:00", "%d.%m.%Y", "%m/%d/%Y", "%Y年%m月%d日", "%Y%m%d"),
        *("%d %b %Y", "%d%b%Y", "%d %B %Y", "%b %d, %Y"),
    ],
)
def test_dates_give_days_and_a_second_end_fills_the_gaps(images, form):
    ends = END.strftime(form)
    columns = {
        "died": 1 * DIED,
        "start": START.strftime(form),
        "death": ends.where(DIED, ""),
        "seen": ends.where(~DIED, ""),
    }
    assert read(images, columns, time=("start", "death", "seen")).truth[:, 0].tolist() == DAYS.tolist()


@pytest.mark.parametrize(("event", "date", "later_by"), [("died", "death", -10), ("recurrence", "recurrence date", 90)])
def test_the_suggested_dates_end_at_the_event_and_not_at_the_last_visit(images, event, date, later_by):
    seen = END + pd.to_timedelta(later_by * DIED, "D")
    dates = {"surgery": START, "last contact": seen, date: END.where(DIED)}
    columns = {event: 1 * DIED} | {name: it.strftime("%Y-%m-%d") for name, it in dates.items()}
    with pytest.raises(FoldwiseError, match="--time") as refusal:
        read(images, columns)
    suggested = str(refusal.value).split('--time "')[1].split('"')[0]
    assert read(images, columns, time=tuple(suggested.split(","))).truth[:, 0].tolist() == DAYS.tolist()


@pytest.mark.parametrize("blank", ["'--", "[Not Applicable]", "9999"])
def test_a_registry_s_blanks_are_no_times(images, blank):
    columns = {
        "vital_status": np.where(DIED, "Dead", "Alive"),
        "days_to_last_follow_up": np.where(np.arange(80) % 4 == 0, blank, DAYS - 10 * DIED),
        "days_to_death": np.where(DIED, DAYS, blank),
    }
    assert read(images, columns, time=tuple(columns)[1:]).truth[:, 0].tolist() == DAYS.tolist()


@pytest.mark.parametrize("blank", ["9999-12-31", "2099-12-31", "1900-01-01", "0000-00-00"])
def test_a_placeholder_is_no_date(images, blank):
    ends = END.strftime("%Y-%m-%d")
    columns = {"died": 1 * DIED, "a": START.strftime("%Y-%m-%d"), "b": ends.where(DIED, blank), "c": ends}
    assert read(images, columns, time=("a", "b", "c")).truth[:, 0].tolist() == DAYS.tolist()


def test_codes_among_months_are_no_times_but_999_days_may_be_one(images):
    months = read(images, {"died": 1 * DIED, "months": [888, 999, *DAYS[2:] // 30]}, time=("months",))
    assert months.truth[:, 0].tolist() == (DAYS[2:] // 30).tolist()
    assert read(images, {"died": 1 * DIED, "days": [999, *DAYS[1:]]}, time=("days",)).truth[0, 0] == 999


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        *(
            ({it: 1 * DIED}, {}, "--relabel")
            for it in ("local_control", "No recurrence", "无复发", "disease_free_status")
        ),
        ({"survival_status": np.where(DIED, "no", "yes")}, {}, "--relabel"),
        ({"died": 1 * DIED, "a": ["", *DAYS[1:]], "b": DAYS + 99}, {"time": ("a", "b")}, "fill each other's gaps"),
        ({"DFS": np.where(DIED, "1:Recurred/Progressed", "0:DiseaseFree")}, {"time": ()}, "--target survival"),
        ({"status": 1 + DIED}, {}, "--relabel"),
        *(
            ({it: 1 * DIED}, {}, "--relabel")
            for it in (
                "status (0=DOD, 1=NED)",
                "alive (1=yes)",
                "status (0=dead, 1=relapse)",
                "status (1=alive, 2=dead)",
            )
        ),
        ({"status (0=dead)": 1 * DIED}, {"relabel": "0=1,1=0"}, "--relabel"),
        *(({"died": 1 * DIED, "days": it}, {}, "no lengths of time") for it in (43000 + DAYS, END.year)),
        (
            {
                "died": 1 * DIED,
                "a": START.astype(str),
                "b": END.astype(str).where(DIED, "2025-12-31"),
                "c": END.astype(str),
            },
            {"time": ("a", "b", "c")},
            '"2025-12-31" for 40 of the censored',
        ),
        (
            {"died": 1 * DIED, "a": START.astype(str), "b": END.astype(str).where(DIED, "2099-12-31")},
            {"time": ("a", "b")},
            "40 rows that are censored",
        ),
        ({"censored": 1 * DIED}, {}, "--relabel"),
        ({"died": 1 * DIED, "days": DAYS - 14}, {}, "negative in 1 "),
        ({"died": 1 * DIED, "days": np.where(DIED, DAYS, np.nan)}, {}, "40 of the 40 rows that are censored"),
        ({"died": 0 * DIED}, {}, "no event"),
        ({"died": 1 * DIED}, {"horizons": (5000,)}, "nothing can be measured at 5000"),
        ({"died": 1 * DIED}, {"clinical": ("days",)}, "part of the outcome"),
        ({"relapse": 1 * DIED, "OS": (DAYS + 300 * DIED) / 30}, {"clinical": ("OS",)}, "length of follow-up"),
        ({"died": 1 * DIED, "days": END.strftime("%Y-%m-%d")}, {}, "START,END"),
        (
            {"died": 1 * DIED, "a": ["01/02/2020"] * 80, "b": ["03/04/2021"] * 80},
            {"time": ("a", "b")},
            "may be the day",
        ),
        ({"died": 1 * DIED}, {"target": "values"}, "--time does not go with"),
    ],
)
def test_what_is_unclear_or_impossible_is_refused(images, columns, options, message):
    with pytest.raises(FoldwiseError, match=message):
        read(images, columns | {"days": columns.get("days", DAYS)}, **{"time": ("days",)} | options)


def test_a_coding_can_be_given_and_a_missing_time_is_listed(images):
    columns = {"status": 1 + DIED, "days": ["NA", *DAYS[1:]]}
    dataset = read(images, columns, time=("days",), relabel="1=censored,2=event")
    assert dataset.truth[:, 1].tolist() == DIED[1:].tolist()
    assert [(it.id, it.reason) for it in dataset.excluded] == [("00.png", "its time to the event is not known")]


def test_a_run_sets_size_beside_the_images_and_its_model_holds_no_patient_s_time(images, tmp_path):
    features, truth = simulated(80, seed=1)
    days = (1000 * truth[:, 0] + 1).round(3)
    table = pd.DataFrame({"file": sorted(it.name for it in images.iterdir()), "died": truth[:, 1], "days": days})
    table.assign(tumour_volume=(30 + 5 * features[:, 0]).round(1)).to_csv(
        labels := tmp_path / "labels.csv", index=False
    )
    given = {"labels": labels, "group": "none", "pictures": False}
    run = foldwise.run(
        images, label="died", time="days", horizons=[500], backbone="pixels", out=tmp_path / "run", **given
    )
    assert 'Size alone ("tumour_volume") beats the images' in str(run)
    assert "Competing risks" in str(run)
    tested = run.predictions.astype({"label": int})
    each = [lifelines.utils.concordance_index(it["time"], -it["risk"], it["label"]) for _, it in tested.groupby("fold")]
    assert run.metrics["c_index"].value == pytest.approx(np.mean(each))
    assert np.ptp(tested.groupby("fold")["label"].sum()) <= 1
    stored = json.dumps([json.loads(it.read_text()) for it in run.model.glob("*.json")])
    assert not any(f"{it:.3f}" in stored for it in days)

    new = foldwise.predict(run.folder, images, out=tmp_path / "new.csv", report=True).table
    assert (new["risk_group"] == "high").equals(new["risk"] > 0)
    assert new.sort_values("risk")["survival_500"].is_monotonic_decreasing
    foldwise.export(run.folder, out=tmp_path / "model.onnx")
    assert json.loads(open_session(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map["horizons"]) == [500]
    table.rename(columns={"days": "months"}).to_csv(labels, index=False)
    with pytest.raises(FoldwiseError, match="in months, and the model's in days"):
        foldwise.evaluate(run.folder, images, time="months", out=tmp_path / "outside", **given)
    assert open_result(run.folder).summary["prognosis"]["events"] == truth[:, 1].sum()
