"""Networks trained end to end: the learner, and the head that it fits."""

import copy
import hashlib
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from foldwise.arrays import Array, Floats, Ints
from foldwise.data.preprocessing import InputNeeds
from foldwise.data.scan import Kind
from foldwise.errors import FoldwiseError
from foldwise.graphs import Graph
from foldwise.jobs.progress import say
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.models.heads.network import GRAPH, occlusion
from foldwise.networks import own
from foldwise.networks.catalogue import architecture, build_network
from foldwise.networks.contract import Blueprint
from foldwise.networks.training.classifier import Classifier
from foldwise.networks.training.devices import pick_device
from foldwise.networks.training.loop import Examples, seeded, snapshot, train
from foldwise.networks.training.losses import LINK_LOSSES
from foldwise.networks.training.presets import resolve
from foldwise.options.training import TrainingOptions
from foldwise.stats.inner_folds import inner_split
from foldwise.targets.contract import Target
from foldwise.words import tr

VALIDATION_SHARE = 0.125
ENOUGH_TO_VALIDATE = 2000
ENOUGH_TO_PICK_AN_EPOCH = 40


@dataclass(frozen=True)
class NetworkHead:
    module: Classifier  # from float pixels 0..255, laid out as the inputs, to scores
    blueprint: Blueprint
    own_module: bool = False

    def __getstate__(self) -> dict[str, Any]:
        # A cluster's worker hands its head back to a machine that may have no GPU.
        return vars(self) | {"module": copy.deepcopy(self.module).place(torch.device("cpu"))}

    def scores(self, block: Array) -> Floats:
        return self.module.scores(block)

    def drops(self, look: Look, block: str) -> Floats:
        return occlusion(self.module.for_one_view().scores, look.pixels(), self.blueprint.link)

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return graph.include(self._graph(), block)

    def describe(self, inputs: str) -> str:
        return tr("a neural network trained on {inputs}", inputs=inputs)

    def _graph(self) -> Any:
        """From "pixels", float (samples, views, *size, channels), to "scores"."""
        from foldwise.networks.training.onnx_export import export_module  # loads onnx, which training need not

        on_cpu = copy.deepcopy(self.module).place(torch.device("cpu"), fastest=False).eval()
        return export_module(on_cpu, self.module.sample_shape, "scores")

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        settings = {
            "kind": "network",
            "network": self.blueprint.name,
            "own_module": self.own_module,
            "sample_shape": list(self.module.sample_shape),
            "classes": list(self.blueprint.classes),
            "link": self.blueprint.link,
            "embedding_size": self.blueprint.embedding_size,
        }
        tensors = {name: it.numpy() for name, it in snapshot(self.module).items()}
        if self.own_module:
            # Only the user's code can rebuild their module, but a graph of it runs anywhere, and is no pickle.
            try:
                tensors[GRAPH] = np.frombuffer(self._graph().SerializeToString(), dtype=np.uint8)
            except FoldwiseError as error:
                say(f"{error} Its scores hold and its weights are saved, but `foldwise predict` cannot open them.")
        return settings, tensors


