"""Makes pictures on another core while earlier ones are used."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

_AT_ONCE = 12

Item = TypeVar("Item")


@contextmanager
def read_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """Once it is left, nothing touches `items` any more."""

    def read() -> list[Item]:
        return list(islice(items, _AT_ONCE))

    def ahead() -> Iterator[Item]:
        coming = reader.submit(read)
        while some := coming.result():
            coming = reader.submit(read)
            yield from some

    with ThreadPoolExecutor(1) as reader:
        yield ahead()
