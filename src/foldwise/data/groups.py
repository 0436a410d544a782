"""Which samples belong to one patient."""

import re
from collections.abc import Callable

from foldwise.data.labels import usual_spellings
from foldwise.data.names import folded, printable, quoted, stem
from foldwise.data.sample import Reading, Sample
from foldwise.errors import FoldwiseError
from foldwise.words import counted

# As a label each of these is a class; as a patient it would join strangers.
UNKNOWN = {"", "na", "n/a", "nan", "none", "null", "unknown", "missing", "-", "?"}
NAME_PATTERNS = (r"(?i)(?:patient|subject|case|sub|pat)[-_ ]?\d+", r"^\D*\d+", r"^[^_]+")


def groups_from_pattern(reading: Reading, pattern: str) -> None:
    try:
        find = _finder(pattern)
    except re.error as error:
        raise FoldwiseError(f"--group-pattern {quoted(pattern)} is not a regular expression: {error}.") from error
    samples = reading.usable
    for sample in samples:
        sample.group = find(sample)
        if not sample.group:
            sample.exclude("--group-pattern finds no group in its path")
    if samples and not reading.usable:
        raise FoldwiseError(
            f"--group-pattern {quoted(pattern)} matches no file name or path, such as {quoted(samples[0].id)}. "
            "Change it to match the patient's part of the name."
        )


def _finder(pattern: str) -> Callable[[Sample], str]:
    compiled = re.compile(pattern)

    def find(sample: Sample) -> str:
        match = compiled.search(sample.id.rpartition("/")[2]) or compiled.search(sample.id)
        if match is None:
            return ""
        return "-".join(filter(None, match.groups())) or match[0]

    return find


def groups_from_patient_ids(reading: Reading) -> bool:
    """Serial pseudonyms for the headers' patient ids, if these tell patients apart."""
    samples = reading.usable
    patients = [folded(sample.patient or "") for sample in samples]
    known = [patient for patient in patients if patient not in UNKNOWN]
    if len(set(known)) < 2:
        return False
    few_lack_one = 2 * len(known) >= len(samples)
    serial: dict[str, int] = {}
    for sample, patient in zip(samples, patients, strict=True):
        if patient in UNKNOWN and few_lack_one:
            sample.exclude("its DICOM patient id is empty; name the groups with --group or --group-pattern")
        else:
            key = (sample.study or sample.id) if patient in UNKNOWN else patient
            sample.group = f"patient-{serial.setdefault(key, len(serial) + 1):04}"
    if not few_lack_one:
        reading.notes.append(
            f"Only {counted(len(known), 'sample')} had a DICOM patient id. Each other study or file counts as a "
            "patient of its own: if that is not so, give --group or --group-pattern."
        )
    return True


def groups_from_studies(reading: Reading) -> bool:
    """Anonymising blanks the patient id or makes it the same everywhere, but the studies stay apart."""
    samples = reading.usable
    if all(sample.patient is None for sample in samples):
        return False
    studies = dict.fromkeys(sample.study or sample.id for sample in samples)
    note = "The DICOM patient ids are empty or all the same"
    if not 1 < len(studies) < len(samples):
        reading.notes.append(f"{note}, so they are not used as groups.")
        return False
    serial = {study: number for number, study in enumerate(studies, start=1)}
    for sample in samples:
        sample.group = f"study-{serial[sample.study or sample.id]:04}"
    reading.notes.append(
        f"{note}, so each study is a group. If a patient has several, give --group or --group-pattern."
    )
    return True


def settle_groups(reading: Reading) -> None:
    samples = reading.usable
    usual = usual_spellings(sample.group or "" for sample in samples)
    unknown = {name for name in usual.values() if name.casefold() in UNKNOWN}
    for sample in samples:
        sample.group = usual[sample.group or ""]
        if sample.group in unknown:
            sample.exclude(f"its group is {quoted(sample.group) if sample.group else 'empty'}")


def pattern_hint(samples: list[Sample]) -> str | None:
    """A --group-pattern under which several samples share a patient."""
    names = [stem(sample.id.rpartition("/")[2]).partition("#")[0] for sample in samples]
    depth = min(sample.id.count("/") for sample in samples)
    folder_patterns = [r"([^/]+)/[^/]+$"] if depth else []
    classes = {sample.label for sample in samples}
    for pattern in (NAME_PATTERNS[0], *folder_patterns, *NAME_PATTERNS[1:]):
        found = list(map(_finder(pattern), samples))
        # `img1.png` in each class folder is a serial number, not a patient.
        telling = sum(
            bool(group) and name != stem(group).partition("#")[0] for group, name in zip(found, names, strict=True)
        )
        if telling >= 0.9 * len(samples) and max(len(classes), 3) < len(set(found)) <= 0.9 * len(samples):
            return f"--group-pattern '{printable(pattern)}'"
    return None
