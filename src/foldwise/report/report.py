"""The report of `run`, `audit` and `evaluate`."""

from dataclasses import replace

from foldwise.data.description import grouping_warning, sample_noun
from foldwise.display.blocks import Block, Figures, Page, Section, Text
from foldwise.display.lines import Rank, verdict_blocks
from foldwise.display.numbers import interval, value
from foldwise.report.close_ups import CloseUps
from foldwise.report.result import RunResult
from foldwise.report.sections.audit import audit_sections
from foldwise.report.sections.breakdown import breakdown_section
from foldwise.report.sections.clinical_use import calibration_section, clinical_section
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section
from foldwise.report.sections.methods import methods_section
from foldwise.report.sections.mistakes import mistakes_section
from foldwise.report.sections.outlines import outlines_section
from foldwise.report.sections.performance import performance_section
from foldwise.report.sections.readers import readers_section
from foldwise.report.sections.regions import regions_section
from foldwise.report.sections.review import review_section
from foldwise.report.sections.sample_size import enough_section
from foldwise.report.sections.subgroups import subgroups_section
from foldwise.report.sections.training import curves_section
from foldwise.report.sections.transfer import transfer_section
from foldwise.report.verdict import Verdict
from foldwise.words import capitalised, later, tr

APPRAISALS = (readers_section, subgroups_section, clinical_section, calibration_section, enough_section)
TITLES = {"run": later("Model report"), "audit": later("Data audit"), "evaluate": later("Test on outside data")}
SAME_SOURCES = later("This holds for new cases from the same sources. Another clinic or scanner needs its own test.")


def report_page(result: RunResult, verdict: Verdict) -> Page:
    """The verdict, the scores and what was asked for lie open, and the rest is folded."""
    dataset, tested, card = result.dataset, result.tested, result.card
    sections, rest = _result_sections(result)
    sections.insert(0, _verdict_section(result, verdict))
    sections += regions_section(result)
    if result.audit:
        correct = dataset.target.errors(tested) == 0 if tested and len(tested) == len(dataset) else None
        checks = audit_sections(result.audit, dataset, result.embedding.previews, correct)
        (sections if result.verb == "audit" else rest).extend(checks)
    rest.append(data_section(dataset))
    if result.folds and result.verb == "run":
        rest.append(folds_section(dataset, result.folds, result.units, result.embedding.features, result.balanced))
    rest.append(plan_section(result.plan))
    if card and result.verb != "audit":
        rest.append(methods_section(result, card))
    page = Page(TITLES[result.verb], verdict.data, [*sections, *(replace(it, folded=True) for it in rest)])
    if not result.plan.options.get("pictures"):
        return page
    return CloseUps(dataset, result.embedding.previews, result.plan.preprocessing).in_page(page)


def _result_sections(result: RunResult) -> tuple[list[Section], list[Section]]:
    """Those that lie open, and the rest."""
    dataset, tested, card = result.dataset, result.tested, result.card
    if not tested or not card:
        return [], []
    breakdown = breakdown_section(dataset.target, card, sample_noun(dataset))
    if result.verb == "audit":
        return [*outlines_section(result), breakdown], []
    sections = [review_section(result, card)] if result.review else []
    sections.append(performance_section(dataset.target, card, tested.counted))
    sections += transfer_section(result, card)
    sections += outlines_section(result)
    sections += [section(dataset.target, card) for section in APPRAISALS]
    rest = [] if result.outlines else [curves_section(result.curves), mistakes_section(result, tested)]
    return [*sections, breakdown], rest


def _verdict_section(result: RunResult, verdict: Verdict) -> Section:
    blocks: list[Block] = []
    if result.card:
        target, metrics = result.dataset.target, result.card.scores.metrics
        shown = [(capitalised(tr(target.metrics[it].title)), metrics[it]) for it in target.headline]
        blocks += [
            Text(tr("{measured}:", measured=verdict.measured), "lead"),
            Figures([(name, value(it), interval(it)) for name, it in shown]),
        ]
    blocks += verdict_blocks((it for it in verdict.shown if it.rank != Rank.HEADLINE), verdict.folded)
    is_clean = not grouping_warning(result.dataset) and result.tested and not result.tested.crossing.all()
    if result.verb == "run" and is_clean and result.card and not result.card.held_out:
        blocks.append(Text(SAME_SOURCES, "aside"))
    return Section(tr("Verdict"), blocks)
