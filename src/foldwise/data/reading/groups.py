"""Which samples belong to one patient: what the user, the table, the paths and the DICOM headers say or suggest."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from random import Random
from statistics import median

import numpy as np

from foldwise.arrays import Ints
from foldwise.data.dataset import Clue
from foldwise.data.exclusions import NO_GROUP
from foldwise.data.linking import FEWEST_GROUPS, MANY_GROUPS, codes_of, linked, may_join
from foldwise.data.masks.files import MaskFiles
from foldwise.data.reading.cases import MOST_VIEWS
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import headings
from foldwise.data.tables.joining import JoinedTable
from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, compiled, folded, found_in, quoted, stem
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

# A hash or a UUID counts as one number, so that its first digits are never a part.
NUMBER = re.compile(r"(?<![0-9a-z])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,})(?![0-9a-z])|\d+", re.I)
NOT_A_PATIENT = re.compile(
    r"(?<![a-z])(?:slice|frame|tile|patch|view|phase|echo|channel|level|mag|zoom|aug|rot|fold|batch|day|week|month|age|"
    r"grade|stage|class|site|cent(?:er|re)|clinic|hosp(?:ital)?|scanner|source|src|dataset|cohort|device|machine|vendor|"
    r"inst(?:itution)?|sl|slc|z|层|医院|中心)[-_ ]?\d+$",
    re.I,
)
SOURCE = re.compile(r"(?<![a-z])(?:site|cent(?:er|re)|clinic|hospital|scanner|source|dataset|vendor)[-_ ]?[a-z]$", re.I)
OF_A_PATIENT = re.compile(r"(?<![a-z])(?:p|pt|id|case|vid|video|clip|slide|exam|lesion)[-_ ]?\d+$", re.I)
MAGNIFICATION = re.compile(r"(?<![\d.])(?:1\.25|2\.5|[245]|[1246]0|63|[1246]00|1000)[x×倍]?$", re.I)
DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[-_.]?[01]\d(?:[-_.]?[0-3]\d)?$")
MOST_NUMBERS = 3  # of a name, counted from each end
LARGEST_SHARE = 0.6

# As a label each of these is a class; as a patient it would join strangers.
UNKNOWN = MISSING | {"none", "无", "anon", "anonymous", "anonymized", "anonymised"}
PATIENT_IN_PATH = re.compile(
    r"(?<![a-z])(?:patient|subject|participant|person|subj|sub|pat|患者|病人)[-_ ]?(?:id|no)?[-_ ]?\d+", re.I
)
# Of the headings for a part of a patient, these may also mean the patient.
PART_HEADING = re.compile(rf"(?!case|study|group|病例)(?:{headings.PART_OF_PERSON.pattern})$")
DICOM_PATIENT = later("the DICOM patient id")
MANY_BLANKS = 0.02  # of the samples


@dataclass(frozen=True)
class _Guess:
    origin: str
    values: list[str]
    above: Sequence[str] = ()  # what precedes each value in its path
    secret: bool = False
    may_mix_labels: bool = True  # where the name's form suggests a site or a slice, only the labels speak for a patient


def guesses(samples: list[Sample], columns: dict[str, list[str]], known: list[Clue], *, in_files: bool) -> list[Clue]:
    """Likeliest first. The ids that are `known` may name one view or visit, so their parts are tried too."""
    found = [*_folders(samples), *_names(samples)] if in_files else []
    found += [
        _Guess(later("column {name}", name=quoted(name)), cells)
        for name, cells in columns.items()
        if _may_group(name, cells)
    ]
    if named := [it for it in known if it.standing == "patient" and all(it.values)]:
        # What holds several named patients is a site. But anonymising may give each DICOM study another id.
        found = [it for it in found if all(clue.secret for clue in named) and len(set(it.values)) >= MANY_GROUPS]
    for clue in known:
        parts = _parts(later("a part of {origin}", origin=clue.origin), clue.values, [""] * len(samples), clue.secret)
        found += [it for it in parts if clue.standing != "patient" or _keeps_the_number(it.values, clue.values)]
    labels = [sample.label for sample in samples]
    seen = {clue.values for clue in known}
    clues = []
    for guess in sorted((it for it in found if _is_plausible(it, labels)), key=_doubt):
        if (values := tuple(guess.values)) not in seen:
            seen.add(values)
            clues.append(Clue(guess.origin, values, "guess", secret=guess.secret))
    return clues


def file_name(sample: Sample) -> str:
    return stem(sample.id.rpartition("/")[2].partition("#")[0])


def _keeps_the_number(parts: Sequence[str], ids: Sequence[str]) -> bool:
    """A patient's own number is the longest in the id. What comes before it is a site, and what follows a view."""
    kept = [
        max(reversed(NUMBER.findall(name)), key=len, default=name) in part
        for part, name in set(zip(parts, ids, strict=True))
    ]
    return sum(kept) >= 0.9 * len(kept)


