"""The command line. Each verb's flags come from its settings, and its work is imported only when it runs."""

import errno
import os
import sys
from collections.abc import Sequence

from foldwise.errors import FoldwiseError

USER_ERROR, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    # NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin on the cores that the other needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    from foldwise.cli.parser import dispatch

    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")  # a narrow console must not lose a finished result
    try:
        dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except FoldwiseError as error:
        return _fail(str(error), USER_ERROR)
    except OSError as error:
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Put that right"
        subject = f"{error.filename}: " if error.filename else ""
        return _fail(f"{subject}{error.strerror or error}. {remedy}, then run the same command to go on.", USER_ERROR)
    except KeyboardInterrupt:
        return _fail("stopped. Run the same command to go on.", INTERRUPTED)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"foldwise: {message}", file=sys.stderr)
    return status
