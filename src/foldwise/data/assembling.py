"""From the samples that are left to a Dataset, with the reasons for the others."""

from collections import Counter, defaultdict
from dataclasses import replace

from foldwise.data.dataset import NO_FINDING, Dataset, Exclusion, Member
from foldwise.data.formats import is_paperwork
from foldwise.data.formats.settling import NOT_SAMPLES
from foldwise.data.labels import agreed, spelling_key
from foldwise.data.layout import PLAIN, Layout
from foldwise.data.names import listed, quoted
from foldwise.data.sample import Reading, Sample
from foldwise.errors import FoldwiseError
from foldwise.words import counted, later


def merge_repeats(reading: Reading) -> None:
    """A path that is listed twice is one sample."""
    repeats = {name for name, count in Counter(sample.id for sample in reading.samples).items() if count > 1}
    copies: dict[str, list[Sample]] = defaultdict(list)
    for sample in reading.samples:
        if sample.id in repeats:
            copies[sample.id].append(sample)
    for first, *others in copies.values():
        for role in ("label", "group", "part"):
            values = [getattr(sample, role) or "" for sample in (first, *others)]
            setattr(first, role, agreed(first, values, f"{role}s") or getattr(first, role))
    reading.samples = [it for it in reading.samples if it.id not in repeats or it is copies[it.id][0]]


def _exclusions(reading: Reading, wanted: tuple[str, ...] = ()) -> list[Exclusion]:
    """`wanted` are the classes that the user chose. Nothing is lost with the others, or with a scout."""
    keys = set(map(spelling_key, wanted)) if reading.label_kind in ("classes", "grades") else set()
    empty = NO_FINDING if reading.label_kind == "findings" else ""
    files = [
        Exclusion(sample.id, sample.problem, "" if sample.label is None else sample.label or empty)
        for sample in reading.samples
        if sample.problem and not sample.is_mask
    ]
    found = [
        replace(it, label="") if it.reason in NOT_SAMPLES or (keys and spelling_key(it.label) not in keys) else it
        for it in sorted([*reading.unmatched_rows, *files], key=lambda it: (it.id, it.reason, not it.label))
    ]
    return list(dict.fromkeys(found))


def require_usable(reading: Reading) -> None:
    if reading.usable:
        return
    excluded = _exclusions(reading)
    example = {it.reason: it.id for it in reversed(excluded)}
    causes = [
        f"{quoted(example[reason])}{f' and {count - 1:,} more' * (count > 1)}: {reason}."
        for reason, count in Counter(it.reason for it in excluded).most_common(3)
    ]
    raise FoldwiseError(" ".join([f"{reading.name}: no sample can be used.", *causes]))


def assemble(reading: Reading, layout: Layout, wanted: tuple[str, ...] = ()) -> Dataset:
    merge_repeats(reading)
    samples = reading.usable
    remarks: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if sample.remark:
            remarks[sample.remark].append(sample.id)
    for remark, ids in remarks.items():
        reading.notes.append(later("{samples} had {remark}.", samples=counted(len(ids), "sample"), remark=remark))
        reading.private_notes.append(later("Samples that had {remark}: {ids}.", remark=remark, ids=listed(ids, 3)))
    if reading.masks:
        reading.notes.append(
            later("Masks are not samples: left out {files}.", files=counted(len(reading.masks), "file"))
        )
        reading.private_notes.append(later("The masks include {name}.", name=quoted(reading.masks[0].id)))
    if unread := [it for it in reading.other_files if not is_paperwork(it.name)]:
        reading.notes.append(later("Not images, and so not read: {files}.", files=counted(len(unread), "file")))
        reading.private_notes.append(
            later("The files that were not read include {names}.", names=listed((it.name for it in unread), 3))
        )
    members = ((Member(it.id, it.source, it.case or it.id, it.view, it.region),) for it in samples if it.source)
    return Dataset(
        layout=layout,
        held=None if layout == PLAIN else tuple(members),
        ids=tuple(sample.id for sample in samples),
        sources=tuple(sample.source for sample in samples if sample.source),
        excluded=tuple(_exclusions(reading, wanted)),
        notes=tuple(reading.notes),
        private_notes=tuple(reading.private_notes),
    )
