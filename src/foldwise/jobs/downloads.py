"""What every download from the Hugging Face hub shares."""

import warnings
from collections.abc import Callable
from typing import TypeVar

MIRROR_ADVICE = "If huggingface.co is out of reach, set HF_ENDPOINT to the address of a mirror."
Fetched = TypeVar("Fetched")

# Windows gives ordinary users no links. The hub's client then keeps plain files, which serve as well.
warnings.filterwarnings("ignore", "`huggingface_hub` cache-system uses symlinks")


def token_only_if_needed(fetch: Callable[[], Fetched]) -> Fetched:
    """The hub's client sends a stored token with every request, even to a mirror. Only a refusal calls for it."""
    from huggingface_hub import constants, get_token
    from huggingface_hub.errors import RepositoryNotFoundError

    # timm downloads for itself and takes no token argument, so the client's own switch is used.
    withheld, constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = constants.HF_HUB_DISABLE_IMPLICIT_TOKEN, True
    try:
        return fetch()
    except RepositoryNotFoundError:  # as a private or gated one answers
        if withheld or not get_token():
            raise
    finally:
        constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = withheld
    return fetch()
