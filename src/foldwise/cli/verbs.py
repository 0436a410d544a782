"""The table of verbs. Each is the function of the same name in the `foldwise` package."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.options.common import (
    DecisionOptions,
    ExportOptions,
    FeatureOptions,
    JobOptions,
    ModelOptions,
    OutsideOptions,
    PredictOptions,
    ScoreOptions,
    StoredModelOptions,
)
from foldwise.options.compare import CompareOptions
from foldwise.options.data import DataOptions
from foldwise.options.split import FolderOptions, SplitOptions, TrialOptions
from foldwise.options.study import StudyOptions
from foldwise.options.training import DescribeOptions, TrainingOptions


@dataclass(frozen=True)
class OutFolder:
    """Where the result goes."""

    out: Path
    """A new or empty folder. The same command goes on from where an interrupted job stopped."""


@dataclass(frozen=True)
class OutFile:
    """Where the result goes."""

    out: Path
    """The file to write."""


@dataclass(frozen=True)
class DemoFolder:
    """Where the result goes."""

    out: Path = Path("foldwise-demo")
    """A new or empty folder."""


@dataclass(frozen=True)
class Verb:
    summary: str
    arguments: dict[str, str]  # each positional argument, with its help
    settings: tuple[type[Any], ...]  # dataclasses, whose fields are the flags


DATA = {"data": "A folder of images or volumes, or one file of arrays."}
MODEL = {"model": "A run folder, or its model folder."}

VERBS = {
    "demo": Verb("Try it all on synthetic images.", {}, (DemoFolder, FeatureOptions, JobOptions)),
    "inspect": Verb("Show what would be read, within seconds, and the command to run.", DATA, (DataOptions,)),
    "run": Verb(
        "Audit the data, cross-validate a classifier, fit it on everything, and write a report.",
        DATA,
        (
            OutFolder,
            DataOptions,
            ModelOptions,
            SplitOptions,
            FeatureOptions,
            DecisionOptions,
            ScoreOptions,
            TrainingOptions,
            JobOptions,
        ),
    ),
    "audit": Verb(
        "Find duplicates, doubtful labels, rare samples and shortcuts.",
        DATA,
        (OutFolder, DataOptions, FeatureOptions, JobOptions),
    ),
    "split": Verb(
        "Deal folds that keep patients and duplicates together and represent the data.",
        DATA,
        (OutFolder, DataOptions, SplitOptions, FolderOptions, FeatureOptions, JobOptions),
    ),
    "predict": Verb(
        "Classify new samples with a stored model.",
        MODEL | {"data": "A file or a folder."},
        (OutFile, PredictOptions, StoredModelOptions),
    ),
    "evaluate": Verb(
        "Test a stored model on outside data.",
        MODEL | DATA,
        (OutFolder, DataOptions, OutsideOptions, StoredModelOptions, ScoreOptions, JobOptions),
    ),
    "export": Verb("Write a stored model as one ONNX file.", MODEL, (OutFile, ExportOptions, StoredModelOptions)),
    "compare": Verb(
        "Compare models, amounts of training data, or splitters.",
        DATA,
        (
            OutFolder,
            CompareOptions,
            TrialOptions,
            DataOptions,
            SplitOptions,
            FeatureOptions,
            TrainingOptions,
            JobOptions,
        ),
    ),
    "describe": Verb(
        "Print a network's layers, neurons, parameters and connections.",
        {"network": "Any name that --model takes, such as lenet5."},
        (DescribeOptions,),
    ),
    "reproduce": Verb(
        "Run a published study, and set its figures beside ours.",
        {"name": "lenet5, lenet-cifar, dnn-vs-cnn, dml-gmm or rare-samples."},
        (OutFolder, StudyOptions, JobOptions),
    ),
}
