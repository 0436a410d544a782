from foldwise.checks.survey import survey
from foldwise.data import read_dataset
from foldwise.data.identity import dataset_key
from foldwise.evaluation.auditing import assess
from foldwise.evaluation.dealing import leaks_in_given_split
from foldwise.evaluation.scoring import Judge
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Audit
from foldwise.report.account import Account
from foldwise.report.outputs import write_outputs
from foldwise.report.plan import Plan
from foldwise.report.trail import leave_trail


@verb(Audit)
def audit(request: Audit) -> Result:
    """Find duplicates, doubtful labels, rare samples and shortcuts, and measure what leakage would cost.

    The keywords are the flags of `foldwise audit`.
    """
    with open_job(request) as job:
        read = dataset = read_dataset(request.data, request[DataOptions])
        if finished := job.begin("audit", request.to_json(), dataset_key(dataset)):
            return finished
        surveyed = survey(dataset, request)
        dataset, assessed = surveyed.dataset, assess(surveyed, None, job.stages, request.seed)
        judge, tested = Judge(dataset.target, True, request.seed), assessed.tested
        account = Account(
            "audit",
            dataset,
            surveyed.embedding,
            surveyed.units,
            Plan.of(surveyed, request),
            assessed.folds,
            tested,
            assessed.added_to(judge.scorecard(tested, dataset), tested, judge, with_cells=request.pictures)
            if tested
            else None,
            assessed.audit,
            warnings=(*surveyed.cautions, *leaks_in_given_split(surveyed)),
        )
        write_outputs(account, job.staging, pictures=request.pictures)
        leave_trail(job, request, request.data, read, dataset, surveyed.embedding.features)
        return job.publish()
