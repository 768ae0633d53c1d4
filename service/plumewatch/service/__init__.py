"""The running service, and the scan of recordings through the same pipeline."""
