"""The statistics, on simulated patients whose truth is known.

    python benchmarks/known_truth.py [--draws 200] [NAME ...]

Each draw is a small study, analysed as `foldwise run` does from the features on. The truth is the kept model's score
on 6,000 new patients from the same population. Each figure is a mean over the draws, with its standard error.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from types import SimpleNamespace as Table

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.metrics import average_precision_score, f1_score, roc_curve

from foldwise.data.columns.inference import with_schema
from foldwise.data.dataset import Dataset
from foldwise.evaluation.appraisal import appraise
from foldwise.evaluation.auditing import leakage_cost
from foldwise.evaluation.cross_validation import Task, cross_validate, fit_once
from foldwise.evaluation.readers import against_reader, readings_of
from foldwise.evaluation.sample_size import groups_needed, growth
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.subgroups import contrasts
from foldwise.jobs.tensors import Stages
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.options.common import ScoreOptions
from foldwise.options.split import SplitOptions
from foldwise.splitters import assign_folds
from foldwise.splitters.folds import Round
from foldwise.stats.intervals import Draws
from foldwise.stats.metrics import auc_within, macro_auc
from foldwise.stats.projection import Scaling, distances, rbf
from foldwise.stats.reliability import log_odds
from foldwise.targets import Classes, Findings, Grades, Values
from foldwise.targets.policy import Policy

COLUMNS = 30
TWO = Classes(("healthy", "sick"))
EVERY_KIND = (TWO, Findings(tuple("abc")), Grades(tuple("01234")), Values(("size",)))


@dataclass(frozen=True)
class Population:
    target: object = TWO
    signal: float = 2.0
    each: int = 2  # pictures a patient
    look: float = 0.7  # how alike a patient's pictures are
    share: float = 0.35  # of the sick

    def draw(self, patients, random, policy=None):
        units, hidden = np.repeat(np.arange(patients), self.each), random.normal(size=(patients, 3))
        truth = {
            "classes": (random.permutation(patients) < self.share * patients).astype(int),
            "grades": np.digitize(hidden[:, 0], [-0.3, 0.4, 1.0, 1.7]),
            "values": np.exp(3 + 0.3 * hidden[:, 0]),
            "findings": (hidden > [0.5, 0.9, 1.2]).astype(float),
        }[self.target.kind]
        features = self.look * random.normal(size=(patients, COLUMNS))[units]
        features += np.sqrt(1 - self.look**2) * random.normal(size=features.shape)
        shown = np.outer(truth, [1, 0, 0]) if self.target.kind == "classes" else hidden / 2
        features[:, :3] += self.signal * shown[units]
        inputs = {"features": features.astype(np.float32)}
        return Task({"features": RidgeLearner()}, inputs, self.target, truth[units], units, policy or Policy())


def folds_of(task, seed, splitter="balanced", **columns):
    options = SplitOptions(holdout_by="clinic") if columns else SplitOptions(splitter=splitter)
    strata, also = task.target.strata(task.truth)[0], task.target.balanced_on(task.truth)
    return assign_folds(
        task.inputs["features"], strata, task.units, options, seed=seed, columns=pd.DataFrame(columns), also=also
    )


def truth_of(predictor, new, rows=None):
    rows = np.arange(len(new.truth)) if rows is None else rows
    measured = new.target.measure(new.test(predictor, Round("new", rows, rows)), np.ones((1, len(rows))))
    return {name: float(it[0]) for name, it in measured.items()}


def study(population, patients, seed, policy=None):
    random = np.random.default_rng(seed)
    task = population.draw(patients, random, policy)
    folds = folds_of(task, seed)
    tested, kept = cross_validate(task, folds).predictions, fit_once(task, Stages())
    card = Scorer.of(task.target, folds, seed).scorecard(tested, Dataset((), ()), kept)
    return tested, card, truth_of(kept, replace(population, each=1).draw(6000, random))


def covers(estimate, truth):
    return np.nan if estimate.low is None or np.isnan(truth) else estimate.low <= truth <= estimate.high


def clinics(seed):
    """Four clinics, whose scanners and prevalences differ."""
    for title, signal in (("no signal", 0.0), ("signal", 2.0)):
        random = np.random.default_rng(seed)
        scanners = np.repeat(random.normal(size=(2, COLUMNS)), 2, axis=0) * 0.6 + 0.4 * random.normal(size=(4, COLUMNS))

        def pooled(patients, signal=signal, random=random, scanners=scanners):
            each = [
                Population(signal=signal, each=1, share=it).draw(patients, random) for it in (0.15, 0.15, 0.65, 0.65)
            ]
            features = np.vstack([it.inputs["features"] + own for it, own in zip(each, scanners, strict=True)])
            truth = np.concatenate([it.truth for it in each])
            return replace(each[0], inputs={"features": features}, truth=truth, units=np.arange(len(truth)))

        task, new = pooled(60), pooled(1500)
        folds = folds_of(task, seed, clinic=np.repeat(list("ABCD"), 60))
        tested = cross_validate(task, folds).predictions
        found = Scorer.of(TWO, folds, seed).scores(tested).metrics["auc"]
        own = zip(folds.rounds(), np.arange(6000).reshape(4, -1), strict=True)
        truth = np.mean([truth_of(task.train(it.name, it.train), new, rows)["auc"] for it, rows in own])
        yield f"{title}: true AUC", truth
        yield f"{title}: reported", found.value
        yield f"{title}: if clinics were ranked together", macro_auc(tested.truth, tested.scores)
        yield f"{title}: covered", covers(found, truth)


def prevalence(seed):
    """A good model on 80 patients, restated for a clinic with 2 % sick."""
    _, card, truth = study(Population(signal=5, each=1, share=0.5), 80, seed, Policy(1, prevalence=0.02))
    found, false = 0.02 * truth["sensitivity/1"], 0.98 * (1 - truth["specificity/1"])
    yield "PPV covered", covers(card.clinic.positive_predictive_value, found / (found + false))
    yield "PPV's low end above the truth", card.clinic.positive_predictive_value.low > found / (found + false)
    for name, it in card.scores.metrics.items():
        yield f"{name} covered", covers(it, truth[name])
    cleared, missed = 0.98 - false, 0.02 - found
    yield "NPV covered", covers(card.clinic.negative_predictive_value, cleared / (cleared + missed))


def sensitivity(seed):
    """--sensitivity 0.95."""
    for patients in (100, 300):
        _, card, truth = study(Population(signal=2.6, each=1), patients, seed, Policy(1, 0.95))
        yield f"{patients} patients: reached", truth["sensitivity/1"] >= 0.95
        yield f"{patients} patients: true specificity", truth["specificity/1"]
        yield f"{patients} patients: specificity without the margin", card.thresholds[0]["specificity_without_margin"]
        for name in ("sensitivity", "specificity"):
            yield (
                f"{patients} patients: {name} covered",
                covers(card.scores.per_class["sick"][name], truth[f"{name}/1"]),
            )


def few_patients(seed):
    """Twenty patients of five pictures. Here the truth is that of the folds' own models."""
    for title, signal in (("no signal", 0.0), ("signal", 3.0)):
        random, population = np.random.default_rng(seed), Population(signal=signal, each=5, share=0.4)
        task, new = population.draw(20, random), replace(population, each=1).draw(3000, random)
        folds = folds_of(task, seed)
        tested = cross_validate(task, folds).predictions
        found = Scorer.of(TWO, folds, seed).scores(tested).metrics["auc"]
        truth = np.mean([truth_of(task.train(it.name, it.train), new)["auc"] for it in folds.rounds()])
        yield f"{title}: bias", found.value - truth
        yield f"{title}: bias if the folds were pooled", macro_auc(tested.truth, tested.scores) - truth
        yield f"{title}: covered", covers(found, truth)


