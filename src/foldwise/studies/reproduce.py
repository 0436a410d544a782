"""`foldwise reproduce`. A new study is one script, and its line in STUDIES."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from foldwise.display.blocks import Block, Bullets, Page, Section, Table, Text
from foldwise.display.numbers import percent, with_interval
from foldwise.display.page import write_page
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.jobs.files import write_csv, write_json
from foldwise.jobs.formats import FORMAT, versions
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.options.common import JobOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Reproduce, StudyOptions
from foldwise.studies import dml_gmm, dml_gmm_draws, dnn_vs_cnn, lenet, rare_samples
from foldwise.studies.contract import StudyArm, StudyContext, StudyResults
from foldwise.studies.datasets import TITLES, locate, read_collection
from foldwise.targets import Classes

FEWEST = {"samples": 60, "epochs": 1, "draws": 2}


def write_study(name: str, title: str, findings: StudyResults, context: StudyContext, folder: Path) -> None:
    scale = "Reduced from the published protocol." if context.reductions else "At the published size."
    claims = Table(
        ["Claim", "Published", "Ours", "Outcome"],
        [list(asdict(it).values()) for it in findings.claims],
        findings.judged,
    )
    scores = [
        [it.title, f"{len(it.table):,}", percent(it.metrics["accuracy"], ".2f"), with_interval(it.metrics["auc"])]
        for it in findings.arms
    ]
    table = Table(["Arm", "Tested", "Accuracy", "AUC"], scores, "Each run's own files are in runs/.")
    reduced: list[Block] = [Text("This run is reduced, so it cannot confirm or refute the full study:", "warning")]
    sections = [
        Section("Verdict", [claims, *([*reduced, Bullets(context.reductions)] if context.reductions else [])]),
        *[Section("Scores", [table])] * bool(scores),
        *findings.sections,
        Section("Where the source is silent, or we depart from it", [Bullets(findings.choices)]),
    ]
    write_page(Page(title, scale, sections), folder, pictures=context.job.pictures)

    for stem, rows in findings.tables.items():
        write_csv(folder / f"{stem}.csv", rows)
    if context.folder.exists():
        # Copied, not moved, so that a job stopped here still has its finished runs.
        shutil.copytree(context.folder, folder / "runs", ignore=shutil.ignore_patterns("*.foldwise", "*.partial"))
    if findings.model:
        shutil.copytree(findings.model, folder / "model")
    verdict = [
        f"{title}. {scale}",
        *context.reductions,
        *(f"{it.title}: accuracy {percent(it.metrics['accuracy'], '.2f')}." for it in findings.arms[:1]),
        *(f"{it.statement}: {it.ours}; published: {it.published}; {it.outcome}." for it in findings.claims),
    ]
    shared = {"format": FORMAT, "study": name, "scale": context.options.scale, "reductions": context.reductions}
    write_json(
        folder / "plan.json", shared | {"seed": context.seed, "choices": findings.choices, "versions": versions()}
    )
    summary = {
        "verb": "reproduce",
        "verdict": verdict,
        **_headline(findings, context),
        "arms": [{"title": it.title, "leaky": it.leaky, "metrics": _metrics(it)} for it in findings.arms],
        "claims": list(map(asdict, findings.claims)),
    }
    write_json(folder / "summary.json", shared | summary)


def _headline(findings: StudyResults, context: StudyContext) -> dict[str, Any]:
    if not findings.arms:
        return {"samples": sum(map(len, context.sets.values())), "classes": []}
    first = findings.arms[0]
    return {"samples": len(first.table), "classes": first.classes, "metrics": _metrics(first)}


def _metrics(arm: StudyArm) -> dict[str, dict[str, float | None]]:
    return {name: asdict(arm.metrics[name]) for name in Classes.metrics}


@dataclass(frozen=True)
class PublishedStudy:
    title: str
    script: Callable[[StudyContext], StudyResults]
    sets: tuple[str, ...]


STUDIES = {
    "lenet5": PublishedStudy("LeNet-5 on MNIST", lenet.on_mnist, ("mnist",)),
    "lenet-cifar": PublishedStudy("LeNet on CIFAR-10", lenet.on_cifar, ("cifar10",)),
    "dnn-vs-cnn": PublishedStudy("A dense network against a CNN", dnn_vs_cnn.study, ("ham10000", "malaria")),
    "dml-gmm": PublishedStudy("Data splitting by DML-GMM", dml_gmm.study, tuple(dml_gmm.SETS)),
    "dml-gmm-draws": PublishedStudy("The claims of DML-GMM, over many draws", dml_gmm_draws.study, dml_gmm_draws.SETS),
    "rare-samples": PublishedStudy("Rare samples in MNIST", rare_samples.study, ("mnist",)),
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
        context = StudyContext(sets, given, job_options, job.work / "runs", left_out, job.stages)
        write_study(name, study.title, study.script(context), context, job.staging)
        return job.publish()
