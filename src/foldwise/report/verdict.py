"""The result in at most five lines, the same on screen and at the top of the report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from foldwise.checks.audit import findings
from foldwise.data.description import data_line, grouping_warning, sample_noun
from foldwise.display.lines import Line, Rank, fold, some
from foldwise.display.numbers import value, with_interval
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, COUNTING, LAYOUT
from foldwise.embeddings.encoders.pixels import FEWEST_SAMPLES
from foldwise.evaluation.scorecard import Scorecard
from foldwise.options.common import EFFORTS
from foldwise.report.numbers import headline
from foldwise.report.result import RunResult
from foldwise.report.sections.clinical_use import RESTATED
from foldwise.report.sections.folds import missing_classes
from foldwise.report.sections.readers import readers_line
from foldwise.report.sections.regions import manual_masks_tested
from foldwise.report.sections.review import review_lines
from foldwise.report.sections.sample_size import enough_lines
from foldwise.report.sections.subgroups import subgroups_line, tiny_sites
from foldwise.report.sections.transfer import adaptation_lines, transfer_lines
from foldwise.stats.intervals import ROUGH_BELOW_UNITS
from foldwise.words import capitalised, counted, figure, later, listed, paragraph, tr, translated

OF_PLACES, MOSTLY = (LAYOUT, COUNTING, CLOSER, CLOSER_LAYOUT), 0.6

# The gravity from which a finding of the audit has each rank.
UNDOES_THE_SCORE, WORTH_A_LINE = 0.7, 0.4
MANY_JOINED = 0.1  # of the groups: the data line's count would then mislead


def effort_line(result: RunResult, card: Scorecard) -> Iterator[Line]:
    """Frozen features fall behind fine-tuning where the label lies in the detail of one place."""
    plan, weights = result.plan, result.kept.chosen.get("weights", {}) if result.kept else {}
    can_tune = plan.preprocessing.views == 1 and len(result.dataset) >= FEWEST_SAMPLES and not result.dataset.are_cases
    if result.verb != "run" or result.adaptation or EFFORTS[plan.options["effort"]].trains_networks or not can_tune:
        return
    if sum(weights.get(it, 0) for it in OF_PLACES) > MOSTLY * sum(weights.values()):
        yield Line(
            Rank.NEWS,
            tr(
                "The label rests on particular places in the pictures, and there are enough to fine-tune a network on, "
                "so --effort high is likely to score higher. It takes about ten times as long."
            ),
        )


@dataclass(frozen=True)
class Verdict:
    data: str
    measured: str | None  # on what, and how
    shown: list[Line]
    folded: list[Line]

    def lines(self) -> list[str]:
        return [it.text for it in self.shown]

    def details(self) -> list[str]:
        return [it.text for it in self.folded]


def verdict(result: RunResult) -> Verdict:
    card = result.card
    lines = [it for topic in ON_THE_SCORE for it in topic(result, card)] if card else []
    lines = [*_on_the_data(result), *lines, *_to_check(result)]
    return Verdict(data_line(result.dataset), _how_measured(result, card) if card else None, *fold(lines))


def _on_the_data(result: RunResult) -> Iterator[Line]:
    ungrouped = grouping_warning(result.dataset)
    if ungrouped and result.verb == "evaluate":  # nothing is trained here, so nothing leaks
        ungrouped = tr(
            "No patients were given or found. If any has several samples, the intervals are too narrow. Name them "
            "with --group or --group-pattern or, if each is another patient, add --group none."
        )
    for it in filter(None, (ungrouped, *result.warnings)):
        yield Line(Rank.CAVEAT, translated(it), warns=True)
    if (joining := result.joining) and joining.lost:
        yield Line(Rank.CAVEAT if joining.lost >= MANY_JOINED else Rank.DETAIL, joining.sentence)
    notes = [*result.kept.warnings] if result.kept else []
    if result.folds and not result.adaptation:  # a stored model knows a class that a fold lacks
        notes += [*result.folds.notes, *missing_classes(result.dataset, result.folds)[:3]]
    for number, it in enumerate(notes):
        yield Line(Rank.NEWS if number < 2 else Rank.DETAIL, translated(it), warns=True)


def _to_check(result: RunResult) -> Iterator[Line]:
    if not result.audit:
        return
    found, is_asked = findings(result.audit, result.dataset), result.verb == "audit"
    for it in found:
        major, minor = (Rank.ANSWER, Rank.NEWS) if is_asked else (Rank.NEWS, Rank.DETAIL)
        rank = major if it.gravity >= WORTH_A_LINE else minor
        grave = it.gravity >= UNDOES_THE_SCORE
        yield Line(Rank.CAVEAT if grave else rank, tr("Check: {finding}", finding=it.text), warns=grave)
    if not found:
        yield Line(Rank.ANSWER if is_asked else Rank.DETAIL, tr("The checks found nothing to fix."))


def _how_measured(result: RunResult, card: Scorecard) -> str:
    folds, noun = result.folds, sample_noun(result.dataset)
    samples = counted(card.scores.samples, noun)
    if folds is None:
        return tr("On {samples} from outside, with 95 % intervals", samples=samples)
    if folds.is_holdout:
        part = tr(folds.rounds()[0].name)
        if folds.method == "given":
            return tr("On your {part} part ({samples}, 95 % intervals)", part=part, samples=samples)
        return tr("On the {part} part ({samples}, 95 % intervals)", part=part, samples=samples)
    count = len(folds.order)
    if card.held_out:
        return tr("The mean within {count} sources, each held out in turn (95 % intervals)", count=count)
    unseen = tr("groups" if result.dataset.patients is not None else f"{noun}s")
    if result.verb == "audit":
        return tr("A quick model, on unseen {unseen} ({count} folds, 95 % intervals)", unseen=unseen, count=count)
    return tr("On unseen {unseen} ({count} folds, 95 % intervals)", unseen=unseen, count=count)


def _score(result: RunResult, card: Scorecard) -> Iterator[Line]:
    target, metrics = result.dataset.target, card.scores.metrics
    said = tr("{measured}: {scores}.", measured=_how_measured(result, card), scores=headline(target, metrics))
    yield Line(Rank.HEADLINE, said)
    if guesses := [f"{tr(target.metrics[it].title)} {value(metrics[guess])}" for it, guess in target.baselines.items()]:
        yield Line(Rank.CAVEAT, tr("Always guessing the mean gives {scores}.", scores=listed(guesses)))


def _remarks(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if result.tested and result.verb != "audit":
        yield from result.dataset.target.remarks(result.tested.counted, card.particulars)


def _crossing(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if not card.with_crossing:
        return
    if card.with_crossing.samples == card.scores.samples:
        said = tr("This score is leaky: all that was tested has its patient or a copy in the training part.")
    else:
        said = tr(
            "Left out of that score: {samples} with a patient or a copy in the training data. "
            "Counting them gives {scores}.",
            samples=counted(card.crossing, sample_noun(result.dataset)),
            scores=headline(result.dataset.target, card.with_crossing.metrics),
        )
    yield Line(Rank.CAVEAT, said, warns=True)


def _cautions(result: RunResult, card: Scorecard) -> Iterator[Line]:
    target, scores, said = result.dataset.target, card.scores, []
    main = target.metrics[target.main]
    if (low := scores.metrics[target.main].low) is not None and low <= (main.chance or 0):
        said.append(
            tr(
                "The interval of {metric} reaches {chance:g}: this is no evidence that the model beats chance.",
                metric=tr(main.title),
                chance=main.chance,
            )
        )
    if scores.groups < ROUGH_BELOW_UNITS:
        groups = counted(scores.groups, "independent group")
        said.append(tr("With only {groups}, the intervals are rough.", groups=groups))
    elif scores.effective_groups < ROUGH_BELOW_UNITS:
        said.append(
            tr(
                "A few groups hold much of the data, so the {groups:,} say only as much as {equal:.0f} equal ones "
                "would, and the intervals are rough.",
                groups=scores.groups,
                equal=scores.effective_groups,
            )
        )
    if said:
        yield Line(Rank.CAVEAT, paragraph(said), warns=True)


def _unmeasured(result: RunResult, card: Scorecard) -> Iterator[Line]:
    unmeasured = [
        name for name, it in card.scores.per_class.items() if "sensitivity" in it and it["sensitivity"].value is None
    ]
    if unmeasured and "auc" in card.scores.metrics:
        said = tr(
            "Not measurable, as too few groups have or lack them, and left out of the means: {names}.",
            names=some([f'"{it}"' for it in unmeasured]),
        )
        yield Line(Rank.CAVEAT, said, warns=True)
    if partly := [f'"{name}"' for name in card.unlearnt if name not in unmeasured]:
        said = tr(
            "Where no training group had the class, it is left out of that fold's means: {names}.", names=some(partly)
        )
        yield Line(Rank.CAVEAT, said, warns=True)


def _sources(result: RunResult, card: Scorecard) -> Iterator[Line]:
    target = result.dataset.target
    metric = tr(target.metrics[target.main].title)
    if card.held_out:
        each = some([f"{name} {with_interval(it.metrics[target.main])}" for name, it in card.held_out.items()])
        yield Line(Rank.ANSWER, tr("{metric} in each source: {scores}.", metric=capitalised(metric), scores=each))
        yield from (Line(Rank.CAVEAT, it, warns=True) for it in tiny_sites(result, card))
    if not (sources := card.sources):
        return
    said = [
        tr(
            '"{column}" predicts the label by itself. Within its values, {metric} is {score}.',
            column=sources.column,
            metric=metric,
            score=with_interval(sources.within_score),
        )
    ]
    if alone := [score for it in sources.held_out.values() if (score := it.metrics[target.main].value) is not None]:
        low, high = figure(min(alone)), figure(max(alone))
        span = low if low == high else tr("{low} to {high}", low=low, high=high)
        said.append(tr("On a value held out of training, a quick model scores {score}.", score=span))
    yield Line(Rank.CAVEAT, paragraph(said), warns=True)


def _leakage(result: RunResult, card: Scorecard) -> Iterator[Line]:
    target = result.dataset.target
    if card.leakage and (card.leakage.gain.low or 0) > 0:
        said = tr(
            "With a quick model on {count:,} samples, a plain random split, which leaks, would have claimed {metric} "
            "{leaky} in place of {honest}.",
            count=card.leakage.grouped.samples,
            metric=tr(target.metrics[target.leaks_into].title),
            leaky=value(card.leakage.random.metrics[target.leaks_into]),
            honest=value(card.leakage.grouped.metrics[target.leaks_into]),
        )
        yield Line(Rank.NEWS, said)


def _added_value(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if not (added := card.added_value):
        return
    main, gain = result.dataset.target.metrics[result.dataset.target.main], added["both_minus_clinical"]
    each = {name: with_interval(it) for name, it in added.items()}
    if "images_with_regions" in added:
        what, scores = (
            later("The images and their regions"),
            later(
                "{metric} from the clinical columns alone is {clinical}, from the images alone {images}, from the "
                "images with their learnt regions {images_with_regions}, and from all of these {both}."
                if result.dataset.layout.learns_masks
                else "{metric} from the clinical columns alone is {clinical}, from the images alone {images}, from the "
                "images with their drawn regions {images_with_regions}, and from all of these {both}."
            ),
        )
    else:
        what = later("The marked boxes") if result.dataset.layout.each_box else later("The images")
        scores = later(
            "{metric} from the clinical columns alone is {clinical}, from the marked boxes alone {images}, and from "
            "both {both}."
            if result.dataset.layout.each_box
            else "{metric} from the clinical columns alone is {clinical}, from the images alone {images}, and from "
            "both {both}."
        )
    if (gain.low or 0) > 0:
        said = tr("{what} add {gain} to the columns.", what=what, gain=with_interval(gain))
    else:
        said = tr("{what} add {gain}: this is no evidence that they add anything.", what=what, gain=with_interval(gain))
    yield Line(Rank.ANSWER, paragraph([tr(scores, metric=capitalised(tr(main.title)), **each), said]))


def _masks(result: RunResult, card: Scorecard) -> Iterator[Line]:
    mixed = list(manual_masks_tested(result))
    if scores := card.learnt_masks:
        target, each = result.dataset.target, {name: with_interval(it) for name, it in scores.items()}
        said = tr(
            "{metric} with no mask is {none}, and with learnt masks, as above, {learnt}.",
            metric=capitalised(tr(target.metrics[target.main].title)),
            **each,
        )
        drawn = (
            tr("Given the drawn masks, the same model scores {drawn}.", **each)
            if "drawn" in scores
            else tr("The drawn masks give the label away, so there is no score with them.")
        )
        overlap = [tr("The learnt masks have a Dice of {dice} with the drawn ones.", **each)]
        yield Line(Rank.ANSWER, paragraph([said, drawn, *mixed, *overlap * (scores["dice"].value is not None)]))
    elif mixed:
        yield Line(Rank.ANSWER, paragraph(mixed))
    elif result.verb == "run" and result.reader and result.reader.layout.masks and not result.outliner:
        said = tr("New patients will need a drawn mask too. With --learn-masks, the model learns to draw its own.")
        yield Line(Rank.ANSWER, said)


def _rivals(result: RunResult, card: Scorecard) -> Iterator[Line]:
    target, found = result.dataset.target, card.against_size
    if result.verb == "run" and target.needs_rivals and not card.added_value:
        said = tr("The images were not set beside the chart. To see what they add to age or stage, give --clinical.")
        yield Line(Rank.NEWS, said)
    if not found or (gap := found.images_minus_size).value is None:
        return
    told = {
        "size": tr('Size alone ("{column}")', column=found.column) if found.column else tr("The region's size alone"),
        "metric": target.metrics[target.main].title,
        "own": with_interval(found.size),
        "images": with_interval(found.images),
        "gap": with_interval(gap),
    }
    if gap.value < 0:
        said = tr("{size} beats the images: {metric} {own} against {images}. Images less size is {gap}.", **told)
    else:
        said = tr("{size} gives {metric} {own}, and the images {images}. Images less size is {gap}.", **told)
    sentences = [said, *[tr("That difference may be chance.")] * ((gap.low or 0) <= 0 <= (gap.high or 0))]
    if found.model_minus_size != gap:
        sentences.append(tr("The whole model less size is {gap}.", gap=with_interval(found.model_minus_size)))
    yield Line(Rank.CAVEAT if gap.value < 0 else Rank.ANSWER, paragraph(sentences))


def _per_patient(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if card.per_group and result.verb != "audit" and not result.dataset.are_cases:
        said = tr(
            "Each group has one label, but the score above counts every {noun}. With one answer for each of the "
            "{groups}: {scores}. To train and predict that way, name the cases with --case.",
            noun=tr(sample_noun(result.dataset)),
            groups=counted(card.per_group.samples, "group"),
            scores=headline(result.dataset.target, card.per_group.metrics),
        )
        yield Line(Rank.CAVEAT, said)


def _decisions(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if card.wanted_sensitivity and card.positive:
        measured = card.scores.per_class[card.positive]
        said = [
            tr(
                'With the threshold set to find {wanted:.1%} of "{positive}" (--positive): sensitivity {sensitivity}, '
                "specificity {specificity}.",
                wanted=card.wanted_sensitivity,
                positive=card.positive,
                sensitivity=with_interval(measured["sensitivity"]),
                specificity=with_interval(measured["specificity"]),
            )
        ]
        for it in card.thresholds:
            stated = figure(it["probability"])
            said.append(tr('The kept model answers "{name}" from a probability of {p}.', name=it["name"], p=stated))
            said += [RESTATED] * bool(card.clinic)
            margin = tr(
                "The margin that makes the sensitivity {sure:.0%} sure takes specificity on held-out training groups "
                "from {before:.3f} to {after:.3f}.",
                sure=it["confidence"],
                before=it["specificity_without_margin"],
                after=it["specificity"],
            )
            yield Line(Rank.DETAIL, margin)
        yield Line(Rank.ANSWER, paragraph(said))
    elif card.positive:
        rates = {it: with_interval(card.scores.per_class[card.positive][it]) for it in ("sensitivity", "specificity")}
        named = tr(
            'With "{positive}" as the positive class (--positive): sensitivity {sensitivity}, specificity '
            "{specificity}.",
            positive=card.positive,
            **rates,
        )
        yield Line(Rank.ANSWER, named)
    if card.clinic:
        restated = tr(
            'Where {percent:g}% are "{positive}" (--positive): positive predictive value {ppv}, negative predictive '
            "value {npv}.",
            percent=100 * card.clinic.prevalence,
            positive=card.positive,
            ppv=with_interval(card.clinic.positive_predictive_value),
            npv=with_interval(card.clinic.negative_predictive_value),
        )
        yield Line(Rank.ANSWER, restated)


# Within a rank, lines keep this order. Another topic is one function, and its name here.
ON_THE_SCORE: tuple[Callable[[RunResult, Scorecard], Iterator[Line]], ...] = (
    _score,
    review_lines,
    _crossing,
    transfer_lines,
    adaptation_lines,
    _cautions,
    _remarks,
    _sources,
    _unmeasured,
    _masks,
    _added_value,
    _rivals,
    _per_patient,
    readers_line,
    _decisions,
    subgroups_line,
    _leakage,
    enough_lines,
    effort_line,
)
