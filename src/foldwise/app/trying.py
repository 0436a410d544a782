"""The model's answer for dropped files. They, and their features, lie in a private folder only while it answers."""

import base64
import tempfile
import threading
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.app.dropped import MOST_SAMPLES, Upload, names_of, read_dropped
from foldwise.app.exploring import Explorer, answer_details
from foldwise.app.once import once
from foldwise.app.study import Study
from foldwise.app.thumbnails import small_picture
from foldwise.cases.reader import missing_note
from foldwise.data import conversion_notes
from foldwise.data.dataset import Dataset
from foldwise.embeddings.blocks import MAIN
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import features_kept_in
from foldwise.models.model import inputs_of
from foldwise.report.answer_tables import answers_table
from foldwise.report.case_answers import Leads, leads_of
from foldwise.report.heat_maps import write_heat_maps
from foldwise.report.overlay import jpeg
from foldwise.targets.predictions import Predictions

MOST_HEAT_MAPS = 3  # of findings, the likeliest


@dataclass(frozen=True)
class Answered:
    cases: Dataset
    answers: Predictions
    leads: Leads | None
    said: dict[str, Any]


class Trial:
    def __init__(self, study: Study, explorer: Explorer) -> None:
        self._study, self._explorer = study, explorer
        self._one_at_a_time = threading.Lock()
        self.prepare = once(self._prepare)

    def answer(self, files: list[Upload], cells: dict[str, str]) -> Generator[dict[str, Any], None, None]:
        """The answers first, and then each one's heat maps, which take longer."""
        with tempfile.TemporaryDirectory(prefix="foldwise-") as scratch:
            folder = Path(scratch)
            try:
                images = read_dropped(files, cells, self._study.model(), folder / "dropped")
                with self._one_at_a_time, features_kept_in(folder):
                    answered = self._answers(images)
            except FoldwiseError as error:
                raise FoldwiseError(str(error).replace(str(folder / "dropped"), "The dropped files")) from error
            yield answered.said
            for row in range(len(answered.cases)):
                with self._one_at_a_time, features_kept_in(folder):
                    maps = list(self._heat_maps(answered, row, folder))
                yield {"row": row, "heat_maps": maps}

    def _prepare(self) -> dict[str, Any]:
        """A backbone's first answer takes seconds, which can pass while the person looks for a file."""
        model = self._study.model()
        plan, layout = model.backbone.preprocessing, model.layout
        with self._one_at_a_time:
            model.backbone.features(np.zeros((1, plan.views, *plan.size, plan.channels), np.uint8))
        return {
            "cases": layout.has_cases,
            "views": layout.views,
            "masks": bool(layout.masks),
            "clinical": layout.clinical,
        }

    def _answers(self, images: Dataset) -> Answered:
        study, model = self._study, self._study.model()
        notes, seen = list(conversion_notes(images, model.preprocessing)), model.see(images)
        inputs = model.reader.inputs(seen) if model.reader else inputs_of(seen.embedding.records, seen.network_inputs)
        cases, answers = seen.images.by_case(), model.answer(inputs)
        notes += missing_note(model.reader.missing(seen)) if model.reader else []
        notes += [f"{it.id}: {it.reason}" for it in cases.excluded[:MOST_SAMPLES]]
        leads, places = leads_of(model, seen, answers), self._explorer.sketch().place(inputs[MAIN])
        each = [
            {
                "id": names_of(cases.members(row)),
                "answer": study.stated([answer["predicted"]])[0],
                **answer_details(answer, study.target.names),
                "unfamiliar": bool(answer["unfamiliar"]),
                "driven_by": leads and leads.name(answer["id"]),
                "picture": _inline("jpeg", jpeg(small_picture(cases.members(row)[0], study))),
                "similar": self._explorer.nearest(places[row], study.trained_on),
            }
            for row, (_, answer) in enumerate(answers_table(model.predictor, list(cases.ids), answers).iterrows())
        ]
        return Answered(cases, answers, leads, {"answers": each, "notes": notes})

    def _heat_maps(self, answered: Answered, row: int, folder: Path) -> Iterator[tuple[str, str]]:
        own = answered.answers.take(np.array([row]))
        (files,) = write_heat_maps(self._study.model(), answered.cases, [row], own, folder / "maps", answered.leads)
        for name in ("", *(it for it, _ in answered.said["answers"][row]["chances"][:MOST_HEAT_MAPS])):
            if file := files.get(f"heat_map_{name}" if name else "heat_map"):
                yield name, _inline("png", (folder / file).read_bytes())


def _inline(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
