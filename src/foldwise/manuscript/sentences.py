"""The sentences of the abstract and the results."""

import re
from collections.abc import Iterator, Mapping, Sequence

from foldwise.cases.measures import SIZE
from foldwise.display.numbers import value, with_ci
from foldwise.evaluation.added_value import CHART, IMAGES, WITH_REGIONS
from foldwise.evaluation.readers import ReaderScores
from foldwise.manuscript.participants import AGE_KEY, SEX_KEY, rounded
from foldwise.manuscript.study import OWN_INPUTS, Cohort, Study
from foldwise.manuscript.tables import RATES, question_of, ratio_figures, term_name
from foldwise.manuscript.terms import p_clause, p_value, term
from foldwise.report.sections.methods import label_name
from foldwise.stats.intervals import Estimate
from foldwise.words import counted, later, listed, tr

RIVALS = {
    CHART: later("the clinical variables alone"),
    SIZE: later("size alone"),
    IMAGES: later("the images alone"),
    WITH_REGIONS: later("the images with regions"),
}
AND, OR = later("{first} and {second}"), later("{first} or {second}")
MOST_LISTED = 8
UNKNOWN = Estimate(None, None, None)
MOST_COMPARED = 3  # readers who get a sentence


def default_names(studies: Sequence[Study]) -> list[str]:
    first = tr("Adaptation set") if studies[0].verb == "adapt" else tr("Development set")
    count = sum(it.is_external for it in studies)
    outside = [tr("External test set {number}", number=it + 1) for it in range(count)]
    return [first] * (not studies[0].is_external) + (outside if count != 1 else [tr("External test set")])


def the_cohort(name: str, studies: Mapping[str, Study]) -> str:
    """As it is called inside a sentence."""
    if name not in (*default_names(list(studies.values())), tr("Internal test set")):
        return tr("the {name} cohort", name=name)
    return name.lower() if name[-1].isdigit() else tr("the {cohort}", cohort=name.lower())


def uncapitalised(text: str) -> str:
    """Abbreviations and people's names stay."""
    return text[0].lower() + text[1:] if re.match(r"(?!Kaplan|Bland|Dice)[A-Z][a-z]+\b", text) else text


def size_of(study: Study) -> str:
    """Such as "400 images from 200 patients"."""
    people, samples = study.people, counted(study.people.samples, study.noun)
    if not people.groups or study.group_noun == study.noun:
        return tr(samples)
    return tr("{samples} from {groups}", samples=samples, groups=counted(people.groups, study.group_noun))


def described(study: Study) -> str:
    """Its size, with age and sex."""
    traits, facts = study.people.traits, []
    if (age := traits.get(AGE_KEY)) and age.amount:
        low, middle, high = rounded(age.amount)
        facts.append(tr("median age, {median}; IQR, {low} to {high}", median=middle, low=low, high=high))
    for it in traits[SEX_KEY].levels.values() if SEX_KEY in traits else ():
        facts += [tr("{share:.0%} female", share=it.count / study.people.samples)] * (it.name == tr("Female"))
    return tr("{size} ({facts})", size=size_of(study), facts=tr("; ").join(facts)) if facts else size_of(study)


def who(study: Study, cohort: str) -> str:
    size = described(study)
    if study.excluded:
        return tr(
            "After {count:,} exclusions, {cohort} comprised {size}."
            if study.excluded > 1
            else "After one exclusion, {cohort} comprised {size}.",
            count=study.excluded,
            cohort=cohort,
            size=size,
        )
    return tr("With no exclusions, {cohort} comprised {size}.", cohort=cohort, size=size)


def labels(study: Study) -> Iterator[str]:
    label, total = study.people.label, study.people.samples
    if label and label.amount:
        low, middle, high = rounded(label.amount)
        yield tr(
            'The median of "{name}" was {median} (IQR, {low} to {high}).',
            name=label.title,
            median=middle,
            low=low,
            high=high,
        )
    elif label and study.target.is_named and len(label.levels) <= MOST_LISTED:
        each = (
            tr(
                "{name} in {count:,} ({share:.1%})",
                name=label_name(study.target, it.name),
                count=it.count,
                share=it.count / total,
            )
            for it in label.levels.values()
        )
        yield tr("The reference standard was {labels}.", labels=joined(list(each)))


