"""The report of `run`, `audit` and `evaluate`."""

from foldwise.data.description import sample_noun
from foldwise.report.account import Account
from foldwise.report.blocks import Block, Bullets, Figures, Page, Section, Text
from foldwise.report.numbers import METRIC_NAMES, interval, value
from foldwise.report.sections.audit_all import audit_sections
from foldwise.report.sections.breakdown import breakdown_section
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section
from foldwise.report.sections.methods import methods_section
from foldwise.report.sections.mistakes import mistakes_section
from foldwise.report.sections.performance import curves_section, performance_section
from foldwise.report.verdict import Verdict
from foldwise.words import capitalised

TITLES = {"run": "Classifier report", "audit": "Data audit", "evaluate": "Test on outside data"}
SAME_SOURCES = "This holds for new cases from the same sources. Another clinic or scanner needs its own test."


def report_page(account: Account, verdict: Verdict) -> Page:
    dataset, tested = account.dataset, account.tested
    sections = [_verdict_section(account, verdict)]
    correct = None
    if tested:
        if account.verb != "audit":
            sections.append(
                performance_section(tested.scorecard, tested.predictions.take(tested.counted), account.classes)
            )
        sections += [breakdown_section(tested.scorecard, sample_noun(dataset)), curves_section(account.curves)]
        if account.verb != "audit":
            sections.append(mistakes_section(account, tested))
        if len(tested.rows) == len(dataset):
            correct = tested.predictions.predicted == tested.predictions.labels
    if account.audit:
        sections += audit_sections(account.audit, dataset, account.embedding.glances, correct)
    sections.append(data_section(dataset))
    if account.folds and account.verb == "run":
        sections.append(
            folds_section(dataset, account.folds, account.units, account.embedding.features, account.balanced)
        )
    sections.append(plan_section(account.plan))
    if tested and account.verb != "audit":
        sections.append(methods_section(account, tested.scorecard))
    return Page(TITLES[account.verb], verdict.data, sections)


def _verdict_section(account: Account, verdict: Verdict) -> Section:
    blocks: list[Block] = [Text(verdict.grouping, "warning")] if verdict.grouping else []
    if account.tested:
        metrics = account.tested.scorecard.scores.metrics
        shown = ("auc", "accuracy", "balanced_accuracy")
        blocks += [
            Text(f"{verdict.measured}:", "lead"),
            Figures([(capitalised(METRIC_NAMES[it]), value(metrics[it]), interval(metrics[it])) for it in shown]),
        ]
        if account.verb == "run" and account.folds and account.folds.method != "holdout-by":
            blocks.append(Text(SAME_SOURCES, "aside"))
    blocks += [Text(line) for line in verdict.context] + [Text(line, "warning") for line in verdict.cautions]
    if verdict.to_fix:
        blocks += [Text("What to check first:", "lead"), Bullets(verdict.to_fix, numbered=True)]
    elif account.audit:
        blocks.append(Text("The checks that ran found nothing to fix."))
    return Section("Verdict", blocks)
