"""Takes a PyTorch model to the formats that are served."""
