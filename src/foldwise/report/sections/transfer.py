"""What a move to another hospital did to the model, and what adapting it gained."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from foldwise.cases.reader import CLINICAL, MEASURES
from foldwise.display.blocks import Block, Section, Table, Text
from foldwise.display.lines import Line, Rank, some
from foldwise.display.numbers import value, with_ci, with_interval
from foldwise.embeddings.blocks import CORRECTION, block_read_by
from foldwise.evaluation.scorecard import Scorecard
from foldwise.evaluation.transfer import DISCRIMINATION, OF_A_QUESTION, Adaptation, Change, Transfer
from foldwise.models.adaptation import CORRECTED, KEPT, RECALIBRATED, REFITTED
from foldwise.report.result import RunResult
from foldwise.targets.contract import Target
from foldwise.words import and_joined, capitalised, counted, later, listed, paragraph, tr

RATES = {
    "sensitivity": later("sensitivity"),
    "specificity": later("specificity"),
    "intercept": later("calibration intercept"),
    "slope": later("calibration slope"),
}
WAYS = {
    KEPT: later("kept unchanged"),
    RECALIBRATED: later("recalibrated"),
    CORRECTED: later("refitted towards the old weights, with the old calibration"),
    REFITTED: later("refitted towards the old weights and recalibrated"),
}


def _way(way: str, of_outliner: bool) -> str:
    return tr("fine-tuned towards the old weights") if of_outliner and way == REFITTED else tr(WAYS[way])


def _title(name: str, target: Target, card: Scorecard, *, is_alone: bool = False) -> str:
    """`is_alone`: the one question has been named already."""
    rate, _, question = name.partition("/")
    if question:
        return tr(RATES[rate]) if is_alone else tr('{rate} for "{name}"', rate=RATES[rate], name=question)
    if name != DISCRIMINATION:
        return tr(target.metrics[name].title)
    if "auc" in target.metrics:
        return tr(target.metrics["auc"].title)
    return tr("mean AUC") if card.clinical_use else tr("{metric} of the scores alone", metric=_main(target))


def _main(target: Target) -> str:
    return tr(target.metrics[target.main].title)


def _distinct(changes: Mapping[str, Change]) -> dict[str, Change]:
    """Discrimination is often one of the metrics, and then stands once, under that name."""
    own = changes.get(DISCRIMINATION)
    is_repeated = any(it == own for name, it in changes.items() if name != DISCRIMINATION)
    return {name: it for name, it in changes.items() if not (name == DISCRIMINATION and is_repeated)}


def _ranking(changes: Mapping[str, Change]) -> str:
    return next(name for name, it in _distinct(changes).items() if it == changes[DISCRIMINATION])


def transfer_lines(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if not (transfer := result.transfer):
        return
    target, missed, limitations = result.dataset.target, _missed(card), list(transfer_limitations(result, card))
    if not (transfer.changes or transfer.too_few):
        remedy = tr("An earlier foldwise kept them only in the summary.json of the model's run folder.")
        yield Line(Rank.CAVEAT, paragraph([*limitations, *missed, remedy]), warns=True)
        return
    if is_worse := transfer.lost or bool(transfer.worse):
        remedy = tr("To fit it to these data, run foldwise adapt with the same model and data, and a new --out.")
        yield Line(Rank.CAVEAT, paragraph([*limitations, remedy]), warns=True)
    own = [f"{rate}/{name}" for name in card.clinical_use if missed for rate in OF_A_QUESTION]
    shown = ["auc"] if transfer.shared else [target.main, *own] if own else target.headline
    figures = _moved(shown, transfer, target, card, is_alone=True)
    said = [tr("On these data, against development: {figures}.", figures=figures)] * bool(figures)
    said += [
        *what_development_is(result),
        *of_shared_labels(transfer),
        *(it for it in missed if it not in limitations),
    ]
    if not is_worse:
        said += limitations or [_cleared(transfer) if card.clinical_use else tr("No figure was clearly worse.")]
    yield Line(Rank.ANSWER, paragraph(said))


def _cleared(transfer: Transfer) -> str:
    """Accuracy and the like were not judged, and may have fallen. Nor was what either data set could not measure."""
    compared = {it.partition("/")[0] for it in transfer.changes}
    names = [title for name, title in ({DISCRIMINATION: later("discrimination")} | RATES).items() if name in compared]
    return tr("None of these was clearly worse: {figures}.", figures=listed(names))


def transfer_limitations(result: RunResult, card: Scorecard) -> Iterator[str]:
    """What was lost and what that points to, in sentences that a paper can hold."""
    if not (transfer := result.transfer):
        return
    if not (transfer.changes or transfer.too_few):
        yield tr(
            "The model's development figures are not known, so whether it has lost anything here could not be told."
        )
        return
    target = result.dataset.target
    if worse := dict.fromkeys([*([_ranking(transfer.changes)] if transfer.lost else []), *transfer.worse]):
        figures = _moved(worse, transfer, target, card)
        yield tr("Performance was clearly worse than in development: {figures}.", figures=figures)
        yield from _missed(card) * any(it.startswith("sensitivity/") for it in worse)
    yield from _diagnosis(transfer, target, card)


def _missed(card: Scorecard) -> list[str]:
    return [
        tr(
            'The model missed {missed:,} of the {count:,} with "{name}".',
            missed=it.counts["false_negatives"],
            count=it.counts["false_negatives"] + it.counts["true_positives"],
            name=name,
        )
        for name, it in card.clinical_use.items()
        if len(card.clinical_use) == 1
    ]


def _moved(names: Iterable[str], transfer: Transfer, target: Target, card: Scorecard, *, is_alone: bool = False) -> str:
    each = [
        tr(
            "{figure} {after} against {before}",
            figure=_title(it, target, card, is_alone=is_alone),
            after=value(transfer.changes[it].after),
            before=value(transfer.changes[it].before),
        )
        for it in names
        if it in transfer.changes
    ]
    return some(each) if each else ""


def what_development_is(result: RunResult) -> Iterator[str]:
    if result.lineage and result.transfer and result.transfer.changes:
        yield tr("The development figures were those of the model's last adaptation.")


def of_shared_labels(transfer: Transfer | None) -> Iterator[str]:
    if transfer and transfer.shared:
        names = some([f'"{it}"' for it in transfer.shared])
        yield tr("Both AUCs are means over the labels that both data sets could measure: {names}.", names=names)


def _diagnosis(transfer: Transfer, target: Target, card: Scorecard) -> Iterator[str]:
    if target.is_drawn:
        if transfer.lost or transfer.worse:
            yield tr("The model would need refitting on masks drawn on local images.")
        return
    if transfer.too_few:
        yield tr("Too few patients had each outcome to tell whether discrimination was lost.")
    if (ranking := transfer.changes.get(DISCRIMINATION)) and transfer.lost is not None:
        told = {"metric": _title(_ranking(transfer.changes), target, card), "change": with_ci(ranking.difference)}
        if transfer.lost:
            yield tr(
                "Discrimination was lost: {metric} changed by {change}. No new threshold or calibration can restore "
                "it, so the model would need refitting on local cases.",
                **told,
            )
        elif transfer.worse:
            yield tr("Discrimination was not clearly lost: {metric} changed by {change}.", **told)
    if transfer.shifted:
        yield tr("The error rates point to a shifted threshold, which would need to be set again on local cases.")
    elif transfer.worse and transfer.lost is False:
        yield tr(
            "That points to shifted calibration or another mix of patients. The model would need recalibrating on "
            "local cases."
        )


def adaptation_lines(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if not (adaptation := result.adaptation):
        return
    target, changes = result.dataset.target, adaptation.changes
    shown = [target.main, *(it for it in changes if card.positive and "/" in it)] if card.positive else target.headline
    each = [
        tr(
            "{figure} from {before} to {after}, a change of {change}",
            figure=_title(it, target, card, is_alone=True),
            before=value(changes[it].before),
            after=value(changes[it].after),
            change=with_interval(changes[it].difference),
        )
        for it in shown
    ]
    said = [
        tr("The model was {way}.", way=_way(adaptation.way, target.is_drawn)),
        tr("On cases that were held out from the choice and the fit: {changes}.", changes=tr("; ").join(each)),
    ]
    if adaptation.outliner:
        way, dice = adaptation.outliner
        told = {"before": value(dice.before), "after": value(dice.after), "change": with_interval(dice.difference)}
        said.append(
            tr(
                "Its outliner was {way}: Dice from {before} to {after}, a change of {change}.",
                way=_way(way, True),
                **told,
            )
        )
    if any(it != adaptation.way for it in adaptation.ways):
        said.append(tr("These figures are of the whole procedure, which chose otherwise in some folds."))
    yield Line(Rank.ANSWER, paragraph(said))
    if changes[target.main].fell:
        yield Line(
            Rank.CAVEAT, tr("Adapting made the model clearly worse, so the earlier one is to be preferred."), True
        )
    if (found := changes.get(f"sensitivity/{card.positive}")) and found.fell and not card.wanted_sensitivity:
        fewer = tr(
            "Adapting clearly lowered the sensitivity, from {before} to {after}. To hold it, set --sensitivity.",
            before=value(found.before),
            after=value(found.after),
        )
        yield Line(Rank.CAVEAT, fewer, warns=True)
    yield Line(Rank.ANSWER, paragraph(_more_cases(adaptation, target)))


def adaptation_losses(result: RunResult, card: Scorecard) -> dict[str, Change]:
    """Of several labels, each one's rates that clearly fell, by their titles."""
    target, changes = result.dataset.target, result.adaptation.changes if result.adaptation else {}
    rates = {} if card.positive else {name: it for name, it in changes.items() if "/" in name}
    return {_title(name, target, card): it for name, it in rates.items() if it.sign(len(target.names)) < 0}