def small_subgroup(seed):
    """The AUC of 20 patients among 100, who are like the rest. Most draws have a fold in which they have one class."""
    tested, _, truth = study(Population(each=1), 100, seed)
    found = Scorer(TWO, True, seed).by_value(tested, tested.rows < 20)["True"].metrics["auc"]
    yield "above the AUC of all", found.value - TWO.measure(tested, np.ones((1, 100)))["auc"][0]
    yield "covered", covers(found, truth["auc"])


def leakage(seed):
    """How often the verdict says that a leaky split would have claimed more."""
    for title, look in (("nothing to leak", 0.0), ("patients look like themselves", 0.9)):
        task = Population(signal=1.2, each=3, look=look).draw(60, np.random.default_rng(seed))
        tested = cross_validate(task, folds_of(task, seed)).predictions
        yield title, leakage_cost(task, tested, seed).gain.low > 0


def differences(seed):
    """Two models that rarely disagree, on 60 test patients."""
    random, population = np.random.default_rng(seed), Population(signal=5, each=1)
    task, test, new = (population.draw(it, random) for it in (100, 60, 6000))
    models = [task.train("", np.arange(it)) for it in (100, 60)]
    first, second = (test.test(it, Round("", np.arange(60), np.arange(60))) for it in models)
    found = TWO.estimate(first, second, cross_validated=False)
    for name in TWO.headline:
        truth = truth_of(models[0], new)[name] - truth_of(models[1], new)[name]
        yield f"{name} covered", covers(found[name], truth)
        yield f"{name} with no width", found[name].low == found[name].high


