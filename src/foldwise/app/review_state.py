"""Reviewers' work on one run: their queues, and the corrections file that it adds to.

The server, not the page, says whether a decision was blind.
"""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from foldwise.app.opened_run import OpenedRun
from foldwise.corrections.decisions import (
    ASIDES,
    COLUMNS,
    FLAGGED,
    ON_A_PAIR,
    ON_A_SAMPLE,
    RANDOM,
    Decision,
    Item,
    decisions_in,
    is_header,
    read_rows,
    standing,
)
from foldwise.corrections.settling import Outcome, settle
from foldwise.data.tables.cells import DELIMITERS
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.jobs.files import as_text, atomic
from foldwise.jobs.ledger import Inputs
from foldwise.names import folded, printable, tidy
from foldwise.targets.forms import Form
from foldwise.words import capitalised, tr

FEWEST_RANDOM = 40

LONGEST_NAME, LONGEST_NOTE = 80, 2000


@dataclass(frozen=True)
class Asked:
    why: str
    pool: int = 0


def label_queue(ids: Sequence[str], flags: Mapping[str, Sequence[int]]) -> dict[int, Asked]:
    """Every flagged row and as many others, shuffled: however early a reviewer stops, each lot is a random draw."""
    flagged = {row: why for why in reversed(FLAGGED) for row in flags.get(why, ())}
    others = sorted((row for row in range(len(ids)) if row not in flagged), key=lambda row: key_of("draw", ids[row]))
    asked = {row: Asked(why, len(flagged)) for row, why in flagged.items()}
    asked |= dict.fromkeys(others[: max(FEWEST_RANDOM, len(flagged))], Asked(RANDOM, len(others)))
    return {row: asked[row] for row in sorted(asked, key=lambda row: key_of("order", ids[row]))}


def pair_queue(pairs: pd.DataFrame) -> list[list[int]]:
    """Equal pixels need no reviewer, and two samples of one patient stay together anyway."""
    return list(pairs.loc[(pairs["kind"] != "exact") & pairs["apart"], ["a", "b"]].to_numpy().tolist())


