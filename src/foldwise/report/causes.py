"""Why a sample was left out, in a few words that can stand in a paper. excluded.csv has the whole reason."""

import re

from foldwise.data.description import exclusion_kind
from foldwise.words import language, later, tr

# The first whose pattern is in the reason.
CAUSES = {
    r"no row in the label table|not in a class folder|label is empty": later("no label"),
    r"row has no (file|id)|no such file": later("file not found"),
    r"could mean several files": later("file not identified"),
    r"not among --classes|no such class": later("class not under study"),
    r"it has different": later("conflicting records"),
    r"its group is|no case": later("patient or case not known"),
    r"none of the train": later("in no part of the given split"),
    r"training (sample|data)": later("patient or picture seen in training"),
    r"its mask|no mask": later("no usable mask"),
    r"its box|no box": later("no usable box"),
    r"gives the label away": later("view that gives the label away"),
    r"no (such )?view": later("view not known"),
    r"scout|secondary capture|dose map": later("not a diagnostic image"),
    r" among \w+s$|the model takes": later("another kind of image"),
    r"over the limit": later("too large"),
    r"slices are missing|has a gap|lack a slice|pages are missing": later("incomplete series"),
    r"damaged|cut short|is empty|not a readable": later("damaged or empty file"),
}


def plain_cause(reason: str) -> str:
    kind = exclusion_kind(reason)
    if cause := next((it for pattern, it in CAUSES.items() if re.search(pattern, kind)), None):
        return tr(cause)
    if language() == "en":
        return kind
    return tr("could not be read or used")
