"""A finished run or audit, as the app shows it. A row is a sample, or a case, in the order of audit.csv."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foldwise.app.once import once
from foldwise.app.originals import Originals, find_origin
from foldwise.arrays import Array, Flags
from foldwise.corrections.decisions import FILE_NAME
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Member
from foldwise.data.masks.files import MaskFiles
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.reading.finding import find_in_list
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import read_csv
from foldwise.jobs.result import open_result
from foldwise.options.verbs import Review
from foldwise.report.trail import find_trail
from foldwise.targets import target_of
from foldwise.targets.predictions import Predictions
from foldwise.words import tr

if TYPE_CHECKING:
    from foldwise.models.model import Model


class OpenedRun:
    def __init__(self, request: Review) -> None:
        self.result = result = open_result(Path(request.run).expanduser().absolute())
        if result.summary["verb"] not in ("run", "audit"):
            raise FoldwiseError(f"{request.run}: this is no result of `foldwise run` or `foldwise audit`. Give one.")
        self.trail = find_trail(result.folder)
        self.origin = find_origin(request, result, self.trail)
        self.audit = result.audit
        self.ids: list[str] = self.audit["id"].tolist()
        self.rows = {name: row for row, name in enumerate(self.ids)}
        self.answers = self._by_row("predictions")
        self.preprocessing = Preprocessing.from_json(result.plan["preprocessing"])
        self.target = target_of(result.summary)
        spelt = self.audit["label"].astype(str).tolist()
        self.form = self.target.form(self.target.names, spelt)
        self.labels = self.stated(spelt)
        self.originals = Originals(self.ids, self.origin, self.trail.digests if self.trail else {})
        self.originals.require_some()
        self.model = once(lambda: self._open_model(request))
        applied = self.origin.settings.get("corrections")
        self.encoding = request.encoding or self.origin.settings.get("encoding")
        self.is_corrected = bool(applied)
        self.corrections = Path(request.corrections or applied or result.folder / FILE_NAME).expanduser().absolute()

    def stated(self, cells: list[Any]) -> list[str]:
        """Cells of the run's tables, as the corrections file spells them."""
        spelling = {it: self.form.parse(str(it)) for it in set(cells)}
        return [spelling[it] for it in cells]

    def with_own_outline(self, row: int) -> tuple[Member, ...]:
        """The sample's images and, if the run outlined it, the image again with that outline."""
        members, path = self.originals.members(row), self.answers.get("mask", {}).get(row)
        if not isinstance(path, str) or not (drawn := members[0].region):
            return members
        files = [
            it.source for it in find_in_list([self.result.folder / "masks" / Path(path).name]).samples if it.source
        ]
        if not (files and drawn.schema):
            return members
        # Written masks hold the schema's values, whatever form the drawn ones had.
        structures = tuple(replace(it, by_value=True) for it in drawn.schema.structures)
        schema = replace(drawn.schema, structures=structures, filled=False, cut=None)
        own = MaskFiles(drawn.image, (("", files[0]),), schema=schema)
        return replace(members[0], view=tr("As drawn")), replace(members[0], view=tr("The model's outline"), region=own)

    @property
    def has_model(self) -> bool:
        return self.result.model.is_dir()

    @property
    def unit(self) -> str:
        """Of a time that is typed: the column's own name, unless the time lies between two dates."""
        settings = self.result.summary.get("target_settings", {})
        return str(columns[0] if len(columns := settings.get("time", ())) == 1 else settings.get("unit", ""))

    @property
    def shows_masks(self) -> bool:
        """Masks that the run set aside give the label away, to a blind reviewer too."""
        return self.trail is None or self.trail.used_regions

    @cached_property
    def first_labels(self) -> dict[str, str]:
        """By id. For a corrected run, those from before the review, with the samples that it excluded."""
        labels = dict(zip(self.ids, self.labels, strict=True))
        if not self.is_corrected:
            return labels
        changes = read_csv(self.result.folder / "changes.csv")
        return labels | dict(zip(changes["id"], changes["first_label"], strict=True))

    @cached_property
    def units(self) -> dict[str, int]:
        """The independent group of each of those."""
        known = self._by_row("folds").get("unit", self.trail and self.trail.groups)
        names = dict(zip(self.ids, map(str, known), strict=True)) if known is not None else {}
        codes = pd.factorize(np.array([names.get(it, f"id {it}") for it in self.first_labels]))[0]
        return dict(zip(self.first_labels, codes.tolist(), strict=True))

    def copies_of(self, rows: Iterable[int]) -> set[int]:
        """The rows that the audit paired with any of these."""
        ends, among = self.pairs[["a", "b"]].to_numpy(), list(rows)
        return {*ends[np.isin(ends[:, 0], among), 1].tolist(), *ends[np.isin(ends[:, 1], among), 0].tolist()}

    @cached_property
    def truth(self) -> Array:
        return self.target.encode(list(map(self.form.as_label, self.labels)))

    @cached_property
    def tested(self) -> Predictions | None:
        """Of the rows on which a model was tested. An audit has none."""
        if not len(rows := np.flatnonzero(self.answers.notna().any(axis=1))):
            return None
        answers, truth = self.target.read_columns(self.answers.iloc[rows])
        return answers.tested(truth, rows, rows=rows)

    @cached_property
    def predicted(self) -> list[str | None]:
        """None where no model was tested on the sample."""
        cells = self.answers.get(self.target.answer_column, pd.Series(np.nan, index=self.answers.index))
        given = cells.dropna().tolist()
        stated = iter(self.stated(given) if cells.name == "predicted" else given)
        return [next(stated) if it else None for it in cells.notna()]

    @cached_property
    def columns(self) -> list[tuple[Column, pd.Series]]:
        """Of the user's table as it is now, with what each means. It takes a reading of all the data."""
        dataset = self.originals.dataset()
        own = {} if dataset.groups is None else {"group": pd.Series(dataset.groups)}
        rows = pd.Index(dataset.ids).get_indexer(pd.Index(self.ids))
        table = pd.DataFrame(own | dict(dataset.columns.items())).reindex(rows).fillna("").astype(str)
        schema = {"group": Column("group", "category", "source"), **dataset.schema}
        return [(schema[str(name)], it) for name, it in table.items()]

    @cached_property
    def folds(self) -> list[str]:
        unknown = pd.Series("", index=self.answers.index)
        return self.answers.get("fold", unknown).fillna(self._by_row("folds").get("fold", unknown)).fillna("").tolist()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Their rows `a` and `b`, their `kind`, and whether the two are `apart`: not known to be of one patient."""
        listed = self.result.duplicates.sort_values("score", ascending=False, kind="stable")
        ends = {end: listed[f"id_{end}"].map(self.rows) for end in "ab"}
        pairs = pd.DataFrame(ends | {"kind": listed["kind"]}).dropna().astype({"a": int, "b": int})
        groups = (
            self.trail.groups if self.trail else self.result.summary["groups"] and self._by_row("folds").get("group")
        )
        own = np.arange(len(self.ids)) if groups is None else np.asarray(groups)
        return pairs.assign(apart=own[pairs["a"]] != own[pairs["b"]])

    @cached_property
    def flags(self) -> dict[str, list[int]]:
        """The rows that each check marked."""
        ends, labels = self.pairs[["a", "b"]].to_numpy(), np.array(self.labels)
        are_copies = self.pairs["kind"].isin(("exact", "near")).to_numpy()
        return {
            **{name: np.flatnonzero(self.audit[name]).tolist() for name in ("doubtful", "rare")},
            "conflict": np.unique(ends[are_copies & (labels[ends[:, 0]] != labels[ends[:, 1]])]).tolist(),
            "copy": np.unique(ends[are_copies | self.pairs["apart"].to_numpy(dtype=bool)]).tolist(),
        }

    @cached_property
    def trained_on(self) -> Flags:
        """Whether the kept model learnt from each row. With a single split, it never saw the tested part."""
        trained = np.ones(len(self.ids), dtype=bool)
        if self.tested is not None and "train" in self.folds:
            trained[self.tested.rows] = False
        return trained

    def _by_row(self, name: str) -> pd.DataFrame:
        table = self.result.table(name) if (self.result.folder / f"{name}.csv").is_file() else pd.DataFrame({"id": []})
        key = "case" if name == "folds" and "case" in table else "id"
        return table.drop_duplicates(key).set_index(key).reindex(self.ids).reset_index(drop=True)

    def _open_model(self, request: Review) -> "Model":
        from foldwise.models.folder import load_model  # slow to load, and the review needs none of it

        if not self.has_model:
            raise FoldwiseError(tr("This folder holds no model. Open the folder of a `foldwise run`."))
        weights = request.backbone or self.origin.settings.get("backbone")
        is_folder = weights and Path(weights).is_absolute() and Path(weights).is_dir()
        return load_model(self.result.model, backbone=str(weights) if request.backbone or is_folder else None)
