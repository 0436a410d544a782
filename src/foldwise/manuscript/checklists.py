"""CLAIM 2024 and TRIPOD+AI, by their numbers and in our own words, with where a paper answers each item."""

from collections.abc import Mapping
from typing import NamedTuple

from foldwise.display.blocks import Table
from foldwise.words import later, tr

WHOLE, IN_PART = True, False


class ChecklistItem(NamedTuple):
    number: str
    asks: str
    topics: str = ""  # the keys of the places that speak to it, where a paper has them
    is_whole: bool = IN_PART  # whether those leave nothing for the authors to add


ABSTRACT = later("An abstract with the design, methods, results and conclusions")
AIMS = later("The aims of the study")
ELIGIBILITY = later("Who could enter the study, and who was left out")
MISSING = later("What was done about missing data")
SIZE = later("How the size of the study was decided")
LIMITATIONS = later("The limitations of the study")
FUNDING = later("Who funded the work, and what part they played")
PROTOCOL = later("Where the protocol can be read")
REGISTRATION = later("The study's registration")

CLAIM = (
    ChecklistItem("1", later("A title that names the kind of AI used")),
    ChecklistItem("2", ABSTRACT, "abstract"),
    ChecklistItem("3", later("The clinical background, and what the model is for")),
    ChecklistItem("4", AIMS),
    ChecklistItem("5", later("Whether the data were gathered prospectively or retrospectively")),
    ChecklistItem("6", later("The kind of study: building a model, or testing one"), "partitions"),
    ChecklistItem("7", later("Where the data came from"), "data"),
    ChecklistItem("8", ELIGIBILITY, "data flow"),
    ChecklistItem("9", later("How images were prepared for the model"), "model plan", WHOLE),
    ChecklistItem("10", later("Any cropping or choice of a part of the data"), "model"),
    ChecklistItem("11", later("How the data were de-identified")),
    ChecklistItem("12", MISSING, "data flow"),
    ChecklistItem("13", later("How the images were acquired")),
    ChecklistItem("14", later("How the reference standard was obtained")),
    ChecklistItem("15", later("Why that reference standard was chosen")),
    ChecklistItem("16", later("Who labelled the data, and how they were qualified")),
    ChecklistItem("17", later("How the test data were labelled")),
    ChecklistItem("18", later("How well the labellers agreed, with each other and with themselves")),
    ChecklistItem("19", later("How the data were divided"), "partitions participants", WHOLE),
    ChecklistItem("20", later("The level, such as the patient, at which the parts are kept apart"), "grouped", WHOLE),
    ChecklistItem("21", SIZE),
    ChecklistItem("22", later("The model, with its inputs and outputs"), "model card", WHOLE),
    ChecklistItem("23", later("The software and its versions"), "reproduction", WHOLE),
    ChecklistItem("24", later("Where the model's starting weights came from"), "model"),
    ChecklistItem("25", later("How the model was trained"), "training plan"),
    ChecklistItem("26", later("How the final model was chosen"), "training"),
    ChecklistItem("27", later("Any combining of models"), "model"),
    ChecklistItem("28", later("The measures of performance"), "statistics", WHOLE),
    ChecklistItem("29", later("How uncertainty was measured"), "statistics", WHOLE),
    ChecklistItem("30", later("Checks of robustness"), "checks subgroups sources"),
    ChecklistItem("31", later("How the model's answers were explained"), "explained examples"),
    ChecklistItem("32", later("Testing on internal data"), "internal", WHOLE),
    ChecklistItem("33", later("Testing on external data, or why there was none"), "external"),
    ChecklistItem("34", REGISTRATION),
    ChecklistItem("35", later("How many were included and excluded"), "flow", WHOLE),
    ChecklistItem("36", later("The characteristics of the cases in each part"), "characteristics"),
    ChecklistItem("37", later("Performance, with its uncertainty"), "results", WHOLE),
    ChecklistItem("38", later("Diagnostic accuracy, with its precision"), "diagnosis", WHOLE),
    ChecklistItem("39", later("An analysis of the wrong answers"), "results examples"),
    ChecklistItem("40", LIMITATIONS, "limits"),
    ChecklistItem("41", later("What the results mean for practice")),
    ChecklistItem("42", PROTOCOL, "reproduction"),
    ChecklistItem("43", later("Whether the code, the model and the data are available"), "reproduction"),
    ChecklistItem("44", FUNDING),
)

