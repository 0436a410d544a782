"""Finding a backbone's weights: in a folder, on this machine, or on the Hugging Face hub."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import cache_folder
from foldwise.jobs.files import atomic
from foldwise.jobs.progress import say

FILES = ("config.json", "model.safetensors")
SECOND_BACKBONE = "vit_small_patch16_224.dino"
SECOND_FOLDER = "second"  # inside the first backbone's folder


@dataclass(frozen=True)
class Weights:
    """A folder in timm's layout."""

    folder: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            config = json.loads((self.folder / "config.json").read_text(encoding="utf-8"))
            return {"architecture": config["architecture"], **config["pretrained_cfg"]}
        except (ValueError, KeyError, TypeError) as error:
            raise FoldwiseError(
                f"{self.folder / 'config.json'}: this is not a timm model's configuration. "
                "Use the files of a model under https://huggingface.co/timm."
            ) from error

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.config["architecture"], self.config.get("tag"))))

    @cached_property
    def sha256(self) -> str:
        with (self.folder / "model.safetensors").open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def copy_to(self, folder: Path) -> None:
        for name in FILES:
            with atomic(folder / name) as scratch:
                shutil.copyfile(self.folder / name, scratch)


def find_weights(name_or_folder: str) -> Weights:
    folder = Path(name_or_folder).expanduser()
    if not folder.is_dir():
        return _from_hub(name_or_folder)
    if not _is_whole(folder):
        raise FoldwiseError(f"{folder}: a backbone's folder needs {' and '.join(FILES)}, as timm publishes them.")
    weights = Weights(folder)
    # A model names its weights by hash alone, so keep them where the hash finds them.
    if not _is_whole(_kept(weights.sha256)):
        weights.copy_to(_kept(weights.sha256))
    return weights


def find_pinned_weights(name: str, sha256: str, folder: str | None) -> Weights:
    """The very weights that a model was trained on."""
    if folder is None and _is_whole(_kept(sha256)):
        weights = Weights(_kept(sha256))
    else:
        weights = find_weights(folder) if folder else _from_hub(name)
    if weights.sha256 != sha256:
        raise FoldwiseError(
            f"{weights.folder}: these are not the weights of {name} that the model was trained on "
            f"(SHA-256 {sha256[:12]}…). Give the folder that holds them with --backbone."
        )
    return weights


def second_folder(backbone: str | None) -> str | None:
    """Where the second backbone's weights are, if they lie with the first's."""
    folder = Path(backbone).expanduser() / SECOND_FOLDER if backbone else None
    return str(folder) if folder and folder.is_dir() else None


def _kept(sha256: str) -> Path:
    return cache_folder() / "weights" / sha256


def _is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)


def _from_hub(name: str) -> Weights:
    import huggingface_hub

    repository = _repository(name)
    try:
        paths = [huggingface_hub.try_to_load_from_cache(repository, file) for file in FILES]
        if not all(isinstance(path, str) for path in paths):
            say(f"Downloading {repository} from huggingface.co, once.")
            paths = [huggingface_hub.hf_hub_download(repository, file) for file in FILES]
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        place = "a folder, and give it"
        if name == SECOND_BACKBONE:
            place = f'a folder "{SECOND_FOLDER}" inside that of the DINOv2 weights, and give the outer one'
        raise FoldwiseError(
            f"{name}: the weights could not be downloaded ({type(error).__name__}). On a machine with a network, "
            f"save {' and '.join(FILES)} from https://huggingface.co/{repository} in {place} with --backbone FOLDER."
        ) from error
    return Weights(Path(str(paths[1])).parent)


def _repository(name: str) -> str:
    import timm

    try:
        config = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise FoldwiseError(
            f'--backbone "{name}" is neither a folder nor a pretrained timm model. Try resnet50, or leave it out.'
        )
    return str(config.hf_hub_id)
