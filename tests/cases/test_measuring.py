"""Regions' measures against geometry and SimpleITK, and clinical columns as numbers."""

import numpy as np
import pytest
import SimpleITK

from foldwise import FoldwiseError
from foldwise.cases.clinical import Column
from foldwise.cases.measuring import measure, measures_table
from foldwise.data.regions import Outline, box_around, within


def measured(labels, spacing, names=("1",)):
    box = box_around(labels > 0)
    return measure(Outline(box, labels[within(box)].astype(np.uint8), names), 50 + 100 * (labels > 0), spacing)


def test_an_ellipsoid_in_millimetres():
    spacing = (2.0, 0.5, 0.5)
    z, y, x = (np.indices((30, 60, 100)).T * spacing - (30, 15, 25)).T
    inside = (z / 14) ** 2 + (y / 10) ** 2 + (x / 20) ** 2 <= 1
    found, image = measured(inside, spacing)["region"], SimpleITK.GetImageFromArray(inside.astype(np.uint8))
    image.SetSpacing(spacing[::-1])
    shapes = SimpleITK.LabelShapeStatisticsImageFilter()
    shapes.Execute(image)
    assert np.exp(found["size (log mm)"]) == pytest.approx(shapes.GetPhysicalSize(1))
    lengths = np.exp([found[f"{it} (log mm)"] for it in ("long axis", "short axis", "greatest thickness")])
    np.testing.assert_allclose(lengths, [40, 20, 20], rtol=0.03)
    assert (found["mean level"], found["contrast"]) == (150, 100)


def test_a_disc_is_round_and_a_star_is_not():
    y, x = np.indices((100, 100)) - 50
    disc = measured(np.hypot(y, x) < 30, None)["region"]
    star = measured(np.hypot(y, x) < 30 + 12 * np.cos(7 * np.arctan2(y, x)), None)["region"]
    assert (disc["roundness"], disc["solidity"]) == pytest.approx((1, 1), abs=0.04)
    assert star["roundness"] < 0.5 and star["solidity"] < 0.75


def test_ratios_between_structures_and_changes_between_views():
    def heart(cavity):
        labels = np.zeros((40, 40), int)
        labels[:10, :10], labels[20 : 20 + cavity, :10] = 1, 2
        return measured(labels, (1.0, 1.0), ("wall", "cavity"))

    table = measures_table([heart(20), heart(5), heart(10)], [0, 0, 1], ["ED", "ES", "ED"], ["wall", "cavity"])
    assert np.exp(table["cavity: size (log mm), ES − ED"][0]) == pytest.approx(0.25)
    np.testing.assert_allclose(np.exp(table["wall / cavity: size, ED"]), [0.5, 1])
    assert np.isnan(table["cavity: size (log mm), ES − ED"][1])


def test_numbers_with_gaps_units_and_bounds():
    cells = ["61", "not available", "", ">90", "58,5", "044Y", "N/A"]
    found = Column.of("age", cells).encode(cells)
    np.testing.assert_array_equal(found[:, 0], [61, np.nan, np.nan, 90, 58.5, 44, np.nan])
    np.testing.assert_array_equal(found[:, 1], np.isnan(found[:, 0]))
    cells = [*map(str, range(40, 50)), "about 40"] * 2
    with pytest.raises(FoldwiseError, match='also "about 40"'):
        Column.of("age", cells).encode(cells)


def test_categories_keep_no_word_that_one_patient_has():
    column = Column.of("signs", ["Pain&lump", "pain ", "lump", "Mrs Li's scar", ""])
    assert column.categories == ("lump", "pain")
    np.testing.assert_array_equal(column.encode(["PAIN", "new", "lump;pain"]), [[0, 1, 0], [0, 0, 1], [1, 1, 0]])
    assert Column.of("rating", ["3", "4a", "4b"] * 2).categories == ("3", "4a", "4b")
    with pytest.raises(FoldwiseError, match="neither numbers nor"):
        Column.of("name", ["Li", "Wu", "Ng"])
