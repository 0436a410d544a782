"""The measures that a journal asks for beyond the scores, all from one set of resamples."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.errors import FoldwiseError
from foldwise.evaluation.clinical_use import Use, decision_rates, kept_thresholds, over_sources, questions_of, use_of
from foldwise.evaluation.readers import ReaderScores, against_reader, readings_of
from foldwise.evaluation.sample_size import WIDTHS, Needed, groups_needed, growth
from foldwise.evaluation.scorecard import Scorecard, Scores
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.subgroups import RATES, Contrast, contrasts, subgroup_table
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.options.common import ScoreOptions
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import Draws, Estimate
from foldwise.stats.reliability import chance_error
from foldwise.targets.contract import Rule
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question

# Where all that lack a label share one other, that one's rates are this one's under other names.
FROM_THE_OTHER_SIDE = {
    "sensitivity": "specificity",
    "specificity": "sensitivity",
    "precision": "negative_predictive_value",
}


def check_scoring(dataset: Dataset, options: ScoreOptions) -> None:
    """Raise for a bad column, band or width, before any slow work."""
    subgroup_table(dataset, options.subgroups)
    readings_of(dataset, options.readers, dataset.target)
    if options.interval_width is not None and not 1e-6 < options.interval_width < np.inf:
        raise FoldwiseError(f"--interval-width {options.interval_width:g} is no width. Give one such as 0.08.")


def without_readers(embedded: EmbeddedDataset, options: ScoreOptions) -> EmbeddedDataset:
    """For the audit: a reader's answer is meant to predict the label, and is no shortcut."""
    dataset = embedded.dataset
    named = [it.name for it in readings_of(dataset, options.readers, dataset.target)]
    return replace(embedded, dataset=replace(dataset, columns=dataset.columns.drop(columns=named)))


@dataclass(frozen=True)
class Lessons:
    """What the tested models learnt from. The arrays cover the data set."""

    features: Floats
    units: Ints
    folds: Folds


def appraise(
    card: Scorecard,
    scorer: Scorer,
    tested: Predictions,
    dataset: Dataset,
    rule: Rule,
    options: ScoreOptions,
    lessons: Lessons | None = None,
) -> Scorecard:
    target, tested, apart = scorer.target, tested.counted, bool(scorer.sources)
    draws = Draws.of(tested.units, cross_validated=scorer.cross_validated, seed=scorer.seed)
    ask = partial(questions_of, target, positive=rule.policy.positive)
    questions, thresholds = ask(tested), kept_thresholds(target, rule, tested)
    uses = {
        it.name: replace(use_of(it, draws, _known(card.scores, it), apart=apart), threshold=thresholds.get(it.name))
        for it in questions
    }
    readers = {}
    for reading in readings_of(dataset, options.readers, target):
        scores = _as_elsewhere(against_reader(reading, target, tested, ask, draws, apart=apart), card.scores, uses)
        is_input = any(
            _is_recoded(dataset.columns[reading.name], dataset.columns[it]) for it in dataset.layout.clinical
        )
        readers[reading.name] = replace(scores, is_input=is_input)

    def gaps(members: np.ndarray, scores: Scores) -> dict[str, Contrast]:
        known = (_known(scores, questions[0]) if len(questions) == 1 else {}) | scores.metrics
        found = contrasts(target, tested, questions, draws, members, apart=apart)
        return {name: replace(it, own=known.get(name, it.own)) for name, it in found.items()}

    table = subgroup_table(dataset, options.subgroups).iloc[tested.rows] if card.subgroups else {}
    card = replace(
        card,
        clinical_use=uses,
        # The stored ones are for the prevalence of training, and another may have been named since.
        thresholds=[it | {"probability": thresholds.get(it["name"], it["probability"])} for it in card.thresholds],
        readers=readers,
        subgroup_gaps={
            column: {name: gaps(table[column].to_numpy() == name, it) for name, it in values.items()}
            for column, values in card.subgroups.items()
        },
    )
    card = replace(card, groups_needed=_needed(scorer, card, tested, questions, draws, options.interval_width))
    if "calibration_error" in target.metrics:
        card = replace(card, perfect_calibration_error=chance_error(tested.probabilities, tested.truth, tested.units))
    card = replace(card, particulars=target.appraise(tested, card.scores.metrics, draws))
    if lessons is None:
        return card
    rounds = lessons.folds.rounds()
    curve = growth(target, lessons.features, tested, dataset.truth, lessons.units, rounds, draws, scorer.seed)
    return replace(card, learning_curve=curve)


def _is_recoded(answers: pd.Series, column: pd.Series) -> bool:
    """Whether `column` follows from the answers, as 4 or "suspicious" does from 4a."""
    kinds = len(set(zip(answers, column, strict=True)))
    # Anything follows from answers that seldom repeat.
    return answers.equals(column) or (column.nunique() > 1 and kinds == answers.nunique() <= len(answers) / 4)


def _known(scores: Scores, question: Question) -> dict[str, Estimate]:
    """What the scorecard says of the question already, perhaps under another name."""
    each = list(scores.per_class.values())
    own, is_grade = each[question.code], "auc_at_least" in each[0]
    known = {"auc": own["auc_at_least"]} if is_grade else dict(own)
    if is_grade and question.code == len(each) - 1:
        known |= {name: own[name] for name in FROM_THE_OTHER_SIDE}
    if question.code == 1 if is_grade else len(each) == 2 and "balanced_accuracy" in scores.metrics:
        other = each[1 - question.code]
        known = {ours: other[theirs] for theirs, ours in FROM_THE_OTHER_SIDE.items()} | known
    return known


def _as_elsewhere(reader: ReaderScores, scores: Scores, uses: dict[str, Use]) -> ReaderScores:
    """Where the reader answered every sample, the model's figures keep the intervals that they have elsewhere."""
    if reader.unread:
        return reader
    known = [*scores.metrics.items(), *(it for name in reader.points for it in uses[name].metrics.items())]

    def same(name: str, own: Estimate) -> Estimate:
        alike = (it for other, it in known if other == name and np.isclose(it.value or np.nan, own.value or np.nan))
        return next(alike, own)

    return replace(
        reader, metrics={name: replace(it, model=same(name, it.model)) for name, it in reader.metrics.items()}
    )


def _needed(
    scorer: Scorer, card: Scorecard, tested: Predictions, questions: list[Question], draws: Draws, asked: float | None
) -> dict[str, Needed]:
    target, apart = scorer.target, bool(scorer.sources)
    first, found = target.headline[0], {}
    if (headline := card.scores.metrics[first]).value is None:
        return {}
    widths = (*(it if target.metrics[first].is_score else it * headline.value for it in WIDTHS), *filter(None, [asked]))
    measured = target.measure_over(tested, draws.weights, apart=apart)[first]
    found[first] = groups_needed(headline, measured, target.scale(first, tested), draws, widths)
    for it in questions if len(questions) == 1 else ():
        rates, known = (
            over_sources(decision_rates, it, draws.weights[:, it.at], apart=apart),
            card.clinical_use[it.name],
        )
        found |= {
            name: groups_needed(known.metrics[name], rates[name], it.scale(name), draws, widths) for name in RATES
        }
    return {name: it for name, it in found.items() if it}
