"""Whether what is left of the data still asks the user's question, and can answer it."""

from collections import Counter, defaultdict
from dataclasses import replace

from foldwise.data.dataset import Dataset, Exclusion
from foldwise.data.description import exclusion_kind
from foldwise.errors import FoldwiseError
from foldwise.names import flag, quoted, spelling_key

NO_FILE, NO_GROUP = "its row has no file", "its group is"
FEWEST_OF_A_WHOLE_CLASS, FEWEST_OF_MOST = 3, 5  # fewer are slips


def require_samples(dataset: Dataset) -> None:
    if not len(dataset):
        first = f" The first was {dataset.excluded[0].id}: {dataset.excluded[0].reason}" if dataset.excluded else ""
        raise FoldwiseError(f"No sample could be used, and {len(dataset.excluded):,} were left out.{first}")


def require_same_question(dataset: Dataset) -> None:
    if dataset.accepts_exclusions:
        return
    kept = Counter(spelling_key(it) for label in dataset.labels or () for it in dataset.target.counted_under(label))
    lost: dict[str, list[Exclusion]] = defaultdict(list)
    for exclusion in dataset.excluded:
        for name in dataset.target.counted_under(exclusion.label) if exclusion.label else ():
            lost[spelling_key(name)].append(replace(exclusion, label=name))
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
    others = sorted({it for label in dataset.labels or () if label for it in dataset.target.counted_under(label)})
    remedy = "Put that right"
    if kind.startswith(NO_GROUP):
        remedy = "If each is another patient, add --keep-ungrouped"
    elif not kept and 1 < len(others) <= 20 and not any("," in name for name in others):
        remedy += f", or choose the others with {flag('classes', ','.join(others))}"
    which = (
        f" {'with' if dataset.target.is_several else 'of the class'} {quoted(example.label)}" * dataset.target.is_named
    )
    return FoldwiseError(
        f"{share} samples{which} would be left out, which changes the question. "
        f"One is {quoted(example.id)}: {example.reason}. {remedy}. To go on without them, add --accept-exclusions."
    )


def require_learnable(dataset: Dataset) -> None:
    require_samples(dataset)
    codes = dataset.codes().tolist()
    if not dataset.target.varies(dataset.truth):
        raise FoldwiseError(
            f"Every sample has the label {quoted(dataset.target.say(dataset.truth)[0])}, and a model needs two. "
            "Give a folder with one subfolder for each class, or a table with --labels and --label."
        )
    if (
        dataset.groups
        and len(set(zip(dataset.groups, codes, strict=True))) == len(set(codes))
        and dataset.target.is_category
    ):
        raise FoldwiseError(
            f"Each class comes from one group ({dataset.group_origin}), so a model could only learn to tell patients "
            "apart. Name the classes with --label or --class-level, or the patients with --group or --group-pattern."
        )