def performance(study: Study, cohort: Cohort, where: str, *, briefly: bool = False) -> Iterator[str]:
    """`where` starts the sentence."""
    target, metrics, question = study.target, cohort.scores.metrics, question_of(study.target, [cohort])
    shown = (target.main,) if question else list(dict.fromkeys((target.main, *target.headline)))[: 2 if briefly else 3]
    each = [tr("the {metric} was {score}", metric=term(target, it), score=with_ci(metrics[it])) for it in shown]
    yield tr("{where}, {scores}.", where=where, scores=joined(each))
    if question:
        decision = cohort.decisions[question]
        counts, rates = decision.counts, [decision.metrics[it] for it in RATES]
        right = counts["true_positives"], counts["true_negatives"]
        totals = right[0] + counts["false_negatives"], right[1] + counts["false_positives"]
        found, cleared = (_share(*it, is_counted=not cohort.is_mean) for it in zip(rates, right, totals, strict=True))
        yield tr(
            'Sensitivity for "{name}" was {found}, and specificity was {cleared}.',
            name=question,
            found=found,
            cleared=cleared,
        )
        if study.is_external and not briefly:
            yield tr(
                "The model missed {missed:,} of the {count:,} positive cases.",
                missed=totals[0] - right[0],
                count=totals[0],
            )
    if question and not briefly and cohort.decisions[question].metrics.get("slope", UNKNOWN).value is not None:
        told = {it: with_ci(cohort.decisions[question].metrics[it]) for it in ("slope", "intercept")}
        yield tr("The calibration slope was {slope}, and the intercept {intercept}.", **told)
    has_events = not (target.is_named or target.is_amount or target.is_drawn)  # their count comes first
    yield from cohort.results[:has_events] if briefly else cohort.results


def joined(items: list[str], last: str = AND) -> str:
    return tr(last, first=listed(items[:-1]), second=items[-1]) if items[1:] else items[0]


def _share(rate: Estimate, right: int, total: int, *, is_counted: bool) -> str:
    if rate.value is None:
        return value(rate)
    facts = [tr("{count:,} of {total:,}", count=right, total=total)] * is_counted
    if rate.low is not None:
        facts.append(tr("95% CI, {low:.1%} to {high:.1%}", low=rate.low, high=rate.high))
    return (
        tr("{size} ({facts})", size=f"{rate.value:.1%}", facts=tr("; ").join(facts)) if facts else f"{rate.value:.1%}"
    )


def comparisons(study: Study, cohort: Cohort, where: str) -> Iterator[str]:
    """With each rival, and with the first few readers."""
    target, units = study.target, cohort.scores.effective_groups
    each = [
        (tr(RIVALS[name]), target.main, it.metrics[target.main], it.model_minus_rival, units)
        for name, it in cohort.rivals.items()
    ]
    each += [
        (_reader(name, reader), metric, it.reader, it.model_minus_reader, min(units, reader.samples))
        for name, reader in list(cohort.readers.items())[:MOST_COMPARED]
        for metric, it in list(reader.metrics.items())[:1]
    ]
    outcomes: dict[tuple[str, int], list[str]] = {}
    for name, metric, own, gap, count in each:
        if (p := p_value(gap, count)) is not None:
            way = 0 if p >= 0.05 else 1 if (gap.value or 0) > 0 else -1
            told = tr("{size} ({facts})", size=name, facts=tr("; ").join([value(own), p_clause(p)]))
            outcomes.setdefault((metric, way), []).append(told)
    for at, ((metric, way), others) in enumerate(sorted(outcomes.items(), key=lambda it: -it[0][1])):
        said = (
            tr(
                "the model's {metric} was higher than that of {others}",
                metric=term(target, metric),
                others=joined(others),
            )
            if way > 0
            else tr(
                "the model's {metric} was lower than that of {others}",
                metric=term(target, metric),
                others=joined(others),
            )
            if way
            else tr(
                "there was no evidence that the model's {metric} differed from that of {others}",
                metric=term(target, metric),
                others=joined(others, OR),
            )
        )
        yield (
            tr("{sentence}.", sentence=said[:1].upper() + said[1:])
            if at or not where
            else tr("{where}, {scores}.", where=where, scores=said)
        )


