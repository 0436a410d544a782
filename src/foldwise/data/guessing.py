"""The folder levels, parts of names and columns that may be patients. The pictures decide whether they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from statistics import median

from foldwise.data.dataset import Clue
from foldwise.data.linking import FEWEST_GROUPS, MANY_GROUPS
from foldwise.data.names import quoted, stem
from foldwise.data.sample import Sample
from foldwise.data.tables import headings
from foldwise.words import later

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
