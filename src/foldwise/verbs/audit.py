from foldwise.data import read_dataset
from foldwise.data.dataset import dataset_key
from foldwise.data.masks.learnt import LearntMask
from foldwise.evaluation.auditing import assess
from foldwise.evaluation.outlining import OutlineSettings
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.segmentation import assess_masks
from foldwise.evaluation.splitting import leaks_in_given_split
from foldwise.evaluation.survey import embed_dataset
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Audit
from foldwise.report.outputs import write_outputs
from foldwise.report.result import Plan, RunResult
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
        embedded = embed_dataset(dataset, request)
        dataset, outlines = embedded.dataset, dict[int, LearntMask]()
        if dataset.target.is_drawn:
            assessed, outlines = assess_masks(
                embedded, OutlineSettings(request.effort, request.seed, request.device), job.stages
            )
        else:
            assessed = assess(embedded, None, job.stages, request.seed)
        scorer, tested = Scorer(dataset.target, True, request.seed), assessed.tested
        result = RunResult(
            "audit",
            dataset,
            embedded.embedding,
            embedded.units,
            Plan.of(embedded, request),
            assessed.folds,
            tested,
            assessed.added_to(scorer.scorecard(tested, dataset), tested, scorer, with_cells=request.pictures)
            if tested
            else None,
            assessed.audit,
            outlines=outlines,
            warnings=(*embedded.cautions, *leaks_in_given_split(embedded)),
        )
        write_outputs(result, job.staging, pictures=request.pictures)
        leave_trail(job, request, request.data, read, dataset, embedded.embedding.features)
        return job.publish()
