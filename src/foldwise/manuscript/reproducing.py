"""The command, the versions and the fingerprint that repeat a job."""

from dataclasses import dataclass, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from foldwise.jobs.formats import versions
from foldwise.names import flag, typed
from foldwise.options.request import NOT_OF_THE_RESULT, Request
from foldwise.report.result import RunResult
from foldwise.words import tr

# These may name a file or a folder in plain text.
TEXT_THAT_MAY_BE_A_PATH = ("data", "model", "backbone", "masks")
LIBRARIES_THAT_READ = ("pandas", "pydicom", "nibabel")


@dataclass(frozen=True)
class Origin:
    request: Request
    fingerprint: str  # of the data as it was read
    model: str  # its key


def reproduction(result: RunResult, origin: Origin, *, paths: bool) -> list[tuple[str, str]]:
    """Sentences, each with the code that follows it. Without `paths`, a word in capitals stands for each file."""
    installed, backbone = _installed(), result.plan.backbone
    facts = [f"data: {origin.fingerprint}"] + [f"backbone: {backbone['sha256']}"] * bool(backbone["sha256"])
    return [
        (
            tr("This command repeats the analysis. A word in capitals stands for a file or a folder of your own."),
            command(origin.request, paths=paths),
        ),
        (
            tr("It ran with these versions, and with {precision} arithmetic.", precision=backbone["precision"]),
            ", ".join(f"{name} {it}" for name, it in installed.items()),
        ),
        (
            tr(
                "These are the fingerprints. That of the data changes with any file's name or content, and with any "
                "label, group or cell that was read."
            ),
            "\n".join(facts),
        ),
    ]


@cache
def _installed() -> dict[str, str]:
    return versions() | {name: version(name) for name in LIBRARIES_THAT_READ}


def command(request: Request, *, paths: bool) -> str:
    words = ["foldwise", type(request).__name__.lower()]
    for field in sorted(fields(request), key=lambda it: bool(it.kw_only)):
        value, name = getattr(request, field.name), field.name.replace("_", "-")
        if field.name in NOT_OF_THE_RESULT or (isinstance(value, type(field.default)) and value == field.default):
            continue
        if not field.kw_only:
            words.append(typed(_text(field.name, Path(value) if isinstance(value, str) else value, paths)))
        elif isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        elif isinstance(value, tuple) and not isinstance(value[0], Path):
            words.append(flag(name, ",".join(map(str, value))))
        else:
            items = value if isinstance(value, tuple) else [value]
            words += [flag(name, _text(field.name, it, paths)) for it in items]
    return " ".join([*words, "--out OUT"])


def _text(name: str, value: Any, paths: bool) -> str:
    """What was given in memory, such as an array, has no path either."""
    is_path = isinstance(value, Path) or (name in TEXT_THAT_MAY_BE_A_PATH and _exists(value))
    is_told = paths if is_path else isinstance(value, str | int | float)
    return str(value) if is_told else name.upper()


def _exists(value: Any) -> bool:
    return isinstance(value, str) and Path(value).expanduser().exists()
