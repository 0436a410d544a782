"""Columns as users type them, read as subgroups and as readers."""

import numpy as np
import pytest
from workbench import table_of

from foldwise import FoldwiseError
from foldwise.evaluation.readers import readings_of
from foldwise.evaluation.subgroups import subgroup_table
from foldwise.options.common import ScoreOptions
from foldwise.targets import Classes, Findings, Grades, Values

TWO = Classes(("benign", "malignant"))


TABLE = table_of({"Age": ["39", "40", "64,5", "065Y", "", "not known"], "sex": list("FfMMF "), "a:b": list("xyxyxy")})


@pytest.mark.parametrize("asked", ["age:40,65,sex,a:b", "sex, age:65, 40, a:b", ["a:b", "age:40,65", "sex"]])
def test_bands_mix_with_other_names(asked):
    table = subgroup_table(TABLE, ScoreOptions(subgroups=asked).subgroups)
    assert table["age"].tolist() == ["<40", "40–<65", "40–<65", "≥65", "(empty)", "(empty)"]
    assert table["age"].cat.categories.tolist()[:3] == ["<40", "40–<65", "≥65"]
    assert table["sex"].tolist() == ["F", "F", "M", "M", "F", "(empty)"]
    assert table["a:b"].nunique() == 2


@pytest.mark.parametrize(("asked", "said"), [("sex:1", "no number"), ("age:old", "age:40,65"), ("size", "no column")])
def test_bad_bands_are_refused(asked, said):
    with pytest.raises(FoldwiseError, match=said):
        subgroup_table(TABLE, [asked])


def read(cells, asked="reader", target=TWO):
    return readings_of(table_of({"reader": cells}), [asked], target)[0]


@pytest.mark.parametrize(
    ("rising", "asked"),
    [
        (["2", "4", "4a", "4B", "4 c", "10"], "reader"),
        (["TR2", "TR 3", "tr5"], "reader"),
        (["I", "III", "IVa", "IVb", "V"], "reader"),
        (["3类", "4a类", "5类"], "reader"),
        (["0,05", "0.5", "１２"], "reader"),
        (["-", "+"], "reader"),
        (["3", "3|4a", "2|5"], "reader"),
        (["Benign", "indeterminate", "malignant"], "reader"),
        (["5", "3", "1"], "reader:reversed"),
        (["calm", "wary", "alarmed"], "reader:calm/wary/Alarmed"),
    ],
)
def test_ratings_rise_in_their_own_order(rising, asked):
    reading = read([*rising[::-1], "", "n/a"], asked)
    assert reading.known.tolist() == [True] * len(rising) + [False] * 2
    assert (np.diff(reading.ratings[:-2]) < 0).all()
    assert len(reading.order) == len(rising)


def test_cells_off_a_given_scale_are_left_out():
    assert read(["0", "2", "5", "6"], "reader:1/2/3/4/5").known.tolist() == [False, True, True, False]


def test_calls_are_read_in_the_labels_words():
    findings = read(["b|A", "No Finding", "", "a; b", "b"], target=Findings(("a", "b")))
    assert findings.calls[findings.known].tolist() == [[1, 1], [0, 0], [1, 1], [0, 1]]
    assert read(["none", "mild"], target=Grades(("none", "mild", "severe"))).calls.tolist() == [0, 1]
    assert read(["1,5", "20"], target=Values(("size",))).calls.tolist() == [1.5, 20]


@pytest.mark.parametrize(
    ("cells", "target", "said"),
    [
        (["calm", "wary"], TWO, "lowest first"),
        (["T1", "N2"], TWO, "lowest first"),
        (["0.1", "0.2", "about 0.3"], TWO, 'also "about 0.3"'),
        (["", "#DIV/0!"], TWO, "no answer"),
        (["3", "large"], Values(("size",)), '"large"'),
    ],
)
def test_a_column_that_is_no_scale_is_refused(cells, target, said):
    with pytest.raises(FoldwiseError, match=said):
        read(cells, target=target)
