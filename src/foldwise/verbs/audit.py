from pathlib import Path
from typing import Any

from foldwise.checks.survey import survey
from foldwise.data import read_dataset
from foldwise.data.identity import dataset_key
from foldwise.errors import FoldwiseError
from foldwise.evaluation.auditing import audit_survey, quick_evaluation, quick_task, with_leakage, with_sources
from foldwise.evaluation.dealing import leaks_in_given_split
from foldwise.evaluation.scoring import Judge
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.common import FeatureOptions, JobOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.report.account import Account, Tested
from foldwise.report.outputs import write_outputs
from foldwise.report.plan import Plan


def audit(data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Find duplicates, doubtful labels, rare samples and shortcuts, and measure what leakage would cost.

    `data` is a path, an array or a DataFrame. The keywords are the flags of `foldwise audit`.
    """
    options = Options(keywords, DataOptions, FeatureOptions, JobOptions)
    seed = options[JobOptions].seed
    with open_job(out, options, data) as job:
        dataset = read_dataset(data, options[DataOptions])
        if finished := job.begin("audit", options.to_json(), dataset_key(dataset)):
            return finished
        surveyed = survey(dataset, options[FeatureOptions], options[DataOptions].window)
        dataset, backbone = surveyed.dataset, surveyed.backbone
        folds = tested = None
        try:
            folds, evaluation = quick_evaluation(surveyed, seed, job.stages)
        except FoldwiseError:
            checks = audit_survey(surveyed, "it needs two classes that each come from several groups", seed)
        else:
            checks = audit_survey(surveyed, evaluation, seed)
            judge = Judge(dataset.classes, cross_validated=True, seed=seed)
            card = judge.scorecard(evaluation.predictions, evaluation.candidates, evaluation.crossing)
            card = with_sources(card, evaluation, surveyed, checks, judge)
            card = with_leakage(card, quick_task(surveyed, seed), evaluation, judge, job.stages)
            tested = Tested(evaluation.rows, evaluation.predictions, evaluation.candidates, evaluation.crossing, card)
        pin = backbone.pin.to_json()
        plan = Plan(None, pin, backbone.preprocessing, seed, reasons=surveyed.reasons, options=options.to_json())
        account = Account(
            "audit",
            dataset,
            dataset.classes,
            surveyed.embedding,
            surveyed.units,
            plan,
            folds,
            tested,
            checks,
            warnings=leaks_in_given_split(surveyed),
        )
        write_outputs(account, job.staging, pictures=options[JobOptions].pictures)
        return job.publish()
