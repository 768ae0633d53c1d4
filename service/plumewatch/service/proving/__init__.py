"""Shows that a camera can see a leak: bump tests, coverage maps and drift."""
