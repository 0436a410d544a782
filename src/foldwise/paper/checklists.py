"""CLAIM 2024 and TRIPOD+AI, by their numbers and in our own words, with where a paper answers each item."""

from collections.abc import Mapping
from typing import NamedTuple

from foldwise.report.blocks import Table
from foldwise.words import later, tr

WHOLE, IN_PART = True, False


class Item(NamedTuple):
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
    Item("1", later("A title that names the kind of AI used")),
    Item("2", ABSTRACT),
    Item("3", later("The clinical background, and what the model is for")),
    Item("4", AIMS),
    Item("5", later("Whether the data were gathered prospectively or retrospectively")),
    Item("6", later("The kind of study: building a model, or testing one"), "partitions"),
    Item("7", later("Where the data came from"), "data"),
    Item("8", ELIGIBILITY, "data flow"),
    Item("9", later("How images were prepared for the model"), "model plan", WHOLE),
    Item("10", later("Any cropping or choice of a part of the data"), "model"),
    Item("11", later("How the data were de-identified")),
    Item("12", MISSING, "data flow"),
    Item("13", later("How the images were acquired")),
    Item("14", later("How the reference standard was obtained")),
    Item("15", later("Why that reference standard was chosen")),
    Item("16", later("Who labelled the data, and how they were qualified")),
    Item("17", later("How the test data were labelled")),
    Item("18", later("How well the labellers agreed, with each other and with themselves")),
    Item("19", later("How the data were divided"), "partitions participants", WHOLE),
    Item("20", later("The level, such as the patient, at which the parts are kept apart"), "grouped", WHOLE),
    Item("21", SIZE, "size"),
    Item("22", later("The model, with its inputs and outputs"), "model card", WHOLE),
    Item("23", later("The software and its versions"), "reproduction", WHOLE),
    Item("24", later("Where the model's starting weights came from"), "model"),
    Item("25", later("How the model was trained"), "training plan"),
    Item("26", later("How the final model was chosen"), "training"),
    Item("27", later("Any combining of models"), "model"),
    Item("28", later("The measures of performance"), "statistics", WHOLE),
    Item("29", later("How uncertainty was measured"), "statistics", WHOLE),
    Item("30", later("Checks of robustness"), "checks subgroups sources"),
    Item("31", later("How the model's answers were explained"), "heat-maps"),
    Item("32", later("Testing on internal data"), "internal", WHOLE),
    Item("33", later("Testing on external data, or why there was none"), "external"),
    Item("34", REGISTRATION),
    Item("35", later("How many were included and excluded"), "flow", WHOLE),
    Item("36", later("The characteristics of the cases in each part"), "characteristics"),
    Item("37", later("Performance, with its uncertainty"), "results", WHOLE),
    Item("38", later("Diagnostic accuracy, with its precision"), "diagnosis", WHOLE),
    Item("39", later("An analysis of the wrong answers"), "mistakes"),
    Item("40", LIMITATIONS, "limits"),
    Item("41", later("What the results mean for practice")),
    Item("42", PROTOCOL, "reproduction"),
    Item("43", later("Whether the code, the model and the data are available"), "reproduction"),
    Item("44", FUNDING),
)

TRIPOD = (
    Item("1", later("A title that names the model's purpose, its patients and what it predicts")),
    Item("2", ABSTRACT),
    Item("3a", later("The clinical setting, and why a model is needed")),
    Item("3b", later("For whom the model is meant, and who would use it"), "card"),
    Item("3c", later("Known inequalities in health between groups")),
    Item("4", AIMS),
    Item("5a", later("Where the data came from"), "data"),
    Item("5b", later("When the data were gathered")),
    Item("6a", later("The setting, and the number and place of the centres")),
    Item("6b", ELIGIBILITY, "data flow"),
    Item("6c", later("Any treatment that the patients had")),
    Item("7", later("How the data were prepared and checked"), "checks model"),
    Item("8a", later("What is predicted, and how it was established"), "data"),
    Item("8b", later("Who labelled the data, and how they were qualified")),
    Item("8c", later("Whether the labellers were blinded")),
    Item("9a", later("How the model's inputs were chosen"), "training"),
    Item("9b", later("What the inputs are, and how and when they were measured"), "model"),
    Item("9c", later("Who judged any input that takes judgement")),
    Item("10", SIZE, "size"),
    Item("11", MISSING, "data flow"),
    Item("12a", later("How the data were divided"), "partitions", WHOLE),
    Item("12b", later("How the inputs were scaled or transformed"), "model", WHOLE),
    Item("12c", later("The kind of model, its tuning, and its internal validation"), "training plan"),
    Item("12d", later("How differences between centres were handled"), "sources"),
    Item("12e", later("The measures of performance"), "statistics", WHOLE),
    Item("12f", later("Any updating of the model after testing"), "fixed updating", WHOLE),
    Item("12g", later("How the predictions were computed"), "model reproduction", WHOLE),
    Item("13", later("How unequal classes were handled"), "model"),
    Item("14", later("What was done about fairness"), "subgroups"),
    Item("15", later("What the model puts out, and how its thresholds were set"), "model card", WHOLE),
    Item("16", later("How the test data differ from the training data"), "internal"),
    Item("17", later("Ethical approval and consent")),
    Item("18a", FUNDING),
    Item("18b", later("Conflicts of interest")),
    Item("18c", PROTOCOL),
    Item("18d", REGISTRATION),
    Item("18e", later("Whether the data are available")),
    Item("18f", later("Whether the code is available"), "reproduction"),
    Item("19", later("Whether patients or the public helped to shape the study")),
    Item("20a", later("How many were included and excluded"), "flow participants", WHOLE),
    Item("20b", later("The characteristics of the participants"), "characteristics"),
    Item("20c", later("The test data set beside the training data"), "by-part"),
    Item("21", later("The numbers in each analysis"), "partitions participants", WHOLE),
    Item("22", later("The whole model, so that others can use it"), "model-folder"),
    Item("23a", later("Performance with intervals, in the main subgroups too"), "results subgroups"),
    Item("23b", later("Differences in performance between centres"), "sources"),
    Item("24", later("The results of any updating"), "fixed updated", WHOLE),
    Item("25", later("What the results mean, for fairness too")),
    Item("26", LIMITATIONS, "limits"),
    Item("27a", later("What to do in practice with a poor or missing input"), "card"),
    Item("27b", later("What users must do, and what they must know")),
    Item("27c", later("What research should come next")),
)


def checklist(items: tuple[Item, ...], title: str, places: Mapping[str, str]) -> Table:
    """`places` says where this paper deals with each topic that it does."""

    def row(item: Item) -> list[str]:
        where = dict.fromkeys(places[it] for it in item.topics.split() if it in places)
        who = (
            tr("Authors must answer") if not where else tr("Answered") if item.is_whole else tr("Authors must complete")
        )
        return [item.number, item.asks, who, tr("; ").join(where)]

    return Table([tr("Item"), tr("What is asked"), tr("State"), tr("Where")], list(map(row, items)), title)
