from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingOptions:
    """How a network is trained. Whatever is left unset comes from the network's own recipe."""

    epochs: int | None = None
    """Passes over the training part."""
