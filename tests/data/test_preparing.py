import io
import json
from dataclasses import replace

import numpy as np
import pytest
from data.writers import NEEDS, dicom, find, inputs, load, nifti, noise
from PIL import Image

from foldwise.data import conversion_notes, plan_preprocessing, prepare, preview
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.errors import FoldwiseError, UnreadableSample

GRID = InputNeeds(max_pixels=32**3, multiple=8, spatial_dims=3)


def ball(shape, spacing, radius, inside=40, outside=-900, centre=(0, 0, 0)):
    axes = [(np.arange(n) - (n - 1) / 2) * step - at for n, step, at in zip(shape, spacing, centre, strict=True)]
    distance = np.sqrt(sum(axis**2 for axis in np.meshgrid(*axes, indexing="ij", sparse=True)))
    return np.where(distance < radius, inside, outside).astype(np.int16)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((450, 600), (126, 168)), ((28, 28), (112, 112)), ((224, 224), (154, 154)), ((5, 9000), (14, 1694))],
)
def test_the_size_keeps_the_shape_within_the_bounds(shape, size):
    plan, prepared = inputs(find(noise(2, *shape)))
    assert (plan.size, prepared.shape, prepared.dtype) == (size, (2, 1, *size, 3), np.uint8)
    assert Preprocessing.from_json(json.loads(json.dumps(plan.to_json()))) == plan


def test_the_whole_picture_is_resized():
    picture = np.zeros((40, 400), np.uint8)
    picture[:, :20] = picture[:, -20:] = 255
    _, prepared = inputs(find([picture]), InputNeeds(size=(20, 20)))
    assert prepared.shape == (1, 1, 20, 20, 1)
    assert prepared[0, 0, 10, [0, -1], 0].min() > 200


@pytest.mark.parametrize(("dtype", "unit"), [(np.uint16, 1), (np.uint16, 16), (np.float32, 1e-6), (np.int32, 1000)])
def test_brightness_differences_between_deep_pictures_survive(dtype, unit):
    pictures = [((level + noise(16, 16, high=100, dtype=int)) * unit).astype(dtype) for level in (300, 1500, 3000)]
    _, prepared = inputs(find(pictures))
    assert np.diff(prepared.mean(axis=(1, 2, 3, 4))).min() > 60


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1), (np.float32, 255), (np.int64, 255)])
def test_eight_bit_and_deep_copies_give_one_input_under_either_model(dtype, white):
    shallow = find([noise(16, 16)])
    deep = find([(noise(16, 16) / 255 * white).astype(dtype)])
    for trained, other in ((shallow, deep), (deep, shallow)):
        plan, expected = inputs(trained, InputNeeds())
        assert np.abs(prepare(other.sources[0].load(), plan).astype(int) - expected[0]).max() <= 1
        assert (len(conversion_notes(trained, plan)), len(conversion_notes(other, plan))) == (0, 1)


@pytest.mark.parametrize("factor", [256, 257])
def test_dark_pictures_stay_dark_in_16_bits(factor):
    shallow = [noise(8, 8, high=high) for high in (2, 12, 120)]
    plan, expected = inputs(find(shallow), InputNeeds())
    for picture, seen in zip(shallow, expected, strict=True):
        alone = find([picture.astype(np.uint16) * factor])
        assert (prepare(alone.sources[0].load(), plan) == seen).all()
        assert len(conversion_notes(alone, plan)) == 1


def test_an_older_model_keeps_its_scale_for_each_file():
    plan = Preprocessing("image", (8, 8), 1)
    assert prepare(find([np.full((8, 8), 4095, np.uint16)]).sources[0].load(), plan).min() == 255


@pytest.mark.parametrize(("low", "high", "window"), [(0, 4000, (0, 4095)), (-1000, 3000, (-1000, 3000))])
def test_an_unknown_scale_is_refused_with_a_remedy_that_works(low, high, window):
    shallow, deep = find([noise(8, 8)]), find([np.linspace(low, high, 64).reshape(8, 8).astype(np.int16)])
    with pytest.raises(FoldwiseError, match="--window={},{}".format(*window)):
        conversion_notes(deep, inputs(shallow)[0])
    plan, (seen,) = inputs(shallow, InputNeeds(), window)
    assert (seen[0, ..., 0] == noise(8, 8)).all()
    assert prepare(deep.sources[0].load(), plan).max() >= 249


