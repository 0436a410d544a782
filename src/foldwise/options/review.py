from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.options.values import File, Tables


@dataclass(kw_only=True)
class CorrectionOptions:
    """A review's decisions."""

    corrections: File = File()
    """The file that `foldwise review` wrote. The report gives the score on the first labels beside the new one."""


@dataclass(kw_only=True)
class ReviewOptions:
    """The app."""

    port: int = 0
    """The port on this machine. With 0, any free one is taken."""
    browser: bool = True
    """Open the app in your browser."""
    data: Path | str | Any = None
    """Where the images are now, if they have moved or an earlier foldwise made the run."""
    labels: Tables = Tables()
    """Where the table of labels is now, if it is not found."""
    corrections: File = File()
    """The file that keeps the decisions. The default is corrections.csv in the run's folder."""
    encoding: str | None = None
    """That file's text encoding, if a spreadsheet has saved it in another than UTF-8."""
    backbone: str | Path | None = None
    """The folder that holds the backbone's weights, on a machine with no network."""
