from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.data import read_dataset
from foldwise.data.synthetic import write_synthetic
from foldwise.errors import FoldwiseError
from foldwise.jobs.job import SUMMARY, open_job
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result
from foldwise.options.common import JobOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.verbs.run import RUN_OPTIONS, run_job

SYNTHETIC = "These pictures are synthetic: the demo drew them, and planted patients, copies and wrong labels in them."


def demo(*, out: str | Path = "foldwise-demo", **keywords: Any) -> Result:
    """Draw synthetic lesions in `out`/synthetic, and `run` on them. The keywords are those of `run`."""
    data = Path(out).expanduser() / "synthetic"
    options = Options({"labels": data / "labels.csv", "group": "patient"} | keywords, *RUN_OPTIONS)
    with open_job(out, options) as job:
        if (job.folder / SUMMARY).exists() and not data.exists() and not job.overwrite:
            raise FoldwiseError(f"{out}: this folder holds another result. Choose another --out.")
        planted = write_synthetic(data, seed=options[JobOptions].seed)
        dataset = read_dataset(data / "images", options[DataOptions])
        origin = f"{dataset.group_origin} of synthetic data"
        result = run_job(job, replace(dataset, notes=(SYNTHETIC, *dataset.notes), group_origin=origin), options)
    units, audit = result.folds.set_index("id")["unit"], result.audit.set_index("id")
    merged, doubted = (
        sum(units[a] == units[b] for a, b in planted.copies),
        audit["doubtful"][planted.wrong_labels].sum(),
    )
    say(
        f"Of what the demo planted, the audit found {merged} of {len(planted.copies)} copies and "
        f"{doubted} of {len(planted.wrong_labels)} wrong labels."
    )
    return result