def _reader(name: str, scores: ReaderScores) -> str:
    said = 'the reader "{name}", whose answers were among its inputs' if scores.is_input else 'the reader "{name}"'
    return tr(said, name=name)


def associations(study: Study) -> str:
    clear = [
        it for own in study.associations.values() for it in own if (it.adjusted.p or 1) < 0.05 or it.adjusted.p == 0
    ]
    if len(study.associations) > 1:
        return tr("The association of each clinical variable with each label was estimated against the other labels.")
    if not clear:
        return tr("At multivariable analysis, no clinical variable was significantly associated with the outcome.")
    each = []
    for it in sorted(clear, key=lambda it: it.adjusted.p or 0)[: MOST_LISTED // 2]:
        ratio, low, high = ratio_figures(it.adjusted.estimate)
        told = {"name": term_name(it), "effect": study.target.effect, "p": p_clause(it.adjusted.p)}
        each.append(
            tr("{name} ({effect}, {ratio}; 95% CI, {low} to {high}; {p})", ratio=ratio, low=low, high=high, **told)
        )
    return tr(
        "At multivariable analysis, the strongest evidence of association with the outcome was for {variables}.",
        variables=joined(each),
    )


def contributions(study: Study) -> str:
    each = [
        tr("{size} ({facts})", size=name.lower() if name in map(tr, OWN_INPUTS) else name, facts=f"{it:.0%}")
        for name, it in study.contributions[:3]
        if it >= 0.005
    ]
    return tr("The inputs that contributed most to the model's score were {inputs}.", inputs=joined(each))


def sites(studies: Mapping[str, Study]) -> str:
    target = next(iter(studies.values())).target
    each = [it.metrics[target.main] for study in studies.values() for it in study.sites]
    each += [it.whole.scores.metrics[target.main] for it in studies.values() if not it.sites]
    known = sorted((it for it in each if it.value is not None), key=lambda it: it.value or 0) or each
    having = [bool(it.sites) for it in studies.values()]
    return tr(
        "The {metric} ranged from {low} to {high} across {count} {places}.",
        places=tr("sites") if all(having) else tr("sites and cohorts") if any(having) else tr("cohorts"),
        count=len(known),
        metric=term(target, target.main),
        low=value(known[0]),
        high=value(known[-1]),
    )


def subgroups(study: Study, where: str) -> str:
    """In every metric that was contrasted: a subgroup with the same AUC may have far more missed cases."""
    gaps = [
        (it, metric, gap) for it in study.subgroups for metric, gap in it.minus_others.items() if gap.low is not None
    ]
    each = [
        tr(
            "{metric} ({subgroup}), {change}",
            metric=term(study.target, metric),
            subgroup=tr("{name}: {level}", name=it.column, level=it.name),
            change=with_ci(gap),
        )
        for it, metric, gap in sorted(gaps, key=lambda it: -abs(it[2].value or 0))
        if not (gap.low or 0) <= 0 <= (gap.high or 0)
    ]
    if not gaps:
        return tr("{where}, the subgroups were too small to be compared.", where=where)
    if not each:
        metrics = joined([*dict.fromkeys(term(study.target, it[1]) for it in gaps)], OR)
        return tr(
            "{where}, no subgroup differed significantly from the other samples in {metric}.",
            where=where,
            metric=metrics,
        )
    told = {"where": where, "clear": len(each), "count": len(gaps), "gaps": tr("; ").join(each[:MOST_LISTED])}
    return tr(
        "{where}, the 95% CI excluded zero for {clear} of the {count} differences between a subgroup and the other "
        "samples, led by: {gaps}."
        if each[MOST_LISTED:]
        else "{where}, the 95% CI excluded zero for {clear} of the {count} differences between a subgroup and the "
        "other samples: {gaps}.",
        **told,
    )
