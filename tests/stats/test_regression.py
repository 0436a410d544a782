import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter

from foldwise.targets.classes import Classes
from foldwise.targets.grades import Grades
from foldwise.targets.survival import Survival
from foldwise.targets.values import Values

COUNT = 240
RANDOM = np.random.default_rng(0)
TERMS = np.column_stack([RANDOM.normal(60, 10, COUNT), RANDOM.random(COUNT) < 0.08, RANDOM.integers(4, size=COUNT)])
RISK = (TERMS - TERMS.mean(axis=0)) @ [0.04, 2.0, 0.4]
LATENT, ALONE, PAIRS = RISK + RANDOM.logistic(size=COUNT), np.arange(COUNT), np.arange(COUNT) // 2
DEATH, END = RANDOM.exponential(np.exp(-RISK)), RANDOM.uniform(0, 1, COUNT)
OUTCOMES = np.column_stack([np.minimum(DEATH, END), DEATH < END])


def agrees(found, values, errors, within=1e-4):
    assert found.values == pytest.approx(np.asarray(values)[-3:], rel=1e-3)
    assert found.errors == pytest.approx(np.asarray(errors)[-3:], rel=within)


@pytest.mark.parametrize("units", [ALONE, PAIRS])
def test_logistic_linear_and_cox_regressions_agree_with_other_libraries(units):
    clustered, design = {"cov_type": "cluster", "cov_kwds": {"groups": units}}, sm.add_constant(TERMS)
    fitted = sm.Logit(1.0 * (LATENT > 0), design).fit(disp=0, **clustered if units is PAIRS else {})
    agrees(Classes(("a", "b")).regress(TERMS, 1 * (LATENT > 0), units, 1), fitted.params, fitted.bse)
    fitted = sm.OLS(1e-4 * LATENT, design).fit(**clustered)
    agrees(Values(("x",)).regress(TERMS, 1e-4 * LATENT, units, 0), fitted.params, fitted.bse)
    table = pd.DataFrame(np.hstack([TERMS, OUTCOMES]), columns=[*"abc", "time", "event"])
    table, asked = (table.assign(unit=units), {"cluster_col": "unit"}) if units is PAIRS else (table, {})
    fitted = CoxPHFitter().fit(table, "time", "event", **asked)
    agrees(Survival(("x",)).regress(TERMS, OUTCOMES, units, 0), fitted.params_, fitted.standard_errors_, 0.02)


def test_proportional_odds_agree_with_ordinal_estimating_equations():
    grades = np.digitize(LATENT, [-1, 0.5, 1.5])
    fitted = sm.OrdinalGEE(grades, TERMS, ALONE, cov_struct=sm.cov_struct.Independence()).fit()
    agrees(Grades(tuple("0123")).regress(TERMS, grades, ALONE, 0), fitted.params, fitted.bse, 0.02)


def test_a_term_with_no_event_or_one_that_repeats_another_has_no_estimate_and_spoils_none():
    spared = (OUTCOMES[:, 1] == 0) & (ALONE % 9 == 0)
    terms = np.column_stack([TERMS, spared, 2 * TERMS[:, 0], np.ones(COUNT)])
    for target, truth, output in (
        (Survival(("x",)), OUTCOMES, 0),
        (Classes(("a", "b")), OUTCOMES[:, 1].astype(int), 1),
    ):
        found, without = (
            target.regress(terms, truth, ALONE, output),
            target.regress(TERMS[~spared], truth[~spared], ALONE[~spared], output),
        )
        assert np.isnan(found.values[3:]).all()
        assert found.values[:3] == pytest.approx(without.values, rel=1e-3)
