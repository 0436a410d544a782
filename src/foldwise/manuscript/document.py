"""One manuscript from a list of studies: the main text, and then the supplement."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from foldwise.display.blocks import Bullets, Chart, Table, Text
from foldwise.display.numbers import value
from foldwise.display.references import Cited, cite
from foldwise.manuscript import figures, sentences, tables
from foldwise.manuscript.checklists import CLAIM, TRIPOD, checklist
from foldwise.manuscript.flow import flow_chart
from foldwise.manuscript.model_card import limitations, model_card
from foldwise.manuscript.participants import against_the_first, every_pair, participants_table
from foldwise.manuscript.parts import Code, Draft, Exhibit, Heading, Part
from foldwise.manuscript.study import Cohort, Study
from foldwise.manuscript.terms import term
from foldwise.report.sections.methods import CHECKS, DATA, DETAILS, ENSEMBLE, MODEL, PARTITIONS, REVIEW, STATISTICS
from foldwise.words import capitalised, language, later, listed, paragraph, tr

RESULTS, LIMITS, SUPPLEMENT = later("Results"), later("Limitations"), later("Supplement")
CARD, REPRODUCTION = later("Model card"), later("Reproducing the analysis")
MOST_IN_THE_MAIN_TEXT = {Table: 5, Chart: 6}
MOST_IN_THE_ABSTRACT = 2  # cohorts whose comparisons it tells


@dataclass
class Numbering:
    """Tables, figures and references are numbered in the order in which they are first cited."""

    counts: Counter[tuple[type, str]] = field(default_factory=Counter)
    works: dict[str, int] = field(default_factory=dict)
    supplement: list[Exhibit] = field(default_factory=list)
    reserved: int = 0  # places of the main text, for figures that come late

    def exhibit(self, block: Table | Chart, *, main: bool = True) -> Exhibit:
        """What the main text has no room for goes to the supplement."""
        kind = type(block)
        room = MOST_IN_THE_MAIN_TEXT[kind] - self.counts[kind, ""] - self.reserved * (kind is Chart)
        series = "" if main and room > 0 else "S"
        self.counts[kind, series] += 1
        number = f"{series}{self.counts[kind, series]}"
        exhibit = Exhibit(tr("Table {number}" if kind is Table else "Figure {number}", number=number), number, block)
        self.supplement += [exhibit] * bool(series)
        return exhibit

    def each(self, *blocks: Table | Chart | None, main: bool = True) -> list[Exhibit]:
        return [self.exhibit(it, main=main) for it in blocks if it]

    def cited(self, sentence: str) -> str:
        if not isinstance(sentence, Cited) or not sentence.works:
            return sentence
        numbers = sorted(self.works.setdefault(it, len(self.works) + 1) for it in sentence.works)
        return f"{sentence[:-1]}{' ' * (language() == 'en')}[{','.join(map(str, numbers))}]{sentence[-1]}"


@dataclass
class Manuscript:
    studies: dict[str, Study]  # by name, the model's own run first
    examples: Chart | None = None
    numbering: Numbering = field(default_factory=Numbering)
    places: dict[str, str] = field(default_factory=dict)  # of the checklists' topics

    @cached_property
    def first(self) -> Study:
        return next(iter(self.studies.values()))

    @cached_property
    def wholes(self) -> list[Cohort]:
        return [replace(it.whole, name=tr("All sites") if self.shows_sources else k) for k, it in self.tested.items()]

    @cached_property
    def tested(self) -> dict[str, Study]:
        """By the name of the part that was scored."""
        return {tr("Internal test set") if it.is_split else name: it for name, it in self.studies.items()}

    @cached_property
    def shows_sources(self) -> bool:
        """Held-out sources are the cohorts of a run on its own."""
        return len(self.studies) == 1 and len(self.first.sources) > 1

    @cached_property
    def cohorts(self) -> list[Cohort]:
        return [*self.wholes, *self.first.sources] if self.shows_sources else self.wholes

    def parts(self) -> list[Part]:
        main = [*self._front(), *self._methods(), *self._results(), *self._discussion()]
        supplement = list(self._supplement())
        return [*main, Heading(tr("References")), Bullets(list(self.numbering.works), numbered=True), *supplement]

    def _the(self, name: str) -> str:
        return sentences.the_cohort(name, self.studies)

    def _where(self, name: str, *, how: bool = False) -> str:
        validation = "" if self.tested[name].is_split else self.tested[name].validation
        if validation and len(self.studies) == 1:
            return tr("At {validation}", validation=validation)
        if how and validation:
            return tr("In {cohort} ({validation})", cohort=self._the(name), validation=validation)
        return tr("In {cohort}", cohort=self._the(name))

    def _front(self) -> Iterator[Part]:
        note = tr("foldwise wrote this draft. Fill in the highlighted brackets, and check every sentence.")
        yield Heading(tr("[Title: the model, the task and the patients]"), 0)
        yield Text(paragraph([note, *[tr("The translation is model-made.")] * (language() != "en")]), "aside")
        yield Heading(tr("Abstract"))
        sizes = [
            tr("{cohort}, {size}", cohort=self._the(k), size=sentences.described(it)) for k, it in self.studies.items()
        ]
        results: list[str] = []
        for (name, study), cohort in zip(self.tested.items(), self.wholes, strict=True):
            results += sentences.performance(study, cohort, self._where(name, how=True), briefly=True)
            results += [study.change] * bool(study.change and study is self.first)  # else development stands beside it
        outside = {name: it for name, it in self.tested.items() if it.is_external} or self.tested
        for name, study in outside.items() if len(outside) <= MOST_IN_THE_ABSTRACT else ():
            results += sentences.comparisons(study, study.whole, self._where(name) * (len(self.studies) > 1))
        design = tr(
            "This [prospective or retrospective] study used data from [source and dates]: {cohorts}.",
            cohorts=tr("; ").join(sizes),
        )
        sections = {
            tr("Background"): [tr("[The clinical problem, and why a model is needed.]")],
            tr("Purpose"): [self._purpose()],
            tr("Materials and Methods"): [design, *self._approach()],
            tr(RESULTS): results,
            tr("Conclusion"): [self._conclusion(outside), tr("[What this means for patients.]")],
        }
        yield from (Draft(paragraph(it), title) for title, it in sections.items())
        yield from (Heading(tr("Introduction")), Draft(tr("[The clinical background, earlier work, and the aim.]")))

    def _conclusion(self, studies: dict[str, Study]) -> str:
        target, where = self.first.target, self._where(next(iter(studies)))
        scores = sorted((it.whole.scores.metrics[target.main] for it in studies.values()), key=lambda it: it.value or 0)
        score = value(scores[0])
        if scores[1:]:
            where, score = tr("At external testing"), tr("{low} to {high}", low=score, high=value(scores[-1]))
        return tr(
            "{where}, the model's {metric} was {score}.", where=where, metric=term(target, target.main), score=score
        )

    def _purpose(self) -> str:
        first, inputs = (
            self.first,
            tr("images and clinical variables")
            if self.first.rival_names.get("") == tr("Combined model")
            else tr("images"),
        )
        if first.is_external:
            return tr("To test externally a model based on {inputs} for [the clinical task].", inputs=inputs)
        if first.verb == "adapt":
            return tr(
                "To adapt an existing model based on {inputs} for [the clinical task] to a new site.", inputs=inputs
            )
        if len(self.studies) > 1:
            return tr(
                "To develop and externally test a model based on {inputs} for [the clinical task].", inputs=inputs
            )
        return tr(
            "To develop and internally validate a model based on {inputs} for [the clinical task].", inputs=inputs
        )

    def _approach(self) -> Iterator[str]:
        first = self.first
        if first.validation:
            yield tr("The model was evaluated by {validation}.", validation=first.validation)
        if first.whole.is_mean:
            yield tr("Overall metrics were unweighted means over the held-out sites.")
        if any(it.is_external for it in self.studies.values()):
            yield tr("The model was fixed before external testing.")
        yield tr("The primary metric was the {metric}.", metric=term(first.target, first.target.main))
        if any(it.rivals or it.readers for it in self.wholes):
            yield tr("Differences were tested by a paired bootstrap.")

    def _said(self, heading: str, *, once: bool = False) -> list[str]:
        """Of every study. Each one's sentences follow its name, unless they are told `once` for all."""
        each = {name: it.methods.get(str(heading), []) for name, it in self.studies.items()}
        if once or len(each) == 1:
            return list(dict.fromkeys(it for own in each.values() for it in own))
        return [it for name, own in each.items() if own for it in (tr("{cohort}:", cohort=name), *own)]

    def _methods(self) -> Iterator[Part]:
        design = [
            tr("This was a [prospective or retrospective] study. [Ethical approval, consent and de-identification.]")
        ]
        design += [
            capitalised(tr("{cohort} was collected at [source and dates].", cohort=self._the(it)))
            for it in self.studies
        ]
        design += [
            tr("[Inclusion and exclusion criteria. Image acquisition.]"),
            tr("The reference standard was [how it was established, by whom, and whether blinded]."),
            *self._said(REVIEW),
            cite(tr("Reporting followed CLAIM 2024 and TRIPOD+AI."), "claim", "tripod"),
        ]
        validation = self.first.methods.get(str(PARTITIONS), [])
        for name, it in list(self.studies.items())[1:]:
            fixed = tr("The final model was applied to {cohort} without change.", cohort=self._the(name))
            validation = [*validation, fixed, *it.methods[str(PARTITIONS)][1:]]
        statistics = [*self._said(STATISTICS, once=True)]
        statistics += self._own_statistics()
        statistics.sort(key=lambda it: "foldwise" in it)
        sections = {
            DATA: design,
            MODEL: self.first.methods.get(str(MODEL), [])
            + [tr("The model's components are listed in the supplement.")]
            * bool(self.first.methods.get(str(ENSEMBLE))),
            PARTITIONS: validation,
            STATISTICS: statistics,
        }
        yield Heading(tr("Materials and Methods"))
        for title, said in sections.items():
            yield from (Heading(title, 2), Draft(paragraph(map(self.numbering.cited, said))))

    def _own_statistics(self) -> Iterator[str]:
        """What only the paper computes."""
        first = self.first
        if len(self.studies) > 1 or first.parts or (first.by_label and first.people.traits):
            yield cite(tr("Characteristics were compared by standardised mean differences."), "austin")
        if any(it.rivals or it.readers for it in self.wholes):
            yield tr(
                "Two-sided P values were derived from the paired bootstrap intervals, with no correction for multiple "
                "comparisons; P < .05 was considered significant."
            )
        if any(first.associations.values()):
            yield tr(
                "To describe the clinical variables, they were also entered in an unpenalised {regression}, with Wald "
                "intervals that allowed for any clustering; in the multivariable analysis, missing values were given "
                "the mean and an indicator. That regression was not the clinical model that was tested.",
                regression=first.target.regression,
            )

    def _results(self) -> Iterator[Part]:
        yield Heading(RESULTS)
        sites = figures.sites_chart(self.tested)
        self.numbering.reserved = bool(sites) + bool(self.examples)
        for title, section in (
            (tr("Participants"), self._participants()),
            (tr("Model performance"), self._performance()),
            (
                tr("Comparison with other models and readers")
                if any(it.readers for it in self.wholes) and any(it.rivals for it in self.wholes)
                else tr("Comparison with readers")
                if any(it.readers for it in self.wholes)
                else tr("Comparison with simpler models"),
                self._comparisons(),
            ),
            (tr("Contribution of the inputs"), self._inputs()),
            (
                tr("Cohorts, sites and subgroups")
                if sites and any(it.subgroups for it in self.studies.values())
                else tr("Cohorts and sites")
                if sites
                else tr("Subgroups"),
                self._strata(sites),
            ),
            (tr("Examples"), self._examples()),
        ):
            if found := list(section):
                exhibits = [it for it in found if isinstance(it, Exhibit) and it not in self.numbering.supplement]
                yield from (Heading(title, 2), *(it for it in found if not isinstance(it, Exhibit)), *exhibits)

    def _participants(self) -> Iterator[Part]:
        first, title = self.first, tr("Characteristics of the participants.")
        by_label = None
        if first.by_label and first.people.traits:
            columns, pairs = [first.people, *first.by_label], every_pair(1, len(first.by_label))
            caption = tr(
                "Characteristics of {cohort} by reference standard.", cohort=self._the(next(iter(self.studies)))
            )
            by_label = participants_table(first, columns, pairs, caption, label=False)
        if len(self.studies) > 1:
            columns = [replace(it.people, name=name) for name, it in self.studies.items()]
            table = participants_table(first, columns, against_the_first(list(self.studies)), title, label=True)
        elif first.parts or not by_label:
            table = participants_table(
                first, [first.people, *first.parts], every_pair(1, len(first.parts)), title, label=True
            )
        else:
            table, by_label = by_label, None
        flow, people = self.numbering.each(flow_chart({name: it.flow for name, it in self.studies.items()}), table)
        more = self.numbering.each(by_label, main=False)
        self.places |= {"flow": flow.label, "participants": people.label}
        self.places |= {"characteristics": people.label} if first.people.traits else {}
        self.places |= {"by-part": people.label} if len(self.studies) > 1 or first.parts else {}
        said = [
            it
            for name, own in self.studies.items()
            for it in (sentences.who(own, self._the(name)), *sentences.labels(own))
        ]
        said.append(
            tr("Characteristics are given in {tables}.", tables=sentences.joined([it.label for it in (people, *more)]))
        )
        yield from (Text(_citing(said, [flow])), flow, people)

    def _performance(self) -> Iterator[Part]:
        first, cohorts, number = self.first, self.cohorts, self.numbering.each
        by_label = tables.labels_table(first, self.wholes)
        charts = figures.panel_charts(first.sources if self.shows_sources else self.wholes)
        opening = number(tables.metrics_table(first, cohorts), by_label, *charts[:1])
        for at, ((name, study), cohort) in enumerate(zip(self.tested.items(), self.wholes, strict=True)):
            said = [*sentences.performance(study, cohort, self._where(name, how=True)), *study.results]
            said += filter(None, [study.change])
            yield Text(_citing(said, [] if at else opening))
        own = tables.own_tables(cohorts)
        rest = number(*own[:1], *charts[1:], first.changes) + number(*own[1:], main=False)
        rest += number(tables.calibration_table(first, self.wholes), main=False)
        changes = {name: it.changes for name, it in list(self.studies.items())[1:] if it.changes}
        rest += number(tables.stacked(changes) if changes else None, main=False)
        if rest:
            yield Text(paragraph(_pointer(it) for it in rest))
        yield from (*opening, *rest)

    def _comparisons(self) -> Iterator[Part]:
        exhibits, said = self.numbering.each(tables.comparison_table(self.first, self.cohorts)), list[str]()
        for name, it in self.tested.items():
            said += sentences.comparisons(it, it.whole, self._where(name) * (len(self.studies) > 1))
        if exhibits:
            cutoffs = self.numbering.each(tables.cutoffs_table(self.wholes), main=False)
            yield Text(paragraph([_citing(said, exhibits) if said else _pointer(exhibits[0]), *map(_pointer, cutoffs)]))
            yield from exhibits

    def _inputs(self) -> Iterator[Part]:
        ratios = self.numbering.each(tables.associations_table(self.first), main=len(self.first.associations) == 1)
        shares = self.numbering.each(tables.contributions_table(self.tested))
        said = [_citing([sentences.associations(self.first)], ratios)] if ratios else []
        having = [it for it in self.studies.values() if it.contributions]
        said += [_citing([sentences.contributions(having[0])], shares)] if shares else []
        self.places |= {"explained": shares[0].label} if shares else {}
        yield from [Text(paragraph(said))] * bool(said)
        yield from ratios + shares

    def _strata(self, sites: Chart | None) -> Iterator[Part]:
        if sites:
            self.numbering.reserved -= 1
            exhibit = self.numbering.exhibit(sites)
            self.places["sources"] = exhibit.label
            yield from (Text(_citing([sentences.sites(self.studies)], [exhibit])), exhibit)
        if chart := figures.subgroups_chart(self.tested):
            exhibits = self.numbering.each(chart) + self.numbering.each(tables.subgroups_table(self.tested), main=False)
            self.places["subgroups"] = _named(exhibits)
            said = [sentences.subgroups(it, self._where(name)) for name, it in self.tested.items() if it.subgroups]
            yield Text(_citing(said, exhibits))
            yield from exhibits

    def _examples(self) -> Iterator[Part]:
        if self.examples:
            self.numbering.reserved = 0
            exhibit = self.numbering.exhibit(self.examples)
            self.places |= {"examples": exhibit.label}
            yield from (Text(_pointer(exhibit)), exhibit)

    def _discussion(self) -> Iterator[Part]:
        yield Heading(tr("Discussion"))
        yield Draft(tr("[The main findings, their relation to earlier work, and what they mean for practice.]"))
        yield Heading(LIMITS, 2)
        yield Draft(paragraph([*limitations(self.studies), tr("[Limitations of the study's design.]")]))

    def _supplement(self) -> Iterator[Part]:
        yield Heading(SUPPLEMENT, new_page=True)
        for title, said in (
            (ENSEMBLE, self.first.methods.get(str(ENSEMBLE), [])),
            (CHECKS, self._said(CHECKS)),
            (DETAILS, self._said(DETAILS, once=True)),
        ):
            yield from (Heading(title, 2), Draft(paragraph(map(self.numbering.cited, said)))) if said else ()
        further = tables.alike_stacked({name: it.tables for name, it in self.tested.items()})
        further_exhibits = self.numbering.each(*further, main=False)
        if self.numbering.supplement:
            yield Heading(tr("Supplementary tables and figures"), 2)
            yield from [Text(paragraph(map(_pointer, further_exhibits)))] * bool(further)
            yield from list(self.numbering.supplement)
        yield Heading(REPRODUCTION, 2)
        yield from reproduction_parts({name: it.reproduction for name, it in self.studies.items()})
        yield from (Heading(CARD), *model_card(self.studies))
        note = tr(
            "The numbers are those of the published checklists, and the wording is ours. Copy the answers to the "
            "journal's own form, with page numbers."
        )
        yield from (Heading(tr("Reporting checklists")), Text(note, "aside"))
        places = self._places()
        lists = checklist(CLAIM, tr("CLAIM 2024 items."), places), checklist(TRIPOD, tr("TRIPOD+AI items."), places)
        yield from self.numbering.each(*lists, main=False)

    def _places(self) -> dict[str, str]:
        first, topics = self.first, {topic for it in self.studies.values() for topic in it.topics}
        data, model, validation, statistics = (
            tr("Methods: {title}", title=it) for it in (DATA, MODEL, PARTITIONS, STATISTICS)
        )
        is_internal, is_updated = not first.is_external, first.verb == "adapt" or "review" in topics
        places = {
            "abstract": tr("Abstract"),
            "data": data,
            "checks": "checks" in topics and tr(SUPPLEMENT),
            "partitions": validation,
            "grouped": "grouped" in topics and validation,
            "internal": is_internal and validation,
            "external": any(it.is_external for it in self.studies.values()) and validation,
            "fixed": not is_updated and tr("No model was updated"),
            "updating": is_updated and (validation if first.verb == "adapt" else data),
            "updated": is_updated and tr(RESULTS),
            "model": model,
            "training": is_internal and model,
            "statistics": statistics,
            "results": tr(RESULTS),
            "diagnosis": "diagnosis" in topics and tr(RESULTS),
            "limits": tr(LIMITS),
            "plan": is_internal and tr(SUPPLEMENT),
            "reproduction": tr(REPRODUCTION),
            "card": tr(CARD),
            "model-folder": tr("The model folder"),
        }
        return self.places | {topic: place for topic, place in places.items() if isinstance(place, str)}