def load_network(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> NetworkHead:
    """Rebuild what `state` stored, with no download."""
    name, shape, link, place = (
        settings["network"],
        tuple(settings["sample_shape"]),
        settings["link"],
        pick_device(device),
    )
    if settings["own_module"]:
        raise FoldwiseError(
            f"This model holds the weights of your own {name}, which torch could not write as an ONNX graph. "
            "Load the tensors of model.safetensors into the module yourself, or train one that torch.onnx exports."
        )
    blueprint = Blueprint(
        name, shape[1:-1], shape[-1], tuple(settings["classes"]), settings["embedding_size"], link=link
    )
    with seeded(place, 0):
        classifier = Classifier(build_network(blueprint), shape, link)
    try:
        classifier.load_state_dict({key: torch.tensor(it) for key, it in tensors.items()})
    except RuntimeError as error:
        raise FoldwiseError(
            f"The stored weights do not fit {name} as it is built here. Use the versions named in the run's plan.json."
        ) from error
    return NetworkHead(classifier.place(place).eval(), blueprint)


def input_needs(model: str | nn.Module, options: TrainingOptions, kind: Kind) -> InputNeeds:
    """What the network asks of its input. A wrong name or recipe is refused here, before any slow work."""
    settings = resolve(model if isinstance(model, str) else None, options)
    needs = architecture(model, settings.pretrained).needs if isinstance(model, str) else own.needs(model)
    if needs.spatial_dims == 3 and kind != "volume":
        raise FoldwiseError(f"{_name(model)} takes volumes, and these are pictures. Choose a 2-D network: resnet18.")
    size = settings.options.size
    if not size:
        return needs
    if len(size) not in (1, needs.spatial_dims) or min(size) < 1:
        raise FoldwiseError(f"--size: {_name(model)} takes one side or {needs.spatial_dims}, each 1 or more.")
    size = size * needs.spatial_dims if len(size) == 1 else size
    if isinstance(model, str):
        build_network(Blueprint(model, size, 3, ("a", "b")))  # refuses a size that its layers cannot take
    return replace(needs, size=size)


def network_settings(model: str | nn.Module, options: TrainingOptions, target: Target) -> dict[str, Any]:
    """All that decides the training, as JSON. It changes when a recipe file or a file of weights is edited."""
    resolved = resolve(model if isinstance(model, str) else None, options)
    given, loss = resolved.options, {}
    if target.link in LINK_LOSSES:
        if options.loss or options.stop_on == "accuracy" or options.class_weights:
            raise FoldwiseError(
                f"--loss, --class-weights and --stop-on accuracy are for classes, and these are {target.kind}. "
                "Leave them out."
            )
        loss = {"loss": LINK_LOSSES[target.link][0], "class_weights": False}
    return {
        "network": _name(model),
        "preset": given.preset,
        **asdict(resolved.recipe) | loss,
        "augment": list(resolved.recipe.augment),
        "min_steps": resolved.min_steps,
        "min_samples_to_pick_an_epoch": _enough_to_pick_an_epoch(given),
        "validation_share": VALIDATION_SHARE if given.validation_share is None else given.validation_share,
        "max_validation_samples": ENOUGH_TO_VALIDATE if given.validation_share is None else None,
        "size": list(given.size),
        "embedding_size": given.embedding_size,
        "train_prototypes": bool(given.train_prototypes),
        "pretrained": resolved.pretrained,
        "starting_weights_sha256": _digest(model, given.weights),
    }


class NetworkLearner:
    """`checkpoints` belongs to this data and these settings."""

    def __init__(
        self, model: str | nn.Module, options: TrainingOptions, seed: int, device: str, checkpoints: Path | None
    ) -> None:
        self.model, self.seed, self.checkpoints = model, seed, checkpoints
        self.device = device  # settled in `fit`, which may run on another machine
        self.can_use_gpu = device != "cpu"
        self.resolved = resolve(model if isinstance(model, str) else None, options)

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        resolved, module = self.resolved, None if isinstance(self.model, str) else self.model
        options = resolved.options
        blueprint = Blueprint(
            _name(self.model),
            tuple(block.shape[2:-1]),
            block.shape[-1],
            part.target.outputs,
            options.embedding_size,
            bool(options.train_prototypes),
            resolved.pretrained,
            options.weights,
            part.target.link,
        )
        training, held_out = self._divide(part, options.validation_share)
        recipe = resolved.recipe_for(len(training), math.prod(block.shape[1:-1]))
        if len(held_out) < _enough_to_pick_an_epoch(options):
            recipe = replace(recipe, stop_on="last", patience=None)
        title = f"Training {blueprint.name} ({'fold ' if part.name.isdigit() else ''}{part.name})"
        trained = train(
            lambda: build_network(blueprint, module),
            block,
            Examples.of(part.target, part.rows, part.truth, training),
            recipe,
            validation=Examples.of(part.target, part.rows, part.truth, held_out) if len(held_out) else None,
            seed=self.seed,
            device=pick_device(self.device),
            checkpoint=self.checkpoints / part.name / "state.safetensors" if self.checkpoints else None,
            title=title,
        )
        scores = trained.classifier.scores(block, part.rows[held_out])
        if len(held_out) and part.target.varies(part.truth[held_out]) and np.ptp(scores, axis=0).max() < 1e-3:
            say(
                f"{title}: the network gives every sample the same score. Try a lower --learning-rate or more --epochs."
            )
        chosen = {
            "kept_epoch": trained.kept_epoch,
            "epochs_run": trained.epochs_run,
            "batch_size": recipe.batch_size,
            "stop_on": recipe.stop_on,
            "training_samples": len(training),
            "validation_samples": len(held_out),
        }
        head = NetworkHead(trained.classifier, blueprint, own_module=module is not None)
        return Fit(head, held_out, scores, chosen, trained.curves)

    def _divide(self, part: TrainingPart, share: float | None) -> tuple[Ints, Ints]:
        everything = np.arange(len(part.rows))
        if part.validation is not None:
            # A user's own split may put one patient on both sides, and then those samples cannot validate.
            training = np.setdiff1d(everything, part.validation)
            unseen = part.validation[~np.isin(part.units[part.validation], part.units[training])]
            if len(unseen):
                return training, unseen
        if share is None:
            share = min(VALIDATION_SHARE, ENOUGH_TO_VALIDATE / len(everything))
        return inner_split(part.strata, part.units, share, self.seed) if share else (everything, everything[:0])


def _enough_to_pick_an_epoch(given: TrainingOptions) -> int:
    # Among very few samples the best epoch is the luckiest, and often one that has learnt nothing yet.
    return 1 if given.stop_on or given.patience else ENOUGH_TO_PICK_AN_EPOCH


def _digest(model: str | nn.Module, weights: Path | None) -> str | None:
    """Of starting weights that a name does not identify."""
    if not isinstance(model, str):
        return own.digest(model)
    if weights is None:
        return None
    with Path(weights).open("rb") as stored:
        return hashlib.file_digest(stored, "sha256").hexdigest()


def _name(model: str | nn.Module) -> str:
    return model if isinstance(model, str) else type(model).__name__
