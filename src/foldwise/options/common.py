"""Settings that the command line and the Python API share. A field's docstring is its flag's help."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from foldwise.errors import FoldwiseError
from foldwise.options.request import Listed
from foldwise.words import Language

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
Effort = Literal["fast", "normal", "high"]


@dataclass(frozen=True)
class EffortPreset:
    """All that an effort decides."""

    sides: tuple[int, int]  # of the smallest and the largest input, for square pictures
    least_detail: float = 2  # a closer look needs pictures with this many times the input's side
    two_scales: bool = False
    trains_networks: bool = False  # fine-tuning, which needs torch


EFFORTS: dict[Effort, EffortPreset] = {
    "fast": EffortPreset((84, 112), least_detail=math.inf),
    "normal": EffortPreset((140, 196)),
    "high": EffortPreset((140, 196), least_detail=1, two_scales=True, trains_networks=True),
}


@dataclass(kw_only=True)
class FeatureOptions:
    """How samples become features."""

    backbone: str | Path | None = None
    """The frozen network: a timm name, a folder that holds one, or "pixels". The default is DINOv2-S."""
    effort: Effort = "normal"
    """How much time to spend on accuracy."""
    precision: Literal["auto", "int8", "float32"] = "auto"
    """The backbone's arithmetic. auto is int8 for DINOv2 on a processor, and otherwise float32."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""

    @property
    def effort_preset(self) -> EffortPreset:
        return EFFORTS[self.effort]


@dataclass(kw_only=True)
class ModelOptions:
    """The model."""

    model: str | Any = "probe"
    """probe (ridge regression on frozen features), or a network to train end to end."""
    bundle: bool = False
    """Copy the backbone's weights into the model folder, for a machine with no network."""


@dataclass(kw_only=True)
class DecisionOptions:
    """How probabilities become decisions."""

    sensitivity: float | None = None
    """For two classes, or findings: set the threshold so that this share of positives, such as 0.95, is found."""
    prevalence: float | None = None
    """Restate probabilities and predictive values for a clinic where this share is positive."""
    positive: str | None = None
    """The class that counts as positive."""

    def check_shares(self) -> None:
        for flag, share in (("sensitivity", self.sensitivity), ("prevalence", self.prevalence)):
            if share is not None and not 0 < share < 1:
                raise FoldwiseError(f"--{flag} {share:g} is not between 0 and 1. Give a share: 0.95 for 95 %.")


@dataclass(kw_only=True)
class ScoreOptions:
    """Further scores."""

    subgroups: Listed[str] = Listed()
    """Table columns whose values are each scored on their own. age:40,65 cuts a number into your own bands."""
    readers: Listed[str] = Listed()
    """Table columns of people's answers or ratings, such as BI-RADS, to compare with the model."""
    interval_width: float | None = None
    """Also say how many patients it would take for a 95 % interval this wide, such as 0.08."""


@dataclass(kw_only=True)
class JobOptions:
    """The job and its output."""

    seed: int = 0
    """The same seed gives the same result."""
    pictures: bool = True
    """Show pictures and ids in the report."""
    language: Language = "en"
    """The language of the report, the figures and the paper: English, or Simplified Chinese."""
    overwrite: bool = False
    """Replace a different finished result in the output folder. Your own and edited files are never replaced."""
    ray: str | None = None
    """Spread the work over the Ray cluster whose head is at HOST:PORT."""


@dataclass(kw_only=True)
class StoredModelOptions:
    """How a stored model is used."""

    backbone: str | Path | None = None
    """The folder that holds the backbone's weights, on a machine with no network."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    prevalence: float | None = None
    """Restate probabilities and predictive values for a clinic where this share is positive."""
    positive: str | None = None
    """The class that counts as positive."""


@dataclass(kw_only=True)
class OutsideOptions:
    """The outside data."""

    other_patients: bool = False
    """Its groups are other patients than those of training, even where their names are the same."""


@dataclass(kw_only=True)
class PredictOptions:
    """What is written."""

    explain: bool = False
    """Also write a heat map of each prediction."""
    report: bool = False
    """Also write a page for a clinician, with each case's pictures, heat map, answer and warnings."""
    language: Language = "en"
    """The language of the page: English, or Simplified Chinese."""
    overwrite: bool = False
    """Not needed: an earlier, unedited table of predictions is always replaced, and no other file ever is."""


@dataclass(kw_only=True)
class ExportOptions:
    """What is written."""

    overwrite: bool = False
    """Replace a different model that foldwise exported to the --out file."""
