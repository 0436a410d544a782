"""From a corrections file to one outcome for each sample."""

import pandas as pd
import pytest

from foldwise import FoldwiseError
from foldwise.corrections.quality import estimate_label_error
from foldwise.corrections.settling import Corrections
from foldwise.data.dataset import Dataset

NAMES = {"classes": ("a", "b", "c"), "grades": ("a", "b", "c"), "findings": ("A", "B", "C"), "values": ("mm",)}


def dataset(labels, kind="classes"):
    ids = tuple(f"{at:03d}" for at in range(len(labels)))
    return Dataset(ids, ids, tuple(labels), label_kind=kind, label_names=NAMES[kind])


@pytest.fixture
def read(tmp_path):
    def read(text, data=None, **options):
        (path := tmp_path / "corrections.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Corrections.read(path, data or dataset("aab"), **options)

    return read


@pytest.mark.parametrize(
    ("kind", "first", "said", "result", "label"),
    [
        ("classes", "a", ["b"], "relabelled", "b"),
        ("classes", "a", ["b", "keep"], "disputed", "a"),
        ("classes", "a", ["b", "c"], "disputed", "a"),
        ("classes", "a", ["b", "keep", "B "], "relabelled", "b"),
        ("classes", "a", ["b", "unsure"], "relabelled", "b"),
        ("classes", "a", ["unsure"], "unsure", "a"),
        ("classes", "a", ["exclude", "keep"], "disputed", "a"),
        ("classes", "a", ["exclude", "exclude", "b"], "excluded", None),
        ("findings", "A", ["No Finding"], "relabelled", ""),
        ("findings", "A|?C", ["B|A"], "relabelled", "A|B|?C"),
        ("findings", "A|?C", ["C"], "relabelled", "C"),
        ("findings", "A", ["B", "B|C"], "relabelled", "B"),
        ("findings", "A", ["A|B", "keep"], "disputed", "A"),
        ("values", "10.0", ["20", "21,5", "90"], "relabelled", "21.5"),
        ("values", "10.0", ["20", "keep"], "disputed", "10.0"),
    ],
)
def test_the_majority_decides(read, kind, first, said, result, label):
    rows = [(it, "") if it in ("keep", "unsure", "exclude") else ("relabel", it) for it in said]
    table = pd.DataFrame(rows, columns=["action", "label"]).assign(id="000", reviewer=list("xyz")[: len(rows)])
    data = dataset([first, first], kind)
    found = read(table.to_csv(index=False), data)
    assert found.outcomes["000",].result == result
    assert found.applied_to(data).labels == (label, first)[label is None :]


def test_an_undo_brings_back_that_reviewers_decision_before(read):
    found = read(
        "id,action,label,reviewer\n000,relabel,b,x\n000,relabel,c,x\n000,undo,,y\n000,undo,,x\n001,exclude,,x\n001,undo,,x\n"
    )
    assert found.applied_to(dataset("aab")).labels == ("b", "a", "b")


def test_an_id_that_starts_with_a_space_is_found(read):
    data = Dataset((" 1.png", "2.png"), (0, 0), ("a", "b"))
    assert read("id,label\n 1.png,b\n", data).applied_to(data).labels == ("b", "b")


def test_a_tie_joins_a_pair_whichever_way_round_it_is_written(read):
    found = read("id,other_id,action,reviewer\n000,002,same,x\n002,000,different,y\n")
    assert {item: it.result for item, it in found.outcomes.items()} == {("000", "002"): "same"}


@pytest.mark.parametrize(
    "content",
    [
        "id,label\n000,\n001,b\n",
        "id,label,pool\n001,b,12.0\n",
        "\ufeff ID ;Action;Label;Blind\r\n\r\n001;Relabel;B;TRUE\r\n",
        "Second reading\n\nid\tlabel\tcomment\n001\tb\t很清楚\n",
        "id,label,note\n001,b,很清楚\n".encode("gbk"),
    ],
)
def test_a_file_that_a_person_typed_or_saved_again_is_read(read, content):
    assert read(content, encoding="gbk").applied_to(dataset("aab")).labels == ("a", "b", "b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\n7,b\n", 'line 2 names "7", which is not in the data'),
        ("id,label\n001,z\n", 'line 2, "z" is none of "a", "b" and "c"'),
        ("id,action\n001,drop\n", 'line 2 has the action "drop"'),
        ("id,action\n001,same\n", 'line 2 has the action "same"'),
        ("file,dx\n001,b\n", 'has the column "id"'),
        ("id,action,label,was\n002,relabel,b,a\n", 'with the label "a", and the data now says "b"'),
        ("id,action\n001,keep\n001,undo\n", "no decision"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_with_its_line(read, content, message):
    with pytest.raises(FoldwiseError, match=message):
        read(content)


@pytest.mark.parametrize("typed", ["1,234", "nan", "12 mm"])
def test_a_doubtful_number_is_refused(read, typed):
    with pytest.raises(FoldwiseError, match="not a plain number"):
        read(f"id;label\n000;{typed}\n", dataset(["1.0", "2.0"], "values"))


def test_only_what_the_queue_drew_counts_towards_the_label_error(read):
    flagged = [("b", "doubtful", 12), ("a", "rare", 12)] * 3
    rows = [*flagged, ("b", "random", 16), *[("a", "random", 16)] * 7, *[("b", "chosen", "")] * 5]
    data = dataset("a" * 28)
    table = pd.DataFrame(rows, columns=["label", "queue", "pool"]).assign(id=data.ids[:19])
    whole, *halves = (estimate_label_error(read(it.to_csv(), data), 28).share for it in (table, table[:6], table[6:]))
    assert whole.value == pytest.approx((6 + 2) / 28)
    assert [it.value for it in halves] == [None, None]
