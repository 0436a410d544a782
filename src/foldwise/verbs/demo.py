from dataclasses import fields, replace
from pathlib import Path

from foldwise.data import read_dataset
from foldwise.data.synthetic import Planted, write_synthetic
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import checksums
from foldwise.jobs.job import STATE, Job, open_job
from foldwise.jobs.ledger import Inputs, Ledger
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result
from foldwise.names import typed
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Demo
from foldwise.targets import TARGETS, USUAL
from foldwise.verbs.run import run_job
from foldwise.words import later

SYNTHETIC = later(
    "These pictures are synthetic: the demo drew them, and planted patients, copies and wrong labels in them."
)


class DemoResult(Result):
    def __repr__(self) -> str:
        command = f"foldwise review {typed(str(self.folder))}"
        return f"{super().__repr__()}\nTo review the labels, explore the mistakes and try the model: {command}"


@verb(Demo)
def demo(request: Demo) -> Result:
    """Draw synthetic lesions in `out`/synthetic, and `run` on them. The keywords are those of `run`."""
    data, kind = request.path / "synthetic", request.target or USUAL
    request = replace(request, labels=request.labels or data / "labels.csv", group=request.group or "patient")
    usual = {**TARGETS[kind].demo.options, **({"masks": str(data / "masks")} if TARGETS[kind].is_drawn else {})}
    untouched = (it.name for it in fields(request) if it.name in usual and getattr(request, it.name) == it.default)
    request = replace(request, **{name: usual[name] for name in untouched})
    with open_job(request) as job:
        planted = _draw(job, data, kind, request.seed)
        dataset = read_dataset(data / "images", request[DataOptions])
        origin = later("{origin} of synthetic data", origin=dataset.group_origin)
        dataset = replace(dataset, notes=(SYNTHETIC, *dataset.notes), group_origin=origin)
        result = run_job(job, data / "images", dataset, request)
    units, audit = result.folds.set_index("id")["unit"], result.audit.set_index("id")
    merged, doubted = (
        sum(units[a] == units[b] for a, b in planted.copies),
        audit["doubtful"][planted.wrong_labels].sum(),
    )
    wrong = f" and {doubted} of {len(planted.wrong_labels)} wrong labels" * bool(planted.wrong_labels)
    say(f"Of what the demo planted, the audit found {merged} of {len(planted.copies)} copies{wrong}.")
    return DemoResult(result.folder, result.summary)


def _draw(job: Job, folder: Path, kind: str, seed: int) -> Planted:
    """The pictures have a record of their own, since to the run they are data."""
    ledger = Ledger(folder, job.folder / STATE / "synthetic.json", Inputs())
    with ledger.staging() as staging:
        planted = write_synthetic(staging, kind, seed=seed)
        drawn = checksums(staging)
        if job.holds_result() and not job.overwrite and ledger.record.files != drawn and ledger.differing(drawn):
            raise FoldwiseError(
                f"{job.folder}: this folder holds another result. Choose another --out, or replace it with --overwrite."
            )
        ledger.publish(staging, last="labels.csv")
    return planted
