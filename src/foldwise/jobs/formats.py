"""The version of what foldwise stores."""

import json
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from foldwise.errors import FoldwiseError

FORMAT = 4
VERSION = version("foldwise")
LIBRARIES = ("foldwise", "numpy", "scipy", "scikit-learn", "pillow", "torch", "timm", "onnxruntime")


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        number = int(content["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise FoldwiseError(f"{path}: this file is damaged, or foldwise did not write it. Copy it again.") from error
    if number > FORMAT:
        raise FoldwiseError(
            f"{path}: a newer foldwise wrote this in format {number}, and this one reads up to format {FORMAT}. "
            "Upgrade foldwise."
        )
    return dict(content)


def with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of a frozen dataclass again, whose tuples JSON turned into lists."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {name: frozen(it) for name, it in stored.items()}


def versions() -> dict[str, str]:
    """Of the libraries that are installed."""
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
