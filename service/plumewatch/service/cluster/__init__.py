"""Many machines: workers with a station each, and a coordinator with the plant, joined by Redis."""
