"""Finding a backbone's weights: in a folder, on this machine, or on the Hugging Face hub."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from foldwise.embeddings.config import ARCHITECTURES, SECOND_BACKBONE, Architecture, BackboneConfig
from foldwise.embeddings.hub import FILES, download, repository_of
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.jobs.cache import cache_folder
from foldwise.jobs.files import atomic, checksum

__all__ = ["SECOND_BACKBONE", "Weights", "find_pinned_weights", "find_weights"]

PINNED_SETTINGS = ("architecture", "mean", "std", "model_args")
# The model_args that are about the classifier, training or the size of the input, which foldwise sets itself.
IDLE_ARGUMENTS = {"num_classes", "drop_rate", "drop_path_rate", "img_size", "dynamic_img_size"}


@dataclass(frozen=True)
class Weights:
    """A folder in timm's layout."""

    folder: Path
    repository: str | None = None
    settings: dict[str, Any] | None = None  # a stored model's, which hold in place of the folder's

    @cached_property
    def timm_config(self) -> dict[str, Any]:
        try:
            stored = json.loads((self.folder / "config.json").read_text(encoding="utf-8"))
            timm_config = {"architecture": stored["architecture"], **stored["pretrained_cfg"]}
            timm_config |= {"model_args": dict(stored.get("model_args") or {})}
            settings = {name: timm_config[name] for name in PINNED_SETTINGS}
        except (ValueError, KeyError, TypeError) as error:
            raise FoldwiseError(
                f"{self.folder / 'config.json'}: this is not a timm model's configuration. "
                "Use the files of a model under https://huggingface.co/timm."
            ) from error
        # A model that records no model_args was trained without them.
        return timm_config | (settings if self.settings is None else {"model_args": {}} | self.settings)

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.timm_config["architecture"], self.timm_config.get("tag"))))

    @cached_property
    def architecture(self) -> Architecture:
        name = self.timm_config["architecture"]
        if name in ARCHITECTURES and self.timm_config["model_args"].keys() <= IDLE_ARGUMENTS:
            return ARCHITECTURES[name]
        require_torch(f"The backbone {self.name}")
        from foldwise.embeddings.torch_engine import describe_architecture

        return describe_architecture(self)

    @cached_property
    def sha256(self) -> str:
        return checksum(self.folder / "model.safetensors") or ""

    def config(self, precision: str) -> BackboneConfig:
        settings = {name: self.timm_config[name] for name in PINNED_SETTINGS}
        return BackboneConfig(self.name, self.sha256, precision, repository=self.repository, settings=settings)

    @contextmanager
    def tensors(self) -> Iterator[Any]:
        try:
            with safe_open(self.folder / "model.safetensors", "numpy") as tensors:
                yield tensors
        except SafetensorError as error:
            raise self.unusable(error) from error

    def unusable(self, error: Exception) -> FoldwiseError:
        return FoldwiseError(
            f"{self.folder}: the backbone cannot be loaded ({error}). Download it again, or choose another."
        )

    def copy_to(self, folder: Path, *, private: bool = False) -> None:
        for name in FILES:
            with atomic(folder / name, private=private) as scratch:
                shutil.copyfile(self.folder / name, scratch)


def find_weights(name_or_folder: str, settings: dict[str, Any] | None = None) -> Weights:
    folder = Path(name_or_folder).expanduser()
    if not folder.is_dir():
        return _from_hub(name_or_folder, settings)
    if not _is_whole(folder):
        raise FoldwiseError(f"{folder}: a backbone's folder needs {' and '.join(FILES)}, as timm publishes them.")
    weights = Weights(folder, settings=settings)
    # A model names its weights by hash alone, so keep them where the hash finds them.
    kept = _kept(weights.sha256)
    if Weights(kept).sha256 != weights.sha256 or checksum(kept / "config.json") != checksum(folder / "config.json"):
        weights.copy_to(kept, private=True)
    return weights


def find_pinned_weights(config: BackboneConfig, folder: str | None) -> Weights:
    """The very weights that a model was trained on."""
    sha256 = str(config.sha256)
    kept = Weights(_kept(sha256), settings=config.settings)
    if folder:
        weights = find_weights(folder, config.settings)
    elif _is_whole(kept.folder) and kept.sha256 == sha256:
        weights = kept
    elif config.repository:
        weights = Weights(download(config.repository), config.repository, config.settings)
    else:
        weights = _from_hub(config.name, config.settings)
    if weights.sha256 != sha256:
        raise FoldwiseError(
            f"{weights.folder}: these are not the weights of {config.name} that the model was trained on "
            f"(SHA-256 {sha256[:12]}…). Give the folder that holds them with --backbone."
        )
    return weights


def _from_hub(name: str, settings: dict[str, Any] | None) -> Weights:
    repository = repository_of(name)
    return Weights(download(repository), repository, settings)


def _kept(sha256: str) -> Path:
    return cache_folder("weights") / sha256


def _is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)
