"""What the rest of foldwise asks of a kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints, Nodes, Working
from foldwise.display.blocks import Block, Table
from foldwise.display.lines import Line
from foldwise.display.plots import Plot
from foldwise.errors import FoldwiseError
from foldwise.options.common import DecisionOptions
from foldwise.options.data import DataOptions
from foldwise.stats.intervals import Draws, Estimate, Scale, Signed, estimate
from foldwise.stats.metrics import mean_of_defined
from foldwise.stats.regression import Coefficients, logistic_regression
from foldwise.targets.forms import Form
from foldwise.targets.parsing import DemoLabels, Guess, LabelTable, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question, mean_scale
from foldwise.targets.wording import WordedAnswer
from foldwise.words import counted, later, listed, tr

MOST_IN_A_LINE = 10

Particulars = dict[str, Any]  # what only one kind of label measures: dataclasses or JSON, each a key of summary.json
Ranking = tuple[Floats, Callable[[], Scale]]  # a score for each row of weights


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    is_score: bool = True  # higher is better and 1 is perfect, so a difference is given in points
    chance: float | None = None


@dataclass(frozen=True)
class HeldOut:
    """A training part's scores, each from a model that did not train on its unit. There may be few, or none."""

    scores: Floats
    truth: Array
    units: Ints
    all_truth: Array  # of the whole training part


@dataclass(frozen=True)
class Doubts:
    score: Floats  # higher is more suspect; NaN where the label could not be checked
    doubtful: Flags
    suggested: Array  # in the form of the truth
    reasons: Sequence[str] = ()  # for each sample, where what is suggested would not tell why


class Rule(Protocol):
    """From scores to answers."""

    @property
    def policy(self) -> Policy: ...

    def answer(self, scores: Floats) -> Predictions: ...

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        """As `outputs`."""

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        """What an exported model gives."""

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Decisions:
    rule: Rule
    warnings: tuple[str, ...] = ()
    thresholds: tuple[dict[str, Any], ...] = ()  # for a wanted sensitivity: where each lies, and what it costs


