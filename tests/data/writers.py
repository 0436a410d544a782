"""Files as other programs write them, and short ways to read them back."""

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from foldwise.data import plan_preprocessing, prepare, read_dataset
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.options.data import DataOptions

NEEDS = InputNeeds(max_pixels=154 * 154, min_pixels=112 * 112, multiple=14, channels=3)


def read(data, **options):
    return read_dataset(data, DataOptions(**options))


def find(data, **given):
    return read_dataset(data, DataOptions(), labelled=False, **given)


def load(path):
    (source,) = find(path).sources
    scan = source.load()
    assert scan.header == source.header
    assert scan.values.shape[: len(scan.header.shape)] == scan.header.shape
    return scan


def inputs(dataset, needs=NEEDS, window=()):
    plan, _ = plan_preprocessing(dataset, needs, window)
    return plan, np.stack([prepare(source.load(), plan) for source in dataset.sources])


def labels_of(dataset):
    return dict(zip(dataset.ids, dataset.labels, strict=True))


def reasons(dataset):
    return {it.id: it.reason for it in dataset.excluded}


def noise(*shape, high=256, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, high, shape).astype(dtype)


def pictures(root, *names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(6, 8, 3, seed=seed)).save(root / name, "PNG")
    return root


def dicom(path, values, photometric="MONOCHROME2", bits=None, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(values, photometric, bits or 8 * values.itemsize)
    dataset.update({"PatientID": "P1", "SeriesInstanceUID": "1.2.3", "StudyInstanceUID": "1.2", **tags})
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def compress(path, syntax, stream, **tags):
    """Give a DICOM file this stream for its pixels."""
    dataset = pydicom.dcmread(path)
    dataset.update(tags)
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([bytes(stream)])
    dataset.save_as(path)
    return path


def as_format_2_saw(path, kind="image", **fields):
    """One file's input for a model whose stored preprocessing states no revision."""
    (source,) = find(path, kind=kind).sources
    plan = Preprocessing.from_json({"kind": kind, "size": [8, 8], "channels": 1} | fields)
    return prepare(source.load(), plan)


def decimals(numbers):
    return [round(float(number), 6) for number in numbers]


def series(folder, volume, steps=((0, 0, 2), (0, 1, 0), (1, 0, 0)), positions=None, prefix="im", **tags):
    """`steps` has a row for each of the volume's axes, in DICOM's patient axes. The file names are in no order."""
    steps = np.array(steps, dtype=float)
    lengths = np.linalg.norm(steps, axis=1)
    names = np.random.default_rng(1).permutation(len(volume))
    for at, plane in enumerate(volume):
        dicom(
            folder / f"{prefix}{names[at]}",
            np.ascontiguousarray(plane),
            ImagePositionPatient=decimals(at * steps[0] if positions is None else positions[at]),
            ImageOrientationPatient=decimals([*steps[2] / lengths[2], *steps[1] / lengths[1]]),
            PixelSpacing=decimals(lengths[1:]),
            InstanceNumber=int(names[at]),
            **tags,
        )
    return folder


def nifti(path, volume, spacing=(1, 1, 1)):
    """`volume` and `spacing` are in the order z, y, x."""
    import nibabel

    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([-spacing[2], -spacing[1], spacing[0], 1])), path)
    return path
