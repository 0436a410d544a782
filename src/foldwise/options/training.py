from dataclasses import dataclass

from foldwise.options.request import File, Listed


@dataclass(kw_only=True)
class TrainingOptions:
    """How a network is trained. Whatever is left unset comes from the network's own recipe."""

    preset: str | None = None
    """Start from a named recipe, such as "published"."""
    recipe: File = File()
    """A TOML file of these settings. Flags override it."""
    epochs: int | None = None
    """Passes over the training part."""
    batch_size: int | None = None
    """Samples in one step."""
    learning_rate: float | None = None
    """The step size, at the schedule's peak."""
    optimiser: str | None = None
    """sgd, adam or adamw."""
    momentum: float | None = None
    """SGD's momentum, or the decay of Adam's first moment."""
    weight_decay: float | None = None
    """The pull of weights towards zero."""
    schedule: str | None = None
    """constant, cosine or step."""
    loss: str | None = None
    """cross-entropy, binary, centre, triplet or lenet."""
    metric_weight: float | None = None
    """The weight of the centre or triplet term beside cross-entropy."""
    class_weights: bool | None = None
    """Weigh every class equally in the loss, however rare."""
    augment: Listed[str] = Listed()
    """Any of flip, mirror, turn, shift, distort, crop and light; or none."""
    validation_share: float | None = None
    """The share of each training part that is held out, in whole groups, for stopping and calibration."""
    stop_on: str | None = None
    """Keep the epoch with the best validation "loss" or "accuracy", or the "last"."""
    patience: int | None = None
    """Stop after this many epochs without a better one."""
    size: Listed[int] = Listed()
    """The network's input in pixels: one side for all, or each side, such as 96,128."""
    embedding_size: int | None = None
    """End the network in two dense layers, the first this wide."""
    train_prototypes: bool | None = None
    """Let lenet5 learn its output prototypes."""
    pretrained: bool | None = None
    """Start from published weights. By default, a timm model that has them does."""
    weights: File = File()
    """A .safetensors file of a timm model's pretrained weights, in place of the download."""


@dataclass(kw_only=True)
class OutlineOptions:
    """Masks beside another label."""

    learn_masks: bool = False
    """Learn to outline too, so that new patients need no mask. Masks on only some samples will do."""


@dataclass(kw_only=True)
class DescribeOptions:
    """The input and output. Whatever is left unset is the network's usual."""

    size: Listed[int] = Listed()
    """The input in pixels: one side for all, or each side, such as 96,128."""
    channels: int | None = None
    """1 for grey, 3 for colour."""
    classes: int | None = None
    """The number of classes."""
