"""An installed font for the East Asian characters of a chart. Pages and documents leave that to their viewers."""

import re
from functools import cache

from matplotlib import font_manager

from foldwise.jobs.progress import say

EAST_ASIAN = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")
# Those of Windows, macOS and Linux for Simplified Chinese. Any other that has the characters will do.
PREFERRED = ("Microsoft YaHei", "SimHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK SC", "WenQuanYi Micro Hei")


def families_for(text: str) -> list[str]:
    found = dict.fromkeys(map(_family_with, EAST_ASIAN.findall(text)))
    if None in found:
        _say_what_to_install()
    return ["sans-serif", *filter(None, found)]


@cache
def _family_with(character: str) -> str | None:
    having = (it for it in _installed() if font_manager.get_font(it.fname).get_char_index(ord(character)))
    return next((it.name for it in having), None)


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Matplotlib lists the fonts once and for all, and so would miss one that was installed on our advice."""
    manager = font_manager.fontManager
    if not any(it.name in PREFERRED for it in manager.ttflist):
        manager.ttflist = font_manager.FontManager().ttflist
    real = (it for it in manager.ttflist if not it.name.replace(" ", "").lstrip(".").startswith("LastResort"))
    return sorted(real, key=lambda it: ((*PREFERRED, it.name).index(it.name), it.name))


@cache
def _say_what_to_install() -> None:
    say(
        "No installed font has the Chinese, Japanese or Korean characters of a chart, so its PNG shows boxes. "
        "Install one, as with `apt install fonts-wqy-microhei`, and run again with --overwrite."
    )
