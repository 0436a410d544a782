"""What was read, in words."""

import re

from foldwise.data.dataset import THE_CASES, Dataset
from foldwise.words import counted, later


def sample_noun(dataset: Dataset) -> str:
    return "case" if dataset.are_cases else dataset.sources[0].header.kind


def data_line(dataset: Dataset) -> str:
    dataset = dataset.by_case()
    line: str = counted(len(dataset), sample_noun(dataset))
    if dataset.are_cases:
        images = counted(sum(map(len, dataset.held or ())), dataset.sources[0].header.kind)
        line += f" ({', '.join([images, *dataset.layout.views])})"
    if dataset.labels:
        line += f" {dataset.target.describe(dataset.truth)}"
    if dataset.groups is not None and dataset.group_origin != THE_CASES:
        line += f", from {counted(len(set(dataset.groups)), 'group')} ({dataset.group_origin})"
    elif dataset.independent:
        line += ", each said to be from another patient"
    return line + (f"; {len(dataset.excluded):,} left out, listed in excluded.csv." if dataset.excluded else ".")


def grouping_warning(dataset: Dataset) -> str | None:
    if dataset.group_origin == THE_CASES and not dataset.independent:
        return later(
            "Each case is taken for another patient. If any patient has several cases, the score is too high: name the "
            "patients with --group or --group-pattern."
        )
    if dataset.groups is not None or dataset.independent:
        return None
    return (
        f"No patients or groups were given or found. If any patient has several {sample_noun(dataset)}s, the score is "
        "too high. Name them with --group or --group-pattern or, if each is another patient, add --group none."
    )


def exclusion_kind(reason: str) -> str:
    """A reason without its detail, which may name a file or a patient."""
    return re.split(r":| \(|\. |; ", re.sub(r' ?".*"', " …", reason))[0].rstrip(".")
