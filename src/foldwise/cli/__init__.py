"""The command line. Each verb's flags come from its settings, and its work is imported only when it runs."""

import errno
import io
import sys
from collections.abc import Sequence

from foldwise.errors import FoldwiseError, out_of_reach

USER_ERROR, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    from foldwise.cli.parser import dispatch

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            _widen(stream)
    try:
        dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except FoldwiseError as error:
        return _fail(str(error), USER_ERROR)
    except OSError as error:
        return _fail(str(out_of_reach(error) or _with_a_remedy(error)), USER_ERROR)
    except KeyboardInterrupt:
        return _fail("stopped. Run the same command to go on.", INTERRUPTED)
    return 0


def _widen(stream: io.TextIOWrapper) -> None:
    """Windows gives a file or pipe its local code page. A Chinese one stays, since PowerShell reads by it."""
    is_narrow = not stream.isatty() and not "测".encode(stream.encoding, "ignore")
    # Even a narrow console must not lose a finished result.
    stream.reconfigure(encoding="utf-8" if is_narrow else None, errors="backslashreplace")


def _with_a_remedy(error: OSError) -> str:
    remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Put that right"
    subject = f"{error.filename}: " if error.filename else ""
    return f"{subject}{error.strerror or error}. {remedy}, then run the same command to go on."


def _fail(message: str, status: int) -> int:
    print(f"foldwise: {message}", file=sys.stderr)
    return status
