"""Whether what is left of the data still asks the user's question, and can answer it."""

from collections import Counter, defaultdict

from foldwise.data.dataset import Dataset, Exclusion
from foldwise.data.description import exclusion_kind
from foldwise.data.labels import spelling_key
from foldwise.data.names import flag, quoted
from foldwise.errors import FoldwiseError

NO_FILE, NO_GROUP = "its row has no file", "its group is"
FEWEST_OF_A_WHOLE_CLASS, FEWEST_OF_MOST = 3, 5  # fewer are slips


def require_same_question(dataset: Dataset) -> None:
    if dataset.accepts_exclusions:
        return
    kept = Counter(map(spelling_key, dataset.labels or ()))
    lost: dict[str, list[Exclusion]] = defaultdict(list)
    for exclusion in dataset.excluded:
        if exclusion.label:
            lost[spelling_key(exclusion.label)].append(exclusion)
    shares = {name: kept[name] / (kept[name] + len(lost[name])) for name in {*kept, *lost}}
    for name in sorted(shares, key=lambda name: (shares[name], -len(lost[name]), name)):
        # A table may list far more files than were fetched. That matters only if it thins one class more than another.
        uneven = 2 * shares[name] < max(shares.values())
        count = len(lost[name]) if uneven else sum(it.reason != NO_FILE for it in lost[name])
        if count > kept[name] and count >= (FEWEST_OF_MOST if kept[name] else FEWEST_OF_A_WHOLE_CLASS):
            raise _refusal(dataset, lost[name], kept[name])


def _refusal(dataset: Dataset, lost: list[Exclusion], kept: int) -> FoldwiseError:
    kind = Counter(exclusion_kind(it.reason) for it in lost).most_common(1)[0][0]
    example = next(it for it in lost if exclusion_kind(it.reason) == kind)
    share = f"{len(lost):,} of the {len(lost) + kept:,}" if kept else f"All {len(lost):,}"
    remedy = "Put that right"
    if kind.startswith(NO_GROUP):
        remedy = "If each is another patient, add --keep-ungrouped"
    elif not kept and 1 < len(dataset.classes) <= 10 and not any("," in name for name in dataset.classes):
        remedy += f", or choose the other classes with {flag('classes', ','.join(dataset.classes))}"
    return FoldwiseError(
        f"{share} samples of the class {quoted(example.label)} would be left out, which changes the question. "
        f"One is {quoted(example.id)}: {example.reason}. {remedy}. To go on without them, add --accept-exclusions."
    )


def require_learnable(dataset: Dataset) -> None:
    if len(dataset.classes) < 2:
        raise FoldwiseError(
            f"Every sample has the class {quoted(dataset.classes[0])}, and a classifier needs two or more. "
            "Give a folder with one subfolder for each class, or a table with --labels and --label."
        )
    if dataset.groups and len(set(zip(dataset.groups, dataset.labels or (), strict=True))) == len(dataset.classes):
        raise FoldwiseError(
            f"Each class comes from one group ({dataset.group_origin}), so a model could only learn to tell patients "
            "apart. Name the classes with --label or --class-level, or the patients with --group or --group-pattern."
        )
