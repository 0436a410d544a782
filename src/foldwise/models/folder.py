"""The model folder: JSON and safetensors, with no pickle, image, file name or path, and nothing of any one patient."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from foldwise.cases.reader import CaseReader
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.backbones import bundle_weights, reopen_backbone
from foldwise.embeddings.contract import BackboneConfig
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.jobs.files import checksum, checksums, write_json
from foldwise.jobs.formats import FORMAT, read_versioned, versions
from foldwise.jobs.migrations import has_checksums, upgrade_model
from foldwise.jobs.tensors import prefixed, read_tensors, under, write_tensors
from foldwise.models.familiarity import Familiarity
from foldwise.models.fingerprints import Fingerprints
from foldwise.models.model import Model
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.predictor import Predictor
from foldwise.options.common import DecisionOptions, StoredModelOptions
from foldwise.stats.intervals import Estimate

SETTINGS, TENSORS, BUNDLE = "model.json", "model.safetensors", "backbone"
FINGERPRINTS = "fingerprints.safetensors"  # beside the model folder


def save_model(model: Model, folder: Path, *, bundle: bool = False) -> None:
    predictor, heads = model.predictor.state()
    tensors = prefixed("heads", heads)
    tensors |= prefixed("familiarity", model.familiarity.tensors())
    outliner, decoders = model.outliner.state() if model.outliner else (None, {})
    write_tensors(folder / TENSORS, tensors | prefixed("outliner", decoders))
    if bundle:
        bundle_weights(model.backbone, folder / BUNDLE)
    network = model.network_preprocessing
    settings = {
        "format": FORMAT,
        "name": model.name,
        "backbone": model.backbone.config.to_json(),
        "preprocessing": model.backbone.preprocessing.to_json(),
        "network_preprocessing": network.to_json() if network else None,
        "predictor": predictor,
        "cases": model.reader.to_json() if model.reader else None,
        "outliner": outliner,
        "development": {name: vars(it) for name, it in model.development.items()},
        "lineage": model.lineage,
        "holds_patients": model.holds_patients,
        "versions": versions(),
        "files": {name: it for name, it in checksums(folder).items() if name.split("/")[0] in (TENSORS, BUNDLE)},
    }
    # By way of JSON, so that the checksum is of the settings as they will be read.
    write_json(folder / SETTINGS, settings | {"checksum": key_of(json.loads(json.dumps(settings)))})


def save_fingerprints(model: Model, folder: Path) -> None:
    """They name the model in `folder`, so that no other one is checked against them."""
    assert model.fingerprints
    own = read_versioned(folder / SETTINGS)["checksum"]
    write_tensors(folder.parent / FINGERPRINTS, model.fingerprints.tensors(), {"model": own})


def _find_fingerprints(folder: Path, settings: dict[str, Any]) -> Fingerprints | None:
    with suppress(SafetensorError, OSError, KeyError):
        stored, about = read_tensors(folder.resolve().parent / FINGERPRINTS)
        if about["model"] == settings["checksum"]:
            return Fingerprints.from_tensors(stored)
    return None


def find_model(path: str | Path) -> Path:
    """The model folder, given it or the run folder that holds it."""
    path = Path(path).expanduser()
    for folder in (path, path / "model"):
        if (folder / SETTINGS).is_file():
            return folder
    cause = "this folder holds no finished model" if path.is_dir() else "there is no such folder"
    raise FoldwiseError(f"{path}: {cause}. Give the --out folder of a finished `foldwise run`, or its model folder.")


def model_key(folder: Path) -> str:
    return key_of(checksum(folder / SETTINGS), checksum(folder / TENSORS))


def load_model(path: str | Path, *, backbone: str | None = None, device: str = "auto") -> Model:
    folder = find_model(path)
    settings = read_versioned(folder / SETTINGS)
    uses_bundle = backbone is None and (folder / BUNDLE).is_dir()
    if has_checksums(settings):
        _verify(settings, folder, uses_bundle)
    try:
        return _assemble(settings, folder, str(folder / BUNDLE) if uses_bundle else backbone, device)
    except (SafetensorError, FileNotFoundError, KeyError) as error:
        raise _damaged(folder, str(error)) from error


def open_model(path: str | Path, options: StoredModelOptions) -> Model:
    """The stored model, with the prevalence that the user now names."""
    model = load_model(path, backbone=str(options.backbone) if options.backbone else None, device=options.device)
    if options.prevalence is None and options.positive is None:
        return model
    asked = DecisionOptions(prevalence=options.prevalence, positive=options.positive)
    rule = model.target.in_clinic(model.predictor.rule, asked)
    return replace(model, predictor=replace(model.predictor, rule=rule))


def _verify(settings: dict[str, Any], folder: Path, uses_bundle: bool) -> None:
    if settings.get("checksum") != key_of({name: it for name, it in settings.items() if name != "checksum"}):
        raise _damaged(folder, f"{SETTINGS} has changed since it was written")
    for name, expected in settings["files"].items():
        if (uses_bundle or name == TENSORS) and (found := checksum(folder / name)) != expected:
            raise _damaged(folder, f"{name} {'has changed since it was written' if found else 'is missing'}")


def _damaged(folder: Path, cause: str) -> FoldwiseError:
    return FoldwiseError(
        f"{folder}: the model is damaged or incomplete ({cause}). Copy it again, or delete it and repeat its run."
    )


def _assemble(settings: dict[str, Any], folder: Path, backbone: str | None, device: str) -> Model:
    settings, tensors = upgrade_model((settings, read_tensors(folder / TENSORS)[0]))
    preprocessing, network = Preprocessing.from_json(settings["preprocessing"]), settings["network_preprocessing"]
    reader = None
    if cases := settings.get("cases"):
        crops = cases["crops"] and (
            BackboneConfig.from_json(cases["crops"]["backbone"]),
            Preprocessing.from_json(cases["crops"]["preprocessing"]),
        )
        reader = CaseReader.from_json(cases, crops and reopen_backbone(crops[0], crops[1], backbone, device))
    held = under("fingerprints", tensors)  # by every model of formats 1 to 3
    main = reopen_backbone(BackboneConfig.from_json(settings["backbone"]), preprocessing, backbone, device)
    outliner = settings.get("outliner")
    return Model(
        settings["name"],
        Predictor.from_state(settings["predictor"], under("heads", tensors), device),
        main,
        Preprocessing.from_json(network) if network else None,
        Familiarity.from_tensors(under("familiarity", tensors)),
        Fingerprints.from_tensors(held) if held else _find_fingerprints(folder, settings),
        reader,
        holds_patients=settings.get("holds_patients", bool(held)),
        outliner=Outliner.from_state(outliner, under("outliner", tensors), main) if outliner else None,
        development={name: Estimate(**it) for name, it in settings.get("development", {}).items()},
        lineage=tuple(settings.get("lineage", ())),
    )
