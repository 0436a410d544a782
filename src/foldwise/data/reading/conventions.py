"""Folders that follow a standard of the field, which says what their names mean: nnU-Net, the Decathlon and BIDS."""

import csv
import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.data.formats.arrays import OVERLAY
from foldwise.data.masks.recognition import HINTS, IMAGE_FOLDERS, name_of
from foldwise.data.sample import Reading, Sample
from foldwise.names import PART_WORDS, folded, found_in, has_word, listed, stem, tidy, words
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

CHANNEL = r"_(\d{4})\.[A-Za-z.]+$"
BIDS_NAME = re.compile(r"sub-[a-z0-9+]+_.+")
BIDS_SESSION = r"sub-[^_/]+(?:_ses-[^_/]+)?"
# With contrast, or at another echo, it is another kind of scan.
BIDS_SUFFIX = r"^(?:.*_(ce)-)?(?:.*_(echo-\d+))?(?:.*_(inv-\d+))?(?:.*_(part-[a-z]+))?.*_([A-Za-z0-9]+)\.nii"
NOT_SCANS_IN_BIDS = {"derivatives", "sourcedata", "code", "stimuli", "fmap", "func"}
# These tell a derivative from its source, and not one scan from another.
DERIVED_ENTITIES = {"space", "desc", "label", "seg", "res", "den", "atlas", "hemi", "mod"}
OWN_SPACES = {"orig", "native", "individual", "scanner", "anat", "t1w", "t2w", "flair"}
OVERLAY_WORDS = {"overlay", "overlays", "overlaid", "viz", "visualization", "visualisation"}
KINDS_OF_FILE = {*OVERLAY_WORDS, *HINTS, *IMAGE_FOLDERS, *PART_WORDS, "class", "object"}
MOST_CHANNELS = 12


def follow_conventions(reading: Reading, options: DataOptions, *, is_stored: bool) -> DataOptions:
    """The options, with the cases and views that the standard gives where the user and the model name none."""
    if reading.root is None:
        return options
    _exclude_time_series(reading)
    _set_aside_bids_extras(reading)
    _exclude_overlays(reading)
    description = _description(reading.root, options.masks, reading.other_files)
    reading.structure_names = _nnunet_names(description)
    if is_stored or options.view or options.view_pattern or "," in (options.id or ""):
        return options
    samples = reading.usable
    is_nnunet = bool(description) or any(
        re.fullmatch("images(Tr|Va|Ts)", it)
        for it in (reading.root.name, *{top for it in samples for top in it.folders})
    )
    if is_nnunet and (channels := _channels(samples))[1:]:
        known = description.get("channel_names") or description.get("modality")
        names = [f"{it} {known.get(str(int(it)), '')}".strip() if isinstance(known, dict) else it for it in channels]
        reading.notes.append(
            later("The files are named as nnU-Net's, so the channels {names} are views.", names=listed(names))
        )
        return replace(options, view_pattern=CHANNEL)
    suffixes = {found_in(re.compile(BIDS_SUFFIX), it.id) for it in samples}
    if is_bids(samples) and None not in suffixes and 1 < len(suffixes) <= MOST_CHANNELS:
        reading.notes.append(later("The files are named as in BIDS, so each kind of scan is a view."))
        own_cases = options.case or options.case_pattern
        return replace(
            options, view_pattern=BIDS_SUFFIX, case_pattern=options.case_pattern if own_cases else BIDS_SESSION
        )
    return options


def _exclude_time_series(reading: Reading) -> None:
    """The Decathlon stores a case's channels in one 4-D file. Among files of another depth, it is a series in time."""
    volumes = [
        (it, it.source.header.channels) for it in reading.usable if it.source and it.source.header.file_type == "NIfTI"
    ]
    depths = Counter(depth for _, depth in volumes)
    for sample, depth in volumes:
        if depth > 1 and 2 * depths[depth] <= len(volumes):
            sample.exclude(f"it holds {depth} volumes, unlike most files; save each time point or channel by itself")


def _exclude_overlays(reading: Reading) -> None:
    """Annotation tools export a picture with its mask painted on it, which would show a model the answer."""
    marked = [it for it in reading.usable if has_word(it.id, OVERLAY_WORDS)] if reading.masks else []
    names = (_telling(it.id)[-1] for it in reading.usable if marked and not has_word(it.id, OVERLAY_WORDS))
    starts = {it[:end] for it in names for end in range(len(it) + 1)}
    for sample in marked:
        # It is named after the plain picture, and its folder says no more. "poor visualization" is a class.
        *folders, name = _telling(sample.id)
        others = (own for own, it in zip(folders, sample.id.split("/"), strict=False) if has_word(it, OVERLAY_WORDS))
        if name in starts and not any(others):
            sample.exclude(OVERLAY)


def _telling(path: str) -> list[tuple[str, ...]]:
    """The words of each of its parts, but for those that only say what kind of file it is."""
    return [tuple(word for word in words(it) if word not in KINDS_OF_FILE) for it in stem(path).split("/")]


def _channels(samples: list[Sample]) -> list[str]:
    of_case = defaultdict(set)
    for sample in samples:
        if not (match := re.search(CHANNEL, sample.id)):
            return []
        of_case[sample.id[: match.start()]].add(match[1])
    channels = sorted(set().union(*of_case.values()))
    return channels if channels == [f"{it:04}" for it in range(min(len(channels), MOST_CHANNELS))] else []


