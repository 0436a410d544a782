"""How much each input of a model counts: how far the scores move when that input gives way to its average."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.cases.reader import CLINICAL, MEASURES, CaseReader
from foldwise.embeddings.blocks import block_read_by
from foldwise.jobs.retired import JOINED
from foldwise.models.blend import Blend
from foldwise.models.contract import Inputs
from foldwise.targets.predictions import Predictions


def column_widths(reader: CaseReader | None) -> tuple[int, ...] | None:
    """How many features each clinical column has. None where the images are the only input."""
    return tuple(len(it.features) for it in reader.columns) if reader and reader.tables else None


def with_pulls(
    answers: Predictions, blend: Blend, widths: Sequence[int], inputs: Inputs, rows: Ints, terms: Floats | None = None
) -> Predictions:
    """A column for the images, one for the regions' measures, and one for each clinical column."""
    if blend.covariate or JOINED.keys() & blend.heads.keys():  # the scores are no sum over the inputs
        return replace(answers, pulls=np.full((len(rows), 2 + len(widths)), np.nan))
    terms = blend.terms(inputs, rows) if terms is None else terms
    moves = np.zeros((2 + len(widths), *answers.scores.shape))
    for (name, head), term in zip(blend.heads.items(), terms, strict=True):
        if (block := block_read_by(name)) != CLINICAL:
            moves[int(block == MEASURES)] += term - term.mean(axis=0)
            continue
        table = inputs[block][rows]
        for at, own in enumerate(np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1]), 2):
            moves[at] += term - blend.weights[name] * head.scores(_averaged(table, own))
    return replace(answers, pulls=np.abs(moves).mean(axis=2).T)


def _averaged(table: Floats, columns: Ints) -> Floats:
    own, table = table[:, columns], table.copy()
    table[:, columns] = np.nansum(own, axis=0) / np.maximum(np.isfinite(own).sum(axis=0), 1)
    return table