def reproduction_parts(studies: dict[str, list[tuple[str, str]]]) -> Iterator[Part]:
    for name, own in studies.items():
        for at, (sentence, code) in enumerate(own):
            yield Text(paragraph([tr("{cohort}:", cohort=name)] * (len(studies) > 1 and not at) + [sentence]))
            yield Code(code)


def _named(exhibits: Iterable[Exhibit]) -> str:
    return listed(it.label for it in exhibits)


def _citing(said: list[str], exhibits: list[Exhibit]) -> str:
    """A paragraph whose first sentence points to them."""
    first, *rest = said
    if exhibits:
        first = tr("{size} ({facts})", size=first[:-1], facts=_named(exhibits)) + first[-1]
    return paragraph([first, *rest])


def _pointer(exhibit: Exhibit) -> str:
    """Says what it shows, from how its caption, or that of each of its panels, starts."""
    starts = (re.split(r"[,.:，。：（]| \(", it)[0] for it in re.split(r"\([AB]\) ", exhibit.block.caption) if it)
    titles = [tr("the {cohort}", cohort=sentences.uncapitalised(it)) for it in starts]
    is_merged = exhibit.block.caption.startswith("(A)")
    return tr(
        "{exhibit} shows {what}.", what=sentences.joined(titles if is_merged else titles[:1]), exhibit=exhibit.label
    )
