"""Ingot's exceptions. Each is an `Error`, and also the built-in exception that it resembles."""


class Error(Exception):
    """The text names the cause, then what was going on, then what to try."""


class InvalidArgumentError(Error, ValueError):
    """An option, name, shape, type or buffer that the caller gave."""


class InvalidModelError(Error, ValueError):
    """The model breaks the rules of ONNX."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond Ingot or the chosen target."""


class ShapeOutsideProfileError(InvalidArgumentError):
    """The engine was not built for this shape."""


class InvalidEngineError(Error, ValueError):
    """Damaged, or not an engine."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """On the host or the GPU, or within a budget."""


class DeviceError(Error, RuntimeError):
    """The driver or the kernel compiler failed."""


class AccuracyError(Error, RuntimeError):
    """No engine meets the tolerance."""


class CancelledError(Error):
    """The progress callback returned False."""


class InternalError(Error, RuntimeError):
    """A fault in Ingot."""


# In the order of the C++ enumeration ErrorCode.
_BY_CODE: tuple[type[Error], ...] = (
    InvalidArgumentError,
    InvalidModelError,
    UnsupportedError,
    ShapeOutsideProfileError,
    InvalidEngineError,
    FileError,
    OutOfMemoryError,
    DeviceError,
    AccuracyError,
    CancelledError,
    InternalError,
)
