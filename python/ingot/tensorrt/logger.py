"""Loggers, and TensorRT's way to fail: a logged message, and None or False."""

import functools
import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

from .. import _log
from ..errors import Error
from .basics import Scoped
from .enums import Severity as _Severity

P = ParamSpec("P")
T = TypeVar("T")

_SEVERITIES = {
    logging.ERROR: _Severity.ERROR,
    logging.WARNING: _Severity.WARNING,
    logging.INFO: _Severity.INFO,
    logging.DEBUG: _Severity.VERBOSE,
}


class ILogger(Scoped):
    Severity = _Severity
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = _Severity

    def log(self, severity: _Severity, msg: str) -> None:
        raise NotImplementedError("a subclass of ILogger must define log(severity, msg)")


class Logger(ILogger):
    def __init__(self, min_severity: _Severity = _Severity.WARNING) -> None:
        self.min_severity = min_severity

    def log(self, severity: _Severity, msg: str) -> None:
        if severity <= self.min_severity:
            print(f"[{time.strftime('%m/%d/%Y-%H:%M:%S')}] [Ingot] [{'FEWIV'[severity]}] {msg}")


def logging_to(logger: ILogger) -> AbstractContextManager[None]:
    return _log.diverted(lambda level, line: logger.log(_SEVERITIES[level], line))


def or_logged(failure: Any) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For methods of objects that have a `logger`: Ingot's errors are logged, and `failure` is returned."""

    def decorate(method: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(method)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return method(*args, **kwargs)
            except Error as error:
                owner: Any = args[0]
                owner.logger.log(_Severity.ERROR, f"{method.__name__}: {error}")
                return failure

        return guarded

    return decorate
