import gzip
import struct

import numpy as np
import pandas as pd
import pytest
from data.writers import find, labels_of, noise, pictures, read, reasons

from foldwise.errors import FoldwiseError

IMAGES, LABELS = noise(12, 8, 9), np.arange(12) % 3
TEXTS = tuple(map(str, LABELS))


def values_of(dataset):
    return np.stack([source.load().values for source in dataset.sources])


def test_medmnist(tmp_path):
    parts = {"test": slice(10, 12), "train": slice(0, 8), "val": slice(8, 10)}
    arrays = {f"{part}_images": IMAGES[rows] for part, rows in parts.items()}
    np.savez_compressed(tmp_path / "m.npz", **arrays, **{f"{it}_labels": LABELS[parts[it], None] for it in parts})
    dataset = read(tmp_path / "m.npz")
    assert dataset.ids == tuple(f"m.npz#{row}" for row in range(12))
    assert (dataset.labels, dataset.parts) == (TEXTS, ("train",) * 8 + ("val",) * 2 + ("test",) * 2)
    assert (values_of(dataset)[..., 0] == IMAGES).all()
    assert read(tmp_path).ids == dataset.ids
    assert read(tmp_path, ignore_split=True).parts is None


def test_other_npz_layouts(tmp_path):
    np.savez(tmp_path / "plain.npz", IMAGES, LABELS)
    np.savez(tmp_path / "named.npz", X=IMAGES, y=np.eye(3)[LABELS], patient_id=np.arange(12) // 2)
    assert read(tmp_path / "plain.npz").labels == read(tmp_path / "named.npz").labels == TEXTS
    assert read(tmp_path / "named.npz").groups[:3] == ("0", "0", "1")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS.astype(object), "pickled"),
        (LABELS[:5], "12 images but 5 labels"),
        (np.full((12, 3), 2), "columns of 0 and 1"),
    ],
)
def test_npz_labels_that_cannot_be_used(tmp_path, labels, message):
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=labels)
    with pytest.raises(FoldwiseError, match=message):
        read(tmp_path / "a.npz")


def test_idx(tmp_path):
    def idx(values):
        return struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.astype("u1").tobytes()

    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES[:9])))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(LABELS[:9])))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(IMAGES[9:]))
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(idx(LABELS[9:]))
    dataset = read(tmp_path)
    assert (dataset.labels, dataset.parts) == (TEXTS, ("train",) * 9 + ("test",) * 3)
    assert (values_of(dataset)[..., 0] == IMAGES).all()
    assert read(tmp_path / "t10k-images.idx3-ubyte").parts is None


def test_cifar(tmp_path):
    images = noise(6, 32, 32, 3)
    records = [bytes([at % 2]) + image.transpose(2, 0, 1).tobytes() for at, image in enumerate(images)]
    for at, name in enumerate(["data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"]):
        (tmp_path / name).write_bytes(b"".join(records[2 * at : 2 * at + 2]))
    (tmp_path / "batches.meta.txt").write_text("airplane\nautomobile\n\n")
    dataset = read(tmp_path)
    assert (dataset.labels, dataset.parts) == (("airplane", "automobile") * 3, ("train",) * 4 + ("test",) * 2)
    assert (values_of(dataset) == images).all()


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((8, 9), (8, 9, 1)),
        ((8, 9, 3), (8, 9, 3)),
        ((3, 8, 9), (8, 9, 3)),
        ((1, 8, 9), (8, 9, 1)),
        ((7, 8, 9), (7, 8, 9)),
        ((1, 7, 8, 9), (7, 8, 9)),
    ],
)
def test_array_layouts(shape, expected):
    dataset = read(noise(12, *shape), labels=LABELS.astype(float), group=list("aabbccddeeff"))
    assert (values_of(dataset).shape[1:], dataset.labels, dataset.groups[2]) == (expected, TEXTS, "b")


@pytest.mark.parametrize("names", [("image", "mask"), ("img", "label"), ("ct", "seg")])
def test_an_npz_for_each_case_with_its_mask(tmp_path, names):
    for at in range(4):
        arrays = dict(zip(names, (IMAGES[at], IMAGES[at] > 99), strict=True))
        np.savez(tmp_path / f"{at}.npz", **arrays, spacing=np.ones(2), affine=np.eye(4))
    assert (values_of(find(tmp_path))[..., 0] == IMAGES[:4]).all()
    assert (values_of(find(tmp_path / "0.npz"))[..., 0] == IMAGES[:1]).all()


def test_a_whole_set_with_masks_is_not_one_case(tmp_path):
    np.savez(tmp_path / "a.npz", image=IMAGES, mask=IMAGES > 99, label=LABELS)
    assert read(tmp_path / "a.npz").labels == TEXTS


def test_a_lone_array_is_what_the_model_takes():
    assert values_of(find(IMAGES[0], kind="image")).shape == (1, 8, 9, 1)
    assert values_of(find(IMAGES, kind="volume")).shape == (1, 12, 8, 9)


def test_missing_values_in_sequences_are_listed():
    dataset = read(list(IMAGES[:4]), labels=pd.Series(["a", None, "b", "NA"]), group=[1, 2, np.nan, 4])
    assert labels_of(dataset) == {"array#0": "a", "array#3": "NA"}
    assert reasons(dataset) == {"array#1": "its label is empty", "array#2": "its group is empty"}


def test_a_table_beside_an_array(tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    pd.DataFrame({"label": LABELS, "patient": np.arange(12) // 2}).to_csv(tmp_path / "y.csv")
    assert read(tmp_path / "x.npy", labels=tmp_path / "y.csv").labels == TEXTS
    with pytest.raises(FoldwiseError, match="12 rows do not name the array's 5"):
        read(IMAGES[:5], labels=tmp_path / "y.csv")


def test_a_dataframe_of_paths(tmp_path):
    pictures(tmp_path, "x/1.png", "x/2.png", "y/1.png")
    paths = [tmp_path / name for name in ("y/1.png", "x/1.png", "x/9.png", "x/2.png", "x/2.png", "y/1.png")]
    frame = pd.DataFrame({"where": paths, "label": [1.0, 0, 1, 0, 1, 1], "site": list("ABCDEA")})
    dataset = read(frame)
    assert labels_of(dataset) == {"y/1.png": "1", "x/1.png": "0"}
    assert dataset.columns.to_dict("list") == {"site": ["A", "B"]}
    assert reasons(dataset) == {"x/2.png": 'it has different labels: "0" and "1"', "x/9.png": "there is no such file"}
    assert labels_of(read(tmp_path, labels=frame.set_index("where"))) == labels_of(dataset)


def test_a_sequence_of_labels_is_refused_for_a_folder(tmp_path):
    with pytest.raises(FoldwiseError, match="no order"):
        read(pictures(tmp_path, "1.png", "2.png"), labels=["a", "b"])
