"""The model card. It travels with the model, so it names no path, file, patient or source."""

from collections.abc import Mapping
from dataclasses import replace

from foldwise.display.blocks import Bullets, Table, Text
from foldwise.manuscript.parts import Draft, Heading, Part
from foldwise.manuscript.sentences import labels, size_of, the_cohort, uncapitalised
from foldwise.manuscript.study import Study
from foldwise.manuscript.tables import metrics_table
from foldwise.report.sections.methods import ENSEMBLE, MODEL
from foldwise.targets.contract import Target
from foldwise.words import listed, paragraph, tr


def model_card(studies: Mapping[str, Study]) -> list[Part]:
    first = next(iter(studies.values()))
    target = first.target
    use = [
        tr(target.purpose, sample=tr(first.noun), names=listed(target.names)),
        tr("It is for research on patients and devices like those it was trained on: [population, setting, devices]."),
        tr("It is not a medical device, and must not decide a patient's care."),
    ]
    data = []
    for name, it in studies.items():
        said = [
            tr(
                "{cohort}: {size}, from [source and dates], labelled by [reference standard].",
                cohort=name,
                size=size_of(it),
            )
        ]
        said += [
            *labels(it),
            *[tr("The model was evaluated by {validation}.", validation=it.validation)] * bool(it.validation),
        ]
        data.append(Draft(paragraph(said)))
    scores = metrics_table(first, [replace(it.whole, name=name) for name, it in studies.items()])
    return [
        Heading(tr("Intended use"), 2),
        Draft(paragraph(use)),
        Heading(tr("Model"), 2),
        Draft(paragraph(it for title in (MODEL, ENSEMBLE) for it in first.methods.get(str(title), []))),
        Heading(tr("Data"), 2),
        *data,
        Heading(tr("Scores"), 2),
        Text(scores.caption),
        Table(scores.header, scores.rows),
        Heading(tr("Limits"), 2),
        Bullets([*limitations(studies), *filter(None, first.cautions), *_in_use(target)]),
    ]


def limitations(studies: Mapping[str, Study]) -> list[str]:
    """What the analyses themselves showed to be weak. What holds for every cohort is said once."""
    each = list(studies.values())
    shared = [it for it in each[0].limitations if all(it in other.limitations for other in each)]
    found = list(shared)
    if not any(it.is_external for it in each):
        found.insert(
            0,
            tr(
                "Each site was held out in turn, but the final model was not tested on external data."
                if each[0].whole.is_mean
                else "The adapted model was tested only on data from the site that it was adapted to."
                if each[0].verb == "adapt"
                else "The model was not tested on external data, so it may not generalise to other sites or devices."
            ),
        )
    if not any(it.subgroups or "subgroups" in it.topics for it in each):
        found.append(tr("Performance was not assessed in subgroups, such as by age or sex."))
    for name, study in studies.items():  # last, or what follows would be read as that cohort's
        if own := [it for it in study.limitations if it not in shared]:
            where = tr("In {cohort}", cohort=the_cohort(name, studies))
            found.append(paragraph([tr("{where}, {sentence}", where=where, sentence=uncapitalised(own[0])), *own[1:]]))
    return found


def _in_use(target: Target) -> list[str]:
    return [
        tr("The model answers for any picture, even of another organ. Distrust an answer that is marked unfamiliar."),
        tr("It knows only the structures above. An outline that is not flagged as probably wrong can still be wrong.")
        if target.is_drawn
        else tr("It knows only the labels above, and its calibration may not hold where they are more or less common."),
    ]
