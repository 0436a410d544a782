"""The part of `run --corrections` that comes before the run proper."""

from foldwise.corrections.settling import Corrections
from foldwise.data.dataset import Dataset
from foldwise.evaluation.correcting import FirstPass, same_folds, with_judged_pairs
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.learnt_masks import OwnOutlines
from foldwise.evaluation.outlining import OutlineSettings
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.segmentation import cross_segment
from foldwise.evaluation.splitting import make_folds
from foldwise.evaluation.survey import EmbeddedDataset, embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.jobs.job import Job
from foldwise.jobs.progress import say
from foldwise.models.learners import ModelChoice
from foldwise.options.split import SplitOptions
from foldwise.options.verbs import Training
from foldwise.splitters.folds import Folds


def embed_corrected(
    job: Job, dataset: Dataset, corrections: Corrections, request: Training, choice: ModelChoice, split: SplitOptions
) -> tuple[EmbeddedDataset, Folds, FirstPass]:
    """The first labels are scored here, and not looked up, so that nothing else can differ between the two scores."""
    needs = choice.input_needs(dataset.sources[0].header.kind)
    first = _first_pass(job, embed_dataset(dataset, request, needs), corrections, request, choice, split)
    say("Applying the corrections.")
    embedded = with_judged_pairs(embed_dataset(corrections.applied_to(dataset), request, needs), corrections)
    if first.folds.titles or first.folds.method == "given":  # the data itself says where each sample belongs
        return embedded, make_folds(embedded, split, request.seed, request.device, job.work / "folds"), first
    return embedded, same_folds(first, embedded), first


def _first_pass(
    job: Job,
    embedded: EmbeddedDataset,
    corrections: Corrections,
    request: Training,
    choice: ModelChoice,
    split: SplitOptions,
) -> FirstPass:
    dataset = embedded.dataset
    folds = make_folds(embedded, split, request.seed, request.device, job.work / "folds")
    say("Scoring the first labels.")
    stages, policy = job.stages.within("first labels"), dataset.target.policy(request, dataset.truth)
    if dataset.target.is_drawn:
        tested = cross_segment(embedded, folds, OutlineSettings.of(request), stages).tested
    else:
        outlines = OwnOutlines.learn(embedded, folds, OutlineSettings.of(request), stages)
        task = task_of(choice, embedded, job.work / "first networks", policy, outlines.learnt if outlines else None)
        tested = cross_validate(task, folds, stages).predictions
    units = dict(zip(dataset.ids, embedded.units.tolist(), strict=True))
    return FirstPass(corrections, dataset, folds, tested, Scorer.of(dataset.target, folds, request.seed), units)