def _more_cases(adaptation: Adaptation, target: Target) -> Iterator[str]:
    if adaptation.scarce:
        names = some([f'"{name}" ({count})' for name, count in adaptation.scarce.items()])
        yield tr("Too few patients had these labels for every fold to adapt to them: {names}.", names=names)
    if adaptation.more_patients:
        yield tr(
            "About {count:,} more patients of the same mix would let every fold refit the model.",
            count=adaptation.more_patients,
        )
    if (gain := adaptation.last_gain) and gain.value is not None:
        half, whole = adaptation.sizes
        yield tr(
            "From {half:,} to {whole:,} local samples, {metric} changed by {gain}.",
            half=half,
            whole=whole,
            metric=_main(target),
            gain=with_interval(gain),
        )
        yield tr(
            "Another {count:,} should help, though probably by less."
            if (gain.low or 0) > 0
            else "That is no clear sign that another {count:,} would help.",
            count=whole,
        )


def adaptation_methods(result: RunResult, card: Scorecard) -> Iterator[str]:
    """In place of the account of training."""
    assert result.adaptation
    yield tr("An existing model was adapted, without the data that it was developed on.")
    yield tr(
        "In each training part with enough cases, it was recalibrated and its threshold was set anew, and grouped "
        "validation chose whether to refit it towards the old weights."
        if card.wanted_sensitivity
        else "In each training part with enough cases, grouped validation chose among keeping it, recalibrating it, "
        "and refitting it towards the old weights."
    )
    yield tr(
        "The adapted and the unchanged model were scored on the same held-out samples, and their differences were "
        "paired."
    )
    for way, count in Counter(result.adaptation.ways).most_common():
        told = {"count": count, "total": len(result.adaptation.ways), "way": _way(way, result.dataset.target.is_drawn)}
        yield tr("In {count} of the {total} folds, the model was {way}.", **told)
    yield tr("The same procedure, on all samples, gave the final model.")
    yield from filter(None, [result.overlap])


