"""Masks are told from scans, and each finds its own, in the layouts that the field's tools and data sets use."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import foldwise
from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.options.data import DataOptions

COUNT = 6
TABLE = pd.DataFrame({"case": [f"k{n}" for n in range(COUNT)], "label": ["a", "b"] * (COUNT // 2)})


def lesion(n, shape=(24, 32)):
    """Of another size in each case, so that a stranger's mask shows."""
    marked = np.zeros(shape, np.uint8)
    marked[4 : 9 + n, 6:20] = 1
    return marked


def scan(n, shape=(24, 32)):
    return (np.random.default_rng(n).integers(20, 90, shape) + 150 * lesion(n, shape)).astype(np.uint8)


def write(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path.name:
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)
    else:
        Image.fromarray(values).save(path, quality=90)


def lay_out(folder, images, masks, shape=(24, 32), white=255):
    for n in range(COUNT):
        for name in images.split():
            write(folder / name.format(n), scan(n, shape))
        for name in masks.split():
            write(folder / name.format(n), white * lesion(n, shape))
    return folder


def read(data, labelled=False, **options):
    return read_dataset(data, DataOptions(**options), labelled=labelled)


def assert_masks_fit(dataset, count=COUNT):
    assert (len(dataset), dataset.excluded) == (count, ())
    for (member,) in dataset.held:
        values = member.source.load().values
        bright = values.reshape(*member.source.header.shape, -1)[..., 0] > 130
        np.testing.assert_array_equal(member.region.mask() > 0, bright)


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("k{}_image.png", "k{}_label.png"),
        ("k{}.png", "k{}_tumor.png"),
        ("k{}.png", "k{}_1stHO.jpg"),
        ("k{}_ct.png", "k{}_lesion.png"),
        ("k{}_1.png", "k{}_2.png"),
        ("volume-{}.png", "segmentation-{}.png"),
        ("img/img000{}.png", "label/label000{}.png"),
        ("images/2{}_training.png", "1st_manual/2{}_manual1.png"),
        ("cropped/k{}.png", "mask/k{}.png"),
        ("raw/k{}.png", "drawn/k{}.png"),
        ("JPEGImages/k{}.png", "SegmentationClass/k{}.png"),
        ("k{}/ct.png", "k{}/segmentations/liver.png"),
        ("k{}/image.png", "k{}/GTV-1.png"),
        ("k{}/study/ct.png", "k{}/tumor.png"),
        ("k{}/ct.png", "k{}/structures/liver.png"),
        ("scans/k{}/t2.png", "masks/k{}.png"),
    ],
)
def test_a_mask_is_no_sample_and_finds_its_image(images, masks, tmp_path):
    lay_out(tmp_path, images, masks)
    plain = read(tmp_path)
    assert (plain.ids, plain.excluded) == (tuple(map(images.format, range(COUNT))), ())
    assert f"Masks are not samples: left out {COUNT} files." in plain.notes
    assert_masks_fit(read(tmp_path, masks="auto"))


def test_a_lost_mask_is_not_made_up_from_another_images(tmp_path):
    lay_out(tmp_path, "d/k{}.png", "d/k{}_tumor.png")
    (tmp_path / "d/k1_tumor.png").unlink()
    (tmp_path / "d/k2.png").unlink()
    for name, values in (("k1_2.png", scan(9)), ("k1_2_tumor.png", lesion(9))):
        write(tmp_path / "d" / name, values)
    dataset = read(tmp_path, masks="auto")
    assert [it.id for (it,) in dataset.held if it.region is None] == ["d/k1.png"]


def test_masks_that_are_white_on_clear_or_empty_are_no_lost_data(tmp_path):
    for n in range(COUNT):
        write(tmp_path / f"sick/k{n}.png", scan(n))
        write(tmp_path / f"sick/k{n}_tumor.png", np.dstack([255 * lesion(n)] * 4))
        write(tmp_path / f"well/w{n}.png", scan(n))
        write(tmp_path / f"well/w{n}_tumor.png", 0 * lesion(n))
    files = sorted(tmp_path.glob("*/*.png"))
    labels = [it.parent.name for it in files]
    table = pd.DataFrame({"file": [it.name for it in files], "label": labels})
    for dataset in (read(tmp_path, True), read(tmp_path, True, labels=table), read(files, True, labels=labels)):
        assert (dataset.labels, dataset.excluded) == (("sick",) * COUNT + ("well",) * COUNT, ())


