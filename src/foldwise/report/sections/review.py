"""A review of the labels: its lines of the verdict, its section, and its sentences of the methods."""

from collections.abc import Iterator

from foldwise.corrections.quality import LabelError, ReviewerAgreement
from foldwise.data.description import sample_noun
from foldwise.display.blocks import Block, Private, Section, Table, Text
from foldwise.display.lines import Line, Rank
from foldwise.display.numbers import percent, value, with_interval
from foldwise.evaluation.correcting import Metrics, Reviewed
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.numbers import headline
from foldwise.report.result import RunResult
from foldwise.targets.contract import Target
from foldwise.words import capitalised, counted, later, listed, paragraph, tr

OUTCOMES = {
    "kept": later("Label kept"),
    "relabelled": later("Relabelled"),
    "excluded": later("Excluded"),
    "unsure": later("Unsure, so left as it was"),
    "disputed": later("Disputed, so left as it was"),
}


def review_lines(result: RunResult, card: Scorecard) -> Iterator[Line]:
    if result.review is None:
        return
    found, target = result.review.summary, result.dataset.target
    said = tr(
        "The scores follow a review, which changed {labels} and excluded {samples}. On the first labels: {scores}.",
        labels=counted(found.samples.get("relabelled", 0), "label"),
        samples=counted(found.samples.get("excluded", 0), sample_noun(result.dataset)),
        scores=headline(target, found.first_labels),
    )
    flattery = list(_flattery(found, target))
    yield Line(Rank.CAVEAT, paragraph([said, *flattery]), warns=bool(flattery))
    yield Line(Rank.ANSWER, paragraph([_label_error(found.label_error), *_agreement(found, target)]))


def review_section(result: RunResult, card: Scorecard) -> Section:
    if result.review is None:
        return Section("", [])
    found, target = result.review.summary, result.dataset.target
    outcomes = [[tr(title), f"{found.samples.get(name, 0):,}"] for name, title in OUTCOMES.items()]
    blocks: list[Block] = [
        _scores_table(found, target, card.scores.metrics),
        *(Text(it, "warning") for it in _flattery(found, target)),
        Table([tr("Outcome"), tr("Samples")], outcomes, tr("Outcomes of the review of labels.")),
        Text(paragraph([_label_error(found.label_error), *_drawn(found.label_error), *_pairs(found)])),
    ]
    if found.agreement:
        header = [
            tr("Reviewers"),
            tr("Same label"),
            capitalised(target.coefficient),
            tr("Same verdict on a pair"),
        ]
        caption = tr(
            "Agreement between reviewers. Doubtful samples are over-represented, and they are the harder ones."
        )
        blocks.append(Table(header, list(map(_agreement_row, found.agreement)), caption))
    if any(result.review.names):
        names = listed(f"{number}: {it}" for number, it in enumerate(result.review.names, 1))
        blocks.append(Private(Text(tr("The reviewers are {names}.", names=names), "aside")))
    return Section(tr("Review of the labels"), blocks)


def review_methods(result: RunResult) -> Iterator[str]:
    if result.review is None:
        yield tr("No label was changed or dropped for being doubtful.")
        return
    found, noun = result.review.summary, sample_noun(result.dataset)
    yield tr(
        "After a first analysis, {reviewers} [their training] reviewed {samples}, {blind:,} of them blind to the first "
        "label and to the model's answer.",
        reviewers=counted(found.reviewers, "reviewer"),
        samples=counted(sum(found.samples.values()), noun),
        blind=found.decided_blind,
    )
    yield from _drawn(found.label_error)
    yield tr(
        "The review changed {labels} and excluded {samples}.",
        labels=counted(found.samples.get("relabelled", 0), "label"),
        samples=counted(found.samples.get("excluded", 0), noun),
    )
    if found.reviewers > 1:
        yield tr("Where reviewers differed, the majority decided, and without one the first label stayed.")
    yield from _agreement(found, result.dataset.target)
    yield from _pairs(found)
    if found.label_error.share.value is not None:
        yield _label_error(found.label_error)
    yield tr(
        "The analysis was then repeated on the same partition. On the first labels, the model reached {scores}.",
        scores=headline(result.dataset.target, found.first_labels),
    )


