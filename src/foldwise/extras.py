"""The gate to everything that needs torch, which the default install leaves out."""

import sys
from importlib.util import find_spec

from foldwise.errors import FoldwiseError

# The extra "torch" of pyproject.toml. The command names these, since a package called foldwise on PyPI is not ours.
TORCH_EXTRA = {"onnxscript": "0.7", "timm": "1.0.15", "torch": "2.8", "torchvision": "0.23"}


def has_torch() -> bool:
    """Without importing it, which takes seconds."""
    return all(find_spec(name) for name in TORCH_EXTRA)


def require_torch(what: str) -> None:
    """`what` is the subject of a sentence, such as "--effort high"."""
    if not has_torch():
        raise FoldwiseError(
            f"{what} needs the extra foldwise[torch], which is not installed. Add it with: {_install_command()}"
        )


def _install_command() -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return " ".join([installer, *(f'"{name}>={lowest}"' for name, lowest in TORCH_EXTRA.items())])
