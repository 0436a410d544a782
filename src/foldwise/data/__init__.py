"""From users' files and tables to a data set, and from each sample to a model's input."""

from foldwise.data.planning import conversion_notes, plan_preprocessing
from foldwise.data.reading.pipeline import read_dataset
from foldwise.data.thumbnails import preview
from foldwise.data.transforms import prepare

__all__ = ["conversion_notes", "plan_preprocessing", "prepare", "preview", "read_dataset"]
