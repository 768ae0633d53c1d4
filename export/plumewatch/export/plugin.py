"""The voxel shift as a TensorRT `IPluginV3`. Its inputs are the features, the offsets and their bias."""

import importlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from plumewatch.export.engines import tensorrt_library
from plumewatch.models.operators.voxel_shift import start_shift

trt: Any = importlib.import_module(tensorrt_library())

_NAME, _VERSION = "VoxelShift", "1"
_BIAS = 2
_STORAGE = {trt.DataType.FLOAT: "float32", trt.DataType.HALF: "float16"}
_CHANNELS_LAST = {trt.DataType.FLOAT: trt.TensorFormat.DHWC, trt.DataType.HALF: trt.TensorFormat.DHWC8}


def _fields(groups: Any) -> Any:
    return trt.PluginFieldCollection([trt.PluginField("groups", groups, trt.PluginFieldType.INT32)])


class VoxelShiftPlugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
    def __init__(self, groups: int) -> None:
        for interface in VoxelShiftPlugin.__bases__:
            interface.__init__(self)
        self.plugin_name, self.plugin_version, self.plugin_namespace, self.num_outputs = _NAME, _VERSION, "", 1
        # TensorRT keeps a pointer into this array, and no copy.
        self.groups = np.array([groups], np.int32)

    def get_capability_interface(self, _kind: Any) -> "VoxelShiftPlugin":
        return self

    def clone(self) -> "VoxelShiftPlugin":
        return VoxelShiftPlugin(int(self.groups[0]))

    def attach_to_context(self, _resources: Any) -> "VoxelShiftPlugin":
        return self.clone()

    def get_fields_to_serialize(self) -> Any:
        return _fields(self.groups)

    def get_output_data_types(self, input_types: Sequence[Any]) -> list[Any]:
        return [input_types[0]]

    def get_output_shapes(self, inputs: Sequence[Any], _shape_inputs: Any, _expressions: Any) -> list[Any]:
        return [trt.DimsExprs(inputs[0])]

    def supports_format_combination(self, position: int, tensors: Sequence[Any], _inputs: int) -> bool:
        asked, features = tensors[position].desc, tensors[0].desc
        if position == _BIAS:
            return bool(asked.type == trt.DataType.FLOAT and asked.format == trt.TensorFormat.LINEAR)
        if position:
            return bool(asked.type == features.type and asked.format == features.format)
        if asked.type not in _STORAGE:
            return False
        # DHWC8 pads channels to a multiple of 8, and the kernel knows no padding.
        unpadded = asked.type == trt.DataType.FLOAT or self.groups[0] % 8 == 0
        return bool(
            asked.format == trt.TensorFormat.LINEAR or (unpadded and asked.format == _CHANNELS_LAST[asked.type])
        )

    def configure_plugin(self, _inputs: Any, _outputs: Any) -> None:
        """Nothing depends on the range of shapes."""

    def on_shape_change(self, _inputs: Any, _outputs: Any) -> None:
        """`enqueue` is given the shapes."""

    def set_tactic(self, _tactic: int) -> None:
        """There is one way to run."""

    def enqueue(
        self,
        described: Sequence[Any],
        _outputs: Any,
        inputs: list[int],
        outputs: list[int],
        _workspace: int,
        stream: int,
    ) -> None:
        features = described[0]
        channels_last = features.format != trt.TensorFormat.LINEAR
        layout = tuple(features.dims), int(self.groups[0]), _STORAGE[features.type], channels_last
        start_shift("shift_forward", *layout, [*inputs, *outputs], stream)


class VoxelShiftCreator(trt.IPluginCreatorV3One):
    def __init__(self) -> None:
        trt.IPluginCreatorV3One.__init__(self)
        self.name, self.plugin_version, self.plugin_namespace = _NAME, _VERSION, ""
        self.field_names = _fields(np.empty(0, np.int32))

    def create_plugin(self, _name: str, fields: Sequence[Any], _phase: Any) -> VoxelShiftPlugin:
        return VoxelShiftPlugin(next(int(field.data[0]) for field in fields if field.name == "groups"))


@cache
def registered() -> tuple[Any, VoxelShiftCreator]:
    """TensorRT's logger, once the plugin is registered. Both must outlive every engine, so they are cached."""
    logger, creator = trt.Logger(trt.Logger.ERROR), VoxelShiftCreator()
    trt.get_plugin_registry().register_creator(creator, "")
    return logger, creator
