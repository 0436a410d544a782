"""From a model's name to a learner for each block that it reads. Only networks load torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from foldwise.arrays import Array
from foldwise.cases.pooling import Pool
from foldwise.cases.reader import CaseReader
from foldwise.data.preprocessing import InputNeeds
from foldwise.data.scan import Kind
from foldwise.embeddings.blocks import CHANNELS, COUNTING, LAYOUT, MAIN, TUNED, TWO_SCALES
from foldwise.embeddings.contract import Backbone
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.models.contract import NETWORK, Fit, Learner, TrainingPart
from foldwise.models.heads.counting import CountingLearner
from foldwise.models.heads.fallback import FallbackLearner
from foldwise.models.heads.fine_tuned import TunedLearner
from foldwise.models.heads.multiple_instance import InstanceLearner
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.spatial import SpatialLearner
from foldwise.models.heads.table import TableLearner
from foldwise.options.training import TrainingOptions
from foldwise.targets.contract import Target

PROBE = "probe"
COSTLY = (TWO_SCALES, COUNTING, TUNED)  # each is left out where it adds little to all the heads before it


@dataclass(frozen=True)
class IfItAdds:
    """For a block that takes a pass of its own whenever the model predicts."""

    learner: Learner
    can_use_gpu: bool = False

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        fit = self.learner.fit(block, part)
        return replace(fit, is_costly=True) if fit and part.gains_from(fit.held_out, fit.held_out_scores) else None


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

    def learners(self, backbone: Backbone, target: Target, checkpoints: Path) -> dict[str, Learner]:
        if not self.is_probe:
            return {
                NETWORK: self._networks().NetworkLearner(self.model, self.training, self.seed, self.device, checkpoints)
            }
        special: dict[str, Learner] = {
            CHANNELS: RidgeLearner(self.seed, backbone.preprocessing.separate_channels),
            LAYOUT: SpatialLearner(self.seed),
            TWO_SCALES: IfItAdds(RidgeLearner(self.seed)),
            TUNED: TunedLearner(self.seed, self.device, backbone.config.layout_grid),
        }
        learners = {it.name: special.get(it.name, RidgeLearner(self.seed)) for it in backbone.encoders}
        can_count = LAYOUT in learners and target.is_amount
        return learners | {COUNTING: CountingLearner(self.seed)} if can_count else learners

    def _networks(self) -> Any:
        require_torch(f"--model {self.name}")
        from foldwise.models.neural import end_to_end

        return end_to_end


def costly_last(learners: Mapping[str, Learner]) -> list[tuple[str, Learner]]:
    return sorted(learners.items(), key=lambda it: [it[0] == name for name in reversed(COSTLY)])


def case_learners(
    reader: CaseReader, of_images: Mapping[str, Learner], of_crops: Mapping[str, Learner], seed: int
) -> dict[str, Learner]:
    """`of_images` and `of_crops` are the learners that a single image or crop would get."""

    def learner(pool: Pool) -> Learner:
        if pool.how == "each":
            return InstanceLearner(seed)
        own = (of_images if pool.look == "image" else of_crops)[pool.block]
        own, shape = (
            (own, pool.shape) if pool.how == "mean" else (plain, (pool.width * (1 + len(reader.layout.views)),))
        )
        return FallbackLearner(own, RidgeLearner(seed, quick=True), shape) if pool.stand_in else own

    plain = RidgeLearner(seed)
    learners = {} if reader.layout.has_cases else dict(of_images)
    known = (it for it in reader.pools if it.block in (of_images if it.look == "image" else of_crops))
    learners |= {it.name: learner(it) for it in known if it.name != MAIN or len(reader.layout.views) < 2}
    return learners | dict.fromkeys(reader.tables, TableLearner(seed))
