"""Wording that every message shares."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def figure(number: float) -> str:
    """Three decimals for a score, and about four digits for a measurement of any size."""
    size = abs(number)
    if 1e-9 < size < 0.01:
        return f"{number:.3g}"
    return f"{number:,.{3 if size < 10 else 2 if size < 100 else 1 if size < 1000 else 0}f}"