def lineage_sentences(result: RunResult) -> Iterator[str]:
    is_drawn = result.dataset.target.is_drawn
    of_outliner = {it["way"] if is_drawn else it.get("outliner") for it in result.lineage}
    for it in result.lineage:
        yield tr(
            "It was then {way}, given {groups} from a source other than that of its development.",
            way=_way(it["way"], is_drawn),
            groups=counted(it["groups"], "independent group"),
        )
    if RECALIBRATED in of_outliner:
        yield tr(
            "The outliner was recalibrated by moving each structure's threshold to where the local Dice was highest."
        )
    if REFITTED in of_outliner:
        yield tr(
            "The outliner was refitted by fine-tuning two copies of its stored networks, each on half of the local "
            "patients, with weight decay towards the old weights."
        )
    if result.blend and (read := [block_read_by(it) for it in result.blend.heads if it.startswith(CORRECTION)]):
        inputs = dict.fromkeys(tr(it) if it in (MEASURES, CLINICAL) else tr("pooled features") for it in read)
        yield tr(
            "Refitting added to the model's score a ridge regression of its residuals on the {inputs}.",
            inputs=and_joined(inputs),
        )


def transfer_section(result: RunResult, card: Scorecard) -> list[Section]:
    if result.adaptation:
        title, changes = tr("Before and after adapting"), result.adaptation.changes
        header = [tr("Unchanged model"), tr("Adapted model")]
        caption = tr("The model before and after adapting, on the same held-out samples. Differences are paired.")
    elif result.transfer and result.transfer.changes:
        title, changes = tr("Comparison with development"), _distinct(result.transfer.changes)
        header = [tr("Development"), tr("These data")]
        caption = tr(
            "Performance in development and on these data. The intervals of the differences are Newcombe's, with no "
            "correction for multiple comparisons."
        )
    else:
        return []
    rows = [
        [capitalised(_title(name, result.dataset.target, card)), *map(with_interval, vars(it).values())]
        for name, it in changes.items()
    ]
    blocks: list[Block] = [Table([tr("Metric"), *header, tr("Difference")], rows, caption)]
    if transfer := result.transfer:
        said = [*what_development_is(result), *of_shared_labels(transfer)]
        said += _diagnosis(transfer, result.dataset.target, card)
        blocks += [Text(paragraph(said))] * bool(said)
    return [Section(title, blocks)]
