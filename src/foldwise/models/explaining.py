"""A blend's heat map, from those of its heads."""

import numpy as np

from foldwise.arrays import Floats
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, LAYOUT, TALLY, block_read_by
from foldwise.embeddings.covering import in_whole
from foldwise.models.blend import Blend
from foldwise.models.contract import Look
from foldwise.models.layout import LayoutHead


def shows_what_adds(blend: Blend) -> bool:
    """Whether a heat map marks what adds to the measurement, be the answer high or low."""
    return _counts(blend) or blend.ruler is not None


def drops(blend: Blend, look: Look) -> Floats:
    """As `Head.drops`."""
    if _counts(blend):
        return blend.heads[TALLY].drops(look, LAYOUT)
    closer = [it for it in blend.heads if it in (CLOSER, CLOSER_LAYOUT)]
    whole = _sharpened(blend, look, [it for it in blend.heads if it not in closer], LAYOUT)
    return whole + in_whole(_sharpened(blend, look, closer, CLOSER_LAYOUT), look.window) if closer else whole


def _counts(blend: Blend) -> bool:
    """Whether the answer is mostly a tally."""
    return max(blend.weights, key=blend.weights.__getitem__) == TALLY


def _sharpened(blend: Blend, look: Look, names: list[str], by: str) -> Floats:
    """Pooled features blur where their evidence lies, so the layout, which has learnt that, sharpens the map."""
    summed = sum(blend.weights[it] * blend.heads[it].drops(look, block_read_by(it)) for it in names)
    layout = blend.heads.get(by)
    return np.asarray(summed * layout.emphasis(look, by) if isinstance(layout, LayoutHead) else summed)
