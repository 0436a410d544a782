"""From a model's name to a learner for each block that it reads. Only networks load torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from foldwise.checks.survey import Survey
from foldwise.data.dataset import Kind
from foldwise.data.preprocessing import InputNeeds
from foldwise.embeddings.blocks import CHANNELS, LAYOUT, MAIN, PATCHES, TALLY, TUNED
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.models.attention import AttentionLearner
from foldwise.models.contract import NETWORK, Learner
from foldwise.models.layout import LayoutLearner
from foldwise.models.ridge import RidgeLearner
from foldwise.models.tally import TallyLearner
from foldwise.models.tuned import TunedLearner
from foldwise.options.training import TrainingOptions
from foldwise.targets.contract import Target

PROBE = "probe"
COSTLY = (TALLY, TUNED)  # each stops early where it adds little to all the heads before it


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

    def recipe(self, target: Target) -> dict[str, Any] | None:
        """All that decides a network's training."""
        return None if self.is_probe else self._networks().network_settings(self.model, self.training, target)

    def input_needs(self, kind: Kind) -> InputNeeds | None:
        """None for the probe, which reads the backbone's features."""
        if not self.is_probe:
            needs: InputNeeds = self._networks().input_needs(self.model, self.training, kind)
            return needs
        if given := [name for name, it in asdict(self.training).items() if it not in (None, ())]:
            raise FoldwiseError(
                f"--{given[0].replace('_', '-')} is for training a network, and the probe is not one. "
                "Name a network with --model, or leave the flag out."
            )
        return None

    def learners(self, surveyed: Survey, checkpoints: Path) -> dict[str, Learner]:
        if not self.is_probe:
            return {
                NETWORK: self._networks().NetworkLearner(self.model, self.training, self.seed, self.device, checkpoints)
            }
        special: dict[str, Learner] = {
            MAIN: RidgeLearner(self.seed, surveyed.embedding.versions),
            CHANNELS: RidgeLearner(self.seed, surveyed.backbone.preprocessing.separate_channels, of_channels=True),
            LAYOUT: LayoutLearner(self.seed),
            PATCHES: AttentionLearner(self.seed),
            TUNED: TunedLearner(self.seed, self.device, checkpoints),
        }
        learners = {it.name: special.get(it.name, RidgeLearner(self.seed)) for it in surveyed.backbone.encoders}
        can_tally = LAYOUT in learners and surveyed.dataset.target.is_amount
        return learners | {TALLY: TallyLearner(self.seed)} if can_tally else learners

    def _networks(self) -> Any:
        require_torch(f"--model {self.name}")
        from foldwise.networks import learner

        return learner


def costly_last(learners: Mapping[str, Learner]) -> list[tuple[str, Learner]]:
    return sorted(learners.items(), key=lambda it: [it[0] == name for name in reversed(COSTLY)])
