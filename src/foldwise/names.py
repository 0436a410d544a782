"""Users' names: how they are compared, and how they appear in messages."""

import os
import re
import shlex
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from foldwise.errors import FoldwiseError
from foldwise.words import and_joined, later

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
# With the control characters that come along when a cell is pasted from Word, and that XML cannot hold.
INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\ufffe\uffff\u200b\u200e\u200f\u2060\ufeff]")
EXTENSION = re.compile(
    r"\.(png|jpe?g|jfif|jp2|tiff?|bmp|webp|gif|p[bgp]m|dcm|dicom|ima|nii|nii\.gz|hdr|nrrd|nhdr|mh[ad]|np[yz])$", re.I
)
LONGEST_NAME = 200  # bytes
UNSAFE = re.compile(r"[^\w.+() -]|^[. -]|[. ]$")
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.I)
PART_WORDS = {
    **dict.fromkeys(("train", "training", "trainset", "训练", "训练集"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "dev", "验证", "验证集"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "t10k", "测试", "测试集"), "test"),
}


def printable(name: object) -> str:
    """Spell out control characters and undecodable bytes, which would break a terminal or a UTF-8 file."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(name))


def quoted(name: object) -> str:
    return f'"{printable(name)}"'


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [quoted(name) for name in names]
    if len(shown) > most:
        shown[most:] = [later("{count:,} more", count=len(shown) - most)]
    return and_joined([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def typed(value: str) -> str:
    """As it would be typed. Double quotes are the only kind that cmd.exe knows."""
    if re.fullmatch(r"[-,./:0-9A-Za-z_]+", value):
        return value
    if os.name != "nt" and re.search(r"[$`!]|\\(?!\w)", value):
        return shlex.quote(printable(value))
    return quoted(value.replace('"', r"\""))


def flag(name: str, value: str) -> str:
    return f"--{name}{'=' if value.startswith('-') else ' '}{typed(value)}"


def tidy(text: str) -> str:
    """Drop the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())


def folded(text: str) -> str:
    """Equal for names that differ only in spaces, letter case or character width."""
    if text.isascii() and text.isprintable():
        return " ".join(text.lower().split())
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def words(name: str) -> list[str]:
    """`PatientID`, `patient_id` and `Patient ID` are the same two words."""
    return re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def stem(name: str) -> str:
    """Only a known extension goes: the dots in `1.2.840.5` are part of the name."""
    return EXTENSION.sub("", name)


def safe_names(texts: Iterable[str], longest: int = LONGEST_NAME) -> list[str]:
    """One plain file name for each text, all different even where the file system ignores letter case."""
    names, taken = [], set()
    for text in texts:
        base = UNSAFE.sub("_", text.encode(errors="replace")[-longest:].decode(errors="ignore"))
        base = f"_{base}" if not base or WINDOWS_DEVICE.match(base) else base
        name, number = base, 1
        while folded(name) in taken:
            number += 1
            name = f"{base}-{number}"
        taken.add(folded(name))
        names.append(name)
    return names


def compiled(pattern: str, option: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise FoldwiseError(f"--{option} {quoted(pattern)} is not a regular expression: {error}.") from error


def found_in(pattern: re.Pattern[str], path: str) -> str | None:
    """In the file's name or, failing that, its path: the pattern's groups, or all that it matches."""
    match = pattern.search(path.rpartition("/")[2]) or pattern.search(path)
    return ("-".join(filter(None, match.groups())) or match[0]) if match else None


def part_named(name: str) -> str | None:
    """The part of a split that a name such as `Testing` or `train_images` stands for."""
    if short := re.fullmatch(r"(?:images|labels)(Tr|Va|Ts)", name):  # nnU-Net's and the Decathlon's
        return {"Tr": "train", "Va": "val", "Ts": "test"}[short[1]]
    parts = {PART_WORDS[word] for word in words(name) if word in PART_WORDS}
    return parts.pop() if len(parts) == 1 else None


# Cells of a table

WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+|,00?|(?:\.0+)?[eE]\+0+)")
MISSING = {
    "",
    "na",
    "n/a",
    "nan",
    "null",
    "unknown",
    "missing",
    "not reported",
    "[not available]",
    "[not applicable]",
    "[unknown]",
    "-",
    "--",
    "'--",
    "?",
    "/",
    "未知",
    "不详",
}  # but a class may be "NA"


def plain(text: str) -> str:
    """Without stray spaces, or the `.0` that a column of numbers gains when it has a gap."""
    text = tidy(text)
    return match[1] if (match := WHOLE_NUMBER.fullmatch(text)) else text


def spelling_key(text: str) -> str:
    return folded(plain(text))


def relabelling(rules: str | None) -> dict[str, str]:
    """The new label for each spelling key. With `=0,-1=,4b=4`, a blank is 0, -1 is unknown, and 4b is 4."""
    pairs = [rule.rsplit("=", 1) for rule in rules.split(",")] if isinstance(rules, str) else []
    if any(len(pair) != 2 for pair in pairs) or (rules is not None and not pairs):
        raise FoldwiseError(f'--relabel {quoted(rules)} is not a list of OLD=NEW. Write it as in --relabel "=0,4b=4".')
    return {spelling_key(old): name.strip() for old, name in pairs}


def in_natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """As numbers, if they all are."""
    ordered = sorted(set(names))
    try:
        return tuple(sorted(ordered, key=lambda name: float(name.replace(",", "."))))
    except ValueError:
        return tuple(ordered)


def usual_spellings(texts: Iterable[str]) -> dict[str, str]:
    """For each text, the commonest of those that differ from it only in spaces and letter case."""
    counts = Counter(texts)
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        variants[spelling_key(text)][plain(text)] += count
    usual = {key: max(it, key=lambda text: (it[text], text)) for key, it in variants.items()}
    return {text: printable(usual[spelling_key(text)]) for text in counts}


def chosen_names(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    """What --classes names, as the data spells it."""
    by_key = {spelling_key(name): name for name in present}
    if unknown := [name for name in wanted if spelling_key(name) not in by_key]:
        raise FoldwiseError(f"--classes: no sample has the class {listed(unknown)}. Choose from {listed(present, 30)}.")
    return list(dict.fromkeys(by_key[spelling_key(name)] for name in wanted))


NO_FINDING = "No Finding"


def heading_key(name: str) -> str:
    return "".join(words(name)) or name


def has_word(heading: str, vocabulary: set[str]) -> bool:
    found = words(heading)
    return not vocabulary.isdisjoint(found) or any(
        word in piece for piece in found if not piece.isascii() for word in vocabulary if not word.isascii()
    )


ONE_COLUMN = "value"
