"""A learner for each block of a case."""

from collections.abc import Mapping

from foldwise.cases.pooling import Pool
from foldwise.cases.reader import CaseReader
from foldwise.embeddings.blocks import MAIN
from foldwise.models.contract import Learner
from foldwise.models.gaps import GapLearner
from foldwise.models.instances import InstanceLearner
from foldwise.models.ridge import RidgeLearner
from foldwise.models.table import TableLearner


def case_learners(
    reader: CaseReader, of_images: Mapping[str, Learner], of_crops: Mapping[str, Learner], seed: int
) -> dict[str, Learner]:
    """`of_images` and `of_crops` are the learners that a single image or crop would get."""

    def learner(pool: Pool) -> Learner:
        if pool.how == "each":
            return InstanceLearner(seed)
        own = (of_images if pool.look == "image" else of_crops)[pool.block]
        own, shape = (
            (own, pool.shape) if pool.how == "mean" else (plain, (pool.width * (1 + len(reader.layout.views)),))
        )
        return GapLearner(own, RidgeLearner(seed, quick=True), shape) if pool.stand_in else own

    plain = RidgeLearner(seed)
    learners = {} if reader.layout.has_cases else dict(of_images)
    known = (it for it in reader.pools if it.block in (of_images if it.look == "image" else of_crops))
    learners |= {it.name: learner(it) for it in known if it.name != MAIN or len(reader.layout.views) < 2}
    return learners | dict.fromkeys(reader.tables, TableLearner(seed))