def test_cut_scans_and_empty_fields_are_samples_and_a_folder_of_drawings_is_not(tmp_path):
    for n in range(COUNT):
        write(tmp_path / f"cut/k{n}.png", scan(n, (200, 200)) * lesion(n, (200, 200)))
        write(tmp_path / f"whole/k{n}.png", scan(n))
        write(tmp_path / f"drawn/d{n}.png", 255 * lesion(n))
        write(tmp_path / f"empty/e{n}.png", scan(n) % 4)
    assert read(tmp_path, True).labels == ("cut",) * COUNT + ("empty",) * COUNT + ("whole",) * COUNT


@pytest.mark.parametrize("inside", ["Dataset1", "Dataset1/imagesTr"])
def test_nnunets_channels_are_the_views_of_a_case(inside, tmp_path):
    root = tmp_path / "Dataset1"
    lay_out(root, "imagesTr/k{}_0000.nii.gz imagesTr/k{}_0001.nii.gz", "labelsTr/k{}.nii.gz", (24, 32, 4), white=2)
    labels = {"background": 0, "kidney": [1, 2], "tumour": 2}
    (root / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T2", "1": "ADC"}, "labels": labels}))
    dataset = read(tmp_path / inside, True, labels=TABLE, masks=root / "labelsTr")
    assert_masks_fit(dataset, 2 * COUNT)
    assert (dataset.by_case().ids, dataset.layout.views) == (tuple(TABLE.case), ("0000", "0001"))
    assert [it.name for it in dataset.layout.mask_schema.structures] == ["tumour"]
    new = read_dataset(root, DataOptions(), labelled=False, kind="volume", layout=dataset.layout)
    assert len(new.by_case()) == COUNT


def test_numbered_frames_are_no_channels(tmp_path):
    assert not read(lay_out(tmp_path, "k{}_0000.png k{}_0001.png", "")).layout.has_cases


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_the_decathlons_4d_files_hold_channels(depth, tmp_path):
    for n in range(COUNT):
        channels = np.stack([scan(n, (24, 32, 5)) // (at + 1) for at in range(depth)], axis=-1)
        write(tmp_path / f"imagesTr/k{n}.nii.gz", channels)
        write(tmp_path / f"labelsTr/k{n}.nii.gz", lesion(n, (24, 32, 5)))
    (tmp_path / "dataset.json").write_text('{"labels": {"0": "background", "1": "edema"}}')
    dataset = read(tmp_path, True, labels=TABLE, masks="auto")
    assert_masks_fit(dataset)
    values = dataset.sources[0].load().values
    np.testing.assert_array_equal(values, np.stack([values[..., 0] // (at + 1) for at in range(depth)], axis=-1))
    assert [it.name for it in dataset.layout.mask_schema.structures] == ["edema"]


def test_bids(tmp_path):
    shape, anat = (24, 32, 4), "sub-0{0}/ses-1/anat/sub-0{0}_ses-1"
    scans = f"{anat}_T1w.nii.gz {anat}_FLAIR.nii.gz derivatives/prep/{anat}_desc-preproc_T1w.nii.gz"
    lay_out(tmp_path, scans, f"derivatives/manual/{anat}_label-lesion_mask.nii.gz", shape, white=1)
    for n in range(COUNT):
        for name in (f"{anat}_space-MNI152_label-lesion_mask", "sub-0{0}/ses-2/anat/sub-0{0}_ses-2_label-lesion_mask"):
            write(tmp_path / f"derivatives/manual/{name.format(n)}.nii.gz", lesion(12, shape))
        write(tmp_path / f"sub-0{n}/ses-1/func/sub-0{n}_ses-1_task-rest_bold.nii.gz", np.ones((8, 8, 4, 20), np.uint8))
    rows = "".join(f"sub-0{n}\t{'ab'[n % 2]}\n" for n in range(COUNT))
    (tmp_path / "participants.tsv").write_text(f"participant_id\tdiagnosis\n{rows}")
    dataset = read(tmp_path, True, labels=tmp_path / "participants.tsv", masks="auto")
    assert_masks_fit(dataset, 2 * COUNT)
    assert (dataset.by_case().ids[0], dataset.layout.views) == ("sub-00_ses-1", ("FLAIR", "T1w"))


@pytest.mark.parametrize("shape", [(24, 32), (20, 24, 32)])
@pytest.mark.parametrize(("name", "asked"), [("label", "auto"), ("tumour", "auto"), ("tumour", "tumour")])
def test_an_npz_holds_a_scan_and_its_mask(shape, name, asked, tmp_path):
    for n in range(COUNT):
        arrays = {"image": scan(n, shape), name: lesion(n, shape), "dose": scan(n + 1, shape), "spacing": np.ones(3)}
        np.savez(tmp_path / f"k{n}.npz", **arrays)
    assert_masks_fit(read(tmp_path, True, labels=TABLE, masks=asked))
    assert_masks_fit(read(tmp_path / "k1.npz", masks=asked), 1)
    assert_masks_fit(read(sorted(tmp_path.iterdir()), masks=asked))


def test_an_npz_holds_a_whole_set_and_its_masks(tmp_path):
    images, masks = (np.stack([it(n) for n in range(COUNT)]) for it in (scan, lesion))
    np.savez(tmp_path / "set.npz", images=images, masks=masks, labels=np.arange(COUNT) % 2)
    assert_masks_fit(read(tmp_path / "set.npz", True, masks="auto"))


def test_a_file_in_the_folder_of_masks_is_never_a_sample(tmp_path):
    lay_out(tmp_path, "scans/k{}_t2.png other/k{}.png", "")
    assert read(tmp_path, True, labels=TABLE, masks=tmp_path / "other").ids[0] == "scans/k0_t2.png"


def test_all_that_is_not_read_is_told(tmp_path):
    lay_out(tmp_path, "k{}.png", "")
    for name in ("a.mov", "b.scn", "c.tar.gz", "d.h5", "e.xyz", "notes.txt", "events.tsv.gz"):
        (tmp_path / name).write_bytes(b"only the name counts")
    dataset = read(tmp_path)
    kinds = {it.id: it.reason for it in dataset.excluded}
    assert list(kinds) == ["a.mov", "b.scn", "c.tar.gz", "d.h5"]
    assert "video" in kinds["a.mov"] and "slides" in kinds["b.scn"] and "unpack" in kinds["c.tar.gz"]
    assert dataset.private_notes == ('The files that were not read include "e.xyz".',)


def test_two_readers_masks_are_not_mixed(tmp_path):
    with pytest.raises(FoldwiseError, match="could each be the mask"):
        read(lay_out(tmp_path, "images/k{}.png", "masks/ann/k{}.png masks/bo/k{}.png"), masks="auto")


def test_a_new_case_may_have_one_of_the_files_that_the_model_tells_apart(tmp_path):
    trained = read(lay_out(tmp_path, "k{}_ct.png", "k{}_liver.png k{}_tumor.png"), masks="auto").layout
    (tmp_path / "k1_liver.png").unlink()
    new = read_dataset(tmp_path / "k1_ct.png", DataOptions(), labelled=False, layout=trained)
    assert new.held[0][0].region.outline().names == ("tumor",)


def sizes(dataset, row):
    outline = dataset.held[row][0].region.outline()
    return {name: (outline.labels == code).sum() for code, name in enumerate(outline.names, 1)}


def organ(n, values=(1, 2), shape=(24, 32)):
    marked = values[0] * lesion(n, shape)
    marked[5:7, 8:12] = values[1]
    return marked


@pytest.mark.parametrize(
    ("outer", "inner", "names"),
    [
        ("liver/k{}.png", "tumor/k{}.png", ("liver", "tumor")),
        ("masks/liverMask/k{}_mask.png", "masks/tumorMask/k{}_mask.png", ("liver", "tumor")),
        ("truth/1.Exudates/k{}_EX.png", "truth/2.Bleeds/k{}_HE.png", ("ex", "he")),
        ("masks/k{}_L1.png", "masks/k{}_L2.png", ("l1", "l2")),
    ],
)
def test_each_structure_has_a_folder_or_an_ending_and_some_cases_lack_one(outer, inner, names, tmp_path):
    lay_out(tmp_path / "a", "original/k{}.png", outer)
    for n in range(COUNT - 2):
        write(tmp_path / "a" / inner.format(n), 255 * organ(n, (0, 1)))
    trained = read(tmp_path / "a", masks="auto")
    assert [sizes(trained, it) for it in (0, 5)] == [dict(zip(names, (62, 8), strict=True)), {names[0]: 140}]
    lay_out(tmp_path / "b", "original/k{}.png", inner)
    new = read_dataset(tmp_path / "b", DataOptions(), labelled=False, layout=trained.layout)
    assert sizes(new, 0) == {names[1]: 70}


def test_values_go_by_the_names_beside_them_in_training_and_later(tmp_path):
    shape, liver_first = (24, 32, 4), {"liver": 248, "tumor": 32}
    for n in range(COUNT):
        values, start = (1, 2) if n % 2 else (2, 1), f"sub-0{n}/anat/sub-0{n}"
        write(tmp_path / f"bids/{start}_T1w.nii.gz", scan(n, shape))
        write(tmp_path / f"bids/derivatives/manual/{start}_dseg.nii.gz", organ(0, values, shape))
        text = "index\tname\n{}\tliver\n{}\ttumor\n".format(*values)
        (tmp_path / f"bids/derivatives/manual/{start}_dseg.tsv").write_text(text)
    bids = read(tmp_path / "bids", masks="auto")
    assert [sizes(bids, it) for it in range(COUNT)] == [liver_first] * COUNT
    for name, (liver, tumor) in {"a": (1, 2), "b": (2, 1)}.items():
        write(tmp_path / name / "imagesTr/k_0000.nii.gz", scan(0, shape))
        write(tmp_path / name / "labelsTr/k.nii.gz", organ(0, (liver, tumor), shape))
        (tmp_path / name / "dataset.json").write_text(json.dumps({"labels": {"liver": liver, "tumor": tumor}}))
    for layout in (bids.layout, read(tmp_path / "a", masks="auto").layout):
        assert sizes(read_dataset(tmp_path / "b", DataOptions(), labelled=False, layout=layout), 0) == liver_first


@pytest.mark.parametrize("has_test_masks", [False, True])
def test_nnunets_test_folder_is_a_part_and_never_a_class(has_test_masks, tmp_path):
    lay_out(tmp_path, "imagesTr/k{}_0000.png imagesTs/t{}_0000.png", "labelsTr/k{}.png")
    lay_out(tmp_path, "", "labelsTs/t{}.png" * has_test_masks)
    dataset = read(tmp_path, labelled=True)
    assert dataset.target.is_drawn and len(dataset) == COUNT * (1 + has_test_masks)
    assert dataset.parts == (("train",) * COUNT + ("test",) * COUNT if has_test_masks else None)


def test_the_parts_of_a_download_are_no_classes(tmp_path):
    lay_out(tmp_path, "skin_images_part_1/a{}.png skin_images_part_2/b{}.png", "")
    with pytest.raises(FoldwiseError, match=r"the samples have no labels.*--class-level"):
        read(tmp_path, labelled=True)
    assert len(set(read(tmp_path, labelled=True, class_level=1).labels)) == 2


@pytest.mark.parametrize(
    ("images", "masks"),
    [("Original/k{}.png", "GroundTruth/k{}.png"), ("原图/k{}.png", "标签/k{}.png"), ("k{}.png", "k{}_msk.png")],
)
def test_one_folder_of_images_beside_their_masks_is_for_outlining(images, masks, tmp_path):
    dataset = read(lay_out(tmp_path, images, masks), labelled=True)
    assert dataset.target.is_drawn
    assert_masks_fit(dataset)


@pytest.mark.parametrize(
    ("image", "painted", "mask"),
    [
        ("k{}/img.png", "k{}/label_viz.png", "k{}/label.png"),
        ("k{}.png", "k{}_overlay.png", "k{}_mask.png"),
        ("images/k{}.png", "mask_overlays/k{}.png", "masks/k{}.png"),
    ],
)
def test_a_picture_with_its_mask_painted_on_is_no_sample(image, painted, mask, tmp_path):
    dataset = read(lay_out(tmp_path, f"{image} {painted}", mask), masks="auto")
    assert dataset.ids == tuple(map(image.format, range(COUNT)))


@pytest.mark.parametrize("name", ["poor_visualization/k{}.png", "b/viz_{}.png", "a/MSK_{}.png", "a/knee{}_msk.png"])
def test_a_scan_that_is_merely_named_like_an_overlay_or_a_mask_is_a_sample(name, tmp_path):
    lay_out(tmp_path, f"a/k{{}}.png c/j{{}}.png {name}", "a/k{}_mask.png")
    assert len(read(tmp_path, labelled=True)) == 3 * COUNT


def test_scans_that_share_a_mask_stay_together_and_are_recommended_as_channels(tmp_path):
    found = foldwise.inspect(lay_out(tmp_path, "k{}_t1.png k{}_flair.png", "k{}_seg.png"))
    groups = found.dataset.groups
    assert len(set(groups)) == COUNT and groups[::2] == groups[1::2]
    assert '--view-pattern "flair|t1" --target masks' in found.command
    assert read(tmp_path, labelled=True, group="none").groups == groups


def test_bids_tells_scans_with_contrast_apart_and_may_have_the_class_in_group(tmp_path):
    lay_out(tmp_path, "sub-{0}/anat/sub-{0}_T1w.nii sub-{0}/anat/sub-{0}_ce-gad_T1w.nii", "", (24, 32, 4))
    table = pd.DataFrame({"participant_id": [f"sub-{n}" for n in range(COUNT)], "group": ["control", "ms"] * 3})
    dataset = read(tmp_path, labelled=True, labels=table)
    assert dataset.layout.views == ("T1w", "ce-T1w") and dataset.by_case().labels == tuple(table["group"])


def test_an_array_of_masks_goes_row_for_row_with_an_array_of_images(tmp_path, monkeypatch):
    images, masks = (np.stack([it(n) for n in range(COUNT)]) for it in (scan, lesion))
    for name, values in {"images": images, "masks": masks, "fewer": masks[1:]}.items():
        np.save(tmp_path / name, values)
    assert_masks_fit(read(tmp_path / "images.npy", masks=tmp_path / "masks.npy"))
    with pytest.raises(FoldwiseError, match="an array of 6, so give one array of as many masks"):
        read(tmp_path / "images.npy", masks=tmp_path / "fewer.npy")
    np.savez(tmp_path / "set.npz", x_train=images[:4], y_train=masks[:4], x_test=images[4:], y_test=masks[4:])
    assert_masks_fit(read(tmp_path / "set.npz", labelled=True, target="masks"))
    np.savez(tmp_path / "both.npz", images=images, masks=masks)
    (tmp_path / "masks").mkdir()  # the array of that name comes first
    monkeypatch.chdir(tmp_path)
    assert_masks_fit(read(tmp_path / "both.npz", masks="masks"))


@pytest.mark.parametrize("mask", ["{}ROI", "{}mask", "roi_{}", "{}勾画"])
def test_each_view_takes_the_mask_of_its_own_name(mask, tmp_path):
    for n in range(COUNT):
        for view, size in (("动脉期", n), ("T2", n + 3)):
            write(tmp_path / f"k{n}/{view}.png", scan(size))
            write(tmp_path / f"k{n}/{mask.format(view)}.png", 255 * lesion(size))
    dataset = read(tmp_path, masks="auto")
    assert_masks_fit(dataset, 2 * COUNT)
    assert len(dataset.layout.mask_schema.structures) == 1


@pytest.mark.parametrize("folder", ["202100{}张三", "张三202100{}", "张三_202100{}"])
def test_a_record_number_finds_its_folder_beside_a_chinese_name(folder, tmp_path):
    lay_out(tmp_path, f"{folder}/横切1.png {folder}/纵切2.png", "")
    table = pd.DataFrame({"序号": range(1, COUNT + 1), "住院号": range(2021000, 2021000 + COUNT), "诊断": TABLE.label})
    assert read(tmp_path, labelled=True, labels=table).labels == tuple(TABLE.label.repeat(2))


def test_masks_on_one_view_of_each_case_are_recommended(tmp_path):
    lay_out(tmp_path, "k{}/early.png k{}/late.png", "k{}/early_mask.png")
    assert "--masks auto: 6 of the 6 cases have masks" in str(foldwise.inspect(tmp_path, labels=TABLE))
