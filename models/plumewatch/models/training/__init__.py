"""Training: what it learns from, what it minimises, and how the result is scored."""
