"""The names that the config and the command line choose from. It imports nothing, so that `--help` stays quick."""

from typing import Literal

BackendName = Literal["auto", "onnx-cpu", "onnx-cuda", "torch-cuda", "tensorrt"]
Precision = Literal["fp16", "fp32"]
Sensitivity = Literal["lowest", "low", "normal", "high", "highest"]
ExportFormat = Literal["onnx", "onnx-plugin", "tensorrt"]
# Each sensitivity lowers the log-odds of the threshold by this much from the one before.
SENSITIVITY_STEP = 1.5