TRIPOD = (
    ChecklistItem("1", later("A title that names the model's purpose, its patients and what it predicts")),
    ChecklistItem("2", ABSTRACT, "abstract"),
    ChecklistItem("3a", later("The clinical setting, and why a model is needed")),
    ChecklistItem("3b", later("For whom the model is meant, and who would use it"), "card"),
    ChecklistItem("3c", later("Known inequalities in health between groups")),
    ChecklistItem("4", AIMS),
    ChecklistItem("5a", later("Where the data came from"), "data"),
    ChecklistItem("5b", later("When the data were gathered")),
    ChecklistItem("6a", later("The setting, and the number and place of the centres")),
    ChecklistItem("6b", ELIGIBILITY, "data flow"),
    ChecklistItem("6c", later("Any treatment that the patients had")),
    ChecklistItem("7", later("How the data were prepared and checked"), "checks model"),
    ChecklistItem("8a", later("What is predicted, and how it was established"), "data"),
    ChecklistItem("8b", later("Who labelled the data, and how they were qualified")),
    ChecklistItem("8c", later("Whether the labellers were blinded")),
    ChecklistItem("9a", later("How the model's inputs were chosen"), "training"),
    ChecklistItem("9b", later("What the inputs are, and how and when they were measured"), "model"),
    ChecklistItem("9c", later("Who judged any input that takes judgement")),
    ChecklistItem("10", SIZE),
    ChecklistItem("11", MISSING, "data flow"),
    ChecklistItem("12a", later("How the data were divided"), "partitions", WHOLE),
    ChecklistItem("12b", later("How the inputs were scaled or transformed"), "model", WHOLE),
    ChecklistItem("12c", later("The kind of model, its tuning, and its internal validation"), "training plan"),
    ChecklistItem("12d", later("How differences between centres were handled"), "sources"),
    ChecklistItem("12e", later("The measures of performance"), "statistics", WHOLE),
    ChecklistItem("12f", later("Any updating of the model after testing"), "fixed updating", WHOLE),
    ChecklistItem("12g", later("How the predictions were computed"), "model reproduction", WHOLE),
    ChecklistItem("13", later("How unequal classes were handled"), "model"),
    ChecklistItem("14", later("What was done about fairness"), "subgroups"),
    ChecklistItem("15", later("What the model puts out, and how its thresholds were set"), "model card", WHOLE),
    ChecklistItem("16", later("How the test data differ from the training data"), "internal"),
    ChecklistItem("17", later("Ethical approval and consent")),
    ChecklistItem("18a", FUNDING),
    ChecklistItem("18b", later("Conflicts of interest")),
    ChecklistItem("18c", PROTOCOL),
    ChecklistItem("18d", REGISTRATION),
    ChecklistItem("18e", later("Whether the data are available")),
    ChecklistItem("18f", later("Whether the code is available"), "reproduction"),
    ChecklistItem("19", later("Whether patients or the public helped to shape the study")),
    ChecklistItem("20a", later("How many were included and excluded"), "flow participants", WHOLE),
    ChecklistItem("20b", later("The characteristics of the participants"), "characteristics"),
    ChecklistItem("20c", later("The test data set beside the training data"), "by-part"),
    ChecklistItem("21", later("The numbers in each analysis"), "partitions participants", WHOLE),
    ChecklistItem("22", later("The whole model, so that others can use it"), "model-folder"),
    ChecklistItem("23a", later("Performance with intervals, in the main subgroups too"), "results subgroups"),
    ChecklistItem("23b", later("Differences in performance between centres"), "sources"),
    ChecklistItem("24", later("The results of any updating"), "fixed updated", WHOLE),
    ChecklistItem("25", later("What the results mean, for fairness too")),
    ChecklistItem("26", LIMITATIONS, "limits"),
    ChecklistItem("27a", later("What to do in practice with a poor or missing input"), "card"),
    ChecklistItem("27b", later("What users must do, and what they must know")),
    ChecklistItem("27c", later("What research should come next")),
)


def checklist(items: tuple[ChecklistItem, ...], title: str, places: Mapping[str, str]) -> Table:
    """`places` says where this paper deals with each topic that it does."""

    def row(item: ChecklistItem) -> list[str]:
        where = dict.fromkeys(places[it] for it in item.topics.split() if it in places)
        who = (
            tr("Authors must answer") if not where else tr("Answered") if item.is_whole else tr("Authors must complete")
        )
        return [item.number, item.asks, who, tr("; ").join(where)]

    return Table([tr("Item"), tr("What is asked"), tr("State"), tr("Where")], list(map(row, items)), title)
