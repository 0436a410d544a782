"""Where tensors live."""

import torch

from foldwise.errors import FoldwiseError


def pick_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" a CUDA GPU, an Apple GPU or the CPU, whichever is found first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    present = [*(["cuda"] if gpus else []), *gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if name == "auto":
        return torch.device(present[0])
    if name not in present:
        raise FoldwiseError(f'--device: torch finds no "{name}" on this machine. Choose auto, {", ".join(present)}.')
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Elsewhere it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