def _flattery(found: Reviewed, target: Target) -> Iterator[str]:
    before, after = found.first_labels[target.main], found.first_model_on_new_labels[target.main]
    if found.changes_favouring_model or (after.value or 0) > (before.value or 0):
        yield tr(
            "Changes that favour the model: {favouring:,} of {changes:,}. Changes not made blind: {seen:,}. With no "
            "new training the changes take {metric} from {before} to {after}, so report the first score too.",
            changes=found.samples.get("relabelled", 0) + found.samples.get("excluded", 0),
            favouring=found.changes_favouring_model,
            seen=found.changes_not_blind,
            metric=tr(target.metrics[target.main].title),
            before=value(before),
            after=value(after),
        )


def _label_error(error: LabelError) -> str:
    if error.share.value is None:
        return tr("Too little of the queue was reviewed to estimate the label error of the whole set.")
    said = [tr("The reviewers would change an estimated {share} of all first labels.", share=percent(error.share))]
    if error.disputed:
        said.append(
            tr(
                "That counts half of {labels} in dispute, and its interval allows for all or none of them.",
                labels=counted(error.disputed, "label"),
            )
        )
    if error.not_blind:
        checked = error.flagged.checked + error.unflagged.checked
        said.append(
            tr(
                "The reviewers were not blind in {seen:,} of the {checked:,} decisions behind that.",
                checked=checked,
                seen=error.not_blind,
            )
        )
    return paragraph(said)


def _drawn(error: LabelError) -> Iterator[str]:
    if error.share.value is not None:
        yield tr(
            "In random order, they judged {flagged:,} of the {all_flagged:,} samples that the audit flagged, and "
            "changed {flagged_wrong:,}; and a random {others:,} of the other {all_others:,}, and changed "
            "{others_wrong:,}. The estimate of label error weights each lot by its size, and has a 95 % Jeffreys "
            "interval.",
            flagged=error.flagged.checked,
            all_flagged=error.flagged.size,
            flagged_wrong=error.flagged.wrong,
            others=error.unflagged.checked,
            all_others=error.unflagged.size,
            others_wrong=error.unflagged.wrong,
        )


def _agreement(found: Reviewed, target: Target) -> Iterator[str]:
    """Of the two who share most. The report's table has every two."""
    if (most := max(found.agreement, key=lambda it: it.samples, default=None)) and most.samples:
        yield tr(
            "Reviewers {one} and {other} agreed on {agreed:,} of {labels}: {coefficient} {kappa}.",
            one=most.reviewers[0],
            other=most.reviewers[1],
            agreed=most.agreed,
            labels=counted(most.samples, "label"),
            coefficient=target.coefficient,
            kappa=with_interval(most.kappa),
        )


def _pairs(found: Reviewed) -> Iterator[str]:
    if found.pairs:
        yield tr(
            "Of the pairs that might be copies, the review joined {same:,}, and kept {different:,} apart.",
            same=found.pairs.get("same", 0),
            different=found.pairs.get("different", 0),
        )
    if found.moved:
        yield tr("To stay with a copy, {samples} changed fold.", samples=counted(found.moved, "sample"))


def _scores_table(found: Reviewed, target: Target, now: Metrics) -> Table:
    first, new = tr("first labels"), tr("new labels")
    each = [
        (first, first, found.first_labels),
        (first, new, found.first_model_on_new_labels),
        (new, first, found.new_model_on_first_labels),
        (new, new, now),
    ]
    return Table(
        [
            tr("Trained on"),
            tr("Scored against"),
            *(capitalised(tr(target.metrics[it].title)) for it in target.headline),
        ],
        [
            [trained, scored, *(with_interval(own[it]) for it in target.headline)]
            for trained, scored, own in each
            if own
        ],
        tr(
            "Scores before and after the review, with 95 % intervals. The review looked hardest where the model "
            "disagreed, so the last row tends to flatter, even after a blind review. The second row changes only what "
            "counts as right, and the third only what was learnt."
        ),
    )


def _agreement_row(it: ReviewerAgreement) -> list[str]:
    shares = [
        f"{agreed:,} / {count:,}" if count else "–"
        for agreed, count in ((it.agreed, it.samples), (it.pairs_agreed, it.pairs))
    ]
    return [listed(map(str, it.reviewers)), shares[0], with_interval(it.kappa), shares[1]]
