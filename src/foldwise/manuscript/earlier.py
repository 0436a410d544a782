"""The study of a run whose foldwise recorded none: its scores, from summary.json, and gaps for the authors."""

from pathlib import Path

from foldwise.evaluation.scorecard import Scores
from foldwise.jobs.result import Result
from foldwise.manuscript.flow import n
from foldwise.manuscript.participants import level_key
from foldwise.manuscript.study import Cohort, Decision, Level, People, Step, Study, Trait, restored
from foldwise.models.folder import model_key
from foldwise.report.sections.methods import MODEL, PARTITIONS, STATISTICS
from foldwise.targets import target_of
from foldwise.words import capitalised, tr


def earlier_study(result: Result, model: Path) -> Study:
    summary, target, folds = result.summary, target_of(result.summary), result.folds["fold"]
    tested = result.predictions
    tested = (
        tested[~tested["crosses_split"]] if "crosses_split" in tested and not tested["crosses_split"].all() else tested
    )
    units = tested["unit"].nunique() if "unit" in tested else summary["units"]
    sizes = {"samples": len(tested), "groups": units, "effective_groups": units, "class_counts": {}}
    scores = restored(Scores, sizes | {name: summary[name] for name in ("metrics", "per_class")})
    uses = {name: restored(Decision, it) for name, it in summary.get("clinical_use", {}).items()}
    validation = (
        tr("leave-one-site-out validation")
        if summary.get("held_out")
        else tr("split-sample validation")
        if (folds == "train").any()
        else tr("{count}-fold cross-validation", count=folds.nunique())
    )
    label = None
    if target.is_named and len(tested) == result.samples:
        levels = {level_key(name): Level(name, it, it) for name, it in summary["tested"].items()}
        label = Trait(capitalised(target.noun), levels=levels, overlap=target.is_several)
    included, excluded = n(tr("Included"), result.samples), summary["excluded"]
    gap = tr("[An earlier foldwise made this run. Copy this paragraph from the methods in its report.html.]")
    return Study(
        "run",
        model_key(model),
        target.to_json(),
        "case" if "case" in result.folds else result.plan["preprocessing"]["kind"],
        "group",
        validation,
        People(tr("All"), result.samples, summary["groups"], label),
        Cohort("", scores, decisions=uses, is_mean=bool(summary.get("held_out"))),
        [Step([included, n(tr("Excluded"), excluded)]), Step([capitalised(validation), n(tr("Tested"), len(tested))])],
        excluded=excluded,
        rival_names={"": tr("Combined model") if result.plan["options"].get("clinical") else tr("Model")},
        limitations=[tr("[An earlier foldwise made this run. Add the warnings of its report.html.]")],
        topics=["subgroups"] * bool(summary.get("subgroups")),
        methods={str(it): [gap] for it in (MODEL, PARTITIONS, STATISTICS)},
    )
