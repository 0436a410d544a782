"""The manuscript: methods from the account, and results from the report's own sections."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from foldwise.display.blocks import Bullets, Chart, Page, Section, Table, Text
from foldwise.display.lines import Rank
from foldwise.display.references import Cited, cite
from foldwise.evaluation.scorecard import Scorecard
from foldwise.paper.checklists import CLAIM, TRIPOD, checklist
from foldwise.paper.model_card import limits
from foldwise.paper.participants import characteristics, flow_chart, kept_and_lost, participant_tables
from foldwise.paper.parts import Draft, Exhibit, Heading, Part, for_readers
from foldwise.report.result import RunResult
from foldwise.report.sections.methods import CHECKS, DATA, MODEL, PARTITIONS, STATISTICS, main_result, methods
from foldwise.report.verdict import ON_THE_SCORE
from foldwise.words import counted, language, later, paragraph, tr, translated

RESULTS, LIMITS = later("Results"), later("Limitations")
CARD, REPRODUCTION = later("Model card"), later("Reproducing the analysis")
# The report's headings that a journal would word otherwise.
HEADINGS = {
    later("Scores"): later("Model performance"),
    later("Against readers"): later("Comparison with readers"),
    later("Enough data?"): later("Sample size"),
    later("Where the score holds"): later("Robustness"),
    later("Mistakes and evidence"): later("Errors"),
    later("The plan"): later("Settings"),
}


@dataclass
class Numbering:
    """Tables, figures and references are numbered in the order in which they are first used."""

    counts: Counter[tuple[type, str]] = field(default_factory=Counter)
    works: dict[str, int] = field(default_factory=dict)

    def exhibit(self, block: Table | Chart, topic: str = "", series: str = "") -> Exhibit:
        self.counts[type(block), series] += 1
        number = f"{series}{self.counts[type(block), series]}"
        label = tr("Table {number}" if isinstance(block, Table) else "Figure {number}", number=number)
        return Exhibit(label, number, block, topic)

    def cited(self, sentence: str) -> str:
        if not isinstance(sentence, Cited) or not sentence.works:
            return sentence
        numbers = sorted(self.works.setdefault(it, len(self.works) + 1) for it in sentence.works)
        return f"{sentence[:-1]}{' ' * (language() == 'en')}[{','.join(map(str, numbers))}]{sentence[-1]}"


def manuscript(result: RunResult, page: Page, model_card: list[Part], reproduction: list[Part]) -> list[Part]:
    card, numbering = result.card, Numbering()
    assert card is not None
    parts = [*_opening(), *_methods(result, card, numbering)]
    flow = numbering.exhibit(flow_chart(result))
    people = [numbering.exhibit(it) for it in participant_tables(result)]
    parts += [Heading(RESULTS), Heading(tr("Participants"), 2), _participants(result, flow, people), flow, *people]
    first, *others = (it for it in page.sections if it.in_paper == "results")
    parts += _section(first, numbering, "", [*main_result(result, card), *_answers(result)])
    parts += [part for it in others for part in _section(it, numbering, "")]
    parts += [Heading(LIMITS), Draft(tr("The analysis itself showed these. [Add those of the study's design.]"))]
    parts += [Bullets(limits(result)), Heading(tr("References")), Bullets(list(numbering.works), numbered=True)]

    parts.append(Heading(tr("Supplement"), new_page=True))
    parts += [part for it in page.sections if it.in_paper == "supplement" for part in _section(it, numbering, "S")]
    parts += [Heading(REPRODUCTION, 2), *reproduction, Heading(CARD), *model_card]
    places = _places(result, card, flow, people)
    parts += [Heading(tr("Reporting checklists")), Text(_on_checklists(), "aside")]
    lists = checklist(CLAIM, tr("CLAIM 2024 items."), places), checklist(TRIPOD, tr("TRIPOD+AI items."), places)
    return parts + [numbering.exhibit(it, series="S") for it in lists]


def _opening() -> list[Part]:
    note = [
        tr(
            "foldwise wrote this draft from one analysis. Fill in the highlighted brackets, and check every sentence "
            "before you submit it. Ranges in parentheses are 95 % confidence intervals unless they are named otherwise."
        )
    ]
    if language() != "en":
        note.append(tr("The translation is model-made."))
    return [Heading(tr("Methods and results"), 0), Text(paragraph(note), "aside")]


def _methods(result: RunResult, card: Scorecard, numbering: Numbering) -> Iterator[Part]:
    yield Heading(tr("Methods"))
    design = [
        tr("This [prospective or retrospective] study adapted an existing prediction model and tested it internally.")
        if result.adaptation
        else tr("This [prospective or retrospective] study developed a prediction model and tested it internally.")
        if result.folds
        else tr("This [prospective or retrospective] study tested an existing prediction model on other data."),
        tr("[Ethical approval, consent and de-identification.]"),
        cite(tr("The supplement lists the items of CLAIM 2024 and TRIPOD+AI."), "claim", "tripod"),
    ]
    for title, sentences in {tr("Study design"): design, **methods(result, card)}.items():
        if sentences:
            yield from (Heading(title, 2), Draft(paragraph(map(numbering.cited, sentences))))


def _participants(result: RunResult, flow: Exhibit, people: list[Exhibit]) -> Text:
    kept, lost = kept_and_lost(result.dataset)
    counts = tr(
        "Of {found:,} files and table rows found, {lost:,} were excluded and {kept:,} were analysed ({figure}).",
        found=kept + lost,
        lost=lost,
        kept=kept,
        figure=flow.label,
    )
    if not lost and not result.dataset.layout.each_box:
        counts = tr("All {kept:,} files found were analysed ({figure}).", kept=kept, figure=flow.label)
    if result.dataset.are_cases:
        counts = paragraph([counts, tr("They formed {cases}.", cases=counted(len(result.dataset), "case"))])
    return Text(paragraph([counts, tr("They are described in {tables}.", tables=_named(people))]))


def _answers(result: RunResult) -> list[str]:
    """What the verdict sets beside the headline. Its warnings are among the limitations."""
    lines = (it for topic in ON_THE_SCORE for it in topic(result, result.card)) if result.card else ()
    return [
        it
        for line in lines
        if Rank.HEADLINE < line.rank < Rank.NEWS and not line.warns
        for it in for_readers(line.text)
    ]


def _section(section: Section, numbering: Numbering, series: str, lead: Sequence[str] = ()) -> list[Part]:
    """Its sentences first and then its exhibits, as in a journal. Pictures of patients stay in the report."""
    shown = (Table,) if series else (Table, Chart)
    exhibits = [numbering.exhibit(it, section.title, series) for it in section.blocks if isinstance(it, shown)]
    texts = [it.text for it in section.blocks if isinstance(it, Text) and it.tone != "aside"]
    sentences = [it for text in texts for it in for_readers(text)]
    if exhibits:
        sentences.append(tr("See {exhibits}.", exhibits=_named(exhibits)))
    lists = [it for it in section.blocks if isinstance(it, Bullets)]
    title = {tr(it): heading for it, heading in HEADINGS.items()}.get(translated(section.title), section.title)
    paragraphs = [Text(paragraph(it)) for it in (lead, sentences) if it]
    return [Heading(title, 2), *paragraphs, *lists, *exhibits] if paragraphs else []


def _named(exhibits: list[Exhibit]) -> str:
    """Such as "Table 3 and Figures 2–4"."""
    names = []
    for kind, several in ((Table, later("Tables {first}–{last}")), (Chart, later("Figures {first}–{last}"))):
        if some := [it for it in exhibits if isinstance(it.block, kind)]:
            names.append(tr(several, first=some[0].number, last=some[-1].number) if some[1:] else some[0].label)
    return tr(" and ").join(names)


def _on_checklists() -> str:
    return tr(
        "The numbers are those of the published checklists, and the wording is ours. Copy the answers to the journal's "
        "own form, with page numbers."
    )


def _places(result: RunResult, card: Scorecard, flow: Exhibit, people: list[Exhibit]) -> dict[str, str]:
    def method(title: str) -> str:
        return tr("Methods: {title}", title=title)

    dataset, is_internal = result.dataset, result.folds is not None
    tables, results = _named(people), tr(RESULTS)
    places = {
        "data": method(DATA),
        "checks": result.audit and method(CHECKS),
        "partitions": method(PARTITIONS),
        "grouped": is_internal and (dataset.patients or dataset.independent) and method(PARTITIONS),
        "internal": is_internal and method(PARTITIONS),
        "external": not is_internal and method(PARTITIONS),
        "fixed": not (result.review or result.adaptation) and tr("No model was updated"),
        "updating": method(PARTITIONS) if result.adaptation else result.review and method(CHECKS),
        "updated": (result.review or result.adaptation) and results,
        "model": method(MODEL),
        "training": is_internal and method(MODEL),
        "statistics": method(STATISTICS),
        "flow": flow.label,
        "participants": people[0].label,
        "by-part": is_internal and people[0].label,
        "characteristics": characteristics(result) and tables,
        "results": results,
        "diagnosis": card.scores.per_class and results,
        "size": card.groups_needed and results,
        "mistakes": results,
        "subgroups": card.subgroups and results,
        "sources": card.held_out and results,
        "heat-maps": result.heat_maps and "report.html",
        "limits": tr(LIMITS),
        "plan": tr("Supplement"),
        "reproduction": tr(REPRODUCTION),
        "card": tr(CARD),
        "model-folder": tr("The model folder"),
    }
    return {topic: place for topic, place in places.items() if isinstance(place, str)}
