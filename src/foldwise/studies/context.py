"""What a study's script is given."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from foldwise.jobs.job import SUMMARY, job_ledger
from foldwise.jobs.ledger import Inputs
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result
from foldwise.jobs.tensors import Stages
from foldwise.options.common import JobOptions
from foldwise.options.verbs import StudyOptions
from foldwise.studies.datasets import Collection

Setting = TypeVar("Setting")


@dataclass
class StudyContext:
    """Settings come through here, so that none is reduced without the report saying so."""

    sets: dict[str, Collection]
    options: StudyOptions
    job: JobOptions
    folder: Path
    reductions: list[str] = field(default_factory=list)
    stages: Stages = field(default_factory=Stages)  # for work that is no verb's

    @property
    def seed(self) -> int:
        return self.job.seed

    def scaled(self, full: Setting, laptop: Setting) -> Setting:
        return full if self.options.scale == "full" else laptop

    def epochs(self, subject: str, full: int, laptop: int | None = None) -> int:
        epochs = self.options.epochs or self.scaled(full, laptop or full)
        self._note(subject, f"{epochs} epoch{'s' * (epochs != 1)}", f"{full}", epochs != full)
        return epochs

    def network(self, subject: str, full: str, laptop: str) -> str:
        self._note(subject, self.scaled(full, laptop), full, self.scaled(full, laptop) != full)
        return self.scaled(full, laptop)

    def samples(self, name: str, full: int, laptop: int | None = None, *, equal_classes: bool = False) -> Collection:
        count = min(self.options.samples or self.scaled(full, laptop or full), full)
        some = self.sets[name].sample(count, self.seed, equal_classes=equal_classes)
        self._note(some.title, f"{len(some):,} samples", f"{full:,}", len(some) < full)
        return some

    def call(self, verb: Callable[..., Result], name: str, samples: Collection, **keywords: Any) -> Result:
        """A verb of the public API. Its folder is kept as runs/`name`, and it resumes as any job does."""
        say(f"\n{name}")
        out = self.folder / name
        ledger = job_ledger(out, Inputs())
        # Until the study ends these are work files, so a change is damage and not a user's edit.
        if ledger.changed() or ((out / SUMMARY).exists() and not ledger.record.files):
            shutil.rmtree(out)
        shared = {"seed": self.seed, "device": self.options.device, "pictures": self.job.pictures}
        return verb(**samples.arguments, out=out, **shared, **keywords)

    def _note(self, subject: str, used: str, published: str, differs: bool) -> None:
        if differs and (line := f"{subject}: {used} in place of {published}.") not in self.reductions:
            self.reductions.append(line)