def targets(seed):
    """150 patients of two pictures, for each kind of label."""
    for target in EVERY_KIND:
        _, card, truth = study(Population(target), 150, seed)
        for name, it in card.scores.metrics.items():
            yield f"{target.kind}: {name} covered", covers(it, truth[name])
        for code, own in enumerate(card.scores.per_class.values()):
            for name in own:
                yield f"{target.kind}: each {name} covered", covers(own[name], truth[f"{name}/{code}"])
        if "coverage" in truth:
            yield "values: 90 % prediction intervals hold", truth["coverage"]


def no_signal(seed):
    """The same on 100 patients of one picture, with labels that leave no trace."""
    for target in EVERY_KIND:
        _, card, truth = study(Population(target, signal=0, each=1), 100, seed)
        yield f"{target.kind}: {target.main}", card.scores.metrics[target.main].value
        for name, it in card.scores.metrics.items():
            yield f"{target.kind}: {name} covered", covers(it, truth[name])


def splitter_lift(seed):
    """Points of AUC above `stratified` folds on the same 100 patients, for a quick model."""
    for title, signal in (("no signal", 0.0), ("weak signal", 1.0)):
        task = Population(signal=signal, each=1, share=0.5).draw(100, np.random.default_rng(seed))
        features = Scaling.of(task.inputs["features"])(task.inputs["features"])
        inverse = np.linalg.inv(rbf(distances(features, features), 0.5) + 0.3 * np.eye(100))

        def auc_of(splitter, seed, task=task, inverse=inverse):
            folds, scores = folds_of(task, seed, splitter).names.astype(int), task.truth - 0.5
            dual = inverse @ scores
            for own in (folds == it for it in range(5)):
                scores[own] -= np.linalg.solve(inverse[np.ix_(own, own)], dual[own])
            return auc_within(folds, task.truth == 1, scores, np.ones((1, 100)))[0]

        stratified = np.mean([auc_of("stratified", 3 * seed + it) for it in range(3)])
        for name in ("random", "balanced", "dml-gmm"):
            yield f"{title}: {name}", 100 * (auc_of(name, seed) - stratified)


ASKED = ScoreOptions(subgroups="ward", readers="reader")


