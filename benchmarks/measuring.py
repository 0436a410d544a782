"""A command's wall time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    processor_seconds: float  # which other work on the machine barely changes

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s ({self.processor_seconds:.0f} s of the processor), {self.gigabytes:.2f} GB"


def measure(*words: object, cache: str | None = None) -> Cost:
    """Run Python with these arguments, on an empty cache unless one is given. It needs Linux or macOS."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"FOLDWISE_CACHE": cache or empty}
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, words)], env=environment, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{' '.join(map(str, words))} failed")
    return Cost(
        seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, usage.ru_utime + usage.ru_stime
    )
