"""The model card. It travels with the model, so it names no path, file or patient."""

from collections.abc import Iterator
from dataclasses import replace

from foldwise.checks.audit import AuditResult
from foldwise.data.dataset import Dataset
from foldwise.data.description import sample_noun
from foldwise.display.blocks import Bullets, Table, Text
from foldwise.display.numbers import with_interval
from foldwise.paper.parts import Draft, Heading, Part, for_readers
from foldwise.report.result import RunResult
from foldwise.report.sections.methods import named_shortcuts
from foldwise.report.sections.methods_model import model_sentences
from foldwise.report.verdict import verdict
from foldwise.targets.contract import Target
from foldwise.words import capitalised, counted, listed, paragraph, tr, translated


def model_card(result: RunResult) -> list[Part]:
    dataset, card, target = result.dataset, result.card, result.dataset.target
    assert card is not None
    use = [
        tr(target.purpose, sample=tr(sample_noun(dataset)), names=listed(target.names)),
        tr("It is for research on patients and devices like those it was trained on: [population, setting, devices]."),
        tr("It is not a medical device, and must not decide a patient's care."),
    ]
    scores = [[capitalised(it.title), with_interval(card.scores.metrics[name])] for name, it in target.metrics.items()]
    return [
        Heading(tr("Intended use"), 2),
        Draft(paragraph(use)),
        Heading(tr("Model"), 2),
        Text(paragraph(model_sentences(result, card))),
        Heading(tr("Development data") if result.folds else tr("Outside test data"), 2),
        *_data(result),
        Heading(tr("Scores"), 2),
        Text(tr("{measured}:", measured=verdict(result).measured)),
        Table([tr("Metric"), tr("Value (95 % interval)")], scores),
        Heading(tr("Limits"), 2),
        Bullets([*limits(_without_sources(result)), *_in_use(target)]),
    ]


def limits(result: RunResult) -> list[str]:
    """What this run itself showed to be weak."""
    said, card = verdict(replace(result, audit=None)), result.card
    warned = (paragraph(for_readers(it.text)) for it in (*said.shown, *said.folded) if it.warns)
    found = [*filter(None, warned), *(_audited(result.audit, result.dataset) if result.audit else ())]
    if result.folds and not result.folds.titles:
        found.append(tr("Testing was internal. The scores may not hold at another clinic, or with another device."))
    if card and not card.subgroups:
        found.append(tr("Performance was not measured within subgroups, such as by age or sex."))
    return found


def _audited(audit: AuditResult, dataset: Dataset) -> Iterator[str]:
    if found := named_shortcuts(audit.shortcuts.found):
        yield tr(
            "The model may have learnt these in place of the disease, since each predicted the label alone: {found}.",
            found=found,
        )
    if doubted := audit.summary(dataset)["doubtful_labels"]:
        yield tr("Some labels may be wrong: cross-validation clearly disagreed with {count:,}.", count=doubted)


def _without_sources(result: RunResult) -> RunResult:
    """A held-out source is named by a cell of the user's table, which could be anything."""
    if not result.folds or not result.folds.titles:
        return result
    return replace(result, folds=replace(result.folds, titles={it: it for it in result.folds.titles}, notes=()))


def _data(result: RunResult) -> list[Part]:
    dataset = result.dataset
    size = counted(len(dataset), sample_noun(dataset))
    line = tr("{samples}, from [source and dates], labelled by [reference standard].", samples=size)
    if dataset.patients:
        groups = tr("They come from {count:,} patients or lesions.", count=len(set(dataset.patients)))
        line = paragraph([line, groups])
    rows = [[translated(name), f"{it:,}"] for name, it in dataset.target.counts(dataset.truth).items()]
    return [Draft(line), Table([capitalised(tr(dataset.target.noun)), tr("Samples")], rows)]


def _in_use(target: Target) -> list[str]:
    return [
        tr("The model answers for any picture, even of another organ. Distrust an answer that is marked unfamiliar."),
        tr("It knows only the structures above. An outline that is not flagged as probably wrong can still be wrong.")
        if target.is_drawn
        else tr("It knows only the labels above, and was calibrated to how common they were in its training data."),
    ]
