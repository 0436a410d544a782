"""`foldwise reproduce`. A new study is one script, and its line in STUDIES."""

from collections.abc import Callable
from dataclasses import dataclass

from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.common import JobOptions
from foldwise.options.request import verb
from foldwise.options.study import StudyOptions
from foldwise.options.verbs import Reproduce
from foldwise.studies import dml_gmm, dml_gmm_draws, dnn_vs_cnn, lenet5, lenet_cifar, rare_samples
from foldwise.studies.bench import Bench
from foldwise.studies.collection import TITLES, read_collection
from foldwise.studies.findings import Findings
from foldwise.studies.locating import locate
from foldwise.studies.outputs import write_study

FEWEST = {"samples": 60, "epochs": 1, "draws": 2}


@dataclass(frozen=True)
class Study:
    title: str
    script: Callable[[Bench], Findings]
    sets: tuple[str, ...]


STUDIES = {
    "lenet5": Study("LeNet-5 on MNIST", lenet5.study, ("mnist",)),
    "lenet-cifar": Study("LeNet on CIFAR-10", lenet_cifar.study, ("cifar10",)),
    "dnn-vs-cnn": Study("A dense network against a CNN", dnn_vs_cnn.study, ("ham10000", "malaria")),
    "dml-gmm": Study("Data splitting by DML-GMM", dml_gmm.study, tuple(dml_gmm.SETS)),
    "dml-gmm-draws": Study("The claims of DML-GMM, over many draws", dml_gmm_draws.study, dml_gmm_draws.SETS),
    "rare-samples": Study("Rare samples in MNIST", rare_samples.study, ("mnist",)),
}


@verb(Reproduce)
def reproduce(request: Reproduce) -> Result:
    """Run a published study, and write a report that sets its figures beside ours.

    The keywords are the flags of `foldwise reproduce`.
    """
    name = request.name
    if name not in STUDIES:
        raise FoldwiseError(f'There is no study "{name}". Choose from {", ".join(STUDIES)}.')
    study, given, job_options = STUDIES[name], request[StudyOptions], request[JobOptions]
    if given.draws is not None and study.script is not dml_gmm_draws.study:
        raise FoldwiseError(f"--draws is for the dml-gmm-draws study, and {name} makes no draws. Leave it out.")
    for flag, fewest in FEWEST.items():
        if (number := getattr(given, flag)) is not None and number < fewest:
            raise FoldwiseError(f"--{flag} is {number}. Give {fewest} or more.")
    require_torch("foldwise reproduce")
    with open_job(request) as job:
        sets = {it: read_collection(it, path) for it, path in locate(study.sets, given.sets, given.data).items()}
        if finished := job.begin("reproduce", name, request.to_json(), [it.key for it in sets.values()]):
            return finished
        left_out = [f"{TITLES[it]}: not run." for it in study.sets if it not in sets]
        bench = Bench(sets, given, job_options, job.work / "runs", left_out, job.stages)
        write_study(name, study.title, study.script(bench), bench, job.staging)
        return job.publish()
