"""Settings that the command line and the Python API share. A field's docstring is its flag's help."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
Effort = Literal["fast", "normal", "high"]


@dataclass(frozen=True)
class FeatureOptions:
    """How samples become features."""

    backbone: str | None = None
    """The frozen network: a timm name, a folder that holds one, or "pixels". The default is DINOv2-S."""
    effort: Effort = "normal"
    """How much time to spend on accuracy."""
    precision: Literal["auto", "int8", "float32"] = "auto"
    """The backbone's arithmetic. auto is int8 for DINOv2 on a processor, and otherwise float32."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""


@dataclass(frozen=True)
class ModelOptions:
    """The classifier."""

    model: str = "probe"
    """probe (kernel ridge on frozen features), or a network to train end to end."""
    bundle: bool = False
    """Copy the backbone's weights into the model folder, for a machine with no network."""


@dataclass(frozen=True)
class DecisionOptions:
    """How probabilities become decisions, for two classes."""

    sensitivity: float | None = None
    """Set the threshold so that this share of positives, such as 0.95, is found."""
    prevalence: float | None = None
    """Restate probabilities and predictive values for a clinic where this share is positive."""
    positive: str | None = None
    """The class that counts as positive."""


@dataclass(frozen=True)
class ScoreOptions:
    """Further scores."""

    subgroups: tuple[str, ...] = ()
    """Table columns whose values are each scored on their own."""


@dataclass(frozen=True)
class JobOptions:
    """The job and its output."""

    seed: int = 0
    """The same seed gives the same result."""
    pictures: bool = True
    """Show pictures and ids in the report."""
    overwrite: bool = False
    """Replace a different finished result in the output folder."""
    ray: str | None = None
    """Spread the work over the Ray cluster whose head is at HOST:PORT."""


@dataclass(frozen=True)
class StoredModelOptions:
    """How a stored model is used."""

    backbone: str | None = None
    """The folder that holds the backbone's weights, on a machine with no network."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
    prevalence: float | None = None
    """Restate probabilities and predictive values for a clinic where this share is positive."""
    positive: str | None = None
    """The class that counts as positive."""


@dataclass(frozen=True)
class OutsideOptions:
    """The outside data."""

    other_patients: bool = False
    """Its groups are other patients than those of training, even where their names are the same."""


@dataclass(frozen=True)
class PredictOptions:
    """What is written."""

    explain: bool = False
    """Also write a heat map of each prediction."""
    overwrite: bool = False
    """Replace an --out file that is not a table of predictions."""


@dataclass(frozen=True)
class ExportOptions:
    """What is written."""

    overwrite: bool = False
    """Replace the --out file."""
