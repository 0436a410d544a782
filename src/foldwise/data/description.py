"""What was read, in words."""

import re

from foldwise.data.dataset import Dataset
from foldwise.words import counted, later, listed, tr


def sample_noun(dataset: Dataset) -> str:
    if dataset.layout.each_box:
        return "region"
    return "case" if dataset.are_cases else dataset.sources[0].header.kind


def data_line(dataset: Dataset) -> str:
    dataset = dataset.by_case()
    line = tr(counted(len(dataset), sample_noun(dataset)))
    if dataset.are_cases:
        images = counted(sum(map(len, dataset.held or ())), dataset.sources[0].header.kind)
        line = tr("{cases} ({images})", cases=line, images=listed([images, *dataset.layout.views]))
    if dataset.labels:
        line = tr("{samples} {labels}", samples=line, labels=dataset.target.describe(dataset.truth))
    if dataset.patients is not None:
        groups = counted(len(set(dataset.patients)), "group")
        line = tr("{samples}, from {groups} ({origin})", samples=line, groups=groups, origin=dataset.group_origin)
    elif dataset.independent:
        line = tr("{samples}, each said to be from another patient", samples=line)
    if dataset.excluded:
        return tr("{samples}; {count:,} left out, listed in excluded.csv.", samples=line, count=len(dataset.excluded))
    return tr("{sentence}.", sentence=line)


def grouping_warning(dataset: Dataset) -> str | None:
    if dataset.patients is not None or dataset.independent:
        return None
    if dataset.layout.has_cases:
        return later(
            "Each case is taken for another patient. If any patient has several cases, the score is too high: name the "
            "patients with --group or --group-pattern."
        )
    return tr(
        "No patients or groups were given or found. If any patient has several {samples}, the score is too high. Name "
        "them with --group or --group-pattern or, if each is another patient, add --group none.",
        samples=tr(f"{sample_noun(dataset)}s"),
    )


def exclusion_kind(reason: str) -> str:
    """A reason without its detail, which may name a file or a patient."""
    return re.split(r":| \(|\. |; ", re.sub(r' ?".*"', " …", reason))[0].rstrip(".")
