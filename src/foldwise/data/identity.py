from foldwise.data.dataset import Dataset, Source
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of


def dataset_key(dataset: Dataset) -> str:
    """Changes whenever a sample, a label or anything else that was read does."""

    def digest(source: Source) -> str:
        try:
            return source.digest()
        except UnreadableSample as error:
            return str(error)

    read = dataset.ids, dataset.labels, dataset.groups, dataset.parts, dataset.excluded, dataset.columns.to_csv()
    return key_of(read, list(map(digest, dataset.sources)))
