"""Each verb's request. The verb is the function of that name in the `foldwise` package."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foldwise.errors import FoldwiseError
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
from foldwise.options.data import CaseOptions, DataOptions, TableOptions
from foldwise.options.request import Request
from foldwise.options.review import CorrectionOptions, ReviewOptions
from foldwise.options.split import FolderOptions, SplitOptions, TrialOptions
from foldwise.options.study import StudyOptions
from foldwise.options.training import DescribeOptions, TrainingOptions


@dataclass
class OnData(Request):
    data: Any
    """A folder of images or volumes, or one file of arrays. In Python also an array, a list or a DataFrame."""


@dataclass
class OnModel(Request):
    model: Path | str
    """A run folder, or its model folder."""


@dataclass(kw_only=True)
class Output(Request):
    """Where the result goes."""

    out: Path | str
    """A new or empty folder, or for predict and export the file to write."""

    @property
    def path(self) -> Path:
        return Path(self.out).expanduser()


@dataclass
class JobRequest(Output, JobOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.seed < 2**31:
            raise FoldwiseError(f"--seed {self.seed} is out of range. Choose from 0 to {2**31 - 1}.")


@dataclass
class Surveying(JobRequest, DataOptions, FeatureOptions):
    pass


@dataclass
class Training(
    Surveying, ModelOptions, SplitOptions, DecisionOptions, ScoreOptions, TrainingOptions, CorrectionOptions
):
    pass


@dataclass
class Demo(Training):
    """Try it all on synthetic images."""

    out: Path | str = field(default="foldwise-demo", kw_only=True)


@dataclass
class Inspect(OnData, DataOptions, DecisionOptions, ScoreOptions):
    """Show what would be read, within seconds, and the command to run."""


@dataclass
class Run(OnData, Training):
    """Audit the data, cross-validate a model, fit it on everything, and write a report."""


@dataclass
class Audit(OnData, Surveying):
    """Find duplicates, doubtful labels, rare samples and shortcuts."""


@dataclass
class Review(Request, ReviewOptions):
    """Review labels, explore mistakes and try the model, in an app on this machine."""

    run: Path | str
    """The folder of a finished run or audit."""


@dataclass
class Split(OnData, Surveying, SplitOptions, FolderOptions):
    """Deal folds that keep patients and duplicates together and represent the data."""


@dataclass
class Predict(OnData, OnModel, Output, PredictOptions, StoredModelOptions, TableOptions, CaseOptions):
    """Answer for new samples with a stored model."""


@dataclass
class Evaluate(OnData, OnModel, JobRequest, DataOptions, OutsideOptions, StoredModelOptions, ScoreOptions):
    """Test a stored model on outside data."""


@dataclass
class Export(OnModel, Output, ExportOptions, StoredModelOptions):
    """Write a stored model as one ONNX file."""


@dataclass
class Compare(OnData, Surveying, CompareOptions, TrialOptions, SplitOptions, TrainingOptions):
    """Compare models, finished runs, amounts of training data, or splitters."""

    data: Any = None
    """A folder of images or volumes, or one file of arrays. --runs needs none."""


@dataclass
class Describe(Request, DescribeOptions):
    """Print a network's layers, neurons, parameters and connections."""

    network: str | Any
    """Any name that --model takes, such as lenet5. In Python also your own torch module."""


@dataclass
class Reproduce(JobRequest, StudyOptions):
    """Run a published study, and set its figures beside ours."""

    name: str
    """lenet5, lenet-cifar, dnn-vs-cnn, dml-gmm, dml-gmm-draws or rare-samples."""


@dataclass
class Embed(OnData, DataOptions, FeatureOptions):
    """Only in Python, so it is not among the commands."""


COMMANDS: dict[str, type[Request]] = {
    it.__name__.lower(): it
    for it in (Demo, Inspect, Run, Audit, Review, Split, Predict, Evaluate, Export, Compare, Describe, Reproduce)
}
