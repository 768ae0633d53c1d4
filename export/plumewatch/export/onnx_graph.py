"""Traces a PyTorch module into an ONNX graph with a dynamic batch."""

import logging
import warnings
from collections.abc import Sequence

import onnxscript.optimizer
import torch
from torch import nn

from plumewatch.export.onnx_operators import OPSET, VoxelShift, translations
from plumewatch.runtime.images import CLIP_FRAMES
from plumewatch.runtime.manifest import Manifest

# Unlike the number of known clips, so that checking them also shows that the batch is dynamic.
_TRACED_BATCH = 3


def onnx_graph(module: nn.Module, manifest: Manifest, outputs: Sequence[str], shift_nodes: bool = False) -> bytes:
    """With `shift_nodes`, each voxel shift stays one `VoxelShift` node."""
    # The exporter warns of optional packages and of its own deprecations, which users cannot act on.
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            (torch.zeros(_TRACED_BATCH, CLIP_FRAMES, *manifest.size[::-1]),),
            input_names=["clips"],
            output_names=list(outputs),
            dynamic_shapes=[{0: "batch"}],
            opset_version=OPSET,
            custom_translation_table=translations(),
            optimize=False,
            verbose=False,
        )
    assert program is not None
    body = onnxscript.ir.serde.deserialize_function(VoxelShift.to_function_proto())
    program.model.functions[body.identifier()] = body
    onnxscript.optimizer.optimize_ir(program.model, inline=not shift_nodes)
    proto = program.model_proto
    # Stack traces would carry the exporting machine's paths into the file.
    for part in (proto.graph, *proto.graph.node, *(node for function in proto.functions for node in function.node)):
        part.ClearField("metadata_props")
    return bytes(proto.SerializeToString())
