"""Simulated thermal video: plumes, distractors and camera faults, in NumPy and OpenCV."""
