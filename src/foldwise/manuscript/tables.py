"""The tables of results. Each sets the cohorts side by side, or one under another."""

from collections.abc import Iterator, Mapping, Sequence

from foldwise.display.blocks import Table
from foldwise.display.numbers import likelihood_ratio, with_interval
from foldwise.evaluation.associations import Association, Ratio
from foldwise.evaluation.readers import ReaderScores
from foldwise.manuscript.parts import INDENT, NOTHING
from foldwise.manuscript.study import Cohort, Study
from foldwise.manuscript.terms import OF_QUESTIONS, p_text, p_value, term
from foldwise.stats.intervals import Estimate
from foldwise.targets.contract import Target
from foldwise.words import capitalised, later, paragraph, tr

RATES = ("sensitivity", "specificity")
IN_PARENTHESES = later("Data in parentheses are 95% CIs.")


def stacked(tables: Mapping[str, Table]) -> Table:
    """Tables with one header, each under its cohort's name."""
    first = next(iter(tables.values()))
    if len(tables) == 1:
        return first
    blank = [""] * (len(first.header) - 1)
    rows = [row for name, it in tables.items() for row in ([name, *blank], *([INDENT + a, *b] for a, *b in it.rows))]
    return Table(first.header, rows, first.caption)


def _figure(metrics: Mapping[str, Estimate], name: str) -> str:
    is_ratio = name.endswith("likelihood_ratio") and name in metrics
    return "{} ({})".format(*likelihood_ratio(metrics[name])) if is_ratio else _cell(metrics.get(name))


def _cell(estimate: Estimate | None) -> str:
    return NOTHING if estimate is None or estimate.value is None else with_interval(estimate)


def question_of(target: Target, cohorts: Sequence[Cohort]) -> str | None:
    """The one that the model answers, if there is only one."""
    asked = {name for it in cohorts for name in it.decisions}
    return asked.pop() if len(asked) == 1 and len(target.names) <= 2 else None


def _on_means(cohorts: Sequence[Cohort]) -> list[str]:
    return [tr("Over all sites, each value is the unweighted mean of the sites' values.")] * any(
        it.is_mean for it in cohorts
    )


def comparison_table(study: Study, cohorts: Sequence[Cohort]) -> Table | None:
    """The model, its rivals and the readers."""
    if not any(it.rivals or it.readers for it in cohorts):
        return None
    target, question = study.target, question_of(study.target, cohorts)
    others = RATES if question else [it for it in target.headline if it != target.main][:1]
    suffix = f"/{target.names.index(question)}" if question in target.names else ""

    def rows(cohort: Cohort) -> Iterator[list[str]]:
        own = (cohort.decisions[question].metrics if question in cohort.decisions else {}) | cohort.scores.metrics
        units = cohort.scores.effective_groups
        yield [study.rival_names[""], *(_cell(own.get(it)) for it in (target.main, *others)), tr("Reference"), NOTHING]
        for name, rival in cohort.rivals.items():
            cells = [_cell(rival.metrics[target.main]), *(_cell(rival.metrics.get(it + suffix)) for it in others)]
            gap = rival.model_minus_rival
            yield [study.rival_names[name], *cells, _cell(gap), p_text(p_value(gap, units))]
        for name, reader in cohort.readers.items():
            for metric, it in list(reader.metrics.items())[:1]:
                title = reader_name(name, reader) + f", {term(target, metric)}" * (metric != target.main)
                cells = [_cell(reader.metrics[each].reader if each in reader.metrics else None) for each in others]
                gap = it.model_minus_reader
                yield [title, _cell(it.reader), *cells, _cell(gap), p_text(p_value(gap, min(units, reader.samples)))]

    titles = [capitalised(term(target, it)) for it in (target.main, *others)]
    readers = [it for cohort in cohorts for it in cohort.readers.values()]
    caption = [
        tr("Comparison of the model with readers.")
        if not any(it.rivals for it in cohorts)
        else tr("Comparison of the model with simpler models and with readers.")
        if readers
        else tr("Comparison of the model with simpler models."),
        IN_PARENTHESES,
        tr("Differences (the model minus that row) and P values are paired."),
        *[tr("A row that names a metric gives that one in place of the {metric}.", metric=term(target, target.main))]
        * any(next(iter(it.metrics), target.main) != target.main for it in readers),
        *[tr("Where n is given, both were scored on the samples that the reader assessed.")]
        * any(it.unread for it in readers),
        *[tr("An asterisk marks a reading that was also an input of the model.")] * any(it.is_input for it in readers),
        *_on_means(cohorts),
    ]
    gap = tr("Difference in {metric}", metric=term(target, target.main))
    header = [tr("Model or reader") if readers else tr("Model"), *titles, gap, tr("P value")]
    return stacked({it.name: Table(header, list(rows(it)), paragraph(caption)) for it in cohorts})