class Journal:
    def __init__(self, path: Path, labels: Mapping[str, str], encoding: str | None = None) -> None:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise FoldwiseError(
                f"{path}: the app cannot add to a workbook. Save it as CSV, and name that with --corrections."
            )
        self.path, self._labels, self._encoding = path, labels, encoding
        self._threads = threading.RLock()
        self._stamp: tuple[int, ...] | None = ()
        self._decisions: list[Decision] = []
        self._columns, self._text = list(COLUMNS), ""

    def decisions(self) -> list[Decision]:
        with self._threads:
            if (stamp := self._now()) != self._stamp:
                self._read(stamp)
            return self._decisions

    @contextmanager
    def held(self) -> Iterator[list[Decision]]:
        """The decisions so far, to which nobody else adds meanwhile."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._threads, FileLock(self.path.with_name(f".{self.path.name}.lock")):
            yield self.decisions()

    def add(self, *added: Decision) -> None:
        """Within `held`. The file is replaced whole, in UTF-8, so a kill leaves no half line."""
        text = self._text + _lines([[it.cells().get(name, "") for name in self._columns] for it in added])
        with atomic(self.path) as scratch:
            scratch.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")
        last = self._decisions[-1].line if self._decisions else 0
        self._decisions = [*self._decisions, *(replace(it, line=at) for at, it in enumerate(added, last + 1))]
        self._text, self._stamp = text, self._now()

    def _now(self) -> tuple[int, ...] | None:
        if not self.path.exists():
            return None
        found = self.path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _read(self, stamp: tuple[int, ...] | None) -> None:
        """Columns that a person added are kept, and so are lines above the header."""
        lines = self._content().splitlines() if stamp else []
        cells = [[it.strip('" ') for it in re.split(f"[{DELIMITERS}]", line)] for line in lines]
        top = next((at for at, it in enumerate(cells) if is_header(it)), len(lines))
        # Lines of several cells with no header above them are some other table, which is refused.
        has_rows = any(map(any, cells[top + 1 :])) if lines[top:] else sum(len(it) > 1 for it in cells) > 1
        table = read_rows(self.path, self._encoding) if has_rows else None
        self._decisions = decisions_in(table, self._labels) if table else []
        columns = {name: [""] * len(self._decisions) for name in COLUMNS} | (table.columns if table else {})
        self._columns, above = list(columns), "".join(f"{it}\n" for it in lines[:top])
        self._text = above + _lines([self._columns, *map(list, zip(*columns.values(), strict=True))])
        self._stamp = stamp

    def _content(self) -> str:
        try:
            return self.path.read_text("utf-8-sig")
        except UnicodeError:
            read_rows(self.path, self._encoding)  # which refuses it, with the remedy, unless --encoding fits
            return self.path.read_text(self._encoding).lstrip("\ufeff")


def _lines(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


class ReviewState:
    def __init__(self, run: OpenedRun) -> None:
        self._run = run
        self._labels = label_queue(run.ids, run.flags)
        self._pairs = pair_queue(run.pairs)
        tables = run.origin.settings["labels"]
        read = [run.origin.root, *(tables if isinstance(tables, list | tuple) else ())]
        if Inputs(frozenset(it.resolve() for it in read if isinstance(it, Path))).hold(run.corrections):
            raise FoldwiseError(f"{run.corrections}: the data is never written to. Choose --corrections elsewhere.")
        self.journal = Journal(run.corrections, run.first_labels, run.encoding)
        decisions = self.journal.decisions()
        try:  # a file that cannot be used is refused before anyone starts
            self._outcomes(decisions)
        except FoldwiseError as error:
            raise FoldwiseError(f"{run.corrections}: {error}") from None

    def queues(self) -> dict[str, list[list[int]]]:
        return {"labels": [[row] for row in self._labels], "pairs": self._pairs}

    def work_of(self, name: str) -> dict[str, Any]:
        """One reviewer's own decisions and notes, by their rows joined with commas."""
        decisions = self.journal.decisions()
        reviewer = _known_as(name, decisions)
        own, disputed = self._own(reviewer, decisions), self._disputed(reviewer, decisions)
        veiled = self._veiled(own, disputed)
        made = {self._key(item): it[reviewer] for item, it in standing(own).items()}
        return {
            "reviewer": reviewer,
            "unblinded": _is_unblinded(own),
            "veiled": sorted(veiled),
            "disputed": disputed if reviewer else [],  # veiled all the same, since a name may follow
            "decided": {key: _as_shown(it, key.isdecimal() and int(key) in veiled) for key, it in made.items()},
            "notes": {self._key(it.item): it.note for it in own if it.id and (it.note or it.action == "note")},
        }

    def record(self, name: str, rows: list[int], action: str, said: dict[str, str]) -> None:
        """The action "label" becomes keep or relabel."""
        with self.journal.held() as decisions:
            if not (reviewer := _known_as(name, decisions)):
                raise FoldwiseError(tr("Give your name first."))
            own, ids = self._own(reviewer, decisions), [self._run.ids[row] for row in rows]
            self._check(rows, action)
            decision = Decision(
                ids[0] if ids else "",
                action,
                other_id=ids[1] if len(ids) > 1 else "",
                reason=_plain(said.get("reason", ""), LONGEST_NOTE) * (action == "exclude"),
                note=_plain(said.get("note", ""), LONGEST_NOTE),
                reviewer=reviewer,
                time=datetime.now().astimezone().isoformat(timespec="seconds"),
            )
            if action == "exclude" and not decision.reason:
                raise FoldwiseError(tr("Give a reason for excluding it."))
            if action == "undo" and decision.item not in standing(own):
                raise FoldwiseError(tr("There is nothing to undo."))
            if len(rows) > 1:
                is_blind = not _is_unblinded(own) and decision.item not in _seen(own) and action not in ASIDES
                decision = replace(decision, queue="pair", blind=is_blind)
            elif rows:
                is_hidden = rows[0] in self._waiting(own, self._disputed(reviewer, decisions))
                decision = self._on_a_sample(decision, rows[0], said.get("label", ""), is_hidden)
            self.journal.add(decision)

    def progress(self) -> dict[str, Any]:
        decisions = self.journal.decisions()
        outcomes = self._outcomes(decisions)
        reviewers = Counter(each.reviewer for it in outcomes.values() for each in it.decisions)
        return {
            "file": str(self.journal.path),
            "results": Counter(it.result for it in outcomes.values()),
            "reviewers": list(reviewers.items()),
            "agreement": self._agreement(outcomes, self._form(decisions)) if len(reviewers) > 1 else None,
        }

    def _agreement(self, outcomes: dict[Item, Outcome], form: Form) -> dict[str, Any]:
        # The statistics are slow to load, and one reviewer needs none of them.
        from foldwise.corrections.quality import agreements, reviewers_of
        from foldwise.corrections.settling import Corrections

        run, corrections = self._run, Corrections(outcomes, form)
        names, target = list(reviewers_of(corrections)), type(run.target)(form.names)
        found = agreements(corrections, target, run.units, run.origin.settings.get("seed", 0))
        return {
            "coefficient": capitalised(target.coefficient),
            "rows": [asdict(it) | {"reviewers": [names[number - 1] for number in it.reviewers]} for it in found],
        }

    def _form(self, decisions: list[Decision]) -> Form:
        """A corrected run may have lost a class that the decisions still name."""
        form = self._run.form
        named = (*self._run.first_labels.values(), *(it.label for it in decisions))
        return form.knowing(named) if self._run.is_corrected else form

    def _outcomes(self, decisions: list[Decision]) -> dict[Item, Outcome]:
        return settle(decisions, self._run.first_labels, self._form(decisions))

    def _own(self, reviewer: str, decisions: list[Decision]) -> list[Decision]:
        """Rows typed by hand under no name are nobody's, and so unblind nobody."""
        rows = self._run.rows
        own = (it for it in decisions if reviewer and it.reviewer == reviewer)
        return [it for it in own if not it.id or all(each in rows for each in it.item)]

    def _disputed(self, reviewer: str, decisions: list[Decision]) -> list[list[int]]:
        """What the others left disputed, before this reviewer came to it."""
        others = [it for it in decisions if it.reviewer != reviewer]
        if len({it.reviewer for it in others}) < 2:
            return []
        rows, came = self._run.rows, {it.item: it.line for it in reversed(self._own(reviewer, decisions))}
        earlier = self._outcomes([it for it in others if it.line < came.get(it.item, it.line + 1)])
        items = (item for item, it in earlier.items() if it.is_tied and all(name in rows for name in item))
        return [sorted(rows[name] for name in item) for item in items]

    def _waiting(self, own: list[Decision], disputed: list[list[int]]) -> set[int]:
        """The rows on which a decision would still be blind."""
        if _is_unblinded(own):
            return set()
        seen = {self._run.rows[item[0]] for item in _seen(own) if len(item) == 1}
        asked = {*self._labels, *(it[0] for it in disputed if len(it) == 1)}
        return asked - seen - self._run.copies_of(self._revealed(own))

    def _veiled(self, own: list[Decision], disputed: list[list[int]]) -> set[int]:
        """The rows whose labels stay hidden. A copy's label would give away that of a waiting sample."""
        waiting = self._waiting(own, disputed)
        return waiting | self._run.copies_of(waiting)

    def _revealed(self, own: list[Decision]) -> set[int]:
        return {self._run.rows[it.id] for it in own if it.action == "reveal" and it.id}

    def _key(self, item: Item) -> str:
        return ",".join(map(str, sorted(self._run.rows[it] for it in item)))

    def _check(self, rows: list[int], action: str) -> None:
        allowed = (("reveal",), (*ON_A_SAMPLE, "label", *ASIDES), (*ON_A_PAIR, *ASIDES), ())[min(len(rows), 3)]
        if action not in allowed or len(set(rows)) < len(rows):
            raise FoldwiseError(tr("That is no decision which can be made here."))

    def _on_a_sample(self, decision: Decision, row: int, label: str, is_hidden: bool) -> Decision:
        run, asked = self._run, self._labels.get(row, Asked("chosen"))
        was, action = run.labels[row], decision.action
        blind = is_hidden and action not in ("keep", "relabel", *ASIDES)  # one can only keep a label that one has seen
        if action in ("label", "relabel"):
            label = run.form.parse(label)
            action = "keep" if label == was or (blind and run.form.agree(label, was)) else "relabel"
        else:
            label = was if action == "keep" else ""
        # What a corrected run flags is no random draw from the first labels.
        pool = 0 if run.is_corrected else asked.pool
        return replace(decision, action=action, label=label, was=was, blind=blind, queue=asked.why, pool=pool)


def _as_shown(decision: Decision, is_veiled: bool) -> dict[str, Any]:
    """To say that a label was kept would tell it."""
    action = "label" if is_veiled and decision.action in ("keep", "relabel") else decision.action
    return {"action": action, "label": decision.label, "reason": decision.reason, "at": decision.line}


def _plain(text: str, longest: int) -> str:
    return printable(tidy(text))[:longest].strip()


def _known_as(name: str, decisions: list[Decision]) -> str:
    """One who types "dr li" on the second day is still "Dr Li"."""
    name = _plain(name, LONGEST_NAME)
    return next((it for it in dict.fromkeys(it.reviewer for it in decisions) if folded(it) == folded(name)), name)


def _seen(own: list[Decision]) -> set[Item]:
    return {it.item for it in own if it.id and it.action != "note"}


def _is_unblinded(own: list[Decision]) -> bool:
    return any(it.action == "reveal" and not it.id for it in own)