def _folders(samples: list[Sample]) -> Iterator[_Guess]:
    paths = [sample.folders for sample in samples]
    depths = set(map(len, paths))
    # Where paths differ in length, the patient may lie at one distance from the files.
    for at in (*range(max(depths)), *((-2, -1) if len(depths) > 1 else ())):
        origin = (
            later("the folders at level {level}", level=at + 1) if at >= 0 else later("the folders above the files")
        )
        names = [path[at] if -len(path) <= at < len(path) else "" for path in paths]
        above = [_above(sample, path[:at]) for sample, path in zip(samples, paths, strict=True)]
        yield _Guess(origin, names, above)
        yield from (
            it for it in _parts(later("a part of {origin}", origin=origin), names, above) if _repeats(it.values)
        )
        if len(set(zip(above, names, strict=True))) > len(set(names)) < FEWEST_GROUPS and not _all_are_settings(names):
            yield _Guess(origin, [name and f"{start}/{name}" for start, name in zip(above, names, strict=True)])


def _above(sample: Sample, folders: list[str]) -> str:
    return "/".join(name for name in folders if name != sample.label)


def _names(samples: list[Sample]) -> Iterator[_Guess]:
    names = [file_name(sample) for sample in samples]
    return _parts(later("a part of the file name"), names, [_above(sample, sample.folders) for sample in samples])


def _parts(origin: str, names: Sequence[str], above: list[str], secret: bool = False) -> Iterator[_Guess]:
    """Each start of the names, shortest first, and then each number in them by itself."""
    spans = {name: [match.span() for match in NUMBER.finditer(name)] for name in set(names)}
    places = range(min(MOST_NUMBERS, max(map(len, spans.values()))))
    ends = [
        *({name: at[place][1] for name, at in spans.items() if len(at) > place} for place in places),
        *({name: at[~place][0] for name, at in spans.items() if len(at) > place} for place in places),
        {name: name.find("_") for name in spans if "_" in name},
        {name: max(map(name.rfind, "-_ ")) for name in spans if re.search("[-_ ]", name)},
    ]
    starts = [{name: name[:end].rstrip("-_ .(") for name, end in each.items()} for each in ends]
    for start in sorted(starts, key=lambda it: len(set(it.values()))):
        # A start that ends in a side or a stain says no more of the patient than a shorter one.
        if len({_last_piece(text) for text in set(start.values())}) >= FEWEST_GROUPS:
            # A site's samples are numbered throughout the study, and a patient's again from the start.
            rest = {name[len(text) :] for name, text in start.items()}
            like_sites = len(set(start.values())) < MANY_GROUPS and len(rest) == len(start)
            may_mix = not like_sites or _mostly(OF_A_PATIENT, list(start.values()))
            yield _Guess(origin, [start.get(name, "") for name in names], above, secret, may_mix)
    for place in places:
        at = {name: each[place] for name, each in spans.items() if len(each) > place}
        values = [name[slice(*at[name])] if name in at else "" for name in names]
        values = ["" if len(value) == len("yyyymmdd") and DATE.match(value) else value for value in values]
        texts = [name[: end[1]] for name, end in at.items()]
        if _repeats(values) and not _all_are_settings(texts) and not _mostly(DATE, texts):
            before = [f"{start}/{name[: at.get(name, (0,))[0]]}" for start, name in zip(above, names, strict=True)]
            # A number after what already tells the files apart is a slice's or a frame's.
            is_late = len(set(before)) >= 0.9 * len(at)
            rest = {name[:start] + name[end:] for name, (start, end) in at.items()}
            like_sites = len(set(values)) < MANY_GROUPS and len(rest) == len(at)
            yield _Guess(origin, values, before, secret, not (is_late or like_sites) or _mostly(OF_A_PATIENT, texts))


def _last_piece(text: str) -> str:
    return text if text[-1:].isdigit() else re.split(r"[-_ .\d]", text)[-1]


