"""Labelled datasets, and how well a model does on them."""
