"""The files of a study's output folder."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from foldwise.jobs.formats import FORMAT, versions
from foldwise.jobs.tables import write_csv, write_json
from foldwise.report.blocks import Block, Bullets, Page, Section, Table, Text
from foldwise.report.numbers import percent, with_interval
from foldwise.report.page import write_page
from foldwise.studies.bench import Bench
from foldwise.studies.findings import Arm, Findings
from foldwise.targets import Classes


def write_study(name: str, title: str, findings: Findings, bench: Bench, folder: Path) -> None:
    scale = "Reduced from the published protocol." if bench.reductions else "At the published size."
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
        Section("Verdict", [claims, *([*reduced, Bullets(bench.reductions)] if bench.reductions else [])]),
        *[Section("Scores", [table])] * bool(scores),
        *findings.sections,
        Section("Where the source is silent, or we depart from it", [Bullets(findings.choices)]),
    ]
    write_page(Page(title, scale, sections), folder, pictures=bench.job.pictures)

    for stem, rows in findings.tables.items():
        write_csv(folder / f"{stem}.csv", rows)
    if bench.folder.exists():
        # Copied, not moved, so that a job stopped here still has its finished runs.
        shutil.copytree(bench.folder, folder / "runs", ignore=shutil.ignore_patterns("*.foldwise", "*.partial"))
    if findings.model:
        shutil.copytree(findings.model, folder / "model")
    verdict = [
        f"{title}. {scale}",
        *bench.reductions,
        *(f"{it.title}: accuracy {percent(it.metrics['accuracy'], '.2f')}." for it in findings.arms[:1]),
        *(f"{it.statement}: {it.ours}; published: {it.published}; {it.outcome}." for it in findings.claims),
    ]
    shared = {"format": FORMAT, "study": name, "scale": bench.options.scale, "reductions": bench.reductions}
    write_json(folder / "plan.json", shared | {"seed": bench.seed, "choices": findings.choices, "versions": versions()})
    summary = {
        "verb": "reproduce",
        "verdict": verdict,
        **_headline(findings, bench),
        "arms": [{"title": it.title, "leaky": it.leaky, "metrics": _metrics(it)} for it in findings.arms],
        "claims": list(map(asdict, findings.claims)),
    }
    write_json(folder / "summary.json", shared | summary)


def _headline(findings: Findings, bench: Bench) -> dict[str, Any]:
    if not findings.arms:
        return {"samples": sum(map(len, bench.sets.values())), "classes": []}
    first = findings.arms[0]
    return {"samples": len(first.table), "classes": first.classes, "metrics": _metrics(first)}


def _metrics(arm: Arm) -> dict[str, dict[str, float | None]]:
    return {name: asdict(arm.metrics[name]) for name in Classes.metrics}
