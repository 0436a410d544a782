"""Slow work that the server's threads share."""

import threading
from collections.abc import Callable
from functools import cache
from typing import TypeVar

Made = TypeVar("Made")


def once(make: Callable[[], Made]) -> Callable[[], Made]:
    """The first caller does the work, and the others wait for it. A failure is tried again."""
    lock, kept = threading.Lock(), cache(make)

    def made() -> Made:
        with lock:
            return kept()

    return made
