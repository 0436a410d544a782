"""A pydicom decoding plugin over imagecodecs.

It reads 12-bit JPEG, which pydicom's other permissively licensed plugins do not, and it raises at damaged data where
GDCM may end the process.
"""

from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

NAME = "foldwise"
DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}
JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
SYNTAXES = (*JPEG, *JPEG_LS, uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
OTHER_PLUGINS: dict[str, str] = {uid.JPEGBaseline8Bit: "pillow", uid.RLELossless: "pydicom"}


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def plugin_for(syntax: str) -> str:
    return NAME if syntax in SYNTAXES else OTHER_PLUGINS.get(syntax, "")


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    if runner.transfer_syntax in JPEG:
        # The same colour space in and out: pydicom converts by what the header says.
        space = None if runner.samples_per_pixel == 1 else "RGB"
        # libjpeg would fill the rest of a cut stream with grey.
        if b"\xff\xd9" not in encoded[-16:]:
            raise ValueError("the JPEG stream is cut short")
        values = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
    elif runner.transfer_syntax in JPEG_LS:
        values = imagecodecs.jpegls_decode(encoded)
    else:
        values = imagecodecs.jpeg2k_decode(encoded)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", int(values.shape[-1] != runner.samples_per_pixel))
    return bytes(np.asarray(values).astype(f"<{values.dtype.kind}{runner.bits_allocated // 8}").tobytes())


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode_frame"))
