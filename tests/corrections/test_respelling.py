"""A corrections file that a spreadsheet has saved again."""

import pandas as pd
import pytest

from foldwise import FoldwiseError
from foldwise.corrections.decisions import Decision
from foldwise.corrections.settling import Corrections
from foldwise.data.dataset import Dataset

# As Excel writes each, after opening the CSV file.
SAVED_AS = {
    "007": "7",
    "7": "7",
    "1.10": "1.1",
    "1.1": "1.1",
    "1-2": "02-Jan",
    "3e2": "3.00E+02",
    "123456789012": "1.23457E+11",
    "123456789013": "1.23457E+11",
    "a.png": "a.png",
    "01": "1",
    "02": "2",
    "true": "TRUE",
    "false": "FALSE",
    "175.123456789": "175.1234568",
}
IDS = tuple(SAVED_AS)[:9]


@pytest.fixture
def read(tmp_path):
    def read(decisions, data, *, resaved=True, without=()):
        table = pd.DataFrame([it.cells() for it in decisions]).drop(columns=list(without))
        table.map(lambda it: SAVED_AS.get(it, it) if resaved else it).to_csv(tmp_path / "c.csv", index=False)
        return {item: it.label or it.result for item, it in Corrections.read(tmp_path / "c.csv", data).outcomes.items()}

    return read


def dataset(ids, labels=None, **kind):
    return Dataset(ids, ids, labels or ("01",) * len(ids), **({"label_names": ("01", "02")} | kind))


@pytest.mark.parametrize("name", IDS)
def test_each_decision_reaches_its_own_case(read, name):
    assert read([Decision(name, "relabel", "02", "01")], dataset(IDS)) == {(name,): "02"}


def test_a_pair_reaches_its_own_two(read):
    assert read([Decision("007", "same", other_id="1.10")], dataset(IDS)) == {("007", "1.10"): "same"}


def test_an_id_that_a_person_changed_stays_changed(tmp_path):
    pd.DataFrame([Decision("007", "exclude").cells() | {"id": "a.png"}]).to_csv(tmp_path / "c.csv", index=False)
    assert list(Corrections.read(tmp_path / "c.csv", dataset(IDS)).outcomes) == [("a.png",)]


def test_a_file_without_spellings_is_matched_by_number_and_label_or_else_refused(read):
    old, made = {"without": ["spelling"]}, [Decision("1.10", "relabel", "02", "01")]
    assert read(made, dataset(("1.10", "2")), **old) == {("1.10",): "02"}
    assert read(made, dataset(("1.1", "1.10"), ("02", "01")), **old) == {("1.10",): "02"}
    with pytest.raises(FoldwiseError, match=r"line 2 names .* in square brackets"):
        read(made, dataset(IDS), **old)
    assert read([Decision("[1.10]", "exclude")], dataset(IDS), **old) == {("1.10",): "excluded"}
    assert read([Decision("1.1", "exclude")], dataset(IDS), resaved=False, **old) == {("1.1",): "excluded"}


def test_a_rounded_measurement_is_still_the_first_one(read):
    first = "175.123456789"
    data = dataset(("a", "b"), (first, first), label_kind="values", label_names=("mm",))
    made = [Decision("a", "keep", first, first), Decision("b", "relabel", "180", first)]
    assert read(made, data) == {("a",): "kept", ("b",): "180"}
    with pytest.raises(FoldwiseError, match="the data now says"):
        read([Decision("a", "keep", "175.2", "175.2")], data)
