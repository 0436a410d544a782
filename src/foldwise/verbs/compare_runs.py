"""`foldwise compare --runs`: finished runs, paired on their common cases."""

from dataclasses import fields
from pathlib import Path

from foldwise.errors import FoldwiseError
from foldwise.evaluation.finished_runs import open_run, pair_runs
from foldwise.jobs.files import checksum
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.common import JobOptions
from foldwise.options.verbs import Compare
from foldwise.report.paired_runs import write_paired_runs
from foldwise.words import tr

TAKEN = {"runs", "out", "language", *(it.name for it in fields(JobOptions))}


def compare_runs(request: Compare) -> Result:
    folders, plain = [it.expanduser() for it in request.runs], Compare(out=request.out).to_json()
    if unused := [name for name, it in request.to_json().items() if name not in TAKEN and it != plain[name]]:
        raise FoldwiseError(f"--runs compares finished runs as they are. Drop --{unused[0].replace('_', '-')}.")
    if len({it.resolve() for it in folders}) < max(len(folders), 2):
        raise FoldwiseError("--runs takes two or more different run folders, as in --runs whole,region.")
    titles = _titles(folders) if request.pictures else [tr("run {number}", number=it + 1) for it in range(len(folders))]
    runs = [open_run(*it) for it in zip(folders, titles, strict=True)]
    with open_job(request) as job:
        options = request.to_json() | {"runs": titles}
        if finished := job.begin("runs", options, [checksum(it / "predictions.csv") for it in folders]):
            return finished
        write_paired_runs(pair_runs(runs, request.seed), options, job.staging)
        return job.publish()


def _titles(folders: list[Path]) -> list[str]:
    """As little of each path as tells them apart."""
    parts, depth = [it.resolve().parts for it in folders], 1
    while len({it[-depth:] for it in parts}) < len(parts):
        depth += 1
    return ["/".join(it[-depth:]) for it in parts]
