"""What was read, in words."""

import re

from foldwise.data.dataset import Dataset
from foldwise.words import counted


def sample_noun(dataset: Dataset) -> str:
    return dataset.sources[0].header.kind


def data_line(dataset: Dataset) -> str:
    line = counted(len(dataset), sample_noun(dataset))
    if dataset.labels:
        line += f" {dataset.target.describe(dataset.truth)}"
    if dataset.groups is not None:
        line += f", from {counted(len(set(dataset.groups)), 'group')} ({dataset.group_origin})"
    elif dataset.independent:
        line += ", each said to be from another patient"
    return line + (f"; {len(dataset.excluded):,} left out, listed in excluded.csv." if dataset.excluded else ".")


def grouping_warning(dataset: Dataset) -> str | None:
    if dataset.groups is not None or dataset.independent:
        return None
    return (
        f"No patients or groups were given or found. If any patient has several {sample_noun(dataset)}s, the score is "
        "too high. Name them with --group or --group-pattern or, if each is another patient, add --group none."
    )


def exclusion_kind(reason: str) -> str:
    """A reason without its detail, which may name a file or a patient."""
    return re.split(r":| \(|\. |; ", re.sub(r' ?".*"', " …", reason))[0].rstrip(".")
