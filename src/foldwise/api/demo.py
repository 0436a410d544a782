from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.api.job import SUMMARY, open_job
from foldwise.api.options import Options
from foldwise.api.result import Result
from foldwise.api.run import RUN_OPTIONS, run_job
from foldwise.api.synthetic import write_synthetic
from foldwise.core.data_options import DataOptions
from foldwise.core.errors import FoldwiseError
from foldwise.core.options import JobOptions
from foldwise.core.progress import say
from foldwise.data import read_dataset

SYNTHETIC = "These pictures are synthetic: the demo drew them, and planted patients, copies and wrong labels in them."


def demo(*, out: str | Path = "foldwise-demo", **keywords: Any) -> Result:
    """Draw synthetic lesions in `out`/synthetic, and `run` on them. The keywords are those of `run`."""
    data = Path(out).expanduser() / "synthetic"
    options = Options({"labels": data / "labels.csv", "group": "patient"} | keywords, *RUN_OPTIONS)
    with open_job(out, overwrite=options[JobOptions].overwrite, ray=options[JobOptions].ray) as job:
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