def reader_name(name: str, reader: ReaderScores) -> str:
    name = tr("Reader: {name}", name=name) + "*" * reader.is_input
    return tr("{what} (n = {count:,})", what=name, count=reader.samples) if reader.unread else name


def metrics_table(study: Study, cohorts: Sequence[Cohort]) -> Table:
    target, question = study.target, question_of(study.target, cohorts)
    each = [(it.decisions[question].metrics if question in it.decisions else {}) | it.scores.metrics for it in cohorts]
    rates = [it for it in OF_QUESTIONS if it not in target.metrics and it in each[0]]
    rows = [[capitalised(tr(f"{study.noun}s")), *(f"{it.scores.samples:,}" for it in cohorts)]]
    for name in dict.fromkeys(
        [target.main, *(it for it in rates if it not in ("slope", "intercept")), *target.metrics, *rates]
    ):
        rows.append([capitalised(term(target, name)), *(_figure(it, name) for it in each)])
    caption = [tr("Performance of the model."), IN_PARENTHESES, *_on_means(cohorts)]
    caption += [tr('The positive class was "{name}".', name=question)] if question else []
    names = [it.name for it in cohorts] if cohorts[1:] else [tr("Value")]
    return Table([tr("Metric"), *names], rows, paragraph(caption))


def labels_table(study: Study, cohorts: Sequence[Cohort]) -> Table | None:
    """Each class, finding, grade or structure, where there are several."""
    target, asks = study.target, any(it.decisions for it in cohorts)
    shown = ("auc", *RATES, "precision") if asks else target.headline

    def rows(cohort: Cohort) -> list[list[str]]:
        if not asks:
            return [[name, *(_cell(it.get(each)) for each in shown)] for name, it in cohort.scores.per_class.items()]
        return [
            [
                name,
                f"{it.counts['true_positives'] + it.counts['false_negatives']:,}",
                *(_cell(it.metrics[each]) for each in shown),
            ]
            for name, it in cohort.decisions.items()
        ]

    if question_of(target, cohorts) or not (asks or (target.is_drawn and target.names[1:])):
        return None
    titles = [capitalised(tr(OF_QUESTIONS[it]) if asks else term(target, it)) for it in shown]
    caption = [tr("Performance by {noun}.", noun=target.noun), IN_PARENTHESES, *_on_means(cohorts)]
    header = [capitalised(target.noun), *["n"] * asks, *titles]
    return stacked({it.name: Table(header, rows(it), paragraph(caption)) for it in cohorts})


def calibration_table(study: Study, cohorts: Sequence[Cohort]) -> Table | None:
    """What `labels_table` has no room for."""
    target, shown = study.target, ("slope", "intercept", "positive_likelihood_ratio", "negative_likelihood_ratio")
    each = {
        cohort.name: [[name, *(_figure(it.metrics, each) for each in shown)] for name, it in cohort.decisions.items()]
        for cohort in cohorts
        if cohort.decisions
    }
    if not each or question_of(target, cohorts):
        return None
    header = [capitalised(it) for it in (target.noun, *(tr(OF_QUESTIONS[it]) for it in shown))]
    caption = paragraph([tr("Calibration and likelihood ratios by {noun}.", noun=target.noun), IN_PARENTHESES])
    return stacked({name: Table(header, rows, caption) for name, rows in each.items()})


def alike_stacked(tables: Mapping[str, Sequence[Table]]) -> list[Table]:
    """One table for each caption that the cohorts' tables have."""
    alike: dict[str, dict[str, Table]] = {}
    for name, own in tables.items():
        for it in own:
            alike.setdefault(it.caption, {})[name] = it
    return list(map(stacked, alike.values()))


def own_tables(cohorts: Sequence[Cohort]) -> list[Table]:
    """The target's."""
    found = alike_stacked({it.name: it.tables for it in cohorts})
    return [Table(it.header, it.rows, paragraph([it.caption, IN_PARENTHESES])) for it in found]


