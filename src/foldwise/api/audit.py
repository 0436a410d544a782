from pathlib import Path
from typing import Any

from foldwise.api.auditing import audit_survey, quick_evaluation, quick_task, with_leakage, with_sources
from foldwise.api.folds import leaks_in_given_split
from foldwise.api.job import dataset_key, open_job
from foldwise.api.options import Options
from foldwise.api.result import Result
from foldwise.api.survey import survey
from foldwise.core.data_options import DataOptions
from foldwise.core.errors import FoldwiseError
from foldwise.core.options import FeatureOptions, JobOptions
from foldwise.core.plan import Plan
from foldwise.data import read_dataset
from foldwise.evaluation.scoring import Judge
from foldwise.reporting.account import Account, Tested
from foldwise.reporting.outputs import write_outputs


def audit(data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Find duplicates, doubtful labels, rare samples and shortcuts, and measure what leakage would cost.

    `data` is a path, an array or a DataFrame. The keywords are the flags of `foldwise audit`.
    """
    options = Options(keywords, DataOptions, FeatureOptions, JobOptions)
    seed = options[JobOptions].seed
    with open_job(out, data, overwrite=options[JobOptions].overwrite, ray=options[JobOptions].ray) as job:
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
