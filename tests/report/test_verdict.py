from unittest.mock import MagicMock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.display.lines import Line, Rank, fold
from foldwise.report.verdict import effort_line


@given(st.lists(st.sampled_from(list(Rank)[1:]), max_size=20))
def test_five_lines_hold_every_caveat_and_answer_and_nothing_is_lost(ranks):
    lines = [Line(rank, f"<{number}>") for number, rank in enumerate([*ranks, Rank.HEADLINE])]
    shown, rest = fold(lines)
    seen, hidden = ("".join(it.text for it in part) for part in (shown, rest))
    assert len(shown) <= 5
    assert shown[0] == lines[-1]
    assert all(it.text in seen for it in lines if it.rank < Rank.NEWS)
    assert all((seen + hidden).count(it.text) == 1 for it in lines)
    assert len(shown) == 5 or all(it.rank == Rank.DETAIL for it in rest)


def test_groups_of_one_label_are_also_scored_as_patients(study):
    summary = study[1].summary
    (line,) = (it for it in summary["verdict"] if "--case" in it)
    assert f"each of the 40 groups: AUC {summary['per_group']['metrics']['auc']['value']:.3f}" in line
    assert str(study[1]).splitlines()[:-1] == [summary["data"], *summary["verdict"]]


@pytest.mark.parametrize(
    ("samples", "weights", "effort", "is_suggested"),
    [
        (600, {"backbone": 0.2, "layout": 0.8}, "normal", True),
        (600, {"backbone": 0.3, "tally": 0.7}, "normal", True),
        (600, {"backbone": 0.8, "layout": 0.2}, "normal", False),
        (300, {"backbone": 0.2, "layout": 0.8}, "normal", False),
        (600, {"backbone": 0.2, "layout": 0.8}, "high", False),
    ],
)
def test_high_effort_is_suggested_where_places_matter_and_a_network_can_be_tuned(
    samples, weights, effort, is_suggested
):
    result = MagicMock(verb="run", adaptation=None)
    result.kept.chosen, result.plan.options = {"weights": weights}, {"effort": effort}
    result.plan.preprocessing.views, result.dataset.are_cases = 1, False
    result.dataset.__len__.return_value = samples
    assert bool(list(effort_line(result, None))) == is_suggested