def associations_table(study: Study) -> Table | None:
    target, effect = study.target, tr(study.target.effect)
    if not any(study.associations.values()):
        return None
    header = [tr("Variable"), tr("Univariable {effect}", effect=effect), tr("P value")]
    header += [tr("Multivariable {effect}", effect=effect), tr("P value")]
    caption = [
        tr("Association of the clinical variables with the outcome in the development data."),
        tr("Estimates are from {regression}.", regression=target.regression),
        IN_PARENTHESES,
    ]
    if len(study.associations) == 1 and target.is_named:
        name = tr("a higher grade") if target.is_ordered else f'"{next(iter(study.associations))}"'
        caption.append(tr("The odds are those of {name}.", name=name))
    each = {
        name: [[term_name(it), *_ratio(it.alone), *_ratio(it.adjusted)] for it in own]
        for name, own in study.associations.items()
    }
    if any(NOTHING in row for rows in each.values() for row in rows):
        caption.append(tr("A dash marks what could not be estimated."))
    return stacked({name: Table(header, rows, paragraph(caption)) for name, rows in each.items()})


def term_name(association: Association) -> str:
    it = association.term
    name = it.variable
    if it.against:
        return tr("{name}: {level} vs {reference}", name=name, level=it.level, reference=it.against)
    if it.level:
        return tr("{name}: {level}", name=name, level=it.level)
    if it.step in (None, 1):
        return tr("{name}, per unit" if it.step else "{name}, per step", name=name)
    return tr("{name}, per {step:g} units", name=name, step=it.step)


def ratio_figures(estimate: Estimate) -> list[str]:
    """With enough decimals to tell the limits apart."""
    decimals = 3 if (estimate.high or 0) - (estimate.low or 0) < 0.1 else 2
    return [
        ">999" if it > 999 and (estimate.low or 0) < it / 100 else f"{it:z.{decimals}f}"
        for it in vars(estimate).values()
    ]


def _ratio(ratio: Ratio) -> list[str]:
    if ratio.p is None:
        return [NOTHING, NOTHING]
    value, low, high = ratio_figures(ratio.estimate)
    return [f"{value} ({tr('{low} to {high}', low=low, high=high)})", p_text(ratio.p)]


def contributions_table(studies: Mapping[str, Study]) -> Table | None:
    if not (shares := {name: dict(it.contributions) for name, it in studies.items() if it.contributions}):
        return None
    inputs = dict.fromkeys(name for it in shares.values() for name in it)
    rows = [[name, *(f"{100 * it.get(name, 0):.1f}" for it in shares.values())] for name in inputs]
    caption = tr(
        "Contribution of each input to the model's score. Data are percentages of the summed mean absolute change in "
        "the score of test samples when that input was replaced by its average."
    )
    return Table([tr("Input"), *(shares if len(shares) > 1 else [tr("Contribution (%)")])], rows, caption)


def subgroups_table(studies: Mapping[str, Study]) -> Table | None:
    if not (having := {name: it for name, it in studies.items() if it.subgroups}):
        return None
    first = next(iter(having.values()))
    metrics = list(first.subgroups[0].minus_others)
    titles = [capitalised(term(first.target, it)) for it in metrics]
    header = [tr("Subgroup"), "n", *titles, tr("Difference in {metric}", metric=term(first.target, metrics[0]))]
    caption = [tr("Performance in subgroups."), IN_PARENTHESES]
    caption.append(tr("The difference is that subgroup minus all other samples."))
    if len(first.whole.decisions) > 1:
        caption.append(tr("Sensitivity and specificity are means over the labels."))

    def rows(study: Study) -> list[list[str]]:
        return [
            [
                tr("{name}: {level}", name=it.column, level=it.name),
                f"{it.samples:,}",
                *(_cell(it.metrics.get(each)) for each in metrics),
                _cell(it.minus_others.get(metrics[0])),
            ]
            for it in study.subgroups
        ]

    return stacked({name: Table(header, rows(it), paragraph(caption)) for name, it in having.items()})


def cutoffs_table(cohorts: Sequence[Cohort]) -> Table | None:
    each = {
        cohort.name: [
            [f"{name} ≥ {it.level}", f"{it.sensitivity:.3f}", f"{it.specificity:.3f}"]
            for name, reader in cohort.readers.items()
            if len(reader.order) > 2 and len(reader.points) == 1
            for it in next(iter(reader.points.values()))
        ]
        for cohort in cohorts
    }
    header, caption = [tr("Rating"), tr("Sensitivity"), tr("Specificity")], tr("Readers' accuracy at each cutoff.")
    return (
        stacked({name: Table(header, it, caption) for name, it in each.items() if it}) if any(each.values()) else None
    )
