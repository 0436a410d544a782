"""The kinds of sample that a data set holds, whatever their labels."""

from foldwise.arrays import Floats
from foldwise.splitters.dealing import spread_of
from foldwise.splitters.problem import Problem
from foldwise.stats.mixture import fit_mixture

REGION_WEIGHT = 0.7


def region_table(problem: Problem) -> Floats:
    """Each unit's samples in each component of a mixture, weighted for `equalise`."""
    # Regions are counted over all classes together. Spreading each class's look-alikes evenly would hand every test
    # sample its neighbours' labels, and lift scores above the truth.
    mixture = fit_mixture(problem.points, seed=problem.seed(), max_components=6, starts=2, max_axes=8)
    counts = problem.counts(mixture.components(problem.points))
    return REGION_WEIGHT * (counts / spread_of(counts))
