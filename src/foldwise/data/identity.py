from foldwise.data.dataset import Dataset, Source
from foldwise.data.regions import Region
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of


def dataset_key(dataset: Dataset) -> str:
    """Changes whenever a sample, a label or anything else that was read does."""

    def digest(source: Source | Region) -> str:
        try:
            return source.digest()
        except UnreadableSample as error:
            return str(error)

    read = dataset.ids, dataset.labels, dataset.groups, dataset.parts, dataset.excluded, dataset.columns.to_csv()
    members = [(it.case, it.view, it.region and digest(it.region)) for own in dataset.held or () for it in own]
    return key_of(read, list(map(digest, dataset.sources)), *members)
