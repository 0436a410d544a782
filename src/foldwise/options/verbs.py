"""Each verb's request. The verb is the function of that name in the `foldwise` package."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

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
from foldwise.options.data import CaseOptions, DataOptions, TableOptions
from foldwise.options.request import File, Listed, Request, Tables
from foldwise.options.split import FolderOptions, SplitOptions, TrialOptions
from foldwise.options.training import DescribeOptions, OutlineOptions, TrainingOptions
from foldwise.words import Language


@dataclass(kw_only=True)
class CompareOptions:
    """What is compared."""

    models: tuple[str, ...] | Any = ()
    """Models to score on identical folds, such as probe,cancer-cnn."""
    runs: Listed[Path] = Listed()
    """Finished run folders to compare, paired on the cases that all of them tested."""
    sizes: Listed[int] = Listed()
    """Numbers of training samples for a learning curve, such as 100,200,400."""
    model: str | Any = None
    """The one model for --sizes or --splitters. The default is probe."""


@dataclass(kw_only=True)
class AdaptOptions:
    """The adapted model."""

    folds: int = 5
    """The number of folds in which adapting is tested."""
    bundle: bool = False
    """Copy the backbone's weights into the model folder, for a machine with no network."""


@dataclass(kw_only=True)
class CorrectionOptions:
    """A review's decisions."""

    corrections: File = File()
    """The file that `foldwise review` wrote. The report gives the score on the first labels beside the new one."""


@dataclass(kw_only=True)
class ExampleOptions:
    """The paper's figure of examples."""

    examples: bool = False
    """Add a figure of typical right and wrong cases to the paper, which then holds patients' pictures."""


@dataclass(kw_only=True)
class PaperOptions:
    """The manuscript."""

    external: Listed[Path] = Listed()
    """Folders of `foldwise evaluate` that tested the run's model. Each becomes a cohort."""
    names: Listed[str] = Listed()
    """A name for each of those cohorts, and if you like one for the run's before them."""
    language: Language = "en"
    """The language of the manuscript: English, or Simplified Chinese."""
    overwrite: bool = False
    """Replace a different finished result in the output folder. Your own and edited files are never replaced."""


@dataclass(kw_only=True)
class ReviewOptions:
    """The app."""

    port: int = 0
    """The port on this machine. With 0, any free one is taken."""
    browser: bool = True
    """Open the app in your browser."""
    data: Path | str | Any = None
    """Where the images are now, if they have moved or an earlier foldwise made the run."""
    labels: Tables = Tables()
    """Where the table of labels is now, if it is not found."""
    corrections: File = File()
    """The file that keeps the decisions. The default is corrections.csv in the run's folder."""
    encoding: str | None = None
    """That file's text encoding, if a spreadsheet has saved it in another than UTF-8."""
    backbone: str | Path | None = None
    """The folder that holds the backbone's weights, on a machine with no network."""


@dataclass(kw_only=True)
class StudyOptions:
    """The study's data and size. Its report states every reduction from the published protocol."""

    data: File = File()
    """One data set, or a folder of them. Without it, MNIST, Fashion-MNIST and CIFAR-10 are downloaded."""
    sets: Listed[str] = Listed()
    """Which of the study's data sets to use: mnist, fashion-mnist, cifar10, ham10000, malaria or lidc."""
    scale: Literal["laptop", "full"] = "laptop"
    """full is the published protocol. laptop cuts it to minutes."""
    samples: int | None = None
    """Use at most this many samples of each data set."""
    epochs: int | None = None
    """Train every network for this many epochs."""
    draws: int | None = None
    """The number of draws from each data set in dml-gmm-draws: 300 unless given."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""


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
        if isinstance(self, ExampleOptions) and self.examples and not self.pictures:
            raise FoldwiseError("--examples shows patients' pictures, and --no-pictures forbids them. Leave one out.")


@dataclass
class DatasetRequest(JobRequest, DataOptions, FeatureOptions):
    pass


@dataclass
class Training(
    DatasetRequest,
    ModelOptions,
    OutlineOptions,
    SplitOptions,
    DecisionOptions,
    ScoreOptions,
    TrainingOptions,
    CorrectionOptions,
    ExampleOptions,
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
class Audit(OnData, DatasetRequest):
    """Find duplicates, doubtful labels, rare samples and shortcuts."""


@dataclass
class Review(Request, ReviewOptions):
    """Review labels, explore mistakes and try the model, in an app on this machine."""

    run: Path | str
    """The folder of a finished run or audit."""


@dataclass
class Split(OnData, DatasetRequest, SplitOptions, FolderOptions):
    """Make folds that keep patients and duplicates together and represent the data."""


@dataclass
class Predict(OnData, OnModel, Output, PredictOptions, StoredModelOptions, TableOptions, CaseOptions):
    """Answer for new samples with a stored model."""


@dataclass
class Evaluate(
    OnData, OnModel, JobRequest, DataOptions, OutsideOptions, StoredModelOptions, ScoreOptions, ExampleOptions
):
    """Test a stored model on outside data."""


@dataclass
class Adapt(Evaluate, DecisionOptions, AdaptOptions):
    """Fit a stored model to another hospital from a few of its labelled cases."""


@dataclass
class Paper(Output, PaperOptions, ExampleOptions):
    """Write one manuscript from a run and its tests on outside data."""

    run: Path | str
    """The folder of a finished run or adapt, or of an evaluate on its own."""

    ray: ClassVar[None] = None


@dataclass
class Export(OnModel, Output, ExportOptions, StoredModelOptions):
    """Write a stored model as one ONNX file."""


@dataclass
class Compare(OnData, DatasetRequest, CompareOptions, TrialOptions, SplitOptions, TrainingOptions):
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
    for it in (
        Demo,
        Inspect,
        Run,
        Audit,
        Review,
        Split,
        Predict,
        Evaluate,
        Adapt,
        Paper,
        Export,
        Compare,
        Describe,
        Reproduce,
    )
}
