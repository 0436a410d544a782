"""Regions' measures against geometry and SimpleITK, and clinical columns as numbers."""

import numpy as np
import pytest
import SimpleITK

from foldwise.cases.measures import measure, measures_table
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
