"""The gas-free footage that the bundled model was not trained on."""

from fnmatch import fnmatch

from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.simulator.footage import footage_files

PATTERNS = Manifest.read(BUNDLED_MODEL).training["hold_out"]


def split(folder):
    """The files to train on, and those held out."""
    files = footage_files(folder)
    held_out = [path for path in files if any(fnmatch(path.name, pattern) for pattern in PATTERNS)]
    return [path for path in files if path not in held_out], held_out