def with_columns(task, random):
    """The east ward's pictures show less, and the reader sees the truth through noise of their own."""
    patients = task.units.max() + 1
    east, features = (random.random(patients) < 0.3)[task.units], task.inputs["features"].copy()
    features[east, :3] += random.normal(size=(patients, 3))[task.units][east]
    shown = task.truth[:, 0] if task.truth.ndim == 2 else task.truth
    seen = shown + {"values": 5, "grades": 1.5}.get(task.target.kind, 0.6) * random.normal(size=patients)[task.units]
    rating = seen if task.target.kind == "values" else np.digitize(seen, [-0.3, 0.2, 0.7, 1.2]) + 11
    columns = pd.DataFrame({"ward": np.where(east, "east", "west"), "reader": rating}).astype(str)
    read = with_schema(Dataset((), (), columns=columns))
    table = Table(**vars(read), values=read.values, truth=task.truth)
    return replace(task, inputs={"features": features}), table


def answers_of(kept, task):
    return task.test(kept, Round("", *[np.arange(len(task.truth))] * 2))


def appraised(scorer, tested, table, kept):
    return appraise(scorer.scorecard(tested, table, kept, ASKED.subgroups), scorer, tested, table, kept.rule, ASKED)


def true_use(question):
    """By other libraries than foldwise."""
    present, called, stated = question.present, question.called, question.probabilities
    found, cleared, logits = called[present].mean(), 1 - called[~present].mean(), log_odds(stated)
    false_rates, sensitivities, _ = roc_curve(present, question.scores)
    fit = partial(sm.GLM, 1.0 * present, family=sm.families.Binomial())
    return {
        "negative_predictive_value": 1 - present[~called].mean(),
        "f1": f1_score(present, called),
        "average_precision": average_precision_score(present, stated),
        "positive_likelihood_ratio": found / (1 - cleared),
        "negative_likelihood_ratio": (1 - found) / cleared,
        "slope": fit(sm.add_constant(logits)).fit().params[1],
        "intercept": fit(np.ones(len(logits)), offset=logits).fit().params[0],
        "ROC band": lambda at: np.interp(at, false_rates, sensitivities),
        "net benefit band": lambda at: np.mean((stated >= at) * np.where(present, 1, -at / (1 - at))),
        "calibration band": lambda at: present[np.argsort(np.abs(stated - at))[: len(stated) // 20]].mean(),
    }


def band_covers(curve, places, truth):
    return np.mean([curve.low[it] <= truth(curve.x[it]) <= curve.high[it] for it in places]) if curve else np.nan


def true_measures(kept, population, patients, random):
    target, (task, table) = kept.target, with_columns(replace(population, each=1).draw(patients, random), random)
    new, ask = answers_of(kept, task), partial(target.questions, positive=kept.rule.policy.positive)
    once, east = Draws(np.ones((2, len(new))), new.units, False), table.columns["ward"].to_numpy() == "east"
    (reading,) = readings_of(table, ["reader"], target)
    return Table(
        uses={it.name: true_use(it) for it in ask(new)},
        slope=np.polyfit(new.predicted, new.truth, 1)[0] if target.kind == "values" else None,
        gaps=contrasts(target, new, ask(new), once, east, apart=False),
        reader=against_reader(reading, target, new, ask, once, apart=False).metrics,
    )


def coverage(card, true):
    for question, use in card.clinical_use.items():
        truth, fitted = true.uses[question], use.calibration
        for name, it in (use.metrics | {"slope": fitted.slope, "intercept": fitted.intercept}).items():
            if name in truth:
                yield name, covers(replace(it, high=np.inf if it.high is None else it.high), truth[name])
        yield "ROC band", band_covers(use.roc, (5, 10, 20, 30), truth["ROC band"])
        yield "net benefit band", band_covers(use.net_benefit, (9, 19, 29, 39), truth["net benefit band"])
        yield "calibration band", band_covers(fitted.curve, (3, 10, 18), truth["calibration band"])
    if fitted := card.particulars.get("calibration"):
        yield "slope", covers(fitted.slope, true.slope)
    for name, it in card.subgroup_gaps["ward"]["east"].items():
        yield f"gap in {name}", covers(it.minus_others, true.gaps[name].minus_others.value)
    name, found = next(iter(card.readers["reader"].metrics.items()))
    yield f"the reader's {name}", covers(found.reader, true.reader[name].reader.value)
    yield "model minus reader", covers(found.model_minus_reader, true.reader[name].model_minus_reader.value)


def measures(seed):
    """Clinical use, calibration, readers and subgroup gaps, on 150 patients of two pictures."""
    for target in EVERY_KIND:
        random, population = np.random.default_rng(seed), Population(target)
        task, table = with_columns(population.draw(150, random, Policy(1) if target == TWO else None), random)
        folds, kept = folds_of(task, seed), fit_once(task, Stages())
        card = appraised(Scorer.of(target, folds, seed), cross_validate(task, folds).predictions, table, kept)
        for name, it in coverage(card, true_measures(kept, population, 6000, random)):
            yield f"{target.kind}: {name}", it


@cache
def stored_model():
    random = np.random.default_rng(10**6)
    kept = fit_once(with_columns(Population().draw(150, random, Policy(1)), random)[0], Stages())
    return kept, true_measures(kept, Population(), 30_000, random)


def outside_measures(seed):
    """The same for one stored model of two classes, as `evaluate` tests it."""
    (kept, true), random = stored_model(), np.random.default_rng(seed)
    task, table = with_columns(Population().draw(150, random), random)
    yield from coverage(appraised(Scorer(TWO, False, seed), answers_of(kept, task), table, kept), true)


def enough(seed):
    """The last gain of the learning curve."""
    random, population = np.random.default_rng(seed), Population(signal=1.5, each=1)
    task, new = population.draw(200, random), population.draw(3000, random)
    folds = folds_of(task, seed)
    tested, features = cross_validate(task, folds).predictions, task.inputs["features"]
    draws = Draws.of(tested.units, cross_validated=True, seed=seed)
    curve = growth(TWO, features, tested, task.truth, task.units, folds.rounds(), draws, seed)
    quick, gains = replace(task, learners={"features": RidgeLearner(quick=True)}), []
    for split in folds.rounds():
        rows = random.permutation(split.train)
        half, whole = (truth_of(quick.train("", np.sort(rows[:it])), new)["auc"] for it in curve.sizes[-2:])
        gains.append(whole - half)
    yield "true gain", np.mean(gains)
    yield "gain covered", covers(curve.last_gain, np.mean(gains))


def patients_needed(seed):
    """The width of AUC's interval in a new study with as many patients as a first one asked for."""

    def needed(tested, cross_validated, width):
        draws = Draws.of(tested.units, cross_validated=cross_validated, seed=seed)
        measured, scale = TWO.measure(tested, draws.weights)["auc"], TWO.scale("auc", tested)
        return groups_needed(draws.estimate(measured, lambda: scale), measured, scale, draws, (width,)).groups[
            f"{width}"
        ]

    population, random = Population(each=1), np.random.default_rng(seed)
    found = study(population, needed(study(population, 60, seed)[0], True, 0.12), seed + 10_000)[1].scores.metrics[
        "auc"
    ]
    yield "a run of 60, for 0.12", found.high - found.low
    kept = stored_model()[0]
    count = needed(answers_of(kept, population.draw(1000, random)), False, 0.2)
    found = TWO.estimate(answers_of(kept, population.draw(count, random)), cross_validated=False)["auc"]
    yield "a stored model on 1,000, for 0.2", found.high - found.low


SIMULATIONS = [clinics, prevalence, sensitivity, few_patients, leakage, differences, targets, no_signal]
SIMULATIONS += [measures, outside_measures, small_subgroup, enough, patients_needed, splitter_lift]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--draws", type=int, default=200)
    given = parser.parse_args()
    for simulation in (it for it in SIMULATIONS if it.__name__ in given.names or not given.names):
        results = defaultdict(list)
        for seed in range(given.draws):
            for title, value in simulation(seed):
                results[title].append(value)
        print(f"{simulation.__name__}: {simulation.__doc__}")
        for title, values in results.items():
            known = pd.Series(values, dtype=float).dropna()
            print(f"  {title}: {known.mean():.3f} ± {known.sem():.3f}", flush=True)
