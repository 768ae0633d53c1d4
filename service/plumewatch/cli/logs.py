"""The log of a command that runs until it is stopped."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

import typer

LogFormat = Annotated[Literal["text", "json"], typer.Option(help="json is one object a line.")]


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        return json.dumps(line | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))


def start_logging(log_format: LogFormat = "text") -> Callable[[str], None]:
    """Gives a function for what the user must see."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("plumewatch").setLevel(logging.INFO)
    if log_format == "text":
        return partial(print, flush=True)
    logging.root.handlers[0].setFormatter(_JsonLines())
    return logging.getLogger("plumewatch").info