def test_deep_pictures_among_8_bit_ones_share_one_scale():
    dataset = find([*noise(5, 8, 8), *(np.full((8, 8), level, np.uint16) for level in (160, 4000))])
    plan, prepared = inputs(dataset)
    assert prepared[5:].mean(axis=(1, 2, 3, 4)).tolist() == [10, 249]
    assert len(conversion_notes(dataset, plan)) == 1


def test_radiographs_of_different_depths_look_alike(tmp_path):
    for bits in (10, 14):
        dicom(tmp_path / f"{bits}.dcm", noise(16, 16, dtype=np.uint16) << (bits - 8), bits=bits, Modality="DX")
    plan, (first, second) = inputs(find(tmp_path))
    assert plan.intensity == "percentiles"
    assert (first == second).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_a_given_window(dtype):
    dataset = find([np.tile(np.array([0, 50, 70, 150, 200], dtype), (5, 1))])
    assert inputs(dataset, InputNeeds(), (50, 150))[1][0, 0, 0, :, 0].tolist() == [0, 0, 51, 255, 255]
    with pytest.raises(FoldwiseError, match="--window"):
        inputs(dataset, window=(400, -1000))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 8)])
@pytest.mark.parametrize("value", [0, 5000])
def test_constant_samples(shape, value):
    dataset = find(np.full((2, *shape), value, np.float32))
    plan, prepared = inputs(dataset)
    assert preview(dataset.sources[0].load(), prepared[0], plan).deviation == 0


def body(*layers, seed=0):
    """Nested balls of tissue, from the outside in, in air."""
    volume = np.full((40, 40, 40), -1000)
    for radius, value in layers:
        volume[ball(volume.shape, (1, 1, 1), radius, 1, 0) > 0] = value
    return (volume + np.random.default_rng(seed).normal(0, 8, volume.shape)).astype(np.int16)


@pytest.mark.parametrize(
    ("volume", "window"),
    [
        (body((19, -100), (17, 40), (15, -850), (5, 40)), (-1000, 400)),
        (body((19, -100), (12, 50)), (-160, 240)),
        (body((99, -90), (12, 60)), (-160, 240)),
        (body((19, 1000), (16, 33)), (-20, 100)),
        (body((19, 40), (12, 700)), (-450, 1050)),
        (np.abs(body((99, 0), (15, 600))), None),
        (noise(40, 40, 40, high=8192, dtype=np.int16) - 4096, None),
        (body((99, 0), (15, 30)) / 10, None),
    ],
    ids=["chest", "abdomen", "liver crop", "head", "bone", "MRI", "phase map", "z-scores"],
)
def test_ct_is_recognised_by_its_values_and_windowed_for_its_tissue(volume, window):
    plan, _ = plan_preprocessing(find([volume]), NEEDS)
    assert (plan.intensity, plan.window) == ("window" if window else "percentiles", window)


def test_percentiles_undo_a_scanners_gain():
    volume = noise(10, 10, 10, high=900, dtype=np.uint16)
    _, (first, second) = inputs(find([volume, volume * 8]))
    assert (first == second).all()


@pytest.mark.parametrize("needs", [NEEDS, GRID])
def test_physical_size_is_kept_whatever_the_voxels(tmp_path, needs):
    nifti(tmp_path / "a.nii", ball((30, 30, 30), (1, 1, 1), 10), (1, 1, 1))
    nifti(tmp_path / "b.nii", ball((15, 60, 60), (2, 0.5, 0.5), 10), (2, 0.5, 0.5))
    nifti(tmp_path / "c.nii", ball((30, 30, 30), (1, 1, 1), 10), (0.5, 0.5, 0.5))
    plan, prepared = inputs(find(tmp_path), needs)
    assert prepared.shape == (3, plan.views, *plan.size, plan.channels)
    pixel = plan.field_of_view[-1] / plan.size[-1]
    widths = (prepared > 105).sum(axis=-2).reshape(3, -1).max(axis=1) * pixel
    assert widths == pytest.approx([20, 20, 10], abs=1.5)