@dataclass(frozen=True)
class Target(ABC):
    """`truth` is the labels as an array, with a row for each sample."""

    names: tuple[str, ...]  # of the classes, grades or findings, or of the one measurement

    kind: ClassVar[str]
    noun: ClassVar[str]  # for one of the names
    link: ClassVar[Literal["softmax", "sigmoid", "identity"]]  # what a network's outputs pass through
    is_amount: ClassVar[bool] = False  # it may add up over a picture, and have a scale
    is_category: ClassVar[bool] = False  # a sample has one of the names
    is_ordered: ClassVar[bool] = False  # the names are steps of one scale
    is_several: ClassVar[bool] = False  # a sample may have any number of the names
    is_named: ClassVar[bool] = False  # a label is made of the names, so counting the samples under each describes them
    is_drawn: ClassVar[bool] = False  # the label is a mask, which an outliner learns in place of the heads
    needs_rivals: ClassVar[bool] = False  # the score means little unless the chart's and the size's stand beside it
    has_readers: ClassVar[bool] = False  # a column of people's answers can be set against it
    metrics: ClassVar[dict[str, Metric]]
    headline: ClassVar[tuple[str, ...]]
    main: ClassVar[str]  # the score that is set against chance
    baselines: ClassVar[dict[str, str]] = {}  # for a metric, the one that says what guessing would score
    leaks_into: ClassVar[str]  # the score in which leakage is told
    contrasted: ClassVar[tuple[str, ...]] = ()  # between subgroups, in place of `main`
    answer_column: ClassVar[str] = "predicted"  # another holds words of its own, and not labels
    number_columns: ClassVar[tuple[str, ...]] = ()  # of the tables: these, or any that start with one that ends in "_"
    form: ClassVar[type[Form]] = Form  # in which a reviewer states a label

    flags: ClassVar[tuple[str, ...]] = ()  # of `DataOptions`: they go with this kind alone, and so ask for it
    demo: ClassVar[DemoLabels]

    purpose: ClassVar[str]  # for the model card, with a place for {sample} and for {names}
    never_doubted: ClassVar[str] = ""  # why no model can judge such labels, as a clause
    mistake: ClassVar[str]  # what `errors` counts, as a heading
    method: ClassVar[str]  # for the methods paragraph: from scores to answers, and how these were measured
    ranked_within_folds: ClassVar[str] = ""  # which metrics are means over the folds, unless it is each name's AUC
    without_a_model: ClassVar[str] = ""  # its estimates whose intervals are not widened for cross-validation
    effect: ClassVar[str] = later("odds ratio")  # what `regress` gives, in the paper
    regression: ClassVar[str] = later("logistic regression")
    works: ClassVar[tuple[str, ...]] = ()  # that `method` cites
    coefficient: ClassVar[str] = later("Lin's concordance")  # what two reviewers' agreement on `design` is called

    @property
    def outputs(self) -> tuple[str, ...]:
        """What each column of scores speaks for."""
        return self.names

    @property
    def settings(self) -> dict[str, Any]:
        """Any further fields, which are plain values or tuples of them."""
        return {name: it for name, it in vars(self).items() if name != "names"}

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}

    def asks_the_same(self, other: "Target") -> bool:
        """Whether the scores of the two can be paired."""
        return self == other

    # Reading

    @classmethod
    def recognise(cls, table: LabelTable) -> Guess | None:
        """Whether a table looks like this kind, when none was asked for."""
        return None

    @classmethod
    @abstractmethod
    def parse(cls, table: LabelTable) -> Parsed: ...

    @classmethod
    def name_categories(cls, present: set[str], options: DataOptions, known: tuple[str, ...]) -> Parsed:
        """Their names in order, if that is not the alphabet's, once each has one spelling."""
        return Parsed()

    def counted_under(self, label: str) -> list[str]:
        """What loses a sample when one of this label is left out."""
        return [self.noun]

    @abstractmethod
    def overview(self, labels: Sequence[str]) -> str:
        """For `inspect`, in English."""

    # Labels

    @abstractmethod
    def encode(self, labels: Sequence[str]) -> Array: ...

    @abstractmethod
    def spell(self, truth: Array) -> Array:
        """Each label as a cell of a table."""

    def say(self, truth: Array) -> list[str]:
        """Each label in a caption."""
        return list(self.spell(truth))

    @abstractmethod
    def strata(self, truth: Array) -> tuple[Ints, tuple[str, ...]]:
        """A few classes that stand for the labels where samples are split or counted, and their names."""

    def balanced_on(self, truth: Array) -> Floats:
        """Columns that folds should equalise beside the strata."""
        return np.empty((len(truth), 0))

    def members(self, truth: Array) -> dict[str, Flags]:
        """The samples under each name, for a table of what the data is made of."""
        codes, names = self.strata(truth)
        return {name: codes == code for code, name in enumerate(names)}

    def amounts(self, truth: Array) -> dict[str, Floats]:
        """What else of the labels a table of participants gives as a median, by its title. NaN is passed over."""
        return {}

    def counts(self, truth: Array) -> dict[str, int]:
        return {name: int(it.sum()) for name, it in self.members(truth).items()}

    def describe(self, truth: Array) -> str:
        """What follows "2,000 images"."""
        counts = [(name, it) for name, it in self.counts(truth).items() if it]
        ranked = counts if self.link == "identity" else sorted(counts, key=lambda it: -it[1])
        shown = [f"{name}{':' * name[-1:].isdigit()} {it:,}" for name, it in ranked[:MOST_IN_A_LINE]]
        return tr(
            "with {named} ({counts})" if self.link == "sigmoid" else "in {named} ({counts})",
            named=counted(sum(name in self.names for name, _ in counts), self.noun, self.kind),
            counts=listed(shown + ["…"] * (len(counts) > MOST_IN_A_LINE)),
        )

    def aggregate(self, truth: Array) -> str:
        """The same for a paper, with no figure that is one patient's. Labels that are named are counted instead."""
        return self.describe(truth)

    def varies(self, truth: Array) -> bool:
        """Whether there is anything to learn."""
        return len(np.unique(self.strata(truth)[0])) > 1

    def learnt(self, truth: Array, trained_on: Array) -> Flags:
        return np.ones(len(truth), dtype=bool)

    # Training

    @abstractmethod
    def design(self, truth: Array) -> tuple[Floats, Floats]:
        """Centred (samples, outputs) to regress on, with NaN where unknown; and the samples' weights."""

    def newton_step(self, truth: Array) -> Working | None:
        """For a likelihood that is no sum of squares: from the scores so far to the `design` of the next step."""
        return None

    def loss(self, scores: Floats, truth: Array) -> float:
        """Of held-out scores, for choosing between settings. Calibration undoes shrinking, so that costs nothing."""
        targets = self.design(truth)[0]
        explained = np.maximum(np.nansum(scores * targets, axis=0), 0) ** 2
        return -float((explained / (np.square(scores).sum(axis=0) + 1e-12)).sum())

    def blend(self, scores: Floats, truth: Array) -> Floats:
        """A weight for each model's held-out scores."""
        from foldwise.stats.blending import least_squares_weights

        return least_squares_weights(scores, self.design(truth)[0])

    def policy(self, asked: DecisionOptions, truth: Array) -> Policy:
        if asked.sensitivity is not None or asked.prevalence is not None or asked.positive is not None:
            raise FoldwiseError(
                f"--sensitivity, --prevalence and --positive are for two classes, and these are {self.kind}. "
                "Leave them out, or make two classes with --relabel and --target classes."
            )
        return Policy()

    @abstractmethod
    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions: ...

    @abstractmethod
    def load_rule(self, stored: dict[str, Any]) -> Rule: ...

    def in_clinic(self, rule: Rule, asked: DecisionOptions) -> Rule:
        """A stored rule, with the prevalence that the user now names."""
        self.policy(asked, np.empty(0))
        return rule

    # Testing

    @abstractmethod
    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        """`metrics` for each row of weights. A key such as "sensitivity/2" is about one of the names."""

    @abstractmethod
    def scale(self, metric: str, tested: Predictions) -> Scale: ...

    def appraise(self, tested: Predictions, metrics: dict[str, Estimate], draws: Draws) -> Particulars:
        """Whatever else `figures`, `remarks` and `statistics` need."""
        return {}

    def ranking(self, tested: Predictions, weights: Floats) -> tuple[str, Ranking] | None:
        """For the learning curve: a metric of the scores alone, which were never calibrated, and its name."""
        asked = [it for it in self.questions(tested, 1 if len(self.names) == 2 else None) if it.has_both_answers]
        if not asked:
            return None
        measured = mean_of_defined([it.auc(weights[:, it.at]) for it in asked])
        return "mean_auc" if asked[1:] else "auc", (measured, partial(mean_scale, asked, "auc"))

    def questions(self, tested: Predictions, positive: int | None = None) -> list[Question]:
        """The labels as questions of yes or no. Of two classes, `positive` is the one that is asked about."""
        return []

    def roc(self, tested: Predictions) -> tuple[str, Floats] | None:
        """Where there are no `questions`: the metric that is its area, and the sensitivity at each of FALSE_RATES."""
        return None

    def regress(self, terms: Floats, truth: Array, units: Ints, output: int) -> Coefficients:
        """The label on a few clinical variables, in the way that is usual for its kind."""
        known, present = np.isfinite(self.design(truth)[0][:, output]), self.members(truth)[self.outputs[output]]
        return logistic_regression(terms[known], present[known], units[known])

    def measure_over(self, tested: Predictions, weights: Floats, *, apart: bool) -> dict[str, Floats]:
        """With `apart`, each metric is a mean over the folds."""
        if not apart:
            return self.measure(tested, weights)
        folds = (tested.folds == it for it in np.unique(tested.folds))
        each = [self.measure(tested.take(it), weights[:, it]) for it in folds]
        return {name: mean_of_defined([it[name] for it in each]) for name in each[0]}

    def estimate(
        self,
        tested: Predictions,
        less: Predictions | None = None,
        *,
        cross_validated: bool = True,
        apart: bool = False,
        seed: int = 0,
    ) -> dict[str, Estimate]:
        """Every metric or, with `less`, its paired difference."""

        def measure(weights: Floats) -> dict[str, Floats]:
            ours = self.measure_over(tested, weights, apart=apart)
            theirs = {} if less is None else self.measure_over(less, weights, apart=apart)
            return {name: it - theirs.get(name, 0) for name, it in ours.items()}

        def scale(metric: str) -> Scale:
            return self.scale(metric, tested) if less is None else Signed.difference(self.scale(metric, tested))

        return estimate(measure, scale, tested.units, cross_validated=cross_validated, seed=seed)

    @abstractmethod
    def vote(self, mean: Predictions, votes: Floats) -> Array:
        """A group's answer, from the mean of its samples' predictions and of their `ballots`."""

    def ballots(self, answers: Predictions) -> Floats:
        return answers.predicted.astype(np.float64)

    @abstractmethod
    def errors(self, tested: Predictions) -> Floats:
        """0 for a right answer, and more the worse a wrong one is."""

    def doubts(self, tested: Predictions) -> Doubts:
        """Labels that a model which never saw them disagrees with. Not for a kind that is `never_doubted`."""
        raise NotImplementedError

    # Files

    @abstractmethod
    def columns(self, answers: Predictions) -> dict[str, Array]:
        """Of a table of predictions, from `predicted` on."""

    def score_columns(self, tested: Predictions) -> dict[str, Array]:
        """What else it takes to compute every metric again."""
        return {f"score_{name}": it for name, it in zip(self.outputs, tested.scores.T, strict=True)}

    @abstractmethod
    def read_columns(self, table: pd.DataFrame) -> tuple[Predictions, Array]:
        """The answers and the truth again, from a table that `columns` and `score_columns` went into."""

    # Figures and sentences. A module that draws is imported where it is used, since `predict` loads no Matplotlib.

    def plots(self, tested: Predictions, particulars: Particulars) -> list[Plot]:
        """For the report and the paper. Each of the `questions` gets its curves without this."""
        return []

    def tables(self, particulars: Particulars) -> list[Table]:
        """For both too."""
        return []

    def figures(self, tested: Predictions, particulars: Particulars) -> list[Block]:
        """For the report alone."""
        return []

    def results(self, tested: Predictions, particulars: Particulars) -> Iterator[str]:
        """For the paper's results, after the metrics."""
        yield from ()

    def limitations(self, particulars: Particulars) -> Iterator[str]:
        """For the paper."""
        yield from ()

    def remarks(self, tested: Predictions, particulars: Particulars) -> Iterator[Line]:
        """For the verdict."""
        yield from ()

    def statistics(self, particulars: Particulars) -> Iterator[str]:
        """For the paper's statistical analysis."""
        yield from ()

    @abstractmethod
    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        """Each answer, for a clinician."""

    def guide(self, rule: Rule) -> str:
        """How to read those."""
        return tr(
            "A probability holds for patients like those that the model learnt from. Where a condition is rarer than "
            "it was among them, its true probability is lower."
        )

    @abstractmethod
    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        """For each sample, the outputs that its heat maps show, each with the sign of the evidence."""

    @abstractmethod
    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        """For the report's heat maps: a caption, an output, its sign, and right answers with the surest first."""

    # The app. Its predictions come from `read_columns`, and `truth` is that of the untested samples too.

    def misses(self, tested: Predictions) -> Flags:
        return self.errors(tested) > 0

    def distances(self, tested: Predictions) -> dict[str, Floats]:
        """To filter by, where the kind has them: the size of each `error`, and the `confidence` in each answer."""
        return {}

    def answer_strata(self, tested: Predictions, truth: Array) -> Ints | None:
        """Each answer's place among the `strata`, for a confusion matrix."""
        return None

    def sliders(self, tested: Predictions, truth: Array) -> list[Question]:
        """Those on whose probabilities a threshold can be tried. A table keeps no margins."""
        return self.questions(replace(tested, margins=np.full(tested.probabilities.shape, np.nan)))

    def why_unlikely(self, answer: Predictions, policy: Policy) -> str | None:
        """Of one answer that is not the likeliest. Each fold had its own cuts, so this gives no figures."""
        return None


def joined_names(names: Sequence[str], flags: Flags) -> Array:
    return np.array(["|".join(np.array(names, dtype=object)[row]) for row in flags], dtype=object)


def numbers_in(table: pd.DataFrame, *names: str) -> Floats:
    return table[list(names)].to_numpy(dtype=np.float64)


def surest(right: Flags, scores: Floats) -> Ints:
    rows = np.flatnonzero(right)
    return rows[np.argsort(-scores[rows], kind="stable")]
