from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from foldwise.arrays import Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import as_records
from foldwise.errors import FoldwiseError
from foldwise.graphs import open_session
from foldwise.jobs.files import atomic
from foldwise.jobs.ledger import Inputs, Ledger
from foldwise.models.export import CROP_PIXELS, export_model, graph_inputs, graph_outputs, input_shape, trial_case
from foldwise.models.folder import open_model
from foldwise.models.model import Model, inputs_of
from foldwise.models.outlining.export import export_outliner
from foldwise.models.predictor import TOO_FEW_TO_SHARE
from foldwise.options import verbs
from foldwise.options.request import verb

TOLERANCE = 1e-3
CHECKED_SAMPLES = 5


@dataclass(frozen=True, repr=False)
class Export:
    path: Path
    largest_difference: float  # from `predict`, in probability, or in a value or rarity relative to its size
    warnings: tuple[str, ...] = ()  # why the file should not be shared
    outliner: Path | None = None  # a second file, with --learn-masks

    def __repr__(self) -> str:
        wrote = f"{self.path} and {self.outliner}" if self.outliner else self.path
        done = f"Wrote {wrote}. On test pictures it is within {self.largest_difference:.1g} of `foldwise predict`."
        return "\n".join([done, *self.warnings])


@verb(verbs.Export)
def export(request: verbs.Export) -> Export:
    """Write a stored model as one ONNX file, which is kept only if it answers as `predict` does.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise export`.
    """
    path = request.path
    if path.is_dir():
        raise FoldwiseError(f"{path}: this is a folder. Give --out a file, such as {path / 'model.onnx'}.")
    stored = open_model(request.model, replace(request, device="cpu"))
    files: dict[Path, tuple[bytes, float]] = {}
    if not stored.target.is_drawn:
        files[path] = (content := export_model(stored).SerializeToString()), _largest_difference(stored, content)
    if stored.outliner:
        files[path.with_stem(f"{path.stem}-outliner") if files else path] = export_outliner(stored.outliner)
    ledger, difference = Ledger.beside(path, Inputs()), float(np.max([it for _, it in files.values()]))
    for own, (content, _) in files.items():
        if own.exists() and own.read_bytes() != content:
            ledger.require_room([own.name])
            if own.stat().st_size and not request.overwrite:
                raise FoldwiseError(f"{own}: this file holds another export. Choose another --out, or add --overwrite.")
    if not difference <= TOLERANCE:
        raise FoldwiseError(
            f"The ONNX graph differs from `predict` by {difference:.2g}, more than {TOLERANCE:g}, so it was not kept. "
            "Use `foldwise predict` for this model."
        )
    with ledger.staging() as staging:
        for own, (content, _) in files.items():
            with atomic(staging / own.name) as scratch:
                scratch.write_bytes(content)
        ledger.publish(staging, last=path.name)
    return Export(path, difference, tuple(_sharing_warnings(stored)), next((it for it in files if it != path), None))


def _sharing_warnings(model: Model) -> Iterator[str]:
    if model.holds_patients:
        yield (
            "Do not share this file or its model folder. They come from foldwise 0.3.0 or earlier, whose models can "
            "give away their training patients' diagnoses, columns and pictures. Train the model again first."
        )
    if TOO_FEW_TO_SHARE in model.predictor.record.warnings:
        yield str(TOO_FEW_TO_SHARE)


def _largest_difference(model: Model, content: bytes) -> float:
    inputs = graph_inputs(model)
    pixels = {name: _test_pictures(it) for name, it in inputs.items()}
    if reader := model.reader:
        tables = {
            name: np.resize(np.array([1, 0, np.nan], np.float32), (1, len(it))) for name, it in reader.tables.items()
        }
        feed, blocks = trial_case(reader, model.backbone, pixels["pixels"], pixels.get(CROP_PIXELS), tables)
    else:
        feed = {name: pixels[name].reshape(-1, *input_shape(it)).astype(np.float32) for name, it in inputs.items()}
        records = as_records(model.backbone.features(pixels.get("rarity_pixels", pixels["pixels"])))
        blocks = dict(inputs_of(records, pixels["pixels"]))
    expected = graph_outputs(model, model.answer(blocks))
    # A decision may tip either way on a rounding error.
    expected = {name: it for name, it in expected.items() if it.dtype.kind == "f"}
    found = zip(open_session(content).run(list(expected), feed), expected.values(), strict=True)
    return float(np.max([(np.abs(ours - it) / np.maximum(np.abs(it).max(), 1)).max() for ours, it in found]))


def _test_pictures(preprocessing: Preprocessing) -> Pixels:
    """A model folder holds no image, so these are drawn: clouds, from fine to coarse."""
    random, size = np.random.default_rng(0), preprocessing.size
    shape = (preprocessing.views, *size, preprocessing.channels)
    blurs = np.linspace(0.5, max(size) / 12 + 1, CHECKED_SAMPLES)
    clouds = [gaussian_filter(random.normal(size=shape), (0, *[blur] * len(size), 1)) for blur in blurs]
    return np.clip([128 + 45 * it / it.std() for it in clouds], 0, 255).astype(np.uint8)
