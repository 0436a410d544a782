"""The classic data sets, from their usual homes."""

from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from filelock import FileLock

from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import cache_folder
from foldwise.jobs.progress import say


@dataclass(frozen=True)
class Home:
    address: str
    checksums: dict[str, str]  # each file's MD5, as its authors publish it
    unpacks_to: str | None = None


HOMES = {
    "mnist": Home(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Home(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": Home(
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        "cifar-10-batches-bin",
    ),
}


def download(name: str) -> Path:
    """The folder that holds the set. A file that is already whole is not fetched again."""
    from torchvision.datasets.utils import download_url, extract_archive

    home, folder = HOMES[name], cache_folder("downloads") / name
    folder.mkdir(parents=True, exist_ok=True)
    say(f"Getting {name} from {home.address} into {folder}.")
    with FileLock(folder.with_suffix(".lock")):
        for file, checksum in home.checksums.items():
            try:
                download_url(home.address + file, folder, file, checksum)
            except (OSError, HTTPException, RuntimeError) as error:
                (folder / file).unlink(missing_ok=True)
                cause = "its checksum is wrong" if isinstance(error, RuntimeError) else str(error)
                raise FoldwiseError(
                    f"{home.address}{file} could not be downloaded ({cause}). Try again, or name your copy with --data."
                ) from error
            if home.unpacks_to:
                extract_archive(folder / file)
    return folder / (home.unpacks_to or "")
