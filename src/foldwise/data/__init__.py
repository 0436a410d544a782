"""From users' files and tables to a data set, and from each sample to a model's input."""

from foldwise.data.glancing import glance
from foldwise.data.planning import conversion_notes, plan_preprocessing
from foldwise.data.preparing import prepare
from foldwise.data.reading import read_dataset

__all__ = ["conversion_notes", "glance", "plan_preprocessing", "prepare", "read_dataset"]
