"""How a study's files and columns make up its cases. It is stored with the model, and so names no file."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from foldwise.data.masks.schema import MaskSchema
from foldwise.jobs.formats import with_tuples
from foldwise.options.data import DataOptions

AUTO, FOLDER = "auto", "folder"


@dataclass(frozen=True)
class Layout:
    case: str | None = None  # a column, or FOLDER
    case_pattern: str | None = None
    cases_are_folders: bool = False  # so new data needs no table to name them
    view: str | None = None  # a column, or FOLDER
    view_pattern: str | None = None
    view_columns: tuple[str, ...] = ()  # each names one view's file
    views: tuple[str, ...] = ()
    masks: str | None = None  # AUTO, or columns
    boxes: bool = False
    mask_schema: MaskSchema | None = None
    learns_masks: bool = False  # the model outlines any image that comes without a mask
    masks_are_label: bool = False  # and so no input of the model. A case's views are then one sample's channels
    each_box: bool = False  # is a sample
    tile: int | None = None
    clinical: tuple[str, ...] = ()

    @property
    def has_cases(self) -> bool:
        return bool(self.case or self.case_pattern or self.views) and not self.masks_are_label

    @property
    def has_regions(self) -> bool:
        return bool(self.masks or self.boxes) and not self.masks_are_label

    def applied_to(self, options: DataOptions) -> DataOptions:
        """The stored patterns, wherever the user names nothing else."""
        if not (options.case or options.case_pattern):
            options = replace(options, case=self.case, case_pattern=self.case_pattern)
        if not (options.view or options.view_pattern):
            options = replace(options, view=self.view, view_pattern=self.view_pattern)
        return replace(
            options,
            id=options.id or (",".join(self.view_columns) if options.labels is not None else None) or None,
            masks=self.masks if options.masks is None and not options.boxes else options.masks,
            clinical=options.clinical or self.clinical,
            tile=self.tile,
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        schema = stored.get("mask_schema")
        return replace(cls(**with_tuples(stored)), mask_schema=MaskSchema.from_json(schema) if schema else None)


PLAIN = Layout()  # one image a case, and nothing beside it