@pytest.mark.parametrize("side", [32, 64, 110])
def test_a_finding_shows_wherever_it_lies(side):
    shape = (side,) * 3
    plan, (empty,) = inputs(find([ball(shape, (1, 1, 1), 0)]), window=(-1000, 400))
    for centre in np.random.default_rng(0).uniform(-0.44 * side, 0.44 * side, (8, 3)):
        (source,) = find([ball(shape, (1, 1, 1), side / 16, centre=centre)]).sources
        assert (prepare(source.load(), plan).astype(int) - empty).max() > 40


def test_crops_around_a_finding_are_cut_through_it():
    crops = find([ball((12, 40, 40), (3, 1, 1), radius) for radius in (4, 6, 9)])
    plan, _ = inputs(crops)
    assert (plan.planes, plan.slabs, plan.size) == ((3, 1, 1), False, (84, 84))


def test_a_thin_stack_is_seen_face_on():
    plan, prepared = inputs(find([noise(5, 200, 200)]))
    assert (plan.planes, prepared.shape) == ((5, 0, 0), (1, 5, 154, 154, 3))


def test_an_overflowing_volume_is_shrunk_not_cut():
    plan, _ = inputs(find([noise(10, 10, 10)]), GRID)
    large = np.zeros((40, 40, 40), np.uint8)
    large[:5, :5, :5] = 255
    assert prepare(find([large]).sources[0].load(), plan)[0, 0, 0, 0, 0] > 128


def test_pictures_and_volumes_do_not_mix():
    pictures, volumes = find([noise(8, 8)]), find([noise(8, 8, 8)])
    with pytest.raises(UnreadableSample, match="is a volume"):
        prepare(volumes.sources[0].load(), inputs(pictures)[0])
    with pytest.raises(UnreadableSample, match="is a picture"):
        prepare(pictures.sources[0].load(), inputs(volumes)[0])
    with pytest.raises(FoldwiseError, match="takes volumes"):
        inputs(pictures, GRID)


def preview_of(scan):
    plan = Preprocessing(scan.header.kind, (112, 112), 3)
    return preview(scan, prepare(scan, plan), plan)


def test_the_pixel_hash_ignores_the_format_but_no_pixel(tmp_path):
    values = noise(20, 30)
    Image.fromarray(values).save(tmp_path / "a.png")
    Image.fromarray(values).convert("RGB").save(tmp_path / "b.bmp")
    dicom(tmp_path / "c.dcm", values)
    values[19, 29] ^= 1
    Image.fromarray(values).save(tmp_path / "d.png")
    a, b, c, d = (preview_of(load(path)).pixel_hash for path in sorted(tmp_path.iterdir()))
    assert a == b == c != d


@pytest.mark.parametrize(("shape", "size"), [((300, 600), (96, 48)), ((20, 30), (30, 20)), ((9, 9, 9), (192, 64))])
def test_thumbnails(shape, size):
    seen = preview_of(find([noise(*shape)]).sources[0].load())
    assert (Image.open(io.BytesIO(seen.thumbnail)).size, seen.planes) == (size, 3 if len(shape) == 3 else 1)


def test_a_previews_figures():
    picture = np.zeros((112, 112, 3), np.uint8)
    picture[28:84] = 255
    picture[[0, -1]] = picture[:, [0, -1]] = 100, 50, 20
    seen = preview_of(find([picture]).sources[0].load())
    assert (seen.mean, seen.deviation) == pytest.approx((picture.mean(), picture.std()))
    assert (seen.dark_share, seen.bright_share) == pytest.approx(((picture == 0).mean(), (picture == 255).mean()))
    assert seen.border == (100, 50, 20)


def test_the_plan_never_looks_at_labels():
    dataset = find(noise(6, 8, 8, high=900, dtype=np.uint16))
    plans = [plan_preprocessing(replace(dataset, labels=tuple(it)), NEEDS) for it in ("aaabbb", "ababab")]
    assert plans[0] == plans[1]
