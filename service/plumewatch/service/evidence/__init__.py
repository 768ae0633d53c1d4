"""The pictures and video that are kept with each alarm."""
