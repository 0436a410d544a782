from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.options.values import Listed


@dataclass(kw_only=True)
class CompareOptions:
    """What is compared."""

    models: tuple[str, ...] | Any = ()
    """Models to score on identical folds, such as probe,cancer-cnn."""
    runs: Listed[Path] = Listed()
    """Finished run folders to compare, paired on the cases that all of them tested."""
    sizes: Listed[int] = Listed()
    """Numbers of training samples for a learning curve, such as 100,200,400."""
    model: str | Any = None
    """The one model for --sizes or --splitters. The default is probe."""
