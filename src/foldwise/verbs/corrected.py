"""The part of `run --corrections` that comes before the run proper."""

from foldwise.checks.survey import Survey, survey
from foldwise.corrections.applying import Corrections
from foldwise.data.dataset import Dataset
from foldwise.evaluation.correcting import FirstPass, same_folds, with_judged_pairs
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.dealing import make_folds
from foldwise.evaluation.scoring import Judge
from foldwise.evaluation.tasks import task_of
from foldwise.jobs.job import Job
from foldwise.jobs.progress import say
from foldwise.models.learners import ModelChoice
from foldwise.options.split import SplitOptions
from foldwise.options.verbs import Training
from foldwise.splitters.folds import Folds


def survey_corrected(
    job: Job, dataset: Dataset, corrections: Corrections, request: Training, choice: ModelChoice, split: SplitOptions
) -> tuple[Survey, Folds, FirstPass]:
    """The first labels are scored here, and not looked up, so that nothing else can differ between the two scores."""
    needs = choice.input_needs(dataset.sources[0].header.kind)
    first = _first_pass(job, survey(dataset, request, needs), corrections, request, choice, split)
    say("Applying the corrections.")
    surveyed = with_judged_pairs(survey(corrections.applied_to(dataset), request, needs), corrections)
    if first.folds.titles or first.folds.method == "given":  # the data itself says where each sample belongs
        return surveyed, make_folds(surveyed, split, request.seed, request.device, job.work / "folds"), first
    return surveyed, same_folds(first, surveyed), first


def _first_pass(
    job: Job, surveyed: Survey, corrections: Corrections, request: Training, choice: ModelChoice, split: SplitOptions
) -> FirstPass:
    dataset = surveyed.dataset
    folds = make_folds(surveyed, split, request.seed, request.device, job.work / "folds")
    task = task_of(choice, surveyed, job.work / "first networks", dataset.target.policy(request, dataset.truth))
    say("Scoring the first labels.")
    tested = cross_validate(task, folds, job.stages.within("first labels")).predictions
    units = dict(zip(dataset.ids, surveyed.units.tolist(), strict=True))
    return FirstPass(corrections, dataset, folds, tested, Judge.of(dataset.target, folds, request.seed), units)
