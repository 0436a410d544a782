"""Reviewers' work on one run. The server, not the page, says whether a decision was blind."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from foldwise.app.journal import Journal
from foldwise.app.queues import Asked, label_queue, pair_queue
from foldwise.app.study import Study
from foldwise.corrections.decisions import ASIDES, ON_A_PAIR, ON_A_SAMPLE, Decision, Item, standing
from foldwise.corrections.settling import settle
from foldwise.data.names import folded, printable, tidy
from foldwise.errors import FoldwiseError
from foldwise.jobs.inputs import Inputs

LONGEST_NAME, LONGEST_NOTE = 80, 2000


class Desk:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._labels = label_queue(study.ids, study.flags)
        self._pairs = pair_queue(study.pairs)
        tables = study.origin.settings["labels"]
        read = [study.origin.root, *(tables if isinstance(tables, list | tuple) else ())]
        if Inputs(frozenset(it.resolve() for it in read if isinstance(it, Path))).hold(study.corrections):
            raise FoldwiseError(f"{study.corrections}: the data is never written to. Choose --corrections elsewhere.")
        self.journal = Journal(study.corrections, study.ids, study.origin.settings.get("encoding"))
        self.journal.decisions()  # a file that cannot be read is refused before anyone starts

    def queues(self) -> dict[str, list[list[int]]]:
        return {"labels": [[row] for row in self._labels], "pairs": self._pairs}

    def work_of(self, name: str) -> dict[str, Any]:
        """One reviewer's own decisions and notes, by their rows joined with commas."""
        decisions = self.journal.decisions()
        reviewer = _known_as(name, decisions)
        own = [it for it in decisions if it.reviewer == reviewer]
        known = [it for it in own if all(each in self._study.rows for each in it.item)]
        made = {self._key(item): it[reviewer] for item, it in standing(known).items()}
        return {
            "reviewer": reviewer,
            "unblinded": _is_unblinded(own),
            "seen": list({self._key(it.item) for it in known if it.action != "note"}),
            "decided": {key: {"action": it.action, "label": it.label, "reason": it.reason} for key, it in made.items()},
            "notes": {self._key(it.item): it.note for it in known if it.note or it.action == "note"},
        }

    def record(self, name: str, rows: list[int], action: str, said: dict[str, str]) -> list[int]:
        """The action "label" becomes keep or relabel. Returns the rows, which an undo finds by itself."""
        with self.journal.held() as decisions:
            if not (reviewer := _known_as(name, decisions)):
                raise FoldwiseError("Give your name first.")
            own = [it for it in decisions if it.reviewer == reviewer]
            rows = self._last(own) if action == "undo" else rows
            ids = [self._study.ids[row] for row in rows]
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
                raise FoldwiseError("Give a reason for excluding it.")
            self.journal.add(self._completed(decision, rows, said.get("label", ""), own))
        return rows

    def tally(self) -> dict[str, Any]:
        decisions, study = self.journal.decisions(), self._study
        firsts = {it.id: it.was for it in reversed(decisions) if it.was and it.id in study.rows}
        # A corrected run may have lost a class that the decisions still name.
        named = {part for it in decisions for part in f"{it.was}|{it.label}".split("|") if part}
        form = replace(study.form, names=tuple(sorted({*study.form.names, *named})))
        outcomes = settle(decisions, dict(zip(study.ids, study.labels, strict=True)) | firsts, form).values()
        return {
            "file": str(self.journal.path),
            "results": Counter(it.result for it in outcomes),
            "reviewers": list(Counter(each.reviewer for it in outcomes for each in it.decisions).items()),
        }

    def _key(self, item: Item) -> str:
        return ",".join(map(str, sorted(self._study.rows[it] for it in item)))

    def _last(self, own: list[Decision]) -> list[int]:
        still = {id(each) for it in standing(own).values() for each in it.values()}
        for it in reversed(own):
            if id(it) in still and all(name in self._study.rows for name in it.item):
                return sorted(self._study.rows[name] for name in it.item)
        raise FoldwiseError("There is nothing to undo.")

    def _check(self, rows: list[int], action: str) -> None:
        allowed = (("reveal",), (*ON_A_SAMPLE, "label", *ASIDES), (*ON_A_PAIR, *ASIDES), ())[min(len(rows), 3)]
        if action not in allowed or len(set(rows)) < len(rows):
            raise FoldwiseError("That is no decision which can be made here.")

    def _completed(self, decision: Decision, rows: list[int], label: str, own: list[Decision]) -> Decision:
        if not rows:
            return decision
        has_seen = _is_unblinded(own) or any(it.item == decision.item and it.action != "note" for it in own)
        if len(rows) > 1:
            return replace(decision, queue="pair", blind=not has_seen and decision.action not in ASIDES)
        study, asked = self._study, self._labels.get(rows[0], Asked("chosen"))
        was, action = study.labels[rows[0]], decision.action
        # One can only keep a label that one has seen, and only the queue hides it.
        blind = not has_seen and rows[0] in self._labels and action not in ("keep", "relabel", *ASIDES)
        if action in ("label", "relabel"):
            label = study.form.parse(label)
            action = "keep" if label == was or (blind and study.form.agree(label, was)) else "relabel"
        else:
            label = was if action == "keep" else ""
        # What a corrected run flags is no random draw from the first labels.
        pool = 0 if study.is_corrected else asked.pool
        return replace(decision, action=action, label=label, was=was, blind=blind, queue=asked.why, pool=pool)


def _plain(text: str, longest: int) -> str:
    return printable(tidy(text))[:longest].strip()


def _known_as(name: str, decisions: list[Decision]) -> str:
    """One who types "dr li" on the second day is still "Dr Li"."""
    name = _plain(name, LONGEST_NAME)
    return next((it for it in dict.fromkeys(it.reviewer for it in decisions) if folded(it) == folded(name)), name)


def _is_unblinded(own: list[Decision]) -> bool:
    return any(it.action == "reveal" and not it.id for it in own)
