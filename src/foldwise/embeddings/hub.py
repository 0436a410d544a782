"""Downloads from the Hugging Face hub."""

from pathlib import Path

from foldwise.embeddings.config import REVISIONS, SECOND_BACKBONE
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.jobs.downloads import MIRROR_ADVICE, token_only_if_needed
from foldwise.jobs.progress import say

FILES = ("config.json", "model.safetensors")
SECOND_FOLDER = "second"  # inside the first backbone's folder


def repository_of(name: str) -> str:
    """As owner/name, or owner/name@revision."""
    scheme, _, rest = name.partition(":")
    is_repository = scheme in ("hf-hub", "hf_hub")
    short = (rest if is_repository else name).removeprefix("timm/")
    if short in REVISIONS:
        return f"timm/{short}@{REVISIONS[short]}"
    require_torch(f'The backbone "{name}", which is not a folder here,')
    if is_repository:
        return rest
    from foldwise.networks.timm_models import hub_repository

    if repository := hub_repository(short):
        return repository_of(f"hf-hub:{repository}")
    if short != name:  # newer than this timm's list
        return name
    raise FoldwiseError(
        f'--backbone "{name}" is neither a folder nor a pretrained timm model. Try resnet50 or hf-hub:OWNER/NAME, '
        "or leave it out."
    )


def download(repository: str) -> Path:
    """The folder that holds its files. The network is used only if they are not on this machine yet."""
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_CACHE

    name, _, revision = repository.partition("@")
    # Where the hub's client keeps a commit. Loading the client would take a quarter of a prediction's time.
    kept = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision)
    if revision in REVISIONS.values() and all((kept / it).is_file() for it in FILES):
        return kept
    try:
        paths = [hub.try_to_load_from_cache(name, it, revision=revision or None) for it in FILES]
        if not all(isinstance(path, str) for path in paths):
            say(f"Downloading {name} from Hugging Face, once.")
            paths = token_only_if_needed(
                lambda: [hub.hf_hub_download(name, it, revision=revision or None) for it in FILES]
            )
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        place = "a folder, and give it"
        if name == f"timm/{SECOND_BACKBONE}":
            place = f'a folder "{SECOND_FOLDER}" inside that of the DINOv2 weights, and give the outer one'
        raise FoldwiseError(
            f"{name}: the weights could not be downloaded ({type(error).__name__}). {MIRROR_ADVICE} Or save "
            f"{' and '.join(FILES)} from https://huggingface.co/{name} in {place} with --backbone FOLDER."
        ) from error
    return Path(str(paths[1])).parent
