"""Fitting a stored predictor to a few cases of another hospital, with none of the first hospital's data.

It is kept, recalibrated or refitted, whichever does best on cases that were held out. A refit is a ridge regression on
what the stored score leaves unexplained, so its penalty pulls towards the stored weights and not towards zero.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.cases.pooling import Pool
from foldwise.cases.reader import CLINICAL, MEASURES
from foldwise.embeddings.blocks import MAIN, correction_name
from foldwise.errors import FoldwiseError
from foldwise.models.blend import Blend
from foldwise.models.contract import Head, Inputs, TrainingPart
from foldwise.models.heads.fallback import OWN, FallbackHead
from foldwise.models.heads.ridge import RidgeHead
from foldwise.models.heads.table import TableHead
from foldwise.models.predictor import Predictor, Record, with_rule
from foldwise.stats.aggregates import FEWEST_PATIENTS, rests_on_few
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.projection import blocks, some_rows
from foldwise.stats.quadratic import QuadraticRidge, Terms
from foldwise.stats.ridge import EXACT_SAMPLES, PENALTIES, solve_known
from foldwise.stats.table_ridge import ColumnScaling, TableRidge
from foldwise.stats.thresholds import FEWEST_POSITIVES
from foldwise.targets.contract import HeldOut, Rule, Target
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.words import later

ADAPTATION = "adaptation"  # among a record's choices
KEPT, RECALIBRATED, CORRECTED, REFITTED = "kept", "recalibrated", "corrected", "refitted"  # the last is both others
LEAST_TRUST = 0.4  # the stored score's correlation with the label, which a few unlucky cases must not talk down
NOT_RECALIBRATED = later(
    "The local cases had too few patients with some label or outcome to recalibrate on, so probabilities and "
    "thresholds are still those of the earlier model."
)
PARTLY_RECALIBRATED = later(
    "Findings that too few local patients had, or lacked, keep the probabilities and thresholds of the earlier model."
)


@runtime_checkable
class Separable(Protocol):
    """A rule that calibrates each output by itself, so that a rare one need not hold back the others."""

    def deferring_to(self, earlier: Any, outputs: Flags, shift: Floats, /) -> Rule: ...


def adapt_predictor(
    stored: Predictor, inputs: Inputs, pools: Sequence[Pool], part: TrainingPart, policy: Policy, seed: int
) -> Predictor:
    target, blend, chosen = stored.target, stored.blend, stored.record.chosen
    scores = np.concatenate([blend.scores(inputs, part.rows[it]) for it in blocks(len(part.rows))])
    refits = _refits(blend, inputs, pools, part, scores, seed)
    refit = min(refits, key=lambda it: target.loss(it.held_out, part.truth), default=None)
    if refit and target.loss(refit.held_out, part.truth) >= target.loss(_centred(scores, part), part.truth):
        refit = None
    blend = refit.blend if refit else blend
    warnings = [it for it in stored.record.warnings if it not in (NOT_RECALIBRATED, PARTLY_RECALIBRATED)]

    def under_the_stored_rule(way: str, *notes: str) -> Predictor:
        record = replace(stored.record, name=part.name, chosen=chosen | {ADAPTATION: way}, curves={}, limits={})
        # Those figures of the threshold were the first hospital's.
        return replace(stored, blend=blend, record=replace(record, thresholds=[], warnings=[*notes, *warnings]))

    unknown = _uncalibrated(stored, scores, part)
    if unknown.any() and policy.sensitivity != stored.rule.policy.sensitivity:
        raise FoldwiseError(
            f"--sensitivity: a threshold needs {FEWEST_POSITIVES} local patients of each label in every training "
            "part. Add cases, or leave the option out."
        )
    if unknown.all():
        return under_the_stored_rule(CORRECTED if refit else KEPT, NOT_RECALIBRATED)
    # A wanted sensitivity holds only where its threshold was set.
    if not refit and policy.sensitivity is None and not _recalibrating_helps(stored, scores, part, policy, seed):
        return under_the_stored_rule(KEPT)

    # A rule expects scores around zero, as heads give them on their own training data.
    shift, warnings = -_level(scores, part), [PARTLY_RECALIBRATED] * bool(unknown.any()) + warnings
    held_out = HeldOut(refit.held_out if refit else scores + shift, part.truth, part.units, part.truth)
    record = Record(part.name, chosen | {ADAPTATION: REFITTED if refit else RECALIBRATED}, {}, warnings)
    adapted = with_rule(target, blend.shifted(shift), held_out, policy, record)
    return replace(adapted, rule=_deferring(adapted.rule, stored.rule, part, shift))


def patients_with_each_label(target: Target, truth: Array, units: Ints) -> dict[str, int]:
    """A measurement's bands are no labels, and nor is the lack of any finding or of the event, which comes last."""
    members = [] if target.is_amount else list(target.members(truth).items())[: len(target.names)]
    return {name: len(np.unique(units[it])) for name, it in members}


