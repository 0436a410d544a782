"""The report of `run`, `audit` and `evaluate`."""

from foldwise.data.description import grouping_warning, sample_noun
from foldwise.report.account import Account
from foldwise.report.blocks import Block, Bullets, Figures, Page, Section, Text
from foldwise.report.lines import Rank
from foldwise.report.numbers import interval, value
from foldwise.report.sections.audit_all import audit_sections
from foldwise.report.sections.breakdown import breakdown_section
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section
from foldwise.report.sections.methods import methods_section
from foldwise.report.sections.mistakes import mistakes_section
from foldwise.report.sections.performance import performance_section
from foldwise.report.sections.training import curves_section
from foldwise.report.verdict import Verdict
from foldwise.words import capitalised, later, tr, tr_n

TITLES = {"run": later("Model report"), "audit": later("Data audit"), "evaluate": later("Test on outside data")}
SAME_SOURCES = later("This holds for new cases from the same sources. Another clinic or scanner needs its own test.")


def report_page(account: Account, verdict: Verdict) -> Page:
    dataset, tested, card = account.dataset, account.tested, account.card
    sections = [_verdict_section(account, verdict)]
    correct = None
    if tested and card:
        if account.verb != "audit":
            sections.append(performance_section(dataset.target, card, tested.counted))
        sections += [breakdown_section(dataset.target, card, sample_noun(dataset)), curves_section(account.curves)]
        if account.verb != "audit":
            sections.append(mistakes_section(account, tested))
        if len(tested) == len(dataset):
            correct = dataset.target.errors(tested) == 0
    if account.audit:
        sections += audit_sections(account.audit, dataset, account.embedding.glances, correct)
    sections.append(data_section(dataset))
    if account.folds and account.verb == "run":
        sections.append(
            folds_section(dataset, account.folds, account.units, account.embedding.features, account.balanced)
        )
    sections.append(plan_section(account.plan))
    if card and account.verb != "audit":
        sections.append(methods_section(account, card))
    return Page(TITLES[account.verb], verdict.data, sections)


def _verdict_section(account: Account, verdict: Verdict) -> Section:
    blocks: list[Block] = []
    if account.card:
        target, metrics = account.dataset.target, account.card.scores.metrics
        shown = [(capitalised(tr(target.metrics[it].title)), metrics[it]) for it in target.headline]
        blocks += [
            Text(tr("{measured}:", measured=verdict.measured), "lead"),
            Figures([(name, value(it), interval(it)) for name, it in shown]),
        ]
    blocks += [Text(it.text, "warning" if it.warns else "plain") for it in verdict.shown if it.rank != Rank.HEADLINE]
    if details := verdict.details():
        heading = tr_n(len(details), "{number} more note", "{number} more notes")
        blocks.append(Bullets(details, folded_under=heading))
    is_clean = not grouping_warning(account.dataset) and account.tested and not account.tested.crossing.all()
    if account.verb == "run" and is_clean and account.card and not account.card.held_out:
        blocks.append(Text(SAME_SOURCES, "aside"))
    return Section(tr("Verdict"), blocks, in_paper=None)
