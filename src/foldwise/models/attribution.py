"""What an answer rests on: the places in a picture, and the image, region or columns of a case."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.cases.pooling import ANY, Pool
from foldwise.cases.reader import CLINICAL, MEASURES
from foldwise.embeddings.blocks import (
    CLOSER,
    CLOSER_LAYOUT,
    CORRECTION,
    COUNTING,
    LAYOUT,
    MAIN,
    block_read_by,
    correction_name,
)
from foldwise.embeddings.occlusion import in_whole
from foldwise.jobs.retired import JOINED, MEASURES_WITH_CLINICAL
from foldwise.models.blend import Blend
from foldwise.models.contract import NETWORK, Head, Inputs, Look
from foldwise.models.heads.fallback import OWN
from foldwise.models.heads.multiple_instance import in_lots
from foldwise.models.heads.spatial import SpatialHead
from foldwise.models.predictor import Predictor
from foldwise.targets.predictions import Predictions

# In place of a pool's number.
THE_IMAGES, THE_MEASURES, THE_COLUMNS, NOTHING = -1, -2, -3, -4
NOT_POOLED = {MEASURES: THE_MEASURES, MEASURES_WITH_CLINICAL: THE_MEASURES, CLINICAL: THE_COLUMNS}


def with_leaders(
    answers: Predictions, terms: Floats, predictor: Predictor, pools: Sequence[Pool], inputs: Inputs, rows: Ints
) -> Predictions:
    """The head that adds most to each answer and, if that reads several images, the place of the most telling."""
    blend, signs = predictor.blend, np.zeros(answers.scores.shape)
    for own, evidence in zip(signs, predictor.target.evidence(answers), strict=True):
        own[list(evidence)] = list(evidence.values())
    if blend.covariate:  # the heads answer for the label over its scale, which may be high where the label is low
        signs = np.sign(terms.sum(axis=0))
    read = list(map(block_read_by, blend.heads))
    shares = [(it * signs).sum(axis=1) for it in terms]
    # A head that was given nothing of a case adds only its constant, and so did not drive the answer.
    lacks = {name: _is_blank(inputs[name], rows) for name in inputs if name == MEASURES or name.startswith("each ")}
    if MEASURES in lacks:
        lacks[MEASURES_WITH_CLINICAL] = lacks[MEASURES]
    shares = [np.where(lacks.get(name, False), -np.inf, it) for name, it in zip(read, shares, strict=True)]
    # `pools` are the kept model's. A fold's own outlines or views may give it a head for each item, or none.
    numbers = {f"each {it.look}": number for number, it in reversed(list(enumerate(pools)))}
    numbers |= {it.name: number for number, it in enumerate(pools)} | NOT_POOLED
    leaders = np.array([(numbers.get(it, THE_IMAGES), ANY) for it in read])[np.argmax(shares, axis=0)]
    leaders[np.isneginf(shares).all(axis=0), 0] = THE_COLUMNS if MEASURES_WITH_CLINICAL in blend.heads else NOTHING
    if blend.covariate:
        leaders[blend.covariate.lacks(inputs, rows), 0] = numbers.get(MAIN, THE_IMAGES)
    bags = [it for it in pools if it.how == "each" and it.name in inputs]
    alone = {it.look: for_one(blend, pools, it.look, ANY).heads for it in bags}
    for number in np.unique(leaders[leaders[:, 0] >= 0, 0]):
        pool, led = pools[number], np.flatnonzero(leaders[:, 0] == number)
        usable = [it for it in bags if it.look == pool.look and it.block in alone[it.look] and pool.view == ANY]
        for bag in sorted(usable, key=lambda it: (it != pool, it.block != MAIN))[:1]:
            items, head = inputs[bag.name][rows[led]], alone[bag.look][bag.block]
            each = np.concatenate([signs[:0], *map(head.scores, in_lots(items))])
            for at, own in zip(led, np.split(each, np.cumsum([len(it) for it in items])[:-1]), strict=True):
                leaders[at, 1] = np.argmax(own @ signs[at]) if len(own) else ANY
    return replace(answers, leaders=leaders)


def _is_blank(block: Array, rows: Ints) -> Flags:
    if block.dtype == object:
        return np.array([not len(it) for it in block[rows]], dtype=bool)
    return np.asarray(np.isnan(block[rows]).all(axis=1))


def for_one(blend: Blend, pools: Sequence[Pool], look: str, view: int) -> Blend:
    """The heads that can judge a single image or crop, each under the name of its encoder's block."""
    heads: dict[str, Head] = {}
    weights = {}
    by_name = {it.name: it for it in pools}
    # Of two for one block, the later stays: the one that was trained on single items.
    for number, name in enumerate(sorted(blend.heads, key=lambda it: it in by_name and by_name[it].how == "each")):
        block, head = block_read_by(name) if name.startswith(CORRECTION) else name, blend.heads[name]
        if (pool := by_name.get(block)) is None and look == "image" and block not in (MEASURES, CLINICAL, *JOINED):
            heads[name], weights[name] = head, blend.weights[name]
        elif pool and pool.look == look and pool.view in (view, ANY) and pool.how != "changes":
            own = pool.block if block == name else correction_name(number, pool.block)
            heads[own], weights[own] = _inner(head, pool), blend.weights[name]
    return Blend(heads, weights, blend.covariate)


def _inner(head: Any, pool: Pool) -> Head:
    inner: Head = head.of_one if pool.how == "each" else head.heads[OWN] if pool.stand_in else head
    return inner


def shows_what_adds(blend: Blend) -> bool:
    """Whether a heat map marks what adds to the measurement, be the answer high or low."""
    return _counts(blend) or blend.covariate is not None


def drops(blend: Blend, look: Look) -> Floats:
    """As `Head.drops`."""
    if _counts(blend):
        return blend.heads[COUNTING].drops(look, LAYOUT)
    if NETWORK in blend.heads:  # a local correction reads other pixels, whose map would not lie on this one
        return blend.weights[NETWORK] * blend.heads[NETWORK].drops(look, NETWORK)
    closer = [it for it in blend.heads if it in (CLOSER, CLOSER_LAYOUT)]
    whole = _sharpened(blend, look, [it for it in blend.heads if it not in closer], LAYOUT)
    return whole + in_whole(_sharpened(blend, look, closer, CLOSER_LAYOUT), look.window) if closer else whole


def _counts(blend: Blend) -> bool:
    """Whether the answer is mostly the counting head's."""
    return max(blend.weights, key=blend.weights.__getitem__) == COUNTING


def _sharpened(blend: Blend, look: Look, names: list[str], by: str) -> Floats:
    """Pooled features blur where their evidence lies, so the layout, which has learnt that, sharpens the map."""
    summed = sum(blend.weights[it] * blend.heads[it].drops(look, block_read_by(it)) for it in names)
    layout = blend.heads.get(by)
    return np.asarray(summed * layout.emphasis(look, by) if isinstance(layout, SpatialHead) else summed)