def _uncalibrated(stored: Predictor, scores: Floats, part: TrainingPart) -> Flags:
    """By output. A new rule would know nothing of a label that these cases lack, or of a time past their follow-up."""
    target, every = stored.target, np.ones(len(stored.target.outputs), dtype=bool)
    if len(np.unique(part.units)) < FEWEST_PATIENTS:
        return every
    if isinstance(stored.rule, Separable):
        return _one_sided(part)
    tested = stored.rule.answer(scores).tested(part.truth, part.units)
    if _fewest(part) < FEWEST_POSITIVES:
        return every
    measured = target.measure(tested, np.ones((1, len(tested))))
    return every & any(np.isnan(measured[it][0]) for it in target.metrics)


def _one_sided(part: TrainingPart) -> Flags:
    counts = [[len(np.unique(part.units[own == it])) for it in (0, 1)] for own in part.truth.T]
    return np.asarray(np.min(counts, axis=1) < FEWEST_POSITIVES)


def _deferring(rule: Rule, earlier: Rule, part: TrainingPart, shift: Floats) -> Rule:
    return rule.deferring_to(earlier, _one_sided(part), shift) if isinstance(rule, Separable) else rule


def _fewest(part: TrainingPart) -> int:
    counts = patients_with_each_label(part.target, part.truth, part.units)
    return min(counts.values(), default=len(np.unique(part.units)))


class _Refit(NamedTuple):
    blend: Blend
    held_out: Floats  # centred, and each from a correction that did not see its unit


@dataclass(frozen=True)
class _Basis:
    """What a correction may read of one block."""

    block: str
    kernel: Floats
    head: Callable[[Floats], Head]  # of dual weights


def _refits(
    blend: Blend, inputs: Inputs, pools: Sequence[Pool], part: TrainingPart, scores: Floats, seed: int
) -> Iterator[_Refit]:
    """For each penalty: of the whole images, of the views and regions, of each table, and of all of these."""
    some, columns = _learnable(part, seed)
    if not columns.any():
        return
    own, gains = part.take(some), blend.gains(inputs, part.rows)
    if not (size := np.square(gains[some]).mean()):
        return
    targets, weights = own.target.design(own.truth)
    residuals = _unexplained(np.where(columns, targets, np.nan), scores[some], weights)
    # The lightest, so that whatever asks for a blend's main head still finds it.
    weight, groups = min(blend.weights.values()), list(filter(None, _bases(inputs, pools, own, seed)))
    for bases in [*groups, *[[it for group in groups for it in group]] * (len(groups) > 1)]:
        kernel = np.mean([it.kernel for it in bases], axis=0) * np.outer(gains[some], gains[some] / size)
        for penalty in PENALTIES:
            dual, left_out = solve_known(kernel.copy(), residuals, penalty / weights, own.units)
            dual = dual * gains[some, None] / (size * weight * len(bases))
            heads = {correction_name(len(blend.heads), it.block): it.head(dual) for it in bases}
            alone = Blend(heads, dict.fromkeys(heads, weight))
            added = np.concatenate([alone.scores(inputs, part.rows[it]) for it in blocks(len(part.rows))])
            added *= gains[:, None]
            added[some] = np.where(np.isfinite(residuals), left_out, added[some])
            corrected = replace(blend, heads=blend.heads | heads, weights=blend.weights | alone.weights)
            yield _Refit(corrected, _centred(scores, part) + added)


def _bases(inputs: Inputs, pools: Sequence[Pool], part: TrainingPart, seed: int) -> Iterator[list[_Basis]]:
    yield [_of_features(MAIN, inputs[MAIN], part, seed)]
    pooled = (it for it in pools if it.block == MAIN and it.how == "mean" and it.stand_in)
    yield list(filter(None, (_of_pool(it, inputs[it.name], part, seed) for it in pooled)))
    for name in (it for it in (MEASURES, CLINICAL) if it in inputs):
        yield list(filter(None, [_of_table(name, inputs[name], part)]))


def _of_features(name: str, features: Array, part: TrainingPart, seed: int) -> _Basis:
    terms = Terms.of(features, part.rows, part.units, seed)
    expanded = terms.expand(features[part.rows])
    return _Basis(
        name,
        expanded.kernel(),
        lambda dual: RidgeHead(QuadraticRidge(terms, expanded.weights(dual).astype(np.float32))),
    )


