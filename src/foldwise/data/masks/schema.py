"""What a data set's masks mean. It is decided once from all of them, stored with the model, and used on new data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from foldwise.errors import UnreadableSample
from foldwise.jobs.formats import with_tuples
from foldwise.names import listed, tidy, words
from foldwise.words import and_joined, later

COLOUR = 1 << 24  # added to 0xRRGGBB, so that no colour is taken for a grey value
MOST_STRUCTURES = 16  # more values are the numbers of cells or lesions, or the soft edge of one structure
OTHER = "other names"  # the structure of names that only one patient has
GRIDS = {
    "same": later("Each mask is on its image's grid."),
    "resampled": later("Some masks are on another grid than their images, and were resampled."),
    "drawn": later("The outlines were drawn onto their images' grids."),
}


class Mark(NamedTuple):
    """One thing that a mask file marks, in the file's own terms."""

    value: int | None
    name: str = ""
    file: str = ""  # what tells the file from its image's other masks

    @property
    def title(self) -> str:
        return tidy(f"{self.file} {self.name or value_name(self.value or 0)}")


@dataclass(frozen=True)
class Structure:
    name: str
    value: int  # in the training masks, or a free number if they do not agree on one. A colour has COLOUR added
    by_value: bool = True  # in a file without names, that value means this structure


@dataclass(frozen=True)
class MaskSchema:
    structures: tuple[Structure, ...] = ()  # none for boxes
    background: int = 0
    cut: float | None = None  # for soft or countless values: those further from the background are one structure
    lone: bool = False  # no image has two structures, so a new mask of one may give it any value
    chosen: bool = False  # the user named the structures, and all others are background
    filled: bool = False  # the masks are lines around the structures
    hollow: bool = False  # most enclose some background
    open: bool = False  # most are lines that enclose nothing
    framed: bool = True  # in some, a structure runs all around the picture
    millimetres: bool = False  # pictures are measured by their stated pixel size
    grid: str = "same"  # as their images have; or some are "resampled", or "drawn" from contours or frames
    trusted: bool = False  # the user wants no check that they fit
    axes: str | None = None  # of a volume's mask that states no orientation, such as "zyx"
    slice_order: str | None = None  # of such masks and of boxes, in a DICOM series: "files" or "positions"
    palette: tuple[tuple[int, int], ...] = ()  # each value with its index, if all masks are pictures with one palette

    def named(self, marks: Sequence[Mark]) -> list[str | None]:
        """The structure of each of one image's marks. None for one that is left out."""
        found = [self.find(it) for it in marks]
        if self.chosen or all(found):
            return found
        if not (names := [it.name for it in self.structures]):  # the model learnt from boxes
            return [it.title for it in marks]
        if OTHER in names:
            return [name or OTHER for name in found]
        # A lone structure may have any value, and any name unless it always had the same.
        is_named = names != [value_name(self.structures[0].value)] and len(names) == 1 and marks[0].name
        if not is_named and (self.cut == 0 or (self.lone and len({it[:2] for it in marks}) == 1)):
            return [name or names[0] for name in found]
        unknown = dict.fromkeys(it.title for it, name in zip(marks, found, strict=True) if not name)
        raise UnreadableSample(
            f"its mask has a structure that the model does not know: {listed(unknown)}, where it knows {listed(names)}."
            " Give the mask the same values or names or, to leave out all others, give these with --structures"
        )

    def find(self, mark: Mark) -> str | None:
        by_name = {name_key(it.name): it.name for it in self.structures}
        for name in (mark.title, mark.file) if mark.file else (mark.name,):
            if name and name_key(name) in by_name:
                return by_name[name_key(name)]
        is_plain = not (mark.name or mark.file)
        return next((it.name for it in self.structures if is_plain and it.by_value and it.value == mark.value), None)

    @property
    def has_names(self) -> bool:
        return any(it.name != value_name(it.value) for it in self.structures)

    def describe(self) -> list[str]:
        """Whole sentences, which name no file."""
        lines = []
        if self.structures:
            *first, last = (
                f"{listed([it.name])} = {value_name(it.value)}"
                if it.by_value and it.name != value_name(it.value)
                else listed([it.name])
                for it in self.structures
            )
            said = later("The masks mark {structures}, on a background of {background}.")
            lines.append(
                later(
                    said,
                    structures=and_joined(filter(None, [", ".join(first), last])),
                    background=value_name(self.background),
                )
            )
            if self.cut is not None:
                said = later("All values that differ from the background by more than {cut:g} are one structure.")
                lines.append(later(said, cut=self.cut))
            if self.filled:
                lines.append(later("The masks are lines around the structures, and each line was filled."))
            elif self.hollow:
                lines.append(
                    later("Most masks are hollow, and are measured so. If they are outlines, fill them first.")
                )
            elif self.open:
                lines.append(
                    later("Most masks are open lines, and are measured so. If they are outlines, close them first.")
                )
            lines.append(GRIDS[self.grid])
        if self.axes:
            said = later("Masks that state no orientation have their axes in the order {axes}.")
            lines.append(later(said, axes=", ".join(self.axes)))
        if self.slice_order:
            lines.append(
                later("The regions' slices are counted in the order of the DICOM files.")
                if self.slice_order == "files"
                else later("The regions' slices are counted by their position in the patient.")
            )
        lines.append(
            later("Regions are measured in millimetres, by the pixel size that each file states.")
            if self.millimetres
            else later("Regions are measured in pixels, since the files state no pixel size.")
        )
        return lines

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "MaskSchema":
        return replace(cls(**with_tuples(stored)), structures=tuple(Structure(**it) for it in stored["structures"]))


def value_name(value: int) -> str:
    return f"#{value - COLOUR:06x}" if value >= COLOUR else str(value)


def name_key(name: str) -> str:
    """Equal for `GTV_1`, `gtv 1` and `GTV1`."""
    return "".join(words(name)) or name
