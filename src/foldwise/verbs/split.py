from foldwise.data import read_dataset
from foldwise.data.dataset import dataset_key
from foldwise.data.exclusions import require_samples
from foldwise.evaluation.splitting import check_split, make_folds, split_key
from foldwise.evaluation.survey import embed_dataset
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.split import SplitOptions
from foldwise.options.verbs import Split
from foldwise.report.split import write_split


@verb(Split)
def split(request: Split) -> Result:
    """Make folds, or a train/val/test split, that keep patients and duplicates together and represent the data.

    The keywords are the flags of `foldwise split`.
    """
    with open_job(request) as job:
        dataset = read_dataset(request.data, request[DataOptions])
        require_samples(dataset)
        check_split(request[SplitOptions], dataset)
        if finished := job.begin("split", request.to_json(), dataset_key(dataset), split_key(request)):
            return finished
        embedded = embed_dataset(dataset, request)
        folds = make_folds(embedded, request[SplitOptions], request.seed, request.device, job.work / "folds")
        write_split(embedded, folds, request, job.staging)
        return job.publish()
