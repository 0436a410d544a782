"""Which files are masks and not scans: by their headers, by their names, and by what they hold."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import combinations, islice

import numpy as np

from foldwise.arrays import Array
from foldwise.data.sample import Sample
from foldwise.data.transforms import thinned
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.names import folded, listed, stem, words

_WORD = "masks?|d?seg|probseg|segmentation|superpixels|gt|label"
MASK_NAME = re.compile(rf"(?:^|(?P<image>.*?)[-_ .]+)(?P<word>{_WORD})[-_ ]*\d*")
MASK_PREFIX = re.compile(r"(?:mask|seg|segmentation)[-_ ]+(?P<image>.+)")
MASK_FOLDERS = {"mask", "masks", "seg", "segs", "segmentation", "segmentations", "labels", "gt", "annotations"}
IMAGE_FOLDERS = {"image", "images", "img", "imgs", "scans", "volumes"}
# These may as well name a class or a crop, so the content must agree.
HINTS = MASK_FOLDERS | {"label", "labelmap", "annotation", "roi", "rois", "contour", "contours", "outline", "outlines"}
HINTS |= {"truth", "groundtruth", "manual", "dseg", "msk", "掩膜", "掩码", "标注", "勾画"}
SEPARATOR = re.compile(r"[-_ .]+")
_HINT = "|".join(sorted(HINTS, key=lambda it: (-len(it), it)))
GLUED_HINT = re.compile(rf"^(?:{_HINT})[-_ .]*|(?<![-_ .])(?:{_HINT})$")

MOST_FAMILIES, TRIED_OF_A_FAMILY, ENOUGH_OF_A_FAMILY = 32, 8, 3
FEW_VALUES, FEWEST_PIXELS = 8, 64
GOLDEN_RATIO = 0.618034  # its steps fall in with no regular order of files


def name_of(sample: Sample) -> str:
    return folded(stem(sample.id.rpartition("/")[2]))


def folder_of(sample: Sample) -> str:
    return sample.id.rpartition("/")[0]


def has_hint(name: str) -> bool:
    return not HINTS.isdisjoint(words(re.sub(r"\d+", " ", name)))


def without_hint(name: str) -> str:
    """`t2roi` and `roi_t2` are both of `t2`."""
    return GLUED_HINT.sub("", name, count=1)


def masks_among(files: list[Sample]) -> list[Sample]:
    """`is_mask` is set where the content leaves no doubt. A table may yet claim the others as samples."""
    others = [it for it in files if not it.is_mask]
    named = _named_as_masks(others)
    for sample in _holding_masks(others, named):
        sample.is_mask = True
    return [it for it in files if it.is_mask or it.id in named]


def looks_like_mask(sample: Sample) -> bool | None:
    """None if it is blank, tiny or broken, and so could be either."""
    if (values := _values(sample)) is None or values.min() == values.max():
        return None
    levels, counts = np.unique(thinned(values), return_counts=True)
    if len(levels) <= FEW_VALUES:
        return True
    # Compression and smoothing leave many values, but nearly all at the two ends of the range.
    share = (levels - float(levels[0])) / (float(levels[-1]) - float(levels[0]))
    if counts[share < 0.01].sum() > 0.8 * counts[share < 0.2].sum() and (
        counts[share > 0.9].sum() > 0.85 * counts[share >= 0.2].sum()
    ):
        return True
    # An atlas has many values, each over a whole region. A scan that was cut to its lesion has texture there.
    return len(levels) < 200 and _has_flat_regions(values, levels[counts.argmax()])


def _has_flat_regions(values: Array, ground: float) -> bool:
    marked = values[..., 1:] != ground
    return bool((values[..., 1:] == values[..., :-1])[marked].sum() > 0.85 * marked.sum())


def _is_drawn(sample: Sample) -> bool:
    """Flat regions on black. A dim or empty field of view has few values too, but as noise."""
    return (values := _values(sample)) is not None and values.min() == 0 and _has_flat_regions(values, 0)


def are_alike(masks: list[Sample]) -> bool:
    """Whether two of them mark much the same pixels, as two readers would."""
    marked = [it != it.flat[0] for it in map(_values, masks) if it is not None]
    pairs = (it for it in combinations(marked, 2) if it[0].shape == it[1].shape)
    return any((one & other).sum() > 0.7 * (one | other).sum() for one, other in pairs)


def refuse_shared(takers: Iterable[list[str]], noun: str, other_remedy: str = "") -> None:
    """`takers` are, for each mask, the images of one name that it fits."""
    if shared := next((it for it in takers if len(it) > 1), None):
        raise FoldwiseError(
            f"One {noun} fits {listed(shared, 3)}. Keep the {noun}s in folders like those of the images{other_remedy}."
        )


def _values(sample: Sample) -> Array | None:
    """One for each pixel."""
    try:
        scan = sample.source.load() if sample.source else None
    except UnreadableSample:
        return None
    if scan is None or math.prod(scan.header.shape) < FEWEST_PIXELS:
        return None
    # White on a clear ground is all white once it is laid on white.
    values = scan.cover if scan.cover is not None and scan.values.min() == scan.values.max() else scan.values
    if values.ndim == len(scan.header.shape):
        return values
    return values[..., 0] if values.shape[-1] == 1 else values.sum(axis=-1, dtype=np.float32)


def _is_blank(sample: Sample) -> bool:
    return (values := _values(sample)) is not None and values.min() == values.max()


def _named_as_masks(files: list[Sample]) -> set[str]:
    places = [(folder_of(it), name_of(it)) for it in files]
    images: dict[str, set[str]] = defaultdict(set)
    for folder, name in places:
        if not MASK_NAME.fullmatch(name):
            images[folder].add(name)
    everywhere = set().union(*images.values())
    mask_folders = _mask_folders({folder for folder, _ in places})

    def is_mask(folder: str, name: str) -> bool:
        beside = images.get(folder, set())
        if folder in mask_folders:
            return True
        if match := MASK_NAME.fullmatch(name):
            # "scan_label_1" may well be a sample of class 1.
            if (match["word"] in ("gt", "label", "seg") and name[-1].isdigit()) or match["word"] == "label":
                return match["image"] in beside or (match["image"] is None and bool(beside))
            return bool(beside) or match["image"] in everywhere
        return bool((match := MASK_PREFIX.fullmatch(name)) and match["image"] in beside)

    return {sample.id for sample, place in zip(files, places, strict=True) if is_mask(*place)}


def _mask_folders(folders: set[str]) -> set[str]:
    """Folders in or under a `masks` that stands beside `images`, or beside the images themselves."""
    holds_images = set()
    for folder in folders:
        parts = folder.split("/")
        holds_images |= {"/".join(parts[:at]) for at, part in enumerate(parts) if IMAGE_FOLDERS & set(words(part))}
    return {
        folder
        for folder in folders
        for parts in [folder.split("/")]
        for at, part in enumerate(parts)
        if MASK_FOLDERS & set(words(part))
        and ("/".join(parts[:at]) in holds_images or (part.lower() == "masks" and "/".join(parts[:at]) in folders))
    }


def _holding_masks(files: list[Sample], named: set[str]) -> list[Sample]:
    """Files that are named and stored alike hold the same kind of thing, so a few of each family are decoded."""
    families = _families([it for it in files if it.source], named)
    if len(families) < 2:
        return []
    families.sort(key=lambda it: (not has_hint(it[0].id), -len(it)))
    verdicts = [_is_of_masks(it) for it in families[:MOST_FAMILIES]]
    suspects = [it for it, verdict in zip(families, verdicts, strict=False) if verdict]
    # The masks of a healthy class are all empty.
    blank = [it for it, verdict in zip(families, verdicts, strict=False) if verdict is None and _is_blank(it[0])]
    blank = blank if suspects else []
    suspected = {it.id for family in (*suspects, *blank) for it in family}
    scans = [it for it in files if it.source and it.id not in suspected and it.id not in named]
    if False not in verdicts:  # no scan has texture, so only a name can tell
        hinted = [it for family in suspects for it in family if it.id in named or has_hint(name_of(it))]
        return hinted if len(hinted) < sum(map(len, families)) else []
    folders, names = {folder_of(it) for it in scans}, {name_of(it) for it in scans}
    above_scans = {folder for it in scans for folder in _above(it)}
    # k1_ct and k1_tumor are of one case.
    names |= {match[1] for it in names if (match := re.fullmatch(r"(.*\d.*?)[-_ .]+[^-_ .]+", it))}

    def is_named_so(sample: Sample) -> bool:
        starts = [name_of(sample)[: it.start()] for it in SEPARATOR.finditer(f"{name_of(sample)}.")]
        return has_hint(sample.id) or not names.isdisjoint([*starts, without_hint(name_of(sample))])

    def belong_to_scans(family: list[Sample]) -> bool:
        """One or two among scans are oddities. Files with a folder and names of their own must leave no doubt."""
        is_many = len(family) >= ENOUGH_OF_A_FAMILY
        if is_many and 2 * sum(map(_is_drawn, tried := family[:TRIED_OF_A_FAMILY])) > len(tried):
            return True
        if len({max(above_scans.intersection(_above(it)), key=len, default=()) for it in family}) >= ENOUGH_OF_A_FAMILY:
            return True  # each lies in its patient's folder
        return 2 * sum(is_named_so(it) or (is_many and folder_of(it) in folders) for it in family) > len(family)

    kept = list(filter(belong_to_scans, suspects))
    kept += [own for own in blank if all(map(is_named_so, own))]
    return [it for family in kept for it in family]


def _above(sample: Sample) -> list[tuple[str, ...]]:
    folders = sample.folders
    return [tuple(folders[:depth]) for depth in range(len(folders) + 1)]


def _families(files: list[Sample], named: set[str]) -> list[list[Sample]]:
    """By the words of their paths that recur. Numbers and other rare words tell cases apart, not kinds of file."""
    paths = [re.split(r"[-_ ./#]+", it.id.lower()) for it in files]
    counts = Counter(word for path in paths for word in set(path))
    letters = {word: re.sub(r"[\d()]+", "", word) for word in counts}
    of_letters = Counter(word for path in paths for word in {letters[it] for it in path})

    fewest = max(2, len(files) / 50) if len(files) > TRIED_OF_A_FAMILY else 1

    def kept(word: str) -> str:
        if word != letters[word] and counts[word] >= max(3, 0.15 * len(files)):
            return word
        return letters[word] if letters[word] in HINTS or of_letters[letters[word]] >= fewest else ""

    pattern = {word: kept(word) for word in counts}
    families: dict[Hashable, list[Sample]] = defaultdict(list)
    for sample, path in zip(files, paths, strict=True):
        assert sample.source
        header = sample.source.header
        stored = header.file_type, header.kind, header.channels, header.eight_bit
        families[sample.id in named, stored, tuple(map(pattern.get, path))].append(sample)
    return list(families.values())


def _is_of_masks(family: list[Sample]) -> bool | None:
    if family[0].header_ids and not has_hint(family[0].id):  # a scanner wrote it
        return False
    places = dict.fromkeys(int(step * GOLDEN_RATIO % 1 * len(family)) for step in range(TRIED_OF_A_FAMILY))
    spread = (family[at] for at in places)
    verdict = None
    for verdict in islice((it for it in map(looks_like_mask, spread) if it is not None), ENOUGH_OF_A_FAMILY):
        if not verdict:
            break
    return verdict
