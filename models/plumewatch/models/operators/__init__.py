"""The detector's three operators that PyTorch lacks. Each has a CUDA kernel, and a plain form for the CPU."""
