"""What a column means: planted values, written as people and their programs write them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foldwise import FoldwiseError
from foldwise.cases.clinical import model_columns
from foldwise.data.columns.inference import as_trained, code_warnings, with_schema
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Dataset
from foldwise.data.layout import Layout
from foldwise.jobs.migrations import MODEL_STEPS

NAN = np.nan
AGES = list(range(31, 82, 2))
SIZES = list(range(8, 40))


def cells(values, heading="x"):
    return pd.Series(list(map(str, values)), name=heading, dtype=str)


def table(values, heading="x", groups=None, **named):
    ids = tuple(map(str, range(len(values))))
    columns, layout = cells(values, heading).to_frame(), Layout(clinical=(heading,))
    return with_schema(Dataset(ids, ids, groups=groups, columns=columns, layout=layout), **named)


def stored(values, heading="x", **more):
    (column,) = model_columns(table(values, heading, **more))
    return Column.from_json(json.loads(json.dumps(column.to_json())))


@pytest.mark.parametrize(
    ("heading", "usual", "odd", "meant"),
    [
        ("age", AGES, [">90", "≥ 90", "90+", "90以上", "58,5", "044Y", "58岁", "６１"], [90] * 4 + [58.5, 44, 58, 61]),
        ("Age (years)", AGES, ["58 years old", "58 y/o", "6 months"], [58, 58, 0.5]),
        ("年龄", AGES, ["006M", "18个月", "约60"], [0.5, 1.5, 60]),
        ("age", AGES, ["not done", "Not done", "pending", "moved away", "未查", "N/A", ".", "#DIV/0!"], [NAN] * 8),
        ("age", AGES, [999, -1, "999.0"], [NAN] * 3),
        ("age", AGES, [99] * 8, [NAN] * 8),
        ("age", [*AGES, 88, 93, 97], [99], [99]),
        ("marker", [3, 15, 40, 80, 120, 260, 410, 640, 800], [999], [999]),
        ("excess", range(-6, 7), [-1, -9], [-1, -9]),
        ("size_mm", SIZES, ["3.5 cm", "12 mm", "1厘米", "10|14"], [35, 12, 10, 12]),
        ("直径（cm）", SIZES, ["35mm"], [3.5]),
        ("psa (ng/mL)", SIZES, ["4 µg/L", "<0.1", ".5"], [4, 0.1, 0.5]),
        ("Ki67", [f"{it}%" for it in SIZES], ["<5%", "40"], [5, 40]),
    ],
)
def test_an_amount_stays_one_whatever_lies_among_its_numbers(heading, usual, odd, meant):
    dataset = table([*usual, *odd], heading)
    dataset.schema[heading].check(dataset.columns[heading])
    np.testing.assert_allclose(dataset.values(heading)[len(usual) :], meant)


def test_a_code_for_unknown_is_announced():
    assert ['"999"' in it for it in code_warnings(table([*AGES, 999]))] == [True]
    assert not list(code_warnings(table([*AGES, "unknown"])))


@pytest.mark.parametrize("heading", ["Ki67", "Ki67 (%)"])
def test_a_spreadsheets_percentages_share_one_scale(heading):
    written = [*(it / 100 for it in SIZES), 1, "<5%"]
    np.testing.assert_allclose(table(written, heading).values(heading), [*SIZES, 100, 5])
    assert stored(written, heading).numbers(cells(["0.2"], heading)) == stored(written, heading).numbers(cells([20]))


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        ("3.5 cm", "unit in the heading"),
        ("about 40", 'also "about 40"'),
        ("12x8", 'also "12x8"'),
        ("Negative", 'also "Negative"'),
    ],
)
def test_a_number_that_cannot_be_read_is_a_question(odd, said):
    with pytest.raises(FoldwiseError, match=said):
        stored([*SIZES, odd])


@pytest.mark.parametrize(
    "rising",
    [
        ["1", "2", "3"],
        ["2", "5", "6"],
        ["-", "1+", "2+"],
        ["(-)", "(±)", "(+)", "(++)"],
        ["3", "4a", "4B", "5"],
        ["T1", "pT2", "T3"],
        ["Ⅰ期", "Ⅱ期", "Ⅳ期"],
        ["none", "mild", "severe"],
        ["轻度", "中度", "重度"],
    ],
)
def test_grades_keep_their_order(rising):
    written = [*rising[::-1] * 10, "not available", "999"]
    values = table(written).values("x")
    assert values.cat.categories.tolist() == rising
    assert values.isna().tolist() == [False] * (len(written) - 2) + [True] * 2
    assert (np.diff(stored(written).encode(cells(rising))[:, 0]) > 0).all()


def test_codes_are_categories_when_the_user_says_so():
    written = [1, 2, 3, 9] * 10
    assert (stored(written).kind, stored(written).codes) == ("ordered", (9,))
    column = stored(written, categorical=["x"])
    assert column.encode(cells(["3.0", 9, ""])).tolist() == [[0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1]]


@pytest.mark.parametrize("bands", [["<40", "≥40"], ["<40", "40-59", ">59"], ["T1", "N1"], ["ward 1", "ward 2"]])
def test_bands_and_names_are_no_numbers(bands):
    column = stored(bands * 10)
    assert (column.kind, set(column.categories)) == ("category", set(bands))


def test_spelling_and_control_characters_make_no_new_category():
    written = ["skin\x0bretraction", "Skin retraction\r\x07", "\x1b[32mskin  retraction\x1b[0m", "-", "不详", "-99"]
    assert table(written).values("x").cat.codes.tolist() == [0, 0, 0, -1, -1, -1]
    assert table(written).schema["x"].categories == ("skin retraction",)


def test_a_stored_column_holds_nothing_of_one_patient():
    signs = ["Pain&lump"] * 10 + ["pain"] * 5 + ["Mrs Li's scar"] * 12
    column = stored(signs, groups=(*map(str, range(15)), *["Li"] * 12))
    assert "Li" not in json.dumps(column.to_json())
    assert column.features == ("x is pain", "x is lump", "x is another", "x is missing")
    assert column.encode(cells(["PAIN", "new;lump", "n/a"])).tolist() == [[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    for ages in (AGES, range(20, 81), [it / 7 for it in SIZES], range(-30, -3)):
        low, high = stored(ages).range
        assert low < min(ages) < low + np.ptp(ages) / 4 and high - np.ptp(ages) / 4 < max(ages) < high
    with pytest.raises(FoldwiseError, match="filled in for 9 patients"):
        stored([*AGES[:9], *[""] * 20])
    with pytest.raises(FoldwiseError, match="neither numbers nor"):
        stored([f"Name {chr(it)}" for it in range(65, 85)])


def test_new_data_is_converted_or_refused():
    column = stored([f"{it} mm" for it in SIZES], "size")
    np.testing.assert_allclose(column.numbers(cells(["1.2 cm", "12", "999"], "size")), [12, 12, NAN])
    assert as_trained(table(["1,2"], "size_cm"), [column]).values("size_cm").tolist() == [12]
    for model, cell in ((column, "3 ml"), (stored(SIZES, "size"), "1.2 cm")):
        with pytest.raises(FoldwiseError, match=cell):
            as_trained(table([cell], "size"), [model])


def test_what_training_never_had_is_flagged_on_its_own_row():
    def flagged(trained, new):
        return [bool(it) for it in stored(trained).doubts(cells(new))]

    assert flagged([*range(18, 88), 670], [67, 6.7, 17, 92, 140, "", "sixty"]) == [0, 1, 0, 0, 1, 0, 1]
    assert flagged(["M", "F"] * 10, ["m", "X", "unknown"]) == [0, 1, 0]
    assert flagged([2, 5, 6] * 10, [5, 3, 7]) == [0, 1, 1]


def test_a_column_of_format_3_is_read_as_it_was():
    old = [{"name": "size", "categories": None}, {"name": "signs", "categories": ["no", "not available"]}]
    (step,) = (it for it in MODEL_STEPS[4] if "column" in it.__name__)
    size, signs = map(Column.from_json, step(({"cases": {"columns": old}}, {}))[0]["cases"]["columns"])
    np.testing.assert_allclose(size.encode(cells(["1.2 cm", "999", ">9", "none"]))[:, 0], [1.2, 999, 9, NAN])
    assert signs.encode(cells(["No", "Not available", "new"])).tolist() == np.eye(3).tolist()
    assert replace(size, name="size (mm)").encode(cells([1.2], "size (cm)"))[0, 0] == 12
    with pytest.raises(FoldwiseError, match="have no unit"):
        size.encode(cells([1.2], "size (cm)"))


@pytest.mark.parametrize(
    ("heading", "values", "is_source"),
    [
        *((it, "AB", True) for it in ("hospital", "Centre ID", "scanner_model", "site", "检查设备", "batch no")),
        *((it, "AB", False) for it in ("Margin", "hospital stay", "tumour site", "center_x", "lab result")),
        ("site", ["larynx", "oropharynx"], False),
    ],
)
def test_only_a_hospital_a_device_or_a_batch_is_a_source(heading, values, is_source):
    dataset = Dataset((), (), columns=pd.DataFrame({heading: list(values), "ward": ["1", "2"]}))
    assert (with_schema(dataset).schema[heading].role == "source") == is_source
    assert [it.name for it in with_schema(dataset, sources=["ward"]).schema.values() if it.role == "source"] == ["ward"]


@pytest.mark.parametrize("values", [[95, 96, 97, 98, 99], [92, 93, 94, 95, 96, 97, 98, 99, 99, 99], [6, 7, 9]])
def test_nines_that_go_on_from_the_other_numbers_are_no_codes(values):
    assert list(map(int, table(values * 12).values("x"))) == values * 12


@pytest.mark.parametrize(
    ("learnt", "new", "meant"),
    [
        (["F", "M"], ["Male", "female", "男", "1"], [1, 0, 1, 2]),
        (["No", "Yes"], ["Y", "FALSE", "是"], [1, 0, 1]),
        (["Negative", "Positive"], ["+", "-", "pos"], [1, 0, 1]),
        (["B", "M"], ["male"], [2]),
        (["F", "F", "female", "M", "M", "Male", "other"], ["女", "male"], [0, 1]),
        (["F", "F", "female", "M", "M", "Male"], ["Female", "male"], [0, 1]),
    ],
)
def test_other_words_for_the_same_answer_are_understood(learnt, new, meant):
    column = stored(learnt * 12)
    assert column.encode(cells(new)).argmax(axis=1).tolist() == meant
    assert list(map(bool, column.doubts(cells(new)))) == [it == 2 for it in meant]


@pytest.mark.parametrize(
    ("learnt", "new", "factor"),
    [
        ("CA125 (U/mL)", "CA125 (U/L)", 0.001),
        ("TSH (mIU/L)", "TSH (µIU/mL)", 1),
        ("PSA ng/mL", "PSA ug/L", 1),
        ("volume_mL", "volume_mm3", 0.001),
        ("T (℃)", "T (°F)", None),
        ("WBC (10^9/L)", "WBC (/uL)", None),
    ],
)
def test_a_laboratorys_unit_in_a_heading_is_converted_or_refused(learnt, new, factor):
    column = stored(SIZES, learnt)
    if factor:
        np.testing.assert_allclose(column.encode(cells([20], new))[0, 0], 20 * factor, rtol=1e-6)
    else:
        with pytest.raises(FoldwiseError, match="cannot be converted"):
            column.encode(cells([20], new))


def test_a_number_is_marked_where_the_model_learnt_words():
    assert all(stored(["mild", "moderate", "severe"] * 12).doubts(cells([2])))
