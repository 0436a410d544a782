"""How long a run that fine-tunes will take, from a few seconds of the same work on this machine."""

import time
from collections.abc import Callable

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.extraction import extract
from foldwise.jobs.progress import say
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.fine_tuned import TRIAL, held_out_count, pictures_seen, view_of
from foldwise.options.split import SplitOptions
from foldwise.splitters.columns import named_values
from foldwise.targets import Classes

TIMED = 48  # pictures
# All else that a run does for each picture, in the time of training on one: once, and for each round.
ONCE, EACH_ROUND = 1.0, 0.7


def say_duration(dataset: Dataset, backbone: Backbone, split: SplitOptions, device: str) -> None:
    count, rounds = len(dataset), _rounds(dataset, split)
    training = _seconds_to_train_on_one(backbone.config.tuned_size, device)
    rest = count * (_seconds_to_embed_one(dataset, backbone) + training * (ONCE + EACH_ROUND * rounds))
    offered = count * (1 - 1 / rounds if rounds > 1 else 0.8)
    # Where a column sets a measurement's scale, the model of the images alone needs networks of its own.
    networks = rounds * (1 + bool(dataset.target.is_amount and dataset.layout.clinical))
    tuning = networks * pictures_seen(round(offered - held_out_count(offered))) * training
    whole, least = (max(1, round((rest + share * tuning) / 60)) for share in (1, TRIAL))
    sooner = f", or {least} min if the fine-tuned network fails its trial" * (least < whole)
    say(f"The whole run takes about {whole} min here{sooner}.")


def _rounds(dataset: Dataset, split: SplitOptions) -> int:
    if split.holdout_by:
        return int(named_values(dataset, split.holdout_by, "--holdout-by").nunique())
    return 1 if split.ratios or dataset.parts is not None else split.folds


def _seconds_to_embed_one(dataset: Dataset, backbone: Backbone) -> float:
    """Next to none if they are in the cache. Their features are kept, so the time is not lost."""
    first, *others = np.random.default_rng().choice(len(dataset), 1 + TIMED, replace=False)
    extract(dataset.take(np.array([first])), backbone, title="Timing")
    return _seconds(lambda: extract(dataset.take(np.sort(others)), backbone, title="Timing")) / TIMED


def _seconds_to_train_on_one(size: tuple[int, ...], device: str) -> float:
    from foldwise.models.neural.fine_tuning import Tuning  # torch takes seconds to load

    rows, noise = np.arange(TIMED), np.random.default_rng(0).integers(256, size=(TIMED, 1, *size, 3), dtype=np.uint8)
    tuning = Tuning(noise, view_of(size), TrainingPart("", rows, rows % 2, rows, Classes(("a", "b"))), 0, device)
    tuning.train(TIMED, "Timing")  # the first steps choose their kernels
    return _seconds(lambda: tuning.train(2 * TIMED, "Timing")) / (2 * TIMED)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
