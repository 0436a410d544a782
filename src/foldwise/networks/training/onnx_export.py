import logging
import warnings

import onnx
import torch
from torch import nn

from foldwise.errors import FoldwiseError
from foldwise.graphs import OPSET


def export_module(module: nn.Module, sample_shape: tuple[int, ...], output: str = "features") -> onnx.ModelProto:
    """A graph from "pixels", float (samples, *sample_shape). The module is on the processor, in evaluation mode."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (torch.zeros(2, *sample_shape),),
                input_names=["pixels"],
                output_names=[output],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FoldwiseError(f"torch cannot write this network as an ONNX graph ({cause}).") from error
    assert program is not None
    # The exporter notes the source file of each node, and a shared model must hold no path.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto
