"""What the user, the table, the paths and the DICOM headers say of which samples belong to one patient."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from foldwise.arrays import Ints
from foldwise.data.dataset import Clue
from foldwise.data.guessing import LARGEST_SHARE, guesses
from foldwise.data.labels import MISSING
from foldwise.data.linking import FEWEST_GROUPS, MANY_GROUPS, codes_of, linked, may_join
from foldwise.data.losses import NO_GROUP
from foldwise.data.names import compiled, folded, found_in, quoted
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import headings
from foldwise.data.tables.joining import Joined
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

# As a label each of these is a class; as a patient it would join strangers.
UNKNOWN = MISSING | {"none", "无", "anon", "anonymous", "anonymized", "anonymised"}
PATIENT_IN_PATH = re.compile(
    r"(?<![a-z])(?:patient|subject|participant|person|subj|sub|pat|患者|病人)[-_ ]?(?:id|no)?[-_ ]?\d+", re.I
)
# Of the headings for a part of a patient, these may also mean the patient.
PART_HEADING = re.compile(rf"(?!case|study|group|病例)(?:{headings.PART_OF_PERSON.pattern})$")
DICOM_PATIENT = later("the DICOM patient id")
MANY_BLANKS = 0.02  # of the samples


def find_clues(reading: Reading, options: DataOptions, joined: Joined) -> list[Clue]:
    """The clues to the usable samples' groups. Samples whose group is blank are excluded."""
    if options.declines_groups:
        return _cases(reading, [])
    samples = reading.usable
    columns = joined.cells_of(samples)
    given = _given(reading, options, joined)
    named = [*_patients(reading, columns, joined), *_parts_of_patients(reading, columns, joined)]
    clues = [given, *named] if given else _in_use(named, codes_of([it.case or it.picture for it in samples]))
    if not options.keep_ungrouped:
        _exclude_blanks(reading, clues, chosen=given is not None)
    kept = [row for row, sample in enumerate(samples) if sample.problem is None]
    clues = [clue.take(kept) for clue in clues]
    clues += _cases(reading, clues) if kept else []
    if given or not kept:
        return clues
    samples = reading.usable
    columns = {name: _known(cells) for name, cells in joined.cells_of(samples).items()}
    return clues + guesses(samples, columns, [it for it in clues if it.used], in_files=not reading.rows_of_arrays)


def _cases(reading: Reading, others: list[Clue]) -> list[Clue]:
    """Whatever the patients are, a case stays whole, and so does a picture that was cut into boxes."""
    found = {
        later("the cases"): [it.case for it in reading.usable],
        later("the pictures"): [it.picture for it in reading.usable],
    }
    apart: Ints = np.arange(len(reading.usable))
    groups = reduce(linked, (codes_of(it.values) for it in others if it.used), apart)
    return [
        Clue(origin, tuple(values), "own", used=True)
        for origin, values in found.items()
        if any(values) and linked(groups, codes_of(values)).max() < groups.max()
    ]


def _known(values: Sequence[str | None]) -> list[str]:
    unknown = {value for value in set(values) if folded(value or "") in UNKNOWN}
    return ["" if value is None or value in unknown else value for value in values]


def _given(reading: Reading, options: DataOptions, joined: Joined) -> Clue | None:
    if options.group_pattern:
        _groups_from_pattern(reading, options.group_pattern)
        origin = "--group-pattern"
    elif joined.group_column:
        origin = later("column {name}", name=quoted(joined.group_column))
    elif any(sample.group is not None for sample in reading.usable):
        origin = later("the given groups")
    else:
        return None
    is_part = not options.group_pattern and PART_HEADING.match(headings.bare_key(joined.group_column or ""))
    values = tuple(_known([sample.group for sample in reading.usable]))
    return Clue(origin, values, "part" if is_part else "patient", used=True)


def _groups_from_pattern(reading: Reading, pattern: str) -> None:
    expression, samples = compiled(pattern, "group-pattern"), reading.usable
    for sample in samples:
        sample.group = found_in(expression, sample.id)
    if samples and not any(sample.group for sample in samples):
        raise FoldwiseError(
            f"--group-pattern {quoted(pattern)} matches no file name or path, such as {quoted(samples[0].id)}. "
            "Change it to match the patient's part of the name."
        )


