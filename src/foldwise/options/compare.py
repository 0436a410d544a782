from dataclasses import dataclass


@dataclass(frozen=True)
class CompareOptions:
    """What is compared."""

    models: tuple[str, ...] = ()
    """Models to score on identical folds, such as probe,cancer-cnn."""
    sizes: tuple[int, ...] = ()
    """Numbers of training samples for a learning curve, such as 100,200,400."""
    model: str | None = None
    """The one model for --sizes or --splitters. The default is probe."""
