"""Which outside samples the model has met before: as copies, or as other pictures of its training patients."""

import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldwise.arrays import Ints
from foldwise.data.dataset import Clue, Dataset
from foldwise.data.linking import patient_key
from foldwise.embeddings.contract import Embedding
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.jobs.files import write_json
from foldwise.jobs.formats import FORMAT, read_versioned
from foldwise.jobs.result import open_result
from foldwise.models.fingerprints import FOUND_AS
from foldwise.models.model import Model
from foldwise.splitters.folds import Folds
from foldwise.words import counted, later

PATIENTS = "patients.json"
WORD_FOR_PATIENT = re.compile(r"^(?:patient|subject|participant|subj|sub|pat|pt|p|患者|病人)?(?:id|no)?(?=\d)")
TELLING_NAME = re.compile(r"[^\W\d_].*\d|\d.*[^\W\d_]|[1-9]\d{5}")


@dataclass(frozen=True)
class Overlap:
    seen: dict[int, str]  # why each of these rows must not count
    sentence: str  # what the check found, for the methods
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Patients:
    salt: str
    hashes: frozenset[str]

    @classmethod
    def of(cls, names: Iterable[str], salt: str) -> "_Patients":
        return cls(salt, frozenset(_hash(name, salt) for name in set(names) - {""}))

    def among(self, names: Iterable[str]) -> set[str]:
        return {name for name in set(names) - {""} if _hash(name, self.salt) in self.hashes}


def _hash(name: str, salt: str) -> str:
    # A second line is a DICOM issuer, which the other data set may not state.
    key = WORD_FOR_PATIENT.sub("", patient_key(name.partition("\n")[0]))
    return hmac.new(salt.encode(), key.encode(errors="backslashreplace"), "sha256").hexdigest()[:24]


def write_patients(dataset: Dataset, folds: Folds, folder: Path, job_key: str) -> None:
    """Salted hashes of the ids of those who trained the kept model. They go in the run folder, never in the model."""
    rows = folds.rounds()[0].train if folds.is_holdout else range(len(dataset))
    names = [clue.values[row] for clue in _identifying(dataset) if len(set(clue.values)) > 1 for row in rows]
    patients = _Patients.of(names, key_of("salt", job_key)[:32])
    if patients.hashes:
        write_json(folder / PATIENTS, {"format": FORMAT, "salt": patients.salt, "hashes": sorted(patients.hashes)})


def _identifying(dataset: Dataset) -> list[Clue]:
    """Two sources may number their lesions or visits alike, so those stand in only where no patient is named."""
    has_patients = any(clue.standing == "patient" and len(set(clue.values)) > 1 for clue in dataset.clues)
    return [
        clue
        for clue in dataset.clues
        if clue.standing == "patient" or (clue.used and (clue.standing == "guess" or not has_patients))
    ]


def _training_patients(run_folder: Path) -> _Patients | str:
    """Or else why they are not known."""
    if (run_folder / PATIENTS).is_file():
        stored = read_versioned(run_folder / PATIENTS)
        return _Patients(stored["salt"], frozenset(stored["hashes"]))
    if not (run_folder / "folds.csv").is_file():
        return later("the model is not in its run folder")
    run = open_result(run_folder)
    if run.summary["groups"] is None or run.summary["groups_are_pseudonyms"]:
        return later("the training run kept no patient ids")
    folds = run.folds
    tested_once = "test" if (folds["fold"] == "test").any() else "val"
    return _Patients.of(folds["group"][folds["fold"] != tested_once], "")


def _rows_of_training_patients(run_folder: Path, dataset: Dataset) -> list[int] | str:
    """Or else why they cannot be told."""
    training = _training_patients(run_folder)
    if isinstance(training, str):
        return training
    named = [clue.values for clue in _identifying(dataset)]
    # With one picture a patient, nothing confirms a part of the name. But C17 or 9000099 is no chance match.
    guessed = [clue.values for clue in dataset.clues if clue.standing == "guess" and not clue.used]
    shared = [training.among(values) for values in named]
    shared += [training.among(filter(TELLING_NAME.search, set(values))) for values in guessed]
    if not named and not any(shared):
        return later("these data name no patients")
    pairs = list(zip([*named, *guessed], shared, strict=True))
    return [row for row in range(len(dataset)) if any(values[row] in names for values, names in pairs)]


def find_overlap(
    model: Model, run_folder: Path, dataset: Dataset, embedding: Embedding, units: Ints, *, other_patients: bool
) -> Overlap:
    found = _overlap(model, run_folder, dataset, embedding, units, other_patients)
    if not (model.lineage and model.fingerprints):
        return found
    partly = later(
        "Overlap was checked only with the cases that the model was last adapted on, and not with earlier ones."
    )
    return Overlap(
        found.seen, later("{first} {second}", first=found.sentence, second=partly), (*found.warnings, partly)
    )


def _overlap(
    model: Model, run_folder: Path, dataset: Dataset, embedding: Embedding, units: Ints, other_patients: bool
) -> Overlap:
    if model.fingerprints is None:
        unchecked = later(
            "Overlap with the training data could not be checked, because the model was not in its run folder, which "
            "alone knows the training images and patients."
        )
        return Overlap({}, unchecked, (unchecked,))
    copies = {row: FOUND_AS[kind] for row, kind in model.fingerprints.find_copies(embedding)}
    rows = [] if other_patients else _rows_of_training_patients(run_folder, dataset)
    shared = [] if isinstance(rows, str) else _with_relatives(rows, units)
    # A copy shows that its whole patient was trained on, under whatever name.
    copied = _with_relatives(list(copies), units)
    seen = dict.fromkeys(copied, "its group holds a sample that matches a training sample")
    seen |= dict.fromkeys(shared, "its group was in the training data") | copies
    if len(seen) == len(dataset):
        raise _nothing_left(len(dataset), by_name=len(copied) < len(dataset))

    found = later("no copy of a training sample was found")
    if copies:
        matching = counted(len(copies), "sample that matches", "samples that match")
        found = later(
            "{samples} a training sample did not count, nor did any other of the same group", samples=matching
        )
    if other_patients:
        return Overlap(
            seen, later("The patients were declared to differ from the training patients, and {found}.", found=found)
        )
    if isinstance(rows, str):
        unchecked = later(
            "Whether any patient was also in the training data could not be checked, because {cause}", cause=rows
        )
        return Overlap(
            seen,
            later("{first}; {second}.", first=unchecked, second=found),
            (later("{sentence}.", sentence=unchecked),) * (dataset.groups is not None or dataset.independent),
        )
    if not shared:
        return Overlap(seen, later("No identifier matched one in the training data, and {found}.", found=found))
    groups = counted(len(set(units[shared].tolist())), "group")
    met = later(
        "{groups} ({samples}) with the id of a training patient did not count",
        groups=groups,
        samples=counted(len(shared), "sample"),
    )
    return Overlap(
        seen,
        later("{met}, and {found}.", met=met, found=found),
        (later("{met}. If those are different patients, add --other-patients.", met=met),),
    )


def _with_relatives(rows: list[int], units: Ints) -> list[int]:
    return np.flatnonzero(np.isin(units, units[rows])).tolist()


def _nothing_left(count: int, by_name: bool) -> FoldwiseError:
    if by_name:
        return FoldwiseError(
            f"All {count:,} samples have the id of a training patient, or match a training sample, so nothing is "
            "left to test on. Give data of other patients or, if the two sources merely number theirs alike, add "
            "--other-patients."
        )
    return FoldwiseError(
        f"All {count:,} samples match training samples or come from the same patients, so nothing is left to "
        "test on. Give data that the model has not seen."
    )
