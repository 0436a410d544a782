"""Fitting a stored predictor to a few cases of another hospital, with none of the first hospital's data.

It is kept, recalibrated or refitted, whichever does best on cases that were held out. A refit is a ridge regression on
what the stored score leaves unexplained, so its penalty pulls towards the stored weights and not towards zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.embeddings.blocks import CORRECTION, MAIN
from foldwise.errors import FoldwiseError
from foldwise.models.blend import Blend
from foldwise.models.contract import NETWORK, Inputs, TrainingPart
from foldwise.models.heads.ridge import RidgeHead
from foldwise.models.predictor import Predictor, Record, with_rule
from foldwise.stats.aggregates import FEWEST_PATIENTS, rests_on_few
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.projection import blocks, some_rows
from foldwise.stats.quadratic import QuadraticRidge, Terms
from foldwise.stats.ridge import EXACT_SAMPLES, PENALTIES, solve_known
from foldwise.stats.thresholds import FEWEST_POSITIVES
from foldwise.targets.contract import HeldOut, Target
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


def adapt_predictor(stored: Predictor, inputs: Inputs, part: TrainingPart, policy: Policy, seed: int) -> Predictor:
    target, blend, chosen = stored.target, stored.blend, stored.record.chosen
    scores = np.concatenate([blend.scores(inputs, part.rows[it]) for it in blocks(len(part.rows))])
    refit = min(
        _refits(blend, inputs, part, scores, seed), key=lambda it: target.loss(it.held_out, part.truth), default=None
    )
    if refit and target.loss(refit.held_out, part.truth) >= target.loss(_centred(scores, part), part.truth):
        refit = None

    warnings = [it for it in stored.record.warnings if it != NOT_RECALIBRATED]

    def under_the_stored_rule(blend: Blend, way: str, *notes: str) -> Predictor:
        record = replace(stored.record, name=part.name, chosen=chosen | {ADAPTATION: way}, curves={}, limits={})
        # Those figures of the threshold were the first hospital's.
        return replace(stored, blend=blend, record=replace(record, thresholds=[], warnings=[*notes, *warnings]))

    if not _can_recalibrate(stored, scores, part):
        if policy.sensitivity != stored.rule.policy.sensitivity:
            raise FoldwiseError(
                f"--sensitivity: a threshold needs {FEWEST_POSITIVES} local patients of each label in every training "
                "part. Add cases, or leave the option out."
            )
        return under_the_stored_rule(refit.blend if refit else blend, CORRECTED if refit else KEPT, NOT_RECALIBRATED)
    # A wanted sensitivity holds only where its threshold was set.
    if not refit and policy.sensitivity is None and not _recalibrating_helps(stored, scores, part, policy, seed):
        return under_the_stored_rule(blend, KEPT)

    # A rule expects scores around zero, as heads give them on their own training data.
    shift, blend = -_level(scores, part), refit.blend if refit else blend
    held_out = HeldOut(refit.held_out if refit else scores + shift, part.truth, part.units, part.truth)
    record = Record(part.name, chosen | {ADAPTATION: REFITTED if refit else RECALIBRATED}, {}, warnings)
    return with_rule(target, blend.shifted(shift), held_out, policy, record)


def patients_with_each_label(target: Target, part: TrainingPart) -> dict[str, int]:
    """A measurement's bands are no labels, and nor is the lack of any finding."""
    members = {} if target.is_amount else target.members(part.truth)
    counts = {name: len(np.unique(part.units[it])) for name, it in members.items()}
    return {name: it for name, it in counts.items() if name in target.names or not target.is_named}


def _can_recalibrate(stored: Predictor, scores: Floats, part: TrainingPart) -> bool:
    """A new rule would know nothing of a label that these cases lack, or of a time past their follow-up."""
    target, tested = stored.target, stored.rule.answer(scores).tested(part.truth, part.units)
    if _fewest(part) < FEWEST_POSITIVES or len(np.unique(part.units)) < FEWEST_PATIENTS:
        return False
    measured = target.measure(tested, np.ones((1, len(tested))))
    return all(np.isfinite(measured[it][0]) for it in target.metrics)


def _fewest(part: TrainingPart) -> int:
    return min(patients_with_each_label(part.target, part).values(), default=len(np.unique(part.units)))


@dataclass(frozen=True)
class _Refit:
    blend: Blend
    held_out: Floats  # centred, and each from a correction that did not see its unit


def _refits(blend: Blend, inputs: Inputs, part: TrainingPart, scores: Floats, seed: int) -> Iterator[_Refit]:
    """One for each penalty. A network reads other pixels than the backbone does, and takes no correction."""
    some, columns = _learnable(part, seed)
    if NETWORK in blend.heads or not columns.any():
        return
    own, features = part.take(some), inputs[MAIN]
    targets, weights = own.target.design(own.truth)
    residuals = _unexplained(np.where(columns, targets, np.nan), scores[some], weights)
    terms = Terms.of(features, own.rows, own.units, seed)
    expanded, gains = terms.expand(features[own.rows]), blend.gains(inputs, own.rows)
    if not (size := np.square(gains).mean()):
        return
    kernel = expanded.kernel() * np.outer(gains, gains / size)
    # The lightest, so that whatever asks for a blend's main head still finds it.
    name, weight = f"{CORRECTION} {len(blend.heads)}", min(blend.weights.values())
    for penalty in PENALTIES:
        dual, left_out = solve_known(kernel.copy(), residuals, penalty / weights, own.units)
        ridge = QuadraticRidge(terms, expanded.weights(dual * gains[:, None] / size / weight).astype(np.float32))
        added = np.concatenate([ridge.scores(features[part.rows[it]]) for it in blocks(len(part.rows))])
        added *= weight * blend.gains(inputs, part.rows)[:, None]
        added[some] = np.where(np.isfinite(residuals), left_out, added[some])
        heads, shares = blend.heads | {name: RidgeHead(ridge)}, blend.weights | {name: weight}
        yield _Refit(replace(blend, heads=heads, weights=shares), _centred(scores, part) + added)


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
        centred = scores - _level(scores[others], rest)
        rule = target.fit_rule(HeldOut(centred[others], rest.truth, rest.units, rest.truth), policy).rule
        answers.append(rule.answer(centred[folds == fold]))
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
