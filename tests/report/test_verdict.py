from hypothesis import given
from hypothesis import strategies as st

from foldwise.report.lines import Line, Rank, fold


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
