import json

import numpy as np
import pytest
import SimpleITK
import tifffile
from data.writers import as_format_2_saw, find, inputs, load, noise, reasons
from PIL import Image

import foldwise
from foldwise.data import prepare, preview
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.errors import FoldwiseError, UnreadableSample


def deep(*shape):
    return noise(*shape, high=4000, dtype=np.uint16)


@pytest.mark.parametrize("count", [2, 4, 5, 7])
@pytest.mark.parametrize("make", [noise, deep])
def test_channels_stay_channels_in_every_form(tmp_path, count, make):
    values = make(21, 24, count)
    first = np.moveaxis(values, -1, 0)
    np.save(tmp_path / "last.npy", values)
    tifffile.imwrite(tmp_path / "bare.tif", values)
    tifffile.imwrite(tmp_path / "samples.tif", values, photometric="minisblack", planarconfig="contig", metadata=None)
    tifffile.imwrite(tmp_path / "imagej.tif", first, imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "a.ome.tif", first, photometric="minisblack", metadata={"axes": "CYX"})
    for name in ("a.nrrd", "a.mha"):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values, isVector=True), tmp_path / name)
    if count < 5:
        np.save(tmp_path / "first.npy", first)
    dataset = find(tmp_path)
    assert len(dataset) == len(list(tmp_path.iterdir()))
    for name, source in zip(dataset.ids, dataset.sources, strict=True):
        assert (source.header.kind, source.header.channels) == ("image", count), name
        assert np.array_equal(source.load().values, values), name


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_volume_keeps_its_channels(tmp_path, count):
    values = deep(6, 18, 20, count)
    np.save(tmp_path / "last.npy", values)
    np.save(tmp_path / "first.npy", np.moveaxis(values, -1, 0))
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(values, -1, 1), imagej=True, metadata={"axes": "ZCYX"})
    dataset = find(tmp_path)
    assert all(np.array_equal(source.load().values, values) for source in dataset.sources)
    for needs in (InputNeeds(max_pixels=24**2), InputNeeds(max_pixels=16**3, spatial_dims=3, channels=1)):
        plan, prepared = inputs(dataset, needs)
        assert prepared.shape == (3, plan.views, *plan.size, plan.channels)
        assert preview(dataset.sources[0].load(), prepared[0], plan).planes == 3


@pytest.mark.parametrize("shape", [(18, 18, 2), (18, 18, 4), (18, 18, 5), (8, 18, 18, 4)])
def test_each_channel_shows_whatever_its_scale(shape):
    scales = 10.0 ** np.arange(shape[-1])
    plain = noise(*shape, high=50, dtype=float)
    marked = np.repeat(plain[None], shape[-1], axis=0)
    for at, sample in enumerate(marked):
        sample[..., 4:12, 4:12, at] += 100
    plan, (empty, *prepared) = inputs(find([plain * scales, *(marked * scales)]), InputNeeds())
    assert Preprocessing.from_json(json.loads(json.dumps(plan.to_json()))) == plan
    for at, views in enumerate(prepared):
        change = np.abs(views.astype(int) - empty).reshape(1 + shape[-1], -1).max(axis=1)
        assert change[1 + at] >= 100
        assert np.flatnonzero(change).tolist() == [0, 1 + at]


def test_a_model_learns_which_channel_holds_the_finding_and_explains_it(tmp_path):
    labels, images = np.arange(40) % 4, deep(40, 16, 16, 4)
    for image, label in zip(images, labels, strict=True):
        image[4:12, 4:12, label] += 4000
    result = foldwise.run(images, labels=labels, out=tmp_path / "run", backbone="pixels", pictures=False)
    assert result.metrics["auc"].value > 0.95
    foldwise.predict(tmp_path / "run", images[:4], out=tmp_path / "p.csv", explain=True)
    assert [line.split(",")[1] for line in (tmp_path / "p.csv").read_text().splitlines()[1:]] == list("0123")


def test_an_alpha_channel_that_hides_nothing_is_dropped():
    colour = noise(3, 8, 8, 3)
    with_alpha = [np.asarray(Image.fromarray(it).convert("RGBA")) for it in colour]
    plan, expected = inputs(find(colour))
    for data in (with_alpha, [colour[0], *with_alpha[1:]]):
        assert inputs(find(data))[0] == plan
        assert np.array_equal(inputs(find(data))[1], expected)


@pytest.mark.parametrize(("trained", "given"), [(3, 4), (4, 3), (4, 2), (1, 2)])
def test_another_number_of_channels_is_refused(trained, given):
    plan, _ = inputs(find([noise(8, 8, trained)]))
    with pytest.raises(UnreadableSample, match=f"it has {given} channels"):
        prepare(find([noise(8, 8, given)]).sources[0].load(), plan)


def test_a_short_axis_that_varies_or_meets_a_model_of_volumes_is_depth():
    crops = [noise(30, 30, depth) for depth in (5, 8, 20)]
    for dataset in (find(crops), find(crops[:2]), find(crops[:1], kind="volume")):
        assert all(np.array_equal(it.load().values, crop) for it, crop in zip(dataset.sources, crops, strict=False))
        assert {source.header.kind for source in dataset.sources} == {"volume"}
    assert "taken for channels" in find(crops[:1]).notes[0]
    assert "volume of 6 slices" in find(noise(2, 6, 30, 30)).notes[0]


def test_older_models_see_channels_as_they_did(tmp_path):
    values = noise(8, 8, 4)
    Image.fromarray(values).save(tmp_path / "a.png")
    assert np.array_equal(as_format_2_saw([values], channels=3), as_format_2_saw(tmp_path / "a.png", channels=3))
    tifffile.imwrite(tmp_path / "b.tif", values, photometric="rgb", extrasamples=["unspecified"])
    assert np.array_equal(as_format_2_saw(tmp_path / "b.tif", channels=3)[0], values[..., :3])
    stack = noise(5, 8, 8)
    tifffile.imwrite(tmp_path / "c.tif", stack, imagej=True, metadata={"axes": "CYX"})
    assert np.array_equal(as_format_2_saw(tmp_path / "c.tif", "volume"), as_format_2_saw([stack], "volume"))


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"ome": True}])
def test_a_thumbnail_before_the_image_is_passed_over(tmp_path, options):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=options.get("ome", False)) as tiff:
        tiff.write(noise(8, 8, 3), subfiletype=1, metadata=options.get("metadata", {}))
        tiff.write(deep(40, 50), metadata=options.get("metadata", {}))
    assert np.array_equal(load(tmp_path / "a.tif").values[..., 0], deep(40, 50))


def test_scenes_are_never_stacked(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(deep(8, 8))
        tiff.write(deep(8, 8))
    np.save(tmp_path / "b.npy", deep(8, 8))
    assert "2 scenes" in reasons(find(tmp_path))["a.ome.tif"]


def test_too_many_channels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", deep(65, 8, 8), imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(FoldwiseError, match="over the limit of 64"):
        find(tmp_path)