def _description(root: Path, masks: Any, inside: list[Path]) -> dict[str, Any]:
    """dataset.json lies beside imagesTr and labelsTr."""
    folders = [root, *([root.parent] if root.name.startswith("images") else [])]
    if isinstance(masks, str | Path) and Path(masks).name.startswith("labels"):
        folders.insert(0, Path(masks).expanduser().parent)
    deeper = [it for it in inside if it.name == "dataset.json"]
    for path in (*(it / "dataset.json" for it in folders), *(deeper if len(deeper) == 1 else ())):
        with suppress(OSError, ValueError):
            if isinstance(found := json.loads(path.read_bytes()), dict) and isinstance(found.get("labels"), dict):
                return found
    return {}


def _nnunet_names(description: dict[str, Any]) -> dict[int, str]:
    """The Decathlon maps values to names, and nnU-Net 2 names to values or to regions of several.

    Regions nest, so a value goes by the smallest that holds it.
    """
    regions = {}
    for key, value in description.get("labels", {}).items():
        name, values = (value, key) if key.isdecimal() and isinstance(value, str) else (key, value)
        regions[tidy(name)] = [
            int(it) for it in (values if isinstance(values, list) else [values]) if str(it).isdecimal()
        ]
    names = {value: name for name in sorted(regions, key=lambda it: -len(regions[it])) for value in regions[name]}
    shared = Counter(names.values())
    return {value: f"{name} {value}" if shared[name] > 1 else name for value, name in sorted(names.items()) if value}


def bids_names(files: list[Path]) -> dict[str, dict[int, str]]:
    """A table is of the segmentation of its own name. Tables that agree are of all the others too, as ""."""
    pairs: dict[str, set[tuple[int, str]]] = defaultdict(set)
    for path in (it for it in files if it.name.endswith("dseg.tsv")):
        with suppress(OSError, ValueError, KeyError, TypeError, csv.Error):
            rows = csv.DictReader(path.read_text("utf-8-sig").splitlines(), delimiter="\t")
            pairs[folded(path.stem)] |= {(int(it["index"]), tidy(it["name"])) for it in rows if int(it["index"])}
    pairs[""] = set().union(*pairs.values())
    return {name: dict(sorted(own)) for name, own in pairs.items() if len(dict(own)) == len(own)}


def is_bids(samples: list[Sample]) -> bool:
    """Most files are named sub-X_… and lie in that subject's folder."""
    fitting = [it for it in samples if BIDS_NAME.fullmatch(name_of(it))]
    return 2 * sum(it.id.rpartition("/")[2].partition("_")[0] in it.folders for it in fitting) > len(samples)


def _set_aside_bids_extras(reading: Reading) -> None:
    """A processed copy of a scan, a field map or a functional series is no further scan of the patient."""
    scans = [it for it in reading.samples if NOT_SCANS_IN_BIDS.isdisjoint(it.folders)]
    if reading.positional or len(scans) == len(reading.samples) or not is_bids([it for it in scans if it.source]):
        return
    extras = Counter(min(NOT_SCANS_IN_BIDS & set(it.folders), default="") for it in reading.samples)
    del extras[""]
    reading.samples = scans
    reading.notes.append(
        later(
            "The BIDS folders {names} hold no samples: left out {files}. To use one, give it as the data.",
            names=listed(sorted(extras)),
            files=counted(extras.total(), "file"),
        )
    )


def bids_pairs(images: list[Sample], masks: list[Sample]) -> list[list[tuple[str, Sample]]]:
    """A mask is of the scans whose entities agree with its own, or only of the kind of scan that it names."""
    of_subject = defaultdict(list)
    for mask in masks:
        of_subject[_entities(mask)[0].get("sub")].append(mask)
    kinds = {it for image in images for it in _entities(image)[1]}
    pairs = []
    for image in images:
        (own, suffixes), found = _entities(image), []
        for mask in of_subject[own.get("sub")] if "sub" in own else ():
            theirs, rest = _entities(mask)
            # An entity that no standard knows, as in _lesion-manual, says what was outlined.
            unknown = [key for key in theirs if key not in own and key not in ("ses", "run", "acq", *DERIVED_ENTITIES)]
            agrees = all(own.get(key) == it for key, it in theirs.items() if key not in (*unknown, *DERIVED_ENTITIES))
            spaces = {
                it if it not in OWN_SPACES else "orig" for it in (each.get("space", "orig") for each in (own, theirs))
            }
            if agrees and len(spaces) == 1 and kinds.intersection(rest) <= set(suffixes):
                names = [theirs.get("label"), theirs.get("seg"), *unknown, theirs.get("desc"), *rest[::-1]]
                found.append((next(filter(None, names), ""), mask))
        pairs.append(found)
    return pairs


def _entities(sample: Sample) -> tuple[dict[str, str], list[str]]:
    """The key-value pairs of a name, and its bare words."""
    parts = [it.partition("-") for it in name_of(sample).split("_")]
    return {key: value for key, _, value in parts if value}, [key for key, _, value in parts if not value]
