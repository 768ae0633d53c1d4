"""What running a model needs, without PyTorch."""

import os

# From its first import, ONNX Runtime keeps usage events for Microsoft. A plant's monitor tells nobody anything.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
