"""What a paper needs of one finished job, and the file that keeps it."""

import json
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from foldwise.display.blocks import Table
from foldwise.display.plots import Plot
from foldwise.display.references import Cited, cite
from foldwise.errors import FoldwiseError
from foldwise.evaluation.associations import Association
from foldwise.evaluation.readers import ReaderScores
from foldwise.evaluation.scorecard import Rival, Scores
from foldwise.jobs.files import write_text
from foldwise.jobs.formats import FORMAT, read_versioned
from foldwise.stats.intervals import Estimate
from foldwise.targets import load_target
from foldwise.targets.contract import Target
from foldwise.words import Language, language, later, speaking, translated

FILE, EXAMPLES = "study.json", "examples"
OWN_INPUTS = later("Image features"), later("Region measurements")  # beside the clinical columns


@dataclass(frozen=True)
class Level:
    name: str  # empty where too few patients have it
    count: int
    patients: int


@dataclass(frozen=True)
class Trait:
    """A characteristic of some patients: an amount, or categories."""

    title: str
    missing: int = 0
    amount: list[float] | None = None  # the mean, the SD and the quartiles; empty where they would tell of too few
    levels: dict[str, Level] = field(default_factory=dict)  # by a key that is the same in every cohort
    overlap: bool = False  # a sample may have several


@dataclass(frozen=True)
class People:
    """A column of Table 1."""

    name: str
    samples: int
    groups: int | None  # where they are known
    label: Trait | None = None
    traits: dict[str, Trait] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    """One question of yes or no."""

    counts: dict[str, int]
    metrics: dict[str, Estimate]  # with the calibration's slope and intercept


@dataclass(frozen=True)
class Cohort:
    """Samples that were scored together."""

    name: str
    scores: Scores
    rivals: dict[str, Rival] = field(default_factory=dict)
    readers: dict[str, ReaderScores] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)  # the target's own
    results: list[str] = field(default_factory=list)
    is_mean: bool = False  # of its sources' scores


@dataclass(frozen=True)
class Stratum:
    """A site or a subgroup."""

    column: str
    name: str
    samples: int
    metrics: dict[str, Estimate]
    minus_others: dict[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """A box of the flow diagram."""

    lines: list[str]
    leaving: list[str] = field(default_factory=list)  # on the way to the next


@dataclass(frozen=True)
class Example:
    files: list[str]  # in the job's folder of examples
    caption: str


@dataclass(frozen=True)
class Study:
    """In one language. It holds nothing that the paper may not show, but for the counts of unnamed rare levels."""

    verb: str  # run, adapt or evaluate
    model: str  # its key
    stored_target: dict[str, Any]
    noun: str  # for a sample, in English
    group_noun: str
    validation: str  # how the score was measured; empty for outside data
    people: People
    whole: Cohort
    flow: list[Step]
    parts: list[People] = field(default_factory=list)  # the held-out sources, or the parts of one split
    by_label: list[People] = field(default_factory=list)
    sources: list[Cohort] = field(default_factory=list)  # each held out in turn
    sites: list[Stratum] = field(default_factory=list)
    subgroups: list[Stratum] = field(default_factory=list)
    excluded: int = 0
    rival_names: dict[str, str] = field(default_factory=dict)  # and under "", the model's own
    associations: dict[str, list[Association]] = field(default_factory=dict)
    contributions: list[tuple[str, float]] = field(default_factory=list)
    methods: dict[str, list[str]] = field(default_factory=dict)  # by the English heading
    changes: Table | None = None  # against development, or from before adapting
    change: str = ""  # the gist of that table
    results: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)  # for the supplement
    limitations: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # for whoever is handed the model
    topics: list[str] = field(default_factory=list)  # of the checklists, where only some studies deal with them
    examples: list[Example] = field(default_factory=list)
    reproduction: list[tuple[str, str]] = field(default_factory=list)  # a sentence, and the code that follows it

    @cached_property
    def target(self) -> Target:
        return load_target(self.stored_target)

    @property
    def is_external(self) -> bool:
        return self.verb == "evaluate"

    @property
    def is_split(self) -> bool:
        """Whether only a part of the development data was tested."""
        return bool(self.parts) and not self.whole.is_mean


def write_studies(studies: Mapping[Language, Study], folder: Path) -> None:
    content: dict[str, Any] = {"format": FORMAT}
    for name, it in studies.items():
        with speaking(name):
            content[name] = _plain(it)
    write_text(folder / FILE, json.dumps(content, ensure_ascii=False, separators=(",", ":")) + "\n")


def read_study(folder: Path) -> Study:
    try:
        return typing.cast(Study, restored(Study, read_versioned(folder / FILE)[language()]))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        remedy = "Delete it, and repeat that job's command to write it again."
        raise FoldwiseError(f"{folder / FILE}: this file is damaged. {remedy}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, Cited):
        return {"text": value, "works": value.works}
    if is_dataclass(value):
        return {it.name: _plain(getattr(value, it.name)) for it in fields(value)}
    if isinstance(value, dict):
        return {name: _plain(it) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return value if value and isinstance(value[0], float) else list(map(_plain, value))
    return translated(value)


def restored(kind: Any, stored: Any) -> Any:
    """From JSON to the dataclasses that `kind` names."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if stored is None:
        return None
    if origin in (types.UnionType, typing.Union):
        return restored(inner[0], stored)
    if kind is str and isinstance(stored, dict):
        return cite(stored["text"], *stored["works"])
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: restored(it, stored[name]) for name, it in _hints(kind).items() if name in stored})
    if origin is dict:
        return {name: restored(inner[1], it) for name, it in stored.items()}
    if origin is tuple:
        return tuple(stored)
    return [restored(inner[0], it) for it in stored] if isinstance(stored, list) and inner else stored


_hints = cache(typing.get_type_hints)
