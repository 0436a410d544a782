"""From a model's name to its learner. Only networks load torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from foldwise.arrays import Array
from foldwise.data.dataset import Kind
from foldwise.data.preprocessing import InputNeeds
from foldwise.embeddings.blocks import block_names
from foldwise.embeddings.embedding import Embedding
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.models.contract import Learner
from foldwise.models.probe import PROBE, ProbeLearner
from foldwise.models.stack import StackLearner
from foldwise.options.training import TrainingOptions


def probe_learner(embedding: Embedding, seed: int) -> Learner:
    if embedding.records is not None and len(block_names(embedding.records)) > 1:
        return StackLearner(embedding.records, seed, embedding.versions)
    return ProbeLearner(embedding.features, seed, embedding.versions)


@dataclass(frozen=True)
class ModelChoice:
    model: Any  # a name, or the user's own torch module
    training: TrainingOptions
    device: str = "auto"
    seed: int = 0

    @property
    def is_probe(self) -> bool:
        return isinstance(self.model, str) and self.model == PROBE

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    @property
    def identity(self) -> str:
        """Equal only for models that train alike."""
        if self.is_probe:
            return PROBE
        from foldwise.networks.learner import network_settings

        return key_of(network_settings(self.model, self.training))

    def input_needs(self, kind: Kind) -> InputNeeds | None:
        """None for the probe, which reads the backbone's features."""
        if self.is_probe:
            if given := [name for name, it in asdict(self.training).items() if it not in (None, ())]:
                raise FoldwiseError(
                    f"--{given[0].replace('_', '-')} is for training a network, and the probe is not one. "
                    "Name a network with --model, or leave the flag out."
                )
            return None
        from foldwise.networks.learner import input_needs

        return input_needs(self.model, self.training, kind)

    def learner(
        self, embedding: Embedding, pixels: Array | None, classes: tuple[str, ...], checkpoints: Path
    ) -> Learner:
        if pixels is None:
            return probe_learner(embedding, self.seed)
        from foldwise.networks.learner import NetworkLearner

        return NetworkLearner(
            self.model, pixels, classes, self.training, seed=self.seed, device=self.device, checkpoints=checkpoints
        )
