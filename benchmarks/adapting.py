"""What `adapt` gains from 50 cases of a source that the model has not seen.

python benchmarks/adapting.py DATA [--tasks NAME …]

The default model learns from the other sources. It is adapted on 50 patients drawn from the new one, and tested on all
the rest of that source. Each line is the mean of 12 draws, or of 3 for outlines.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from real_data import DATA_HELP, default_task, embedded

from foldwise.cases.embedded import embed_images
from foldwise.data import read_dataset
from foldwise.evaluation.adapted_outlines import OutlineAdapter
from foldwise.evaluation.outlining import OutlineSettings, OutlineTrainer
from foldwise.evaluation.survey import embed_dataset
from foldwise.evaluation.transfer import AdaptingTask
from foldwise.jobs.tensors import Stages
from foldwise.models.adaptation import ADAPTATION
from foldwise.models.model import inputs_of
from foldwise.options.data import DataOptions
from foldwise.options.verbs import Embed
from foldwise.splitters.folds import Round
from foldwise.stats.projection import some_rows

CASES, DRAWS, FEWEST, MOST_TRAINED = 50, 12, 10, 2000
OUTLINE_DRAWS = 3


def measured(task, predictor, rows):
    tested = predictor.answer(task.inputs, rows).tested(task.truth[rows], task.units[rows])
    return {name: it[0] for name, it in task.target.measure(tested, np.ones((1, len(rows)))).items()}


def report(title, task, stored, rows, metrics):
    task = AdaptingTask(**vars(task), stored=stored, seed=0)
    before, after, ways = [], [], Counter()
    for draw in range(DRAWS):
        is_local = np.isin(
            task.units[rows], np.random.default_rng(draw).permutation(np.unique(task.units[rows]))[:CASES]
        )
        adapted = task.train("", rows[is_local])
        ways[adapted.record.chosen[ADAPTATION]] += 1
        before.append(measured(task, stored, rows[~is_local]))
        after.append(measured(task, adapted, rows[~is_local]))
    for it in metrics:
        old, new = (np.array([own[it] for own in each]) for each in (before, after))
        worst = np.nanmin(new - old)
        print(f"{title}: {it} {np.nanmean(old):.3f} to {np.nanmean(new):.3f} (worst draw {worst:+.3f}) {dict(ways)}")


def each_source(name, found, column):
    task, sources = replace(default_task(found), zoom=None), found.dataset.columns[column].to_numpy()
    strata = task.target.strata(task.truth)[0]
    for source in np.unique(sources):
        rows, others = np.flatnonzero(sources == source), np.flatnonzero(sources != source)
        counts = sorted(len(np.unique(task.units[rows][strata[rows] == it])) for it in np.unique(strata))
        if counts[-2] < FEWEST or sum(counts) < CASES + FEWEST:
            print(f"{name}, {source}: too few ({counts})")
            continue
        others = others[~np.isin(task.units[others], task.units[rows])]
        stored = task.train("", others[some_rows(len(others), MOST_TRAINED)])
        report(f"{name}, {source} {counts}", task, stored, rows, [task.target.main])


def planted(found, root):
    """A third of the lesions are another hospital, with darker pictures or with fewer melanomas."""
    task, random = replace(default_task(found), zoom=None), np.random.default_rng(0)
    is_there = np.isin(task.units, random.permutation(np.unique(task.units))[: len(np.unique(task.units)) // 3])
    rows, code = np.flatnonzero(is_there), task.target.names.index("mel")
    stored = task.train("", np.flatnonzero(~is_there))
    metrics = [f"sensitivity/{code}", f"specificity/{code}", "auc", "brier"]
    print("unshifted:", {it: round(measured(task, stored, rows)[it], 3) for it in metrics})
    fewer = rows[(task.truth[rows] != code) | (random.random(task.units.max() + 1) < 0.25)[task.units[rows]]]
    report("a quarter of the melanomas", task, stored, fewer, metrics)
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(rows):
            picture = Image.open(root / "ham10000/images" / found.dataset.ids[row])
            ImageEnhance.Brightness(picture).enhance(0.5).save(Path(folder, f"{number:05d}.png"))
        darker = embed_images(read_dataset(folder, DataOptions(), labelled=False), found.backbone, None)
    task = replace(
        task, inputs=inputs_of(darker.embedding.records, None), truth=task.truth[rows], units=task.units[rows]
    )
    report("half the brightness", task, stored, np.arange(len(rows)), metrics)


def head_and_neck(root, **keywords):
    request = Embed(
        root / "head-neck/images", labels=root / "head-neck/labels.csv", id="id", label="died", group="none", **keywords
    )
    return embed_dataset(read_dataset(request.data, request[DataOptions]), request)


def outlines(root):
    """One network learns from 200 polyps. The other 200 are the new hospital's, with a planted shift."""
    files = np.random.default_rng(0).permutation(sorted((root / "polyps/masks").iterdir()))
    with tempfile.TemporaryDirectory() as folder:
        first = outline_trainer(files[:200], Path(folder, "first"), *SHIFTS["no shift"])
        ((stored, _),) = first.train([Round("first", np.arange(200), np.arange(0))], Stages())
        for name, changes in SHIFTS.items():
            adapter = OutlineAdapter(stored, outline_trainer(files[200:], Path(folder, name), *changes))
            report_outlines(name, adapter)


def outline_trainer(masks, folder, of_picture, of_mask):
    for mask in masks:
        (picture,) = (mask.parents[1] / "images").glob(f"{mask.stem}.*")
        for kind, own in (("images", of_picture(Image.open(picture))), ("masks", of_mask(Image.open(mask)))):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            own.save(folder / kind / f"{mask.stem}.png")
    request = Embed(folder / "images", masks=folder / "masks", group="none")
    found = embed_dataset(read_dataset(request.data, request[DataOptions]), request)
    return OutlineTrainer(found.dataset, found.units, found.backbone, OutlineSettings())


def report_outlines(title, adapter):
    before, after, ways, units = [], [], Counter(), adapter.trainer.units
    for draw in range(OUTLINE_DRAWS):
        is_local = np.isin(units, np.random.default_rng(draw).permutation(np.unique(units))[:CASES])
        adapted = adapter.adapt(np.flatnonzero(is_local))
        ways[adapted.way] += 1
        for scores, own in ((before, None), (after, adapted)):
            scores.append(adapter.dice(adapter.outlines(own, np.flatnonzero(~is_local))).mean())
    worst = np.min(np.subtract(after, before))
    print(f"{title}: Dice {np.mean(before):.3f} to {np.mean(after):.3f} (worst draw {worst:+.3f}) {dict(ways)}")


SHIFTS = {
    "no shift": (Image.Image.copy, Image.Image.copy),
    "masks 5 pixels wider": (Image.Image.copy, lambda it: it.convert("L").filter(ImageFilter.MaxFilter(11))),
    "red and green swapped": (lambda it: Image.fromarray(np.array(it)[..., [1, 0, 2]]), Image.Image.copy),
}
TASKS = {
    "outlines": outlines,
    "melanoma": lambda root: each_source("melanoma", embedded(root, "melanoma"), "dataset"),
    "ham10000": lambda root: each_source("ham10000", embedded(root, "ham10000"), "dataset"),
    "head-neck": lambda root: each_source("head-neck", head_and_neck(root, target="classes"), "hospital"),
    "survival": lambda root: each_source("survival", head_and_neck(root, target="survival", time="days"), "hospital"),
    "planted": lambda root: planted(embedded(root, "melanoma"), root),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    asked = parser.parse_args()
    for task_name in asked.tasks:
        TASKS[task_name](asked.data)
