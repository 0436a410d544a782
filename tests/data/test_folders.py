import pytest
from data.writers import labels_of, pictures, read, reasons

from foldwise.data import read_dataset
from foldwise.errors import FoldwiseError
from foldwise.names import printable
from foldwise.options.data import DataOptions
from foldwise.targets.classes import Classes


def test_class_folders_with_subfolders_junk_and_strays(tmp_path):
    junk = ["良性/._a.png", "__MACOSX/良性/a.png", "mel/.ipynb_checkpoints/a.png", "mel/Thumbs.db", ".DS_Store"]
    dataset = read(pictures(tmp_path, "良性/a.png", "mel/p1/b.JPG", "mel/p2/x/b.png", "figure.png", *junk))
    assert labels_of(dataset) == {"mel/p1/b.JPG": "mel", "mel/p2/x/b.png": "mel", "良性/a.png": "良性"}
    assert reasons(dataset) == {"figure.png": "it is not in a class folder"}


@pytest.mark.parametrize(
    "layout", ["{part}/{name}", "unzipped/{part}/{name}", "{name}/{part}", "{part}_set/img/{name}"]
)
def test_split_folders(tmp_path, layout):
    parts = {"Training": "train", "valid": "val", "test": "test"}
    truth = {f"{layout.format(part=it, name=name)}/1.png": (name, parts[it]) for it in parts for name in "ab"}
    dataset = read(pictures(tmp_path, *truth))
    assert dict(zip(dataset.ids, zip(dataset.labels, dataset.parts, strict=True), strict=True)) == truth


def test_a_lone_class_that_the_model_knows_is_no_wrapper(tmp_path):
    pictures(tmp_path, "MEL/p1/1.png", "MEL/p2/1.png")
    assert read_dataset(tmp_path, DataOptions(), known=Classes(("mel", "nv"))).labels == ("mel", "mel")


def test_an_unlabelled_test_folder_is_no_split(tmp_path):
    dataset = read(pictures(tmp_path, "train/a/1.png", "train/b/1.png", "test/1.png"))
    assert (dataset.parts, list(reasons(dataset))) == (None, ["test/1.png"])


def test_classes_with_test_in_their_names_are_no_split(tmp_path):
    dataset = read(pictures(tmp_path, "test_positive/1.png", "test_negative/1.png"))
    assert (dataset.classes, dataset.parts) == (("test_negative", "test_positive"), None)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a/x.png", "a/x_mask.png"),
        ("a/benign (1).png", "a/benign (1)_mask_1.png"),
        ("a/x.png", "a/mask_x.png"),
        ("a/images/x.png", "a/masks/x.png"),
        ("a/x.png", "truth/x_Segmentation.png"),
        ("a/case/imaging.png", "a/case/segmentation.png"),
    ],
)
def test_masks_are_not_samples(tmp_path, image, mask):
    dataset = read(pictures(tmp_path, image, mask, "b/y.png"))
    assert dataset.ids == (image, "b/y.png")
    assert mask in dataset.private_notes[-1] and mask not in str(dataset.notes)


def test_names_that_only_resemble_masks_stay(tmp_path):
    names = "mask/1.png", "no_mask/1.png", "no_mask/scan_label_1.png", "no_mask/damask.png"
    assert set(read(pictures(tmp_path, *names)).ids) == set(names)


def test_group_pattern_searches_the_name_then_the_path(tmp_path):
    pictures(tmp_path, "a/C7/C1_x.png", "a/C2/y.png", "b/C1_z.png", "b/none.png")
    dataset = read(tmp_path, group_pattern=r"C\d+")
    assert (dataset.groups, list(reasons(dataset))) == (("C2", "C1", "C1"), ["b/none.png"])
    assert read(tmp_path, group_pattern=r"C(\d)_").groups == ("1", "1")


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {}, "found no images"),
        (["1.png", "2.png"], {}, "--labels"),
        (["a/1.png"], {"group": "patient"}, "no table.*--group-pattern"),
        (["a/1.png"], {"group_pattern": "("}, "not a regular expression"),
        (["a/1.png"], {"group_pattern": "Z"}, "matches no file"),
        (["a/1.png"], {"classes": ("b",)}, 'Choose from "a"'),
        ([f"p{n}/1.png" for n in range(12)], {}, "are not classes"),
    ],
)
def test_mistakes(tmp_path, names, options, message):
    with pytest.raises(FoldwiseError, match=message):
        read(pictures(tmp_path, *names), **options)


def test_names_are_safe_to_print(tmp_path):
    assert printable("恶性\x1b[2J\udcff\n") == r"恶性\x1b[2J\udcff\n"
    with pytest.raises(FoldwiseError, match=r"no\\x1bwhere: there is no such"):
        read(tmp_path / "no\x1bwhere")


def test_inputs_are_never_written_to(tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    pictures(tmp_path, "a/1.png", "b/1.png")
    before = state()
    assert all(source.load().values.size for source in read(tmp_path).sources)
    assert state() == before


@pytest.mark.parametrize("patient", ["90{:02}", "patient_{}", "Ann {}x"])
@pytest.mark.parametrize("classes", [("0", "1"), ("benign", "malignant")])
@pytest.mark.parametrize("layout", ["{patient}/{label}", "{label}/{patient}", "unzipped/train/{patient}/{label}"])
def test_class_folders_above_or_below_the_patients(tmp_path, patient, classes, layout):
    truth = {f"{layout.format(patient=patient.format(n), label=it)}/x.png": it for n in range(12) for it in classes}
    dataset = read(pictures(tmp_path, *truth))
    assert labels_of(dataset) == truth
    assert layout.startswith("{label}") or len(set(dataset.groups)) == 12


def test_folders_of_patients_are_never_classes(tmp_path):
    pictures(tmp_path / "two", *(f"H{n}/{it}/x.png" for n in range(12) for it in ("cyst", "polyp")))
    with pytest.raises(FoldwiseError, match=r"level 1 .*look like patients.*level 2 .*--class-level 2"):
        read(tmp_path / "two")
    assert read(tmp_path / "two", class_level=2).classes == read(tmp_path / "two", classes=("cyst", "polyp")).classes
    pictures(tmp_path / "views", *(f"p{n}/{it}/x.png" for n in range(4) for it in ("left", "right")))
    with pytest.raises(FoldwiseError, match="look like patients, and are not classes"):
        read(tmp_path / "views")
    assert len(read(tmp_path / "views", class_level=1).classes) == 4


@pytest.mark.parametrize("name", ["{}", "class_{}", "grade{}"])
def test_numbered_classes_are_classes(tmp_path, name):
    assert (
        len(read(pictures(tmp_path, *(f"{name.format(n)}/{it}.png" for n in range(11) for it in "xy"))).classes) == 11
    )


def test_a_class_of_unreadable_files_does_not_vanish_quietly(tmp_path):
    pictures(tmp_path, "a/1.png", "b/1.png", "c/0.png")
    for number in range(3):
        (tmp_path / f"c/{number}.png").write_bytes(b"not a picture")
    with pytest.raises(FoldwiseError, match=r'All 3 samples of the class "c".*foldwise inspect'):
        read(tmp_path)