def _of_pool(pool: Pool, block: Array, part: TrainingPart, seed: int) -> _Basis | None:
    """A case that lacks this view or region takes no correction from it."""
    has = np.flatnonzero(np.isfinite(block[part.rows, 0]))
    if len(np.unique(part.units[has])) < 2 * FEWEST_PATIENTS:
        return None
    inner, kernel = (
        _of_features(pool.name, block[:, : pool.width], part.take(has), seed),
        np.zeros((len(part.rows),) * 2),
    )
    kernel[np.ix_(has, has)] = inner.kernel
    return _Basis(pool.name, kernel, lambda dual: FallbackHead({OWN: inner.head(dual[has])}, pool.shape, dual.shape[1]))


def _of_table(name: str, table: Floats, part: TrainingPart) -> _Basis | None:
    scaling = ColumnScaling.of(own := part.without_rare_columns(table))
    if not (count := np.count_nonzero(scaling.inverse)):
        return None
    standard = scaling(own).astype(np.float64)

    def head(dual: Floats) -> Head:
        no_waves = np.zeros((table.shape[1], 1)), np.zeros((2, dual.shape[1]))
        return TableHead(TableRidge(scaling, standard.T @ dual / count, *no_waves, dual.sum(axis=0)))

    return _Basis(name, standard @ standard.T / count + 1, head)


def _learnable(part: TrainingPart, seed: int) -> tuple[Ints, Flags]:
    """The positions and the outputs that a correction may learn from.

    The weights for a label are close to the mean of those who have it, so those with a rare one take no part.
    """
    none, distinct = np.zeros(len(part.target.outputs), dtype=bool), np.unique(part.units)
    if not part.target.is_named and _fewest(part) < FEWEST_PATIENTS:  # they share one output, so none can be spared
        return distinct[:0], none
    most = len(distinct) * EXACT_SAMPLES // len(part.units)
    some = np.flatnonzero(np.isin(part.units, distinct[some_rows(len(distinct), most, seed)]))
    while len(np.unique(part.units[some])) >= 2 * FEWEST_PATIENTS:
        targets, units = part.target.design(part.truth[some])[0], part.units[some]
        known = [it[np.isfinite(it)] for it in targets.T]
        if not (rare := np.flatnonzero(rests_on_few(targets, units))).size:
            return some, np.array([len(np.unique(it)) > 1 for it in known])
        values, counts = np.unique(known[rare[0]], return_counts=True)
        column = targets[:, rare[0]]
        some = some[~np.isin(units, units[np.isfinite(column) & (column != values[counts.argmax()])])]
    return some, none


def _unexplained(targets: Floats, scores: Floats, weights: Floats) -> Floats:
    """What a line through the scores leaves of the targets, in the scores' own unit. NaN stays NaN."""
    counted = np.isfinite(targets) * weights[:, None]
    totals = np.maximum(counted.sum(axis=0), 1e-12)
    wanted, given = (it - np.nansum(counted * it, axis=0) / totals for it in (targets, scores))
    of_wanted, of_given = (np.sqrt(np.nansum(counted * it**2)) or 1 for it in (wanted, given))
    trust = max(np.nansum(counted * wanted * given) / (of_wanted * of_given), LEAST_TRUST)
    return np.asarray(wanted * of_given / (of_wanted * trust) - given)


def _level(scores: Floats, part: TrainingPart) -> Floats:
    return np.asarray(np.average(scores, axis=0, weights=part.target.design(part.truth)[1]))


def _centred(scores: Floats, part: TrainingPart) -> Floats:
    return scores - _level(scores, part)


def _recalibrating_helps(stored: Predictor, scores: Floats, part: TrainingPart, policy: Policy, seed: int) -> bool:
    target, folds, answers = stored.target, inner_folds(part.strata, part.units, seed), []
    for fold in np.unique(folds):
        rest = part.take(others := np.flatnonzero(folds != fold))
        centred = scores + (shift := -_level(scores[others], rest))
        rule = target.fit_rule(HeldOut(centred[others], rest.truth, rest.units, rest.truth), policy).rule
        answers.append(_deferring(rule, stored.rule, rest, shift).answer(centred[folds == fold]))
    anew = Predictions.joined(answers).take(np.argsort(np.argsort(folds, kind="stable")))
    return _miss(target, anew, part) < _miss(target, stored.rule.answer(scores), part)


def _miss(target: Target, answers: Predictions, part: TrainingPart) -> float:
    """Of finished answers: the Brier score and the balanced error of each question, or else the target's errors."""
    tested = answers.tested(part.truth, part.units)
    if asked := [it for it in target.questions(tested) if it.has_both_answers]:
        briers = [np.square(it.probabilities - it.present).mean() for it in asked]
        errors = [((~it.called[it.present]).mean() + it.called[~it.present].mean()) / 2 for it in asked]
        return float(np.sum(briers) + np.sum(errors))
    measured = target.measure(tested, np.ones((1, len(tested))))
    losses = [name for name, it in target.metrics.items() if not it.is_score]
    return float(np.nansum([measured[it] for it in [it for it in losses if it in target.headline] or losses]))
