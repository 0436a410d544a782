"""Outlines in the words of the report, the paper and the clinician's page."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.display.lines import Line, Rank, some
from foldwise.display.numbers import with_interval
from foldwise.display.references import cite
from foldwise.errors import FoldwiseError
from foldwise.stats.segmentation import LEAST_OVERLAP, POOR_DICE, SPECK
from foldwise.targets.contract import Metric, Particulars
from foldwise.targets.forms import Form
from foldwise.targets.masks.answers import each, flagged, per_image
from foldwise.targets.masks.appraisal import FlagWorth
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import WordedAnswer
from foldwise.words import figure, later, listed, paragraph, tr

EMPTY_RULE = later(
    "A structure that both masks lacked was not scored. One that only one mask had scored a Dice and surface Dice of "
    "0, and the image's diagonal as its HD95."
)


@dataclass(frozen=True)
class Drawn(Form):
    """A reviewer keeps or excludes a mask. It is corrected in the program that drew it."""

    entry = "none"

    def parse(self, text: str) -> str:
        try:
            return "|".join(f"{float(it):.7g}" for it in text.split("|"))
        except ValueError:
            raise FoldwiseError(later("a mask cannot be relabelled. Exclude it, or correct its file")) from None

    def _names_in(self, label: str) -> list[str]:
        return []


def metrics(unit: str, tolerance: float) -> dict[str, Metric]:
    near = later("The share of both borders within {tolerance:g} {unit} of the other.", tolerance=tolerance, unit=unit)
    return {
        "dice": Metric(later("Dice"), later("The overlap of the outline and the drawn mask."), chance=0),
        "surface_dice": Metric(later("surface Dice"), near),
        "hd95": Metric(
            later("HD95 in {unit}", unit=unit),
            later("95 % of each border lies at most this far from the other."),
            False,
        ),
        "lesion_sensitivity": Metric(later("lesions found"), later("The share of the drawn pieces that were found.")),
        "false_lesions": Metric(
            later("false lesions per image"), later("Outlined pieces that match no drawn one."), False
        ),
        "dice_guessing": Metric(later("Dice of the mean mask"), later("Of drawing the same mask on every image.")),
    }


def remarks(names: tuple[str, ...], tested: Predictions, particulars: Particulars) -> Iterator[Line]:
    if np.isnan(guessed := per_image(tested, "dice_guessing")).all() or not particulars:
        return
    said = [tr("Drawing the mean mask on every image gives a Dice of {dice:.3f}.", dice=np.nanmean(guessed))]
    if is_weak := (particulars["gain_over_mean_mask"].low or 0) <= 0:
        said.append(tr("There is no evidence that the model does better."))
    yield Line(Rank.CAVEAT, paragraph(said), warns=is_weak)
    if names[1:]:
        scored = ((name, it) for name, it in zip(names, each(tested, "dice").T, strict=True) if np.isfinite(it).any())
        scores = some([tr('"{name}" {dice:.3f}', name=name, dice=np.nanmean(it)) for name, it in scored])
        yield Line(Rank.ANSWER, tr("Dice of each structure: {scores}.", scores=scores))
    found, drawn, false = (int(each(tested, it).sum()) for it in ("lesions_found", "lesions", "false_lesions"))
    said = [
        tr(
            "The model found {found:,} of {drawn:,} drawn lesions or pieces, and outlined {false:,} that matched none.",
            found=found,
            drawn=drawn,
            false=false,
        )
    ]
    if (empty := particulars["empty_masks"])["drawn"]:
        said.append(tr("It left {left_empty:,} of the {drawn:,} images with an empty mask empty.", **empty))
    yield Line(Rank.ANSWER, paragraph(said))
    yield Line(Rank.NEWS, flag_sentence(particulars["probably_wrong"]))


def flag_sentence(worth: FlagWorth) -> str:
    if not worth.wrong:
        return tr(
            'No outline had a Dice below {poor}. The flag "probably wrong" marked {flagged:,}.',
            poor=POOR_DICE,
            flagged=worth.flagged,
        )
    return tr(
        'The flag "probably wrong" marked {flagged:,} of the outlines, among them {caught:,} of the {wrong:,} with a '
        "Dice below {poor}.",
        flagged=worth.flagged,
        caught=worth.wrong_and_flagged,
        wrong=worth.wrong,
        poor=POOR_DICE,
    )


def flag_paragraph(worth: FlagWorth) -> str:
    said = [flag_sentence(worth)]
    if worth.dice_flagged is not None and worth.dice_others is not None:
        means = {"flagged": worth.dice_flagged, "others": worth.dice_others}
        said.append(tr("The mean Dice was {flagged:.3f} with the flag, and {others:.3f} without.", **means))
    if worth.auc.value is not None:
        said.append(tr("The expected Dice told those outlines with an AUC of {auc}.", auc=with_interval(worth.auc)))
    return paragraph(said)


def results(tested: Predictions, worth: FlagWorth) -> Iterator[str]:
    found, drawn, false = (int(each(tested, it).sum()) for it in ("lesions_found", "lesions", "false_lesions"))
    yield tr(
        "The model detected {found:,} of {drawn:,} reference lesions or connected components, with {false:,} "
        "false-positive detections.",
        found=found,
        drawn=drawn,
        false=false,
    )
    if worth.wrong:
        yield tr(
            "The Dice coefficient was below {poor} in {wrong:,} of {total:,} segmentations; quality control flagged "
            "{caught:,} of these and {others:,} of the rest.",
            poor=POOR_DICE,
            wrong=worth.wrong,
            total=len(tested),
            caught=worth.wrong_and_flagged,
            others=worth.flagged - worth.wrong_and_flagged,
        )


def statistics(unit: str, tolerance: float) -> Iterator[str]:
    yield tr(
        "Dice, surface Dice (with a tolerance of {tolerance:g} {unit}) and the 95th percentile of the Hausdorff "
        "distance (HD95) were computed on each image's own grid, and averaged over its structures and then over "
        "images.",
        tolerance=tolerance,
        unit=unit,
    )
    yield tr(EMPTY_RULE)
    yield tr(
        "A lesion was a connected piece of a structure, less specks of under {speck} pixels. It was found if a "
        "predicted piece, matched one to one, had an intersection over union of at least {overlap} with it.",
        speck=SPECK,
        overlap=LEAST_OVERLAP,
    )
    yield tr("The limits of Dice, surface Dice and HD95 also allowed for three unseen failures (the rule of three).")
    yield cite(tr("Sizes were compared by Bland–Altman limits of agreement and Lin's concordance."), "bland-altman")


def size(amount: float, unit: str) -> str:
    return f"{f'{amount:,.0f}' if amount >= 10 or amount.is_integer() else figure(amount)} {tr(unit)}"


def worded(names: tuple[str, ...], unit: str, answers: Predictions) -> Iterator[WordedAnswer]:
    for sizes, is_flagged in zip(answers.predicted, flagged(answers), strict=True):
        found = [
            tr("{name}: {size}", name=name if names[1:] else later("Outlined"), size=size(it, unit))
            for name, it in zip(names, sizes, strict=True)
            if it
        ]
        doubts = [tr("This outline is probably wrong. Check it, or draw it by hand.")] * bool(is_flagged)
        yield WordedAnswer(listed(found) or tr("Nothing outlined"), "", {}, doubts=doubts)
