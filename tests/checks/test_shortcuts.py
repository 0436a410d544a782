import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from workbench import PIXELS, save

import foldwise
from foldwise.checks.shortcuts import find_shortcuts
from foldwise.data.columns.inference import with_schema
from foldwise.data.dataset import Dataset
from foldwise.data.scan import Header
from foldwise.data.thumbnails import Preview


class Source:
    header = Header("image", (8, 8), 1, "PNG")


def search(labels, ids=None, **columns):
    n = len(labels)
    ids, table = tuple(ids or map(str, range(n))), pd.DataFrame(columns).astype(str)
    dataset = with_schema(Dataset(ids, (Source(),) * n, tuple(map(str, labels)), columns=table))
    return find_shortcuts(dataset, [Preview("", b"", 0, 0, 0, 0, (0, 0, 0))] * n, dataset.codes(), np.arange(n))


def eyes(name, classes=("glaucoma", "healthy")):
    labels = np.repeat(classes, [70, 50])
    return search(labels, [name(row, label, row < 70) for row, label in enumerate(labels)])


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        (lambda i, label, ill: f"{label}/{i}_{'left' if ill and i % 2 else 'right'}.jpg", "last word of the file name"),
        (lambda i, label, ill: f"{label}_{i}_{'left' if ill else 'right'}.jpg", "last word of the file name"),
        (lambda i, label, ill: f"{'左眼' if ill and i % 2 else '右眼'}{i}.jpg", "last word of the file name"),
        (lambda i, label, ill: f"{'xa' if ill == (i % 9 > 0) else 'xb'}{i}_eye.jpg", "first word of the file name"),
        (lambda i, label, ill: f"{40 if ill and i % 4 else 100}X-{i}.jpg", "first number in the file name"),
        (lambda i, label, ill: f"{label}/{'old' if ill and i % 4 else 'new'}/{i}.jpg", "last folder of the path"),
        (lambda i, label, ill: f"hospital{1 + ill}/{i}.jpg", "last folder of the path"),
    ],
)
def test_a_part_of_a_path_is_a_shortcut(name, fact):
    assert [it.name for it in eyes(name).found] == [f"the {fact}"]


@pytest.mark.parametrize(
    "name",
    [
        lambda i, label, ill: f"{label}/{i}.jpg",
        lambda i, label, ill: f"{label}/{label} ({i % 70}).jpg",
        lambda i, label, ill: f"{label[0]}{i:03}.jpg",
        lambda i, label, ill: f"{'pos' if ill else 'neg'}/im{i}_{int(ill)}.jpg",
        lambda i, label, ill: f"{'glau' if ill != (i % 20 == 0) else 'healthy'}_{i}.jpg",  # the table corrects a few
        lambda i, label, ill: f"{'train' if ill == (i % 5 > 0) else 'test'}/{label}/{i}.jpg",
        lambda i, label, ill: f"{label}/{i}_{'left' if i % 2 else 'right'}.jpg",
    ],
)
def test_a_path_that_only_spells_the_label_is_no_alarm(name):
    assert eyes(name).found == ()


def test_the_side_is_no_shortcut_when_it_is_the_label():
    assert eyes(lambda i, label, first: f"{i}_{'left' if first else 'right'}.jpg", ("L", "R")).found == ()


def long_tail(random):
    return np.concatenate([random.integers(3, size=500), np.arange(3, 43).repeat(random.integers(2, 8, 40))])


@pytest.mark.parametrize("seed", range(3))
def test_many_rare_classes_raise_no_alarm_for_a_weak_link(seed):
    random = np.random.default_rng(seed)
    labels = long_tail(random)
    weak = np.where(random.random(len(labels)) < 0.15, labels % 3, random.integers(3, size=len(labels)))
    assert search(labels, ward=np.array(list("abc"))[weak], age=random.normal(size=len(labels))).found == ()


def test_a_fact_that_gives_one_class_away_is_reported_for_that_class():
    random = np.random.default_rng(0)
    labels = np.arange(600) % 10
    (found,) = search(labels, ward=np.where((labels == 4) | (random.random(600) < 0.05), "a", "b")).found
    assert (found.only_class, found.auc > 0.9) == (4, True)


@pytest.mark.parametrize(("n", "slope", "skewed"), [(300, 0.35, False), (1000, 0.3, True), (200, 1.5, True)])
def test_a_numbers_auc_is_that_of_logistic_regression(n, slope, skewed):
    random = np.random.default_rng(0)
    age = random.normal(size=n)
    labels = (random.logistic(size=n) < slope * age - 0.5).astype(int)
    age = (np.exp(age) if skewed else age)[:, None]
    expected = roc_auc_score(labels, LogisticRegression().fit(age, labels).decision_function(age))
    assert search(labels, age=age[:, 0]).tested[0].auc == pytest.approx(expected, abs=0.02)


def test_a_u_shaped_link_is_found():
    random = np.random.default_rng(0)
    age = random.normal(size=300)
    (found,) = search((random.logistic(size=300) < 2 * age**2 - 2).astype(int), age=age).found
    assert found.auc > 0.75


@pytest.mark.parametrize("pictures", [True, False])
def test_names_and_cells_are_shown_only_with_pictures(tmp_path, pictures):
    random, rows = np.random.default_rng(0), []
    for row in range(80):
        word, folder, nurse = (random.random(3) < 0.1) ^ (row % 2 == 0)
        name = f"{'zebra' if folder else 'other'}/{row}_{'walrus' if word else 'plain'}.png"
        save(tmp_path / "data" / name, random.integers(256, size=(16, 16)))
        rows.append((name, row % 2, 19470312 if nurse else 19510101))
    table, out = pd.DataFrame(rows, columns=["file", "label", "born"]), tmp_path / "out"
    result = foldwise.audit(tmp_path / "data", labels=table, group="none", out=out, pictures=pictures, **PIXELS)
    assert len(result.summary["audit"]["shortcuts"]) == 3
    assert len(list(out.glob("figures/shortcut-*"))) == 2 * pictures
    written = "".join(it.read_text("utf-8") for it in [out / "report.html", out / "summary.json", *out.glob("*/*.svg")])
    assert ["zebra" in written, "walrus" in written] == [pictures] * 2
    assert pictures or "19,470,312" not in written
