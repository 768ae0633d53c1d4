"""The `points` command."""

import sys
from contextlib import closing

from plumewatch.cli.service import ConfigArgument


def points(config_path: ConfigArgument) -> None:
    """Print every Modbus register and OPC UA node as CSV."""
    from plumewatch.service.config_file import load_camera_names, load_data_dir
    from plumewatch.service.outputs.points import POINTS, REGISTERS_A_SLOT, node_name
    from plumewatch.service.spreadsheet import as_csv
    from plumewatch.service.storage.journal import require_journal
    from plumewatch.service.storage.outputs import OutputStore

    names = load_camera_names(config_path)
    # Another folder would give other addresses than the service's.
    require_journal(data_dir := load_data_dir(config_path))
    with closing(OutputStore(data_dir)) as store:
        slots = store.slots(names)
    rows = [
        (name, point.name, slot * REGISTERS_A_SLOT + point.offset, point.kind, node_name(name, point), point.meaning)
        for name, slot in [(None, 0), *((name, slots[name]) for name in names)]
        for point in POINTS
    ]
    sys.stdout.buffer.write(as_csv(["camera", "point", "modbus_address", "type", "opcua_node", "meaning"], rows))
