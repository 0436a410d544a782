import io

import imagecodecs
import numpy as np
import pytest
import SimpleITK
from data.writers import as_format_2_saw, compress, dicom, find, inputs, item, load, noise, series
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from foldwise.data.preprocessing import InputNeeds

SHOWN = noise(8, 8).astype(float).clip(3, 252)


def table(entries, first, bits):
    lookup = item()
    lookup.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    lookup.add_new("LUTData", "OW", np.rint(entries).astype("<u2").tobytes())
    return {"VOILUTSequence": [lookup]}


def window(centre, width, **tags):
    return {"WindowCenter": centre, "WindowWidth": width, **tags}


# For each maker, the stored values that its viewer shows as SHOWN.
MAKERS = {
    "linear": (SHOWN * 4 + 1500, window(2010.5, 1021)),
    "several windows": (SHOWN * 16, window([2040, 100], [4080, 50])),
    "rescaled": (SHOWN * 4, window(920, 2040, RescaleSlope=2, RescaleIntercept=-100)),
    "sigmoid": (2000 - 250 * np.log(255 / SHOWN - 1), window(2000, 1000, VOILUTFunction="SIGMOID")),
    "table": (500 + 3000 * (SHOWN / 255) ** 0.5, table(np.linspace(0, 1, 3001) ** 2 * 4095, 500, 12) | window(9, 9)),
    "8-bit table": (SHOWN * 8, table(np.arange(2041) / 8, 0, 8)),
}


def test_makers_look_alike_through_their_own_windows(tmp_path):
    for name, (stored, tags) in MAKERS.items():
        dicom(tmp_path / name, np.rint(stored).astype(np.uint16), bits=12, Modality="DX", **tags)
    dicom(tmp_path / "z", (3000 - SHOWN * 4).astype(np.uint16), "MONOCHROME1", 12, Modality="MG", **window(2490, 1020))
    plan, prepared = inputs(find(tmp_path), InputNeeds())
    assert (plan.intensity, len(prepared)) == ("viewer", 7)
    assert np.abs(prepared[:, 0, ..., 0] - SHOWN).max() <= 1


@pytest.mark.parametrize("maker", ["linear", "sigmoid", "table"])
def test_the_view_is_pydicoms(tmp_path, maker):
    stored = noise(8, 8, high=4096, dtype=np.uint16)
    dataset = dicom(tmp_path / "a", stored, bits=12, Modality="CR", **MAKERS[maker][1])
    expected = apply_voi_lut(apply_modality_lut(stored, dataset), dataset) / 4095 * 255
    assert np.abs(inputs(find(tmp_path), InputNeeds())[1][0, 0, ..., 0] - expected).max() <= 0.51
    # A window that the user gives, or that an older model holds, applies to the stored values.
    plain = np.rint(stored / 4095 * 255)
    assert (inputs(find(tmp_path), InputNeeds(), (0, 4095))[1][0, 0, ..., 0] == plain).all()
    assert (as_format_2_saw(tmp_path, intensity="window", window=[0, 4095], deep=True)[0, ..., 0] == plain).all()


def test_ct_slices_share_one_window_whatever_their_own(tmp_path):
    for at, width in enumerate((80, 2000)):
        dicom(tmp_path / f"{at}", noise(8, 8, high=300, dtype=np.int16) - 150, Modality="CT", **window(40, width))
    plan, (first, second) = inputs(find(tmp_path))
    assert plan.intensity == "window" and (first == second).all()


@pytest.mark.parametrize(
    ("modality", "dtype", "fill", "stated"),
    [
        ("MR", np.uint16, 65535, {"PixelPaddingValue": 65535}),
        ("CT", np.int16, -2000, {"PixelPaddingValue": -2000}),
        ("CT", np.int16, -1990, {"PixelPaddingValue": -2000, "PixelPaddingRangeLimit": -1500}),
    ],
)
def test_padding_is_outside_the_range(tmp_path, modality, dtype, fill, stated):
    anatomy = noise(4, 16, 16, high=300, dtype=dtype) + 900
    anatomy[0], anatomy[:, :3] = 5, 5
    padded = anatomy.copy()
    padded[0], padded[:, :2] = fill, fill
    series(tmp_path / "plain", anatomy, Modality=modality)
    series(tmp_path / "padded", padded, Modality=modality, **stated)
    assert np.array_equal(load(tmp_path / "padded").values, anatomy)
    assert np.array_equal(inputs(find(tmp_path / "padded"))[1], inputs(find(tmp_path / "plain"))[1])
    series(tmp_path / "unstated", padded, Modality=modality)
    earlier = [as_format_2_saw(tmp_path / name, "volume", intensity="percentiles") for name in ("padded", "unstated")]
    assert np.array_equal(*earlier)


def test_a_padding_value_that_tissue_has_too_is_kept(tmp_path):
    values = np.arange(-32, 32, dtype=np.int16).reshape(8, 8)
    dicom(tmp_path / "a", values, PixelPaddingValue=0)
    assert np.array_equal(load(tmp_path / "a").values[..., 0], values)


def test_partial_ybr(tmp_path):
    # Red, white and black by the equations of PS3.3 C.7.6.3.1.2. Two pixels share their colour: Y Y B R.
    packed = np.array([[81, 81, 90, 240], [235, 235, 128, 128], [16, 16, 128, 128]], np.uint8)
    tags = {"PhotometricInterpretation": "YBR_PARTIAL_422", "PixelData": packed.tobytes()}
    dicom(tmp_path / "a", noise(3, 2, 3), "RGB", **tags)
    assert np.abs(load(tmp_path / "a").values[:, 1] - np.array([[255, 0, 0], [255] * 3, [0] * 3])).max() <= 2


def test_partial_ybr_in_jpeg_is_as_itk_reads_it(tmp_path):
    red, stream = np.full((16, 16, 3), (200, 0, 0), np.uint8), io.BytesIO()
    Image.fromarray(red).save(stream, "JPEG", quality=98, subsampling=1)
    dicom(tmp_path / "a.dcm", red, "RGB")
    path = compress(
        tmp_path / "a.dcm", uid.JPEGBaseline8Bit, stream.getvalue(), PhotometricInterpretation="YBR_PARTIAL_422"
    )
    for truth in (red, SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0]):
        assert np.abs(load(path).values.astype(int) - truth).max() <= 1


@pytest.mark.parametrize("mask", [0x0FFF, 0xFFFF])
def test_signed_12_bits_in_a_16_bit_jpeg_ls_stream(tmp_path, mask):
    values = noise(8, 8, high=3000, dtype=np.int16) - 1000
    dicom(tmp_path / "a", values, bits=12)
    compress(tmp_path / "a", uid.JPEGLSLossless, imagecodecs.jpegls_encode(values.view(np.uint16) & mask))
    assert np.array_equal(load(tmp_path / "a").values[..., 0], values)
