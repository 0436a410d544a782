import numpy as np
import pytest

from foldwise.options.common import DecisionOptions
from foldwise.targets.classes import Classes


@pytest.mark.parametrize(
    "names",
    [
        ("1", "2"),
        ("9", "10"),
        ("-1", "1"),
        ("Grade 1", "Grade 2"),
        ("T1", "T3"),
        ("stage II", "stage IV"),
        ("low grade", "high grade"),
        ("良性", "恶性"),
        ("nevus", "Malignant"),
        ("normal", "pneumonia"),
        ("alive", "dead"),
        ("normal", "benign"),
        ("2_normal", "1_covid"),
        ("HPV-", "HPV+"),
        ("N0", "N+"),
        ("BI-RADS 4a", "BI-RADS 4b"),
        ("mild", "severe"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_worse_class_is_positive_however_common(names, order):
    classes = Classes(names[::order])
    truth = classes.encode([names[0], *[names[1]] * 3])
    assert classes.names[classes.policy(DecisionOptions(), truth).positive] == names[1]
    assert classes.names[classes.policy(DecisionOptions(positive=names[0]), truth).positive] == names[0]


def test_names_that_tell_nothing_leave_the_rarer_class_positive():
    assert Classes(("mel", "nv")).policy(DecisionOptions(), np.array([0, 1, 1])).positive == 0


def test_the_verdict_names_the_positive_class(study):
    sensitivity = study[1].summary["per_class"]["sick"]["sensitivity"]["value"]
    said = f'With "sick" as the positive class (--positive): sensitivity {sensitivity:.3f}'
    assert said in " ".join(study[1].summary["verdict"])
