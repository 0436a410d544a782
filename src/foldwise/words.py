"""Wording that every message shares, and its translation.

The English wording is the key into `locales/<language>/*.toml`, as in gettext. What has no entry stays English.
"""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from pathlib import Path
from typing import Any, Literal

Language = Literal["en", "zh"]
LOCALES = Path(__file__).with_name("locales")

_language: ContextVar[Language] = ContextVar("language", default="en")


class Phrase(str):
    """English text that remembers its wording, so that `tr` can still translate it."""

    wording: str
    values: dict[str, Any]


def language() -> Language:
    return _language.get()


@contextmanager
def speaking(chosen: Language) -> Iterator[None]:
    token = _language.set(chosen)
    try:
        yield
    finally:
        _language.reset(token)


@cache
def catalogue(chosen: Language) -> dict[str, str]:
    files = sorted((LOCALES / chosen).glob("*.toml"))
    return {english: it for file in files for english, it in tomllib.loads(file.read_text("utf-8")).items()}


def tr(wording: str, /, **values: Any) -> str:
    """A whole sentence or label in the job's language, with `values` in its named places."""
    key, held = (wording.wording, wording.values) if isinstance(wording, Phrase) else (wording, {})
    if (translation := catalogue(language()).get(key)) is None:
        return wording.format(**values) if values else str(wording)
    return translation.format(**{name: translated(it) for name, it in (held | values).items()})


def tr_n(number: int, one: str, many: str, /, **values: Any) -> str:
    """A sentence whose grammar follows `number`, which fills the place of that name."""
    return tr(one if number == 1 else many, number=number, **values)


def later(wording: str, /, **values: Any) -> str:
    """For constants, and for text that files and errors keep in English while the report translates it."""
    return _phrase(wording.format(**values) if values else wording, wording, values)


def translated(value: Any) -> Any:
    """A phrase in the job's language. Anything else, such as a user's text, is left as it is."""
    return tr(value) if isinstance(value, Phrase) else value


def counted(number: int, noun: str, plural: str | None = None) -> str:
    english = f"{number:,} {noun if number == 1 else plural or noun + 's'}"
    return _phrase(english, f"{{number:,}} {noun}", {"number": number})


def listed(items: Iterable[str]) -> str:
    return tr(", ").join(map(translated, items))


def and_joined(items: Iterable[str]) -> str:
    """Like `later`, it stays English until it is shown."""
    return reduce(lambda first, second: later("{first} and {second}", first=first, second=second), items)


def paragraph(sentences: Iterable[str]) -> str:
    """Chinese puts no space after its full stop."""
    return " ".join(map(translated, sentences)).replace("。 ", "。")


def capitalised(text: str) -> str:
    text = translated(text)
    return text[:1].upper() + text[1:]


def figure(number: float) -> str:
    """Three decimals for a score, and about four digits for a measurement of any size."""
    size = abs(number)
    if 1e-9 < size < 0.01:
        return f"{number:.3g}"
    return f"{number:,.{3 if size < 10 else 2 if size < 100 else 1 if size < 1000 else 0}f}"


def _phrase(english: str, wording: str, values: dict[str, Any]) -> Phrase:
    phrase = Phrase(english)
    phrase.wording, phrase.values = wording, values
    return phrase
