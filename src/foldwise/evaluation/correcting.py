"""A run with corrections: the same model and folds on the first labels and on the new ones."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags
from foldwise.checks.duplicates import Duplicates, merge_units
from foldwise.corrections.quality import LabelError, ReviewerAgreement, agreements, estimate_label_error, reviewers_of
from foldwise.corrections.settling import Corrections
from foldwise.data.dataset import Dataset
from foldwise.errors import FoldwiseError
from foldwise.evaluation.earlier_folds import Places, reuse_folds
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.result import open_result
from foldwise.options.split import SplitOptions
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import Estimate
from foldwise.targets.predictions import Predictions

Metrics = dict[str, Estimate]


@dataclass(frozen=True)
class FirstPass:
    """The cross-validation on the first labels."""

    corrections: Corrections
    dataset: Dataset
    folds: Folds
    tested: Predictions
    scorer: Scorer
    units: dict[str, int]


@dataclass(frozen=True)
class Reviewed:
    """The "review" of summary.json. It names no person and no sample."""

    reviewers: int
    samples: dict[str, int]  # by outcome
    pairs: dict[str, int]
    decided_blind: int  # of those samples
    changes_not_blind: int  # of the relabelled and excluded
    changes_favouring_model: int  # towards the first model's answer, or the exclusion of one of its mistakes
    moved: int  # samples that changed fold, to stay with a copy
    first_labels: Metrics
    first_model_on_new_labels: Metrics
    new_model_on_first_labels: Metrics | None  # None if a class is gone
    label_error: LabelError
    agreement: tuple[ReviewerAgreement, ...]
    digest: str  # of the decisions, so that the app can tell when later ones have outdated the run


@dataclass(frozen=True)
class ReviewComparison:
    summary: Reviewed
    names: tuple[str, ...]  # of the reviewers
    changes: pd.DataFrame


def split_of_reviewed_run(file: Path, asked: SplitOptions) -> SplitOptions:
    """The folds of the run in whose folder the file lies, unless the user asks for others."""
    with suppress(FoldwiseError):
        run, usual = open_result(file.expanduser().parent), SplitOptions()
        then, given = run.plan["options"], {it.name: getattr(asked, it.name) for it in fields(asked)}
        same = all(it in (getattr(usual, name), then.get(name)) for name, it in given.items())
        # A corrected run's folds lack the samples that it excluded.
        if same and run.summary["verb"] == "run" and "review" not in run.summary and not asked.holdout_by:
            return SplitOptions(folds_from=run.folder)
    return asked


def with_judged_pairs(embedded: EmbeddedDataset, corrections: Corrections) -> EmbeddedDataset:
    dataset, found = embedded.dataset, embedded.duplicates
    row = {name: at for at, name in enumerate(dataset.ids)}
    judged = corrections.having("same", "different").items()
    is_same = {
        tuple(sorted(map(row.__getitem__, item))): it.result == "same" for item, it in judged if set(item) <= row.keys()
    }
    if not is_same:
        return embedded
    pairs: dict[tuple[int, ...], tuple[float, str]] = {
        (a, b): (score, kind) for a, b, score, kind in zip(found.a, found.b, found.score, found.kind, strict=True)
    }
    for pair, same in is_same.items():
        score, kind = pairs.get(pair, (0.5, "possible"))
        if same:
            pairs[pair] = score, "alike" if kind == "possible" else kind
        elif kind != "exact":
            pairs.pop(pair, None)
    ends, told = np.array(list(pairs), dtype=np.int64).reshape(-1, 2), list(pairs.values())
    scores, kinds = np.array([it for it, _ in told]), np.array([it for _, it in told], dtype=str)
    duplicates = Duplicates(ends[:, 0], ends[:, 1], scores, kinds, found.held_back)
    return replace(embedded, duplicates=duplicates, units=merge_units(len(dataset), dataset.groups, duplicates))


def same_folds(first: FirstPass, embedded: EmbeddedDataset) -> Folds:
    """Only what now has a copy in another fold moves."""
    rows = _first_rows(first, embedded.dataset)
    known = np.flatnonzero(rows >= 0)
    places = Places(known, first.folds.names[rows[known]].astype(str), known)
    return replace(first.folds, names=reuse_folds(places, embedded.labels, embedded.units).names)


def compare_with_first(
    first: FirstPass, dataset: Dataset, folds: Folds, tested: Predictions, scorer: Scorer
) -> ReviewComparison:
    corrections, old, rows = first.corrections, first.dataset, _first_rows(first, dataset)
    new_truth = old.target.encode(list(map(corrections.label_of, old.ids, old.labels or ())))
    before = first.tested.counted
    after, is_kept = replace(before, truth=new_truth[before.rows]), np.isin(before.rows, rows)
    reverted = None
    if dataset.target == old.target and (rows >= 0).all():
        reverted = scorer.scores(replace(tested, truth=old.truth[rows[tested.rows]]).counted).metrics
    of_samples = [it for item, it in corrections.outcomes.items() if len(item) == 1]
    names = tuple(reviewers_of(corrections))
    summary = Reviewed(
        len(names),
        dict(Counter(it.result for it in of_samples)),
        dict(Counter(it.result for item, it in corrections.outcomes.items() if len(item) > 1)),
        sum(it.is_blind for it in of_samples),
        sum(not it.is_blind for it in corrections.having("relabelled", "excluded").values()),
        int(np.where(is_kept, _is_nearer(old, before, after.truth), old.target.errors(before) > 0).sum()),
        int((folds.names != first.folds.names[rows])[rows >= 0].sum()) * (not folds.titles),
        first.scorer.scores(before).metrics,
        first.scorer.scores(after.take(is_kept)).metrics,
        reverted,
        estimate_label_error(corrections, len(old)),
        tuple(agreements(corrections, old.target, first.units, scorer.seed)),
        corrections.digest,
    )
    return ReviewComparison(summary, names, _changes_table(corrections, old))


def _first_rows(first: FirstPass, dataset: Dataset) -> Array:
    return pd.Index(first.dataset.ids).get_indexer(pd.Index(dataset.ids))


def _is_nearer(dataset: Dataset, tested: Predictions, truth: Array) -> Flags:
    """Whether each new label is nearer to the model's answer than the first one was."""
    answer, old, new = np.split(dataset.target.design(np.concatenate([tested.predicted, tested.truth, truth]))[0], 3)
    return np.nansum(np.square(new - answer), axis=1) < np.nansum(np.square(old - answer), axis=1) - 1e-9


def _changes_table(corrections: Corrections, first: Dataset) -> pd.DataFrame:
    labels = dict(zip(first.ids, first.labels or (), strict=True))
    rows = [
        {
            "id": name,
            "result": it.result,
            "first_label": corrections.form.parse(labels[name]),
            "label": it.label,
            "reviewers": len(it.decisions),
            "blind": it.is_blind,
            "reason": "; ".join(dict.fromkeys(each.reason for each in it.decisions if each.reason)),
        }
        for (name, *_), it in sorted(corrections.having("relabelled", "excluded", "disputed").items())
        if name in labels
    ]
    return pd.DataFrame(rows, columns=["id", "result", "first_label", "label", "reviewers", "blind", "reason"])
