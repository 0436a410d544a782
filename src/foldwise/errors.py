import errno
import os
import sys

WINDOWS = sys.platform == "win32"
LONGEST_PATH = 259  # Windows allows 260 characters, with the null that ends them
LONGEST_FOLDER = LONGEST_PATH - len("/filename.ext")


class FoldwiseError(ValueError):
    """Something that the user can put right. The message names the thing, the cause and the remedy."""


class UnreadableSample(FoldwiseError):
    """One sample cannot be used. The message is its reason in excluded.csv, and the run goes on."""


class OutOfReach(FoldwiseError):
    """Windows withholds a sound file. To go on without it would give another result than the next attempt."""


def out_of_reach(error: OSError) -> OutOfReach | None:
    """Windows' own words for these, such as "Permission denied" and "No such file", mislead."""
    if not WINDOWS or not isinstance(name := error.filename2 or error.filename, str | os.PathLike):
        return None
    if isinstance(error, PermissionError) and os.path.isfile(name):  # noqa: PTH113
        return OutOfReach(
            f"{name}: another program, such as Excel, has this file open, or you lack the right to it. "
            "Close it there, then run the same command again."
        )
    if isinstance(error, FileNotFoundError) and len(os.path.abspath(name)) > LONGEST_FOLDER:  # noqa: PTH100
        return OutOfReach(
            f"{name}: this path is too long for Windows. Use a folder nearer the top of the drive, or turn on long "
            "paths in Windows' settings, then run the same command again."
        )
    if error.errno == errno.EINVAL and set('<>:"|?*').intersection(os.path.splitdrive(name)[1]):
        return OutOfReach(f'{name}: Windows allows none of < > : " | ? * in a name. Choose another.')
    return None
