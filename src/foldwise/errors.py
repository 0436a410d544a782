class FoldwiseError(ValueError):
    """Something that the user can put right. The message names the thing, the cause and the remedy."""


class UnreadableSample(FoldwiseError):
    """One sample cannot be used. The message is its reason in excluded.csv, and the run goes on."""
