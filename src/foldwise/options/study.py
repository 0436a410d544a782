from dataclasses import dataclass
from typing import Literal

from foldwise.options.values import File, Listed


@dataclass(kw_only=True)
class StudyOptions:
    """The study's data and size. Its report states every reduction from the published protocol."""

    data: File = File()
    """One data set, or a folder of them. Without it, MNIST, Fashion-MNIST and CIFAR-10 are downloaded."""
    sets: Listed[str] = Listed()
    """Which of the study's data sets to use: mnist, fashion-mnist, cifar10, ham10000, malaria or lidc."""
    scale: Literal["laptop", "full"] = "laptop"
    """full is the published protocol. laptop cuts it to minutes."""
    samples: int | None = None
    """Use at most this many samples of each data set."""
    epochs: int | None = None
    """Train every network for this many epochs."""
    draws: int | None = None
    """The number of draws from each data set in dml-gmm-draws: 300 unless given."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""
