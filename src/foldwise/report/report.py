"""The report of `run`, `audit` and `evaluate`."""

from dataclasses import replace

from foldwise.data.description import grouping_warning, sample_noun
from foldwise.report.account import Account
from foldwise.report.blocks import Block, Figures, Page, Section, Text
from foldwise.report.close_ups import CloseUps
from foldwise.report.lines import Rank, verdict_blocks
from foldwise.report.numbers import interval, value
from foldwise.report.sections.audit_all import audit_sections
from foldwise.report.sections.breakdown import breakdown_section
from foldwise.report.sections.calibration import calibration_section
from foldwise.report.sections.clinical_use import clinical_section
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.enough import enough_section
from foldwise.report.sections.folds import folds_section
from foldwise.report.sections.methods import methods_section
from foldwise.report.sections.mistakes import mistakes_section
from foldwise.report.sections.performance import performance_section
from foldwise.report.sections.readers import readers_section
from foldwise.report.sections.regions import regions_section
from foldwise.report.sections.review import review_section
from foldwise.report.sections.subgroups import subgroups_section
from foldwise.report.sections.training import curves_section
from foldwise.report.verdict import Verdict
from foldwise.words import capitalised, later, tr

APPRAISALS = (readers_section, subgroups_section, clinical_section, calibration_section, enough_section)
TITLES = {"run": later("Model report"), "audit": later("Data audit"), "evaluate": later("Test on outside data")}
SAME_SOURCES = later("This holds for new cases from the same sources. Another clinic or scanner needs its own test.")


def report_page(account: Account, verdict: Verdict) -> Page:
    """The verdict, the scores and what was asked for lie open, and the rest is folded."""
    dataset, tested, card = account.dataset, account.tested, account.card
    sections, rest = result_sections(account)
    sections.insert(0, _verdict_section(account, verdict))
    sections += regions_section(account)
    if account.audit:
        correct = dataset.target.errors(tested) == 0 if tested and len(tested) == len(dataset) else None
        checks = audit_sections(account.audit, dataset, account.embedding.glances, correct)
        (sections if account.verb == "audit" else rest).extend(checks)
    rest.append(data_section(dataset))
    if account.folds and account.verb == "run":
        rest.append(folds_section(dataset, account.folds, account.units, account.embedding.features, account.balanced))
    rest.append(plan_section(account.plan))
    if card and account.verb != "audit":
        rest.append(methods_section(account, card))
    page = Page(TITLES[account.verb], verdict.data, [*sections, *(replace(it, folded=True) for it in rest)])
    if not account.plan.options.get("pictures"):
        return page
    return CloseUps(dataset, account.embedding.glances, account.plan.preprocessing).in_page(page)


def result_sections(account: Account) -> tuple[list[Section], list[Section]]:
    """Those that lie open, and the rest."""
    dataset, tested, card = account.dataset, account.tested, account.card
    if not tested or not card:
        return [], []
    breakdown = breakdown_section(dataset.target, card, sample_noun(dataset))
    if account.verb == "audit":
        return [breakdown], []
    sections = [review_section(account, card)] if account.review else []
    sections.append(performance_section(dataset.target, card, tested.counted))
    sections += [section(dataset.target, card) for section in APPRAISALS]
    return [*sections, breakdown], [curves_section(account.curves), mistakes_section(account, tested)]


def _verdict_section(account: Account, verdict: Verdict) -> Section:
    blocks: list[Block] = []
    if account.card:
        target, metrics = account.dataset.target, account.card.scores.metrics
        shown = [(capitalised(tr(target.metrics[it].title)), metrics[it]) for it in target.headline]
        blocks += [
            Text(tr("{measured}:", measured=verdict.measured), "lead"),
            Figures([(name, value(it), interval(it)) for name, it in shown]),
        ]
    blocks += verdict_blocks((it for it in verdict.shown if it.rank != Rank.HEADLINE), verdict.folded)
    is_clean = not grouping_warning(account.dataset) and account.tested and not account.tested.crossing.all()
    if account.verb == "run" and is_clean and account.card and not account.card.held_out:
        blocks.append(Text(SAME_SOURCES, "aside"))
    return Section(tr("Verdict"), blocks, in_paper=None)
