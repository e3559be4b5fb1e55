"""Hands the library's lines to the logger named "ingot"."""

import atexit
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import _native

# In the order of the C++ enumeration Severity.
LEVELS = (logging.ERROR, logging.WARNING, logging.INFO, logging.DEBUG)

Sink = Callable[[int, str], None]
_sinks: list[Sink] = [logging.getLogger("ingot").log]


def write(severity: int, line: str) -> None:
    _sinks[-1](LEVELS[severity], line)


@contextmanager
def diverted(sink: Sink = lambda level, line: None) -> Iterator[None]:
    """For the whole process, since a build logs from threads of its own."""
    _sinks.append(sink)
    try:
        yield
    finally:
        _sinks.remove(sink)


_native.log_to_python(True)
atexit.register(_native.log_to_python, False)