def _repeats(values: Sequence[str]) -> bool:
    return len(set(values) - {""}) < sum(map(bool, values))


def _mostly(pattern: re.Pattern[str], values: Sequence[str]) -> bool:
    some = sorted(set(values) - {""})
    some = some[:: 1 + len(some) // 200]
    return sum(bool(pattern.search(value)) for value in some) >= 0.9 * len(some)


def _all_are_settings(values: Sequence[str]) -> bool:
    return any(_mostly(it, values) for it in (NOT_A_PATIENT, SOURCE, MAGNIFICATION))


def _may_group(heading: str, cells: list[str]) -> bool:
    if headings.names_group(heading):
        return True
    described = headings.ATTRIBUTE_WORDS | headings.LABEL_WORDS | headings.LESSER_LABEL_WORDS
    counts = Counter(filter(None, cells))
    if headings.has_word(heading, described) or len(counts) < MANY_GROUPS or not _repeats(cells):
        return False
    measured = sum(bool(re.fullmatch(r"-?\d+[.,]\d+", cell)) for cell in counts) > len(counts) / 4
    return not measured and max(counts.values()) <= 0.1 * len(cells)


def _is_plausible(guess: _Guess, labels: list[str | None]) -> bool:
    values, counts = guess.values, Counter(filter(None, guess.values))
    if len(counts) < FEWEST_GROUPS or max(counts.values()) > LARGEST_SHARE * len(values) or _all_are_settings(values):
        return False
    mixing = _mixing(values, labels)
    if not guess.may_mix_labels:
        return mixing <= _mixing(values, Random(0).sample(labels, len(labels))) / 4
    # A few words that each occur in several classes are views, stains or parts of the body.
    return len(counts) >= MANY_GROUPS or mixing <= 0.2 * len(counts) or _mostly(NUMBER, values)


def _mixing(values: list[str], labels: list[str | None]) -> int:
    """How many labels the values have beyond one each."""
    return len({pair for pair in zip(values, labels, strict=True) if pair[0]}) - len(set(values) - {""})


def _doubt(guess: _Guess) -> tuple[bool, bool, bool]:
    """Dates, and numbers that start again in many folders, come last. Few values and mere words come late."""
    places = defaultdict(set)
    for value, start in zip(guess.values, guess.above, strict=False):
        places[value].add(start)
    counts_something = bool(places) and median(map(len, places.values())) >= FEWEST_GROUPS
    is_few = len(set(guess.values)) < MANY_GROUPS
    return counts_something or _mostly(DATE, guess.values), is_few, not _mostly(NUMBER, guess.values)


def find_clues(reading: Reading, options: DataOptions, joined: JoinedTable) -> list[Clue]:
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
    # No two masks have one size, so such labels speak neither for a patient nor against.
    judged = [replace(it, label=None) for it in samples] if reading.target_type.is_drawn else samples
    return clues + guesses(judged, columns, [it for it in clues if it.used], in_files=not reading.rows_of_arrays)


def mask_sharers(samples: list[Sample]) -> list[str]:
    """For each, the id of one image that has its mask file. A template that serves many tells nothing."""
    files = [id(it.region.files[0][1]) if isinstance(it.region, MaskFiles) and it.region.files else 0 for it in samples]
    counts, names = Counter(files), dict(zip(files, (it.id for it in samples), strict=True))
    most = min(MOST_VIEWS, len(samples) / FEWEST_GROUPS)
    return [names[file] if file and counts[file] <= most else it.id for file, it in zip(files, samples, strict=True)]


def _cases(reading: Reading, others: list[Clue]) -> list[Clue]:
    """Whatever the patients are, a case stays whole, as do a picture's boxes and the scans that one mask outlines."""
    sharers = [] if any(it.case for it in reading.usable) else mask_sharers(reading.usable)
    found = {
        later("the cases"): [it.case for it in reading.usable],
        later("the pictures"): [it.picture for it in reading.usable],
        later("the masks that they share"): sharers,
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


def _given(reading: Reading, options: DataOptions, joined: JoinedTable) -> Clue | None:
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


def _patients(reading: Reading, columns: dict[str, list[str]], joined: JoinedTable) -> Iterator[Clue]:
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


def _parts_of_patients(reading: Reading, columns: dict[str, list[str]], joined: JoinedTable) -> Iterator[Clue]:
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
