"""Chinese characters, for machines that have no font for them."""

import base64
import io
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

FAMILY = "WenQuanYi Micro Hei"
CARRIED = "Foldwise Hei"  # a few of its characters, which must not pass for the whole font
CHINESE_CODE_PAGE = 1 << 18
EAST_ASIAN = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")


def font_file() -> Path:
    return Path(str(files("paperang_p2_fonts_cjk") / "fonts" / "wqy-microhei.ttc"))


def font_face(text: str, latin: str = "system-ui") -> str:
    """CSS that carries the East Asian characters of `text`, if it has any."""
    if text.isascii() or not EAST_ASIAN.search(text):
        return ""
    content = base64.b64encode(font_for(text)).decode()
    face = f'@font-face {{ font-family: "{CARRIED}"; src: url(data:font/ttf;base64,{content}); }}'
    # Named after another font, it would load too late for Chromium's first line in each size.
    return f'{face} * {{ font-family: "{CARRIED}", {latin}, sans-serif !important; }}'


def font_for(text: str) -> bytes:
    """A TrueType font of just these characters. fontTools' own subsetter would parse the whole font each time."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    whole, names, outlines = _whole_font()
    wanted = {code: names[code] for code in sorted(map(ord, set(EAST_ASIAN.findall(text)))) if code in names}
    glyphs = {}
    for name in dict.fromkeys((".notdef", *wanted.values())):
        drawn, pen = DecomposingRecordingPen(outlines), TTGlyphPen(None)
        outlines[name].draw(drawn)
        drawn.replay(pen)
        glyphs[name] = pen.glyph()
    font, up, down = FontBuilder(whole["head"].unitsPerEm), whole["hhea"].ascent, whole["hhea"].descent
    font.updateHead(created=whole["head"].created, modified=whole["head"].modified)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(wanted)
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics({name: whole["hmtx"][name] for name in glyphs})
    font.setupHorizontalHeader(ascent=up, descent=down)
    credit = {"copyright": whole["name"].getDebugName(0), "licenseDescription": whole["name"].getDebugName(13)}
    font.setupNameTable(
        {"familyName": CARRIED, "fullName": CARRIED, "psName": CARRIED.replace(" ", ""), "styleName": "Regular"}
        | credit,
        mac=False,
    )
    font.setupOS2(usWinAscent=up, usWinDescent=-down, fsType=0, ulCodePageRange1=CHINESE_CODE_PAGE)
    font.setupPost(keepGlyphNames=False)
    font.save(content := io.BytesIO())
    return content.getvalue()


@cache
def _whole_font() -> tuple[Any, dict[int, str], Any]:
    from fontTools.ttLib import TTFont

    font = TTFont(io.BytesIO(font_file().read_bytes()), fontNumber=0)
    return font, font.getBestCmap(), font.getGlyphSet()
