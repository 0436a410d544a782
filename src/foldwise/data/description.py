"""What was read, in words."""

from collections import Counter

from foldwise.data.dataset import Dataset
from foldwise.words import counted

MOST_CLASSES_IN_A_LINE = 10


def sample_noun(dataset: Dataset) -> str:
    return dataset.sources[0].header.kind


def data_line(dataset: Dataset) -> str:
    counts = Counter(dataset.labels or ()).most_common()
    classes = ", ".join(f"{name} {count:,}" for name, count in counts[:MOST_CLASSES_IN_A_LINE])
    line = counted(len(dataset), sample_noun(dataset))
    if counts:
        more = ", …" if len(counts) > MOST_CLASSES_IN_A_LINE else ""
        line += f" in {counted(len(counts), 'class', 'classes')} ({classes}{more})"
    if dataset.groups is not None:
        line += f", from {counted(len(set(dataset.groups)), 'group')} ({dataset.group_origin})"
    return line + (f"; {len(dataset.excluded):,} left out, listed in excluded.csv." if dataset.excluded else ".")


def grouping_warning(dataset: Dataset) -> str | None:
    if dataset.groups is not None:
        return None
    remedy = f"Try {dataset.group_hint}" if dataset.group_hint else "Name them with --group or --group-pattern"
    return (
        f"No patients or groups were given. If any patient has several {sample_noun(dataset)}s, "
        f"the score is too high. {remedy}."
    )
