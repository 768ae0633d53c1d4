"""VSF RCNN in PyTorch, and its training."""
