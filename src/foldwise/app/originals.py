"""The images behind a run's ids. A sample is asked for by its row in the run, and never by a path."""

import threading
from contextlib import suppress
from dataclasses import fields

from foldwise.app.once import once
from foldwise.app.origin import Origin
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset, Member
from foldwise.data.finding import find_in_path
from foldwise.data.names import quoted
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.report.trail import digest_of
from foldwise.words import tr

PROBES = 8
PAUSE = 0.001  # seconds between two files of the sweep, in which the reviewer's requests go first


class Originals:
    def __init__(self, ids: list[str], origin: Origin, digests: dict[str, str]) -> None:
        self.ids, self._origin, self._digests = ids, origin, digests
        self.changed: set[int] = set()  # or missing
        self.swept = False
        self.dataset = once(self._read)
        self._rows = once(lambda: {name: row for row, name in enumerate(self.dataset().ids)})

    def members(self, row: int) -> tuple[Member, ...]:
        name = self.ids[row]
        if alone := self._opened_alone(name):
            self.changed.discard(row)
            return alone
        if name not in self._rows():
            self.changed.add(row)
            raise FoldwiseError(tr("This sample's file is missing from the data, or can no longer be read."))
        members = self.dataset().members(self._rows()[name])
        if name in self._digests and digest_of(members) != self._digests[name]:
            self.changed.add(row)
        return members

    def require_some(self) -> None:
        for row in range(0, len(self.ids), 1 + len(self.ids) // PROBES):
            if self._opened_alone(self.ids[row]) or self.ids[row] in self._rows():
                return
        raise FoldwiseError(
            f"{self._origin.root or 'The data'}: this does not hold the run's samples, such as {quoted(self.ids[0])}. "
            "Give --data the folder that the run was given."
        )

    def sweep(self, stop: threading.Event) -> None:
        """Compare every sample with what the run read."""
        for row in range(len(self.ids)):
            if stop.wait(PAUSE):
                return
            try:
                self.members(row)
            except FoldwiseError:
                if row not in self.changed:  # the data cannot be read at all, and need not be tried for each row
                    self.changed.add(row)
                    break
        self.swept = True

    def _opened_alone(self, name: str) -> tuple[Member, ...] | None:
        """Reading a large folder takes seconds, and one file that still has the run's content needs none of it."""
        if (root := self._origin.root) is None or name not in self._digests or not (root / name).is_file():
            return None
        with suppress(FoldwiseError):
            found = tuple(Member(name, it.source, name) for it in find_in_path(root / name, None).samples if it.source)
            if digest_of(found) == self._digests[name]:
                return found
        return None

    def _read(self) -> Dataset:
        origin = self._origin
        known = {it.name: origin.settings[it.name] for it in fields(DataOptions) if it.name in origin.settings}
        labelled = False if "labels" in origin.lacks else None
        try:
            return read_dataset(origin.data, DataOptions(**known), labelled=labelled).by_case()
        except FoldwiseError as error:
            raise FoldwiseError(
                tr(
                    "The data cannot be read as the run read it. Check --data and --labels. {cause}",
                    cause=error,
                )
            ) from error
