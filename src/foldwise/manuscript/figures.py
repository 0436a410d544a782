"""The figures that set cohorts side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

import numpy as np
from PIL import Image

from foldwise.display.blocks import Chart
from foldwise.display.numbers import with_interval
from foldwise.display.plots import Axis, Canvas, ForestRow, Plot, forest, plot_chart, short
from foldwise.errors import FoldwiseError
from foldwise.manuscript.parts import END_OF_SENTENCE
from foldwise.manuscript.study import EXAMPLES, OWN_INPUTS, Cohort, Stratum, Study
from foldwise.manuscript.terms import term
from foldwise.stats.intervals import Estimate
from foldwise.words import capitalised, later, paragraph, tr

SIDE, ABOVE = 1.55, 0.3  # inches: a picture, and its letter


def panel_charts(cohorts: Sequence[Cohort]) -> list[Chart]:
    """A figure for each kind of plot, with a panel for each cohort. One cohort's last two plots share a figure."""
    if len(cohorts) == 1:
        plots = cohorts[0].plots
        alone = len(plots) - 2 * (len(plots) > 1 and plots[-2].name != "roc")
        return [plot_chart(it) for it in (*([it] for it in plots[:alone]), plots[alone:]) if it]
    kinds: dict[str, list[tuple[Plot, str]]] = defaultdict(list)
    for cohort in cohorts[: len(ascii_uppercase)]:
        for it in cohort.plots:
            kinds[it.name].append((it, short(cohort.name, 30)))
    return [_with_every_note(own) for own in kinds.values()]


def _with_every_note(panels: list[tuple[Plot, str]]) -> Chart:
    plots, titles = zip(*panels, strict=True)
    if not any(it.counts for it in plots):  # those stand under each cohort's own ticks
        x, y = _common([it.x for it in plots]), _common([it.y for it in plots])
        plots = tuple(replace(it, x=x or it.x, y=y or it.y) for it in plots)
    sentences = dict.fromkeys(sentence for it in plots for sentence in END_OF_SENTENCE.split(it.caption) if sentence)
    return replace(plot_chart(plots, titles), caption=paragraph(sentences))


def _common(axes: list[Axis]) -> Axis | None:
    """One that spans them all, if they measure the same and differ."""
    if len({it.name for it in axes}) > 1 or all(it == axes[0] for it in axes):
        return None
    return Axis.of(axes[0].name, min(it.low for it in axes), max(it.high for it in axes))


def _row(name: str, samples: int, estimate: Estimate, *, is_whole: bool = False) -> ForestRow:
    return ForestRow(short(name, 28), f"{samples:,}", estimate, with_interval(estimate), is_whole)


def _forest(
    name: str, studies: Mapping[str, Study], metric: str, parts: Mapping[str, list[Stratum]], caption: str
) -> Chart:
    rows = []
    for title, study in studies.items():
        rows.append(_row(title, study.whole.scores.samples, study.whole.scores.metrics[metric], is_whole=True))
        for it in parts[title]:
            own = tr("{name}: {level}", name=short(it.column, 14), level=it.name) if it.column else it.name
            rows.append(_row(own, it.samples, it.metrics[metric]))
    title = term(next(iter(studies.values())).target, metric)
    return forest(
        name, rows, ("n", capitalised(title)), paragraph([tr(caption, metric=title), tr("Lines are 95% CIs.")])
    )


def sites_chart(studies: Mapping[str, Study]) -> Chart | None:
    parts, main = {name: it.sites for name, it in studies.items()}, next(iter(studies.values())).target.main
    if len(studies) == 1 and not any(parts.values()):
        return None
    return _forest("sites", studies, main, parts, later("Forest plot of the {metric} by cohort and site."))


def subgroups_chart(studies: Mapping[str, Study]) -> Chart | None:
    if not (having := {name: it for name, it in studies.items() if it.subgroups}):
        return None
    target, parts = next(iter(having.values())).target, {name: it.subgroups for name, it in having.items()}
    metric = (target.contrasted or (target.main,))[0]
    return _forest("subgroups", having, metric, parts, later("Forest plot of the {metric} by subgroup."))


def examples_chart(study: Study, folder: Path, cohort: str) -> Chart:
    """Two cases in a row, each as two pictures."""
    pictures = [[_picture(folder / EXAMPLES / Path(name).name) for name in it.files] for it in study.examples]
    row = ABOVE + max(SIDE * len(it[0]) / max(it[0].shape[:2]) for it in pictures)
    canvas = Canvas(4 * SIDE + 0.3, -(-len(pictures) // 2) * row + 0.05)
    for at, pair in enumerate(pictures):
        left, top = at % 2 * (2 * SIDE + 0.22), at // 2 * row + ABOVE
        canvas.text(left, top - 0.12, ascii_uppercase[at], "left", 11, weight="bold")
        for side, pixels in enumerate(pair):
            height, width = SIDE * np.array(pixels.shape[:2]) / max(pixels.shape[:2])
            canvas.picture(pixels, left + side * (width + 0.03), top, width, height)
    cohort = tr("Internal test set") if study.is_split else cohort
    if study.target.is_drawn:
        caption = [
            tr(
                "Typical and the worst segmentations ({cohort}). They lie at the 75th, 50th and 10th centiles of "
                "the Dice coefficient, and at its minimum.",
                cohort=cohort,
            )
        ]
        caption.append(tr("Each pair shows the reference mask (left) and the model's segmentation (right)."))
    else:
        caption = [tr("Typical correct and incorrect predictions ({cohort}).", cohort=cohort)]
        caption.append(
            tr("Each pair shows the image (left) and, in orange, the areas that supported the prediction (right).")
        )
        caption += [tr("Images may be cropped to the region.")] * (tr(OWN_INPUTS[1]) in dict(study.contributions))
        caption += [tr("Predictions are those of validation, and the maps are the final model's.")] * bool(
            study.validation
        )
    caption += [
        tr("{sentence}.", sentence=f"({a}) {it.caption}")
        for a, it in zip(ascii_uppercase, study.examples, strict=False)
    ]
    return Chart("examples", canvas.figure, paragraph(caption))


def _picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path, formats=["JPEG"]) as picture:
            return np.asarray(picture.convert("RGB"))
    except OSError as error:
        remedy = "Delete it if it is there, and repeat that job's command to write it again."
        raise FoldwiseError(f"--examples: {path} is missing or damaged. {remedy}") from error
