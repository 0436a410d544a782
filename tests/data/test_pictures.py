import imagecodecs
import numpy as np
import pytest
import tifffile
from data.writers import as_format_2_saw, find, load, noise, pictures, read, reasons
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from foldwise.errors import UnreadableSample


@given(height=st.integers(5, 20), width=st.integers(5, 20), channels=st.sampled_from([1, 3]), deep=st.booleans())
def test_a_picture_reads_back_the_same_from_every_lossless_form(tmp_path_factory, height, width, channels, deep):
    folder = tmp_path_factory.mktemp("forms")
    values = noise(height, width, channels, high=65536 if deep else 256, dtype=np.uint16 if deep else np.uint8)
    flat = values[..., 0] if channels == 1 else values
    photometric = "rgb" if channels == 3 else "minisblack"
    (folder / "a.png").write_bytes(imagecodecs.png_encode(flat))
    tifffile.imwrite(folder / "lzw.tif", flat, compression="lzw", photometric=photometric)
    tifffile.imwrite(folder / "big-endian.TIFF", flat, byteorder=">", photometric=photometric)
    np.save(folder / "a.npy", flat)
    if channels == 3:
        tifffile.imwrite(folder / "planar.tif", values.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    if not deep:
        Image.fromarray(flat).save(folder / "a.bmp")
        Image.fromarray(flat).save(folder / "a.webp", lossless=True)
        Image.fromarray(flat).save(folder / "really-png.JPG", "PNG")
    dataset = find(folder)
    assert len(dataset) == len(list(folder.iterdir()))
    for source in dataset.sources:
        assert (source.header.shape, source.header.eight_bit) == ((height, width), not deep)
        assert (source.load().values == values).all()


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_colour_keeps_its_range(tmp_path, white):
    values = noise(8, 8, 3, high=white - 300, dtype=np.uint16)
    head = f" # a comment\n8 8\n{white}\n".encode()
    (tmp_path / "binary.ppm").write_bytes(b"P6" + head + values.astype(">u2").tobytes())
    (tmp_path / "text.ppm").write_bytes(b"P3" + head + " ".join(map(str, values.ravel())).encode())
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(values, bitspersample=white.bit_length()))
    for path in tmp_path.iterdir():
        scan = load(path)
        assert not scan.header.eight_bit
        assert np.abs(scan.values - values * (65535 / white)).max() < 0.51
        with Image.open(path) as cut:
            assert (as_format_2_saw(path, channels=3)[0] == np.asarray(cut)).all()


def test_float_tiff_keeps_its_values_and_nan_becomes_background(tmp_path):
    values = np.linspace(-2.5, 7e4, 48, dtype=np.float32).reshape(6, 8)
    values[3, 3] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert (load(tmp_path / "a.tif").values[..., 0] == np.nan_to_num(values, nan=-2.5)).all()


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.gif"])
def test_a_palette_gives_its_colours(tmp_path, name):
    image = Image.fromarray(noise(6, 8, 3)).quantize(16)
    image.save(tmp_path / name)
    assert (load(tmp_path / name).values == np.asarray(image.convert("RGB"))).all()


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_red_is_red(tmp_path, name):
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / name)
    assert np.abs(load(tmp_path / name).values.astype(int) - [255, 0, 0]).max() <= 2


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_what_is_transparent_does_not_show(tmp_path, name):
    values = np.array([[[10, 20, 30, 255], [99, 99, 99, 0], [0, 0, 0, 51]]] * 5, dtype=np.uint8)
    Image.fromarray(values).save(tmp_path / name, lossless=True)
    assert load(tmp_path / name).values[0].tolist() == [[10, 20, 30], [255, 255, 255], [204, 204, 204]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_white_is_zero_tiff(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", np.eye(8).astype(dtype), photometric="miniswhite")
    values = load(tmp_path / "a.tif").values
    assert values[0, 0] < values[0, 1] == (65535 if dtype == np.uint16 else 255)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_pillow(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise(6, 8, 3)).save(tmp_path / name, exif=exif)
    with (tmp_path / name).open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert np.array_equal(load(tmp_path / name).values, shown)


def test_png_suite(real_data):
    folder = real_data / "formats/png"
    for path in sorted(folder.glob("basn*.png")):
        scan = load(path)
        assert np.array_equal(scan.values, load(folder / path.name.replace("basn", "basi")).values)
        assert scan.values.max() > (60000 if path.stem.endswith("16") else 200)
        if path.stem[4] in "023":
            assert (scan.values == np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))).all()


def test_one_photo_under_four_orientations(real_data):
    first, *others = (source.load().values.astype(int) for source in find(real_data / "formats/exif").sources)
    assert len(others) == 3
    assert all(np.abs(first - other).mean() < 6 for other in others)


def test_broken_files_are_listed_and_never_padded(tmp_path):
    pictures(tmp_path, "a/good.png", "b/good.png")
    (tmp_path / "a/empty.png").touch()
    (tmp_path / "a/page.jpg").write_text("<html>404</html>")
    (tmp_path / "a/photo.heic").write_bytes(b"heic")
    for name in ("a/cut.jpg", "a/cut.png", "a/cut.tif"):
        Image.fromarray(noise(200, 200, 3)).save(tmp_path / name)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:5000])
    dataset = read(tmp_path)
    assert set(reasons(dataset)) == {"a/empty.png", "a/page.jpg", "a/photo.heic"}
    for source in dataset.sources[:3]:
        with pytest.raises(UnreadableSample, match="not a readable"):
            source.load()


def test_the_digest_follows_content_not_names(tmp_path):
    pictures(tmp_path, "a.png", "b.png")
    (tmp_path / "c.png").write_bytes((tmp_path / "a.png").read_bytes())
    a, b, c = (source.digest() for source in find(tmp_path).sources)
    assert a == c != b
