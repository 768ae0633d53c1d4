"""Builds one engine, as `python -m`. It has its own process because TensorRT aborts on some failures."""

import sys
from pathlib import Path

from plumewatch.export.plugin import registered, trt


def build(graph: Path, engine: Path, largest_batch: int, strict: bool) -> None:
    logger = registered()[0]
    builder = trt.Builder(logger)
    # Each layer takes the graph's own types, so what the graph keeps in fp32 stays so.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(graph)):
        sys.exit(str(parser.get_error(0)))
    if not any(layer.type == trt.LayerType.PLUGIN_V3 for layer in network):
        sys.exit("its parser did not take the VoxelShift plugin")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    _, *clip = network.get_input(0).shape
    profile.set_shape("clips", (1, *clip), (largest_batch, *clip), (largest_batch, *clip))
    config.add_optimization_profile(profile)
    if strict:
        config.clear_flag(trt.BuilderFlag.TF32)
    if (plan := builder.build_serialized_network(network, config)) is None:
        sys.exit(1)
    engine.write_bytes(plan)


if __name__ == "__main__":
    build(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "fp32")