def _patients(reading: Reading, columns: dict[str, list[str]], joined: Joined) -> Iterator[Clue]:
    samples = reading.usable
    if any(patients := _dicom_patients(samples)):
        yield Clue(DICOM_PATIENT, patients, "patient", secret=True)
    for name, cells in columns.items():
        # "patient" may also head a column of yes and no.
        values = set(_known(cells)) - {""}
        if headings.names_person(name) and (len(values) > 2 or (_are_ids(values) and not values <= {"0", "1"})):
            yield Clue(later("column {name}", name=quoted(name)), tuple(_known(cells)), "patient")
    if (level := reading.patient_level) is not None:
        names = tuple("/".join(sample.folders[level : level + 1]) for sample in samples)
        yield Clue(later("the folders at level {level}", level=level + 1), names, "patient")
    found = tuple(match[0] if (match := PATIENT_IN_PATH.search(sample.id)) else "" for sample in samples)
    counts = Counter(filter(None, found))
    # patient_7 beside control_7 is a class with a serial number.
    tells = len(counts) < counts.total() or counts.total() >= 0.9 * len(samples)
    if len(counts) > 2 and tells and max(counts.values()) <= LARGEST_SHARE * len(samples):
        yield Clue(later("the patient's number in the path"), found, "patient")


def _dicom_patients(samples: list[Sample]) -> tuple[str, ...]:
    """An id under two issuers is two patients, unless some file leaves it open which of them it shows."""
    patients = _known([sample.patient for sample in samples])
    issuers = defaultdict(set)
    for sample, patient in zip(samples, patients, strict=True):
        issuers[patient].add(folded(sample.issuer))
    return tuple(
        f"{patient}\n{sample.issuer}" if patient and len(issuers[patient]) > 1 and all(issuers[patient]) else patient
        for sample, patient in zip(samples, patients, strict=True)
    )


def _parts_of_patients(reading: Reading, columns: dict[str, list[str]], joined: Joined) -> Iterator[Clue]:
    samples = reading.usable
    for name, cells in columns.items():
        counts = Counter(filter(None, _known(cells)))
        if name == joined.case_column:
            yield Clue(later("column {name}", name=quoted(name)), tuple(cells), "part")
        elif match := headings.PART_OF_PERSON.fullmatch(headings.bare_key(name)):
            # "study" may also head a few sources, and "lesion" a few kinds.
            enough = len(counts) >= (FEWEST_GROUPS if match["numbered"] else MANY_GROUPS)
            if enough and _are_ids(set(counts)) and max(counts.values()) <= LARGEST_SHARE * len(cells):
                yield Clue(later("column {name}", name=quoted(name)), tuple(_known(cells)), "part")
    # Anonymising blanks the patient id or makes it the same everywhere, but the studies stay apart.
    if any(studies := tuple(sample.study or "" for sample in samples)):
        yield Clue(later("the DICOM study"), studies, "part", secret=True)


def _are_ids(values: set[str]) -> bool:
    return sum(any(map(str.isdigit, value)) for value in values) > len(values) / 2


def _in_use(named: list[Clue], wholes: Ints) -> list[Clue]:
    """Use each clue that tells samples apart and adds to those before it. `wholes` are their cases or pictures."""
    clues: list[Clue] = []
    groups: Ints = np.arange(len(wholes))
    for clue in named:
        codes, used = codes_of(clue.values), [it for it in clues if it.used]
        # Lesions or studies that each hold one case or picture may yet be of the same patients.
        joins = linked(wholes, codes).max() < wholes.max()
        tells = len(set(clue.values) - {""}) > 1 and (clue.standing == "patient" or joins)
        if tells and may_join(codes, used, groups, named=clue.standing == "patient"):
            clue, groups = replace(clue, used=True), linked(groups, codes)
        clues.append(clue)
    return clues


def _exclude_blanks(reading: Reading, clues: list[Clue], chosen: bool) -> None:
    """A sample of an unknown patient may be of any, and so on both sides of a split."""
    samples, used = reading.usable, [clue for clue in clues if clue.used]
    blank = [sample for row, sample in enumerate(samples) if not any(clue.values[row] for clue in used)]
    if not used or not blank:
        return
    lack = later("{samples} had no group in {origin}", samples=counted(len(blank), "sample"), origin=used[0].origin)
    if not chosen and (2 * len(blank) > len(samples) or not used[0].origin.startswith(("column", DICOM_PATIENT))):
        reading.notes.append(
            later("{lack}. Unless something else links them, each counts as a patient of its own.", lack=lack)
        )
        return
    for sample in blank:
        if used[0].origin == "--group-pattern" and not sample.group:
            sample.exclude(f"{NO_GROUP} not found by --group-pattern")
        else:
            sample.exclude(f"{NO_GROUP} {quoted(sample.group.strip()) if sample.group else 'empty'}")
    if len(blank) > MANY_BLANKS * len(samples):
        reading.notes.append(
            later("{lack}, and were left out. If each is another patient, add --keep-ungrouped.", lack=lack)
        )
