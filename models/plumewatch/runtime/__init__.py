"""What running a model needs, without PyTorch."""
