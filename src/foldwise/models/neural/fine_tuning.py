"""Fine-tuning a ResNet-18 beside the frozen heads, for as long as it adds to them."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from foldwise.arrays import Array, Floats
from foldwise.jobs.cache import key_of
from foldwise.jobs.progress import say
from foldwise.models.contract import Fit, TrainingPart
from foldwise.models.heads.fine_tuned import TunedHead, TunedLearner
from foldwise.models.heads.network import GRAPH
from foldwise.networks.catalogue import build_network
from foldwise.networks.contract import Blueprint
from foldwise.networks.training.classifier import Classifier
from foldwise.networks.training.devices import pick_device
from foldwise.networks.training.loop import Examples, train
from foldwise.networks.training.onnx_export import export_module
from foldwise.networks.training.recipe import Recipe
from foldwise.stats.inner_folds import inner_split

NETWORK = "resnet18.tv_in1k"
BATCH, RATE = 16, 5e-4
PICTURES_SEEN = 12_000  # in one fit: about a quarter of an hour on one core
FEWEST_EPOCHS, MOST_EPOCHS = 2, 15
HELD_OUT_SHARE, FEWEST_HELD_OUT, MOST_HELD_OUT = 0.125, 40, 1500
TRIAL = 0.4  # of the epochs


def fine_tune(pixels: Array, part: TrainingPart, learner: TunedLearner) -> Fit | None:
    """None when too few units can be held out, or when the network adds too little to `part.rival` after its trial.

    It learns from mirror images too. If the side is the label it therefore fails, and the frozen heads answer.
    """
    assert part.rival is not None
    rival, target = part.rival(), part.target
    share = min(HELD_OUT_SHARE * len(part.rows), MOST_HELD_OUT) / max(len(rival.held_out), 1)
    if share > 0.9 or share * len(rival.held_out) < FEWEST_HELD_OUT:
        return None
    among = inner_split(part.strata[rival.held_out], part.units[rival.held_out], share, learner.seed)[1]
    held_out = rival.held_out[among]
    training = np.setdiff1d(np.arange(len(part.rows)), held_out)
    if len(held_out) < FEWEST_HELD_OUT / 2 or not target.varies(part.truth[held_out]):
        return None
    # A finding's logit moves its probability by this much, which is the scale of the other heads.
    scale = np.nan_to_num(target.design(part.truth)[0]).var(axis=0) if target.link == "sigmoid" else 1.0
    epochs = int(np.clip(round(PICTURES_SEEN / len(training)), FEWEST_EPOCHS, MOST_EPOCHS))

    def scores_of(classifier: Classifier) -> Floats:
        own = pixels[part.rows[held_out]]
        return np.asarray((classifier.scores(own) + classifier.scores(own[..., ::-1, :])) / 2 * scale)

    def goes_on(classifier: Classifier, epoch: int) -> bool:
        return epoch != round(TRIAL * epochs) or part.gains_from(held_out, scores_of(classifier))

    blueprint = Blueprint(
        NETWORK, pixels.shape[2:4], pixels.shape[-1], target.outputs, pretrained=True, link=target.link
    )
    examples, title = (
        Examples.of(part.target, part.rows, part.truth, training),
        f"Fine-tuning ({'fold ' * part.name.isdigit()}{part.name})",
    )
    own_file = f"{key_of(examples.rows.tolist(), examples.labels.tolist())}.safetensors"
    trained = train(
        partial(build_network, blueprint),
        pixels,
        examples,
        Recipe(epochs, BATCH, RATE, weight_decay=0.05, augment=("flip", "shift", "light"), stop_on="last"),
        seed=learner.seed,
        device=pick_device(learner.device),
        checkpoint=learner.checkpoints / "tuned" / own_file if learner.checkpoints else None,
        title=title,
        goes_on=goes_on,
    )
    if trained.epochs_run < epochs:
        say(f"{title}: the network adds little to the frozen features, so it stops here and is left out.")
        return None
    scores = scores_of(trained.classifier)
    whole = _Finished(trained.classifier.place(torch.device("cpu"), fastest=False), scale, scores.mean(axis=0))
    graph = np.frombuffer(export_module(whole.eval(), pixels.shape[1:], "scores").SerializeToString(), dtype=np.uint8)
    head = TunedHead({"kind": "tuned", "classes": list(target.outputs)}, {GRAPH: graph})
    chosen = {"network": NETWORK, "epochs": epochs, "validation_samples": len(held_out)}
    return Fit(head, held_out, scores - scores.mean(axis=0), chosen)


class _Finished(nn.Module):
    """The mean over a picture and its mirror image, scaled and centred as the other heads' scores are."""

    def __init__(self, classifier: Classifier, scale: Floats | float, centre: Floats) -> None:
        super().__init__()
        self.classifier = classifier
        self.scale, self.centre = (nn.Buffer(torch.tensor(it, dtype=torch.float32)) for it in (scale, centre))

    def forward(self, pixels: Tensor) -> Tensor:
        both: Tensor = self.classifier(pixels) + self.classifier(pixels.flip(-2))
        return both / 2 * self.scale - self.centre
