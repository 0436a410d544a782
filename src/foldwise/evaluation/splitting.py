"""The one way that verbs get their folds."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints
from foldwise.data import plan_preprocessing, prepare
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import InputNeeds
from foldwise.evaluation.earlier_folds import Places, find_places, reuse_folds
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.extras import require_torch
from foldwise.jobs.files import checksum
from foldwise.jobs.tensors import Rows, Stages
from foldwise.options.split import SplitOptions
from foldwise.options.training import TrainingOptions
from foldwise.splitters import assign_folds, check_options
from foldwise.splitters.columns import named_values
from foldwise.splitters.folds import Folds
from foldwise.splitters.registry import balanced_columns, outcomes_of
from foldwise.words import counted, later

KEPT = later("The data came with its own split, which was kept. To split afresh, add --ignore-split.")


def check_split(options: SplitOptions, dataset: Dataset) -> None:
    """Raise for a bad name, column, ratio or network, before any slow work."""
    check_options(options, _columns(dataset, options))
    if options.dml_network is not None:
        _input_needs(options.dml_network, dataset)
    if options.folds_from:
        _earlier_places(options.folds_from, dataset)


def _columns(dataset: Dataset, options: SplitOptions) -> pd.DataFrame:
    """With those that shape the split as the schema reads them."""
    asked = [(it, "--balance") for it in balanced_columns(options)]
    asked += [(options.holdout_by, "--holdout-by")] if options.holdout_by else []
    return dataset.columns.assign(**{str(it.name): it for it in (named_values(dataset, *each) for each in asked)})


def split_key(options: SplitOptions) -> str | None:
    """What decides the folds besides the options and the data."""
    return checksum(options.folds_from.expanduser() / "folds.csv") if options.folds_from else None


def _earlier_places(run: Path, dataset: Dataset) -> Places:
    return find_places(run, [[it.id for it in dataset.members(row)] for row in range(len(dataset))])


def make_folds(embedded: EmbeddedDataset, options: SplitOptions, seed: int, device: str, checkpoints: Path) -> Folds:
    """The user's own split if the data has one, and otherwise a fresh one."""
    dataset = embedded.dataset
    if dataset.parts is not None and options.holdout_by is None:
        return Folds(np.array(dataset.parts), "given", notes=(KEPT,) if options != SplitOptions() else ())
    if options.folds_from:
        return reuse_folds(_earlier_places(options.folds_from, dataset), embedded.labels, embedded.units)
    # Only a metric network is slow enough for its folds to be worth keeping across an interruption.
    stages = Stages(checkpoints if options.learns_metric else None)
    if stages.has("folds"):
        return Folds(np.array(stages.read("folds")[0]["names"]), options.splitter)
    folds = FoldMaker.of(embedded, options, device).split(seed)
    stages.write("folds", ({"names": folds.names.tolist()}, {}))
    return folds


@dataclass(frozen=True)
class FoldMaker:
    """One splitter, ready to split any rows of an embedded data set."""

    embedded: EmbeddedDataset
    options: SplitOptions
    inputs: Array  # frozen features, or pixels for a metric network that trains end to end
    embedder: Any = None

    @classmethod
    def of(cls, embedded: EmbeddedDataset, options: SplitOptions, device: str) -> "FoldMaker":
        plain = cls(embedded, options, embedded.embedding.for_splitting())
        if not options.learns_metric:
            return plain
        from foldwise.embeddings.metric import MetricNetwork  # torch takes seconds to load

        given: dict[str, Any] = {"loss": options.dml_loss, "epochs": options.dml_epochs}
        embedder = MetricNetwork(options.dml_network, device=device, **{name: it for name, it in given.items() if it})
        inputs = plain.inputs if options.dml_network is None else _pixels(embedded, options.dml_network)
        return replace(plain, inputs=inputs, embedder=embedder)

    def split(self, seed: int, rows: Ints | None = None) -> Folds:
        chosen, dataset = slice(None) if rows is None else rows, self.embedded.dataset
        labels, units = self.embedded.labels[chosen], self.embedded.units[chosen]
        columns = _columns(dataset, self.options)
        columns = columns.iloc[chosen] if len(columns) else columns
        also = dataset.target.balanced_on(dataset.truth[chosen])
        return assign_folds(
            self.inputs[chosen],
            labels,
            units,
            self.options,
            seed=seed,
            columns=columns,
            embedder=self.embedder,
            also=also,
            outcomes=outcomes_of(dataset.target, dataset.truth[chosen]),
        )


def _input_needs(network: str, dataset: Dataset) -> InputNeeds:
    require_torch("--dml-network")
    from foldwise.models.neural.end_to_end import input_needs

    return input_needs(network, TrainingOptions(), dataset.sources[0].header.kind)


def _pixels(embedded: EmbeddedDataset, network: str) -> Array:
    dataset, planned = embedded.dataset, embedded.backbone.preprocessing
    window = planned.window if planned.intensity == "window" else ()
    preprocessing, _ = plan_preprocessing(dataset, _input_needs(network, dataset), window or ())
    if preprocessing == embedded.network_preprocessing and embedded.network_inputs is not None:
        return embedded.network_inputs
    pixels = Rows()
    for source in dataset.sources:
        pixels.append(prepare(source.load(), preprocessing))
    return pixels.finish()


def leaks_in_given_split(embedded: EmbeddedDataset) -> tuple[str, ...]:
    if embedded.dataset.parts is None:
        return ()
    parts, units = np.array(embedded.dataset.parts), embedded.units
    crossing = {it: int(np.isin(units[parts == it], units[parts == "train"]).sum()) for it in ("val", "test")}
    return tuple(
        later(
            "Your split leaks: {samples} of its {part} part with a patient or a copy in its train part.",
            samples=counted(count, "sample"),
            part=later(part),
        )
        for part, count in crossing.items()
        if count
    )
