"""Makes any iterable into the samples of a build, which are walked several times."""

import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ._host_arrays import Array, conform_all
from .errors import InvalidArgumentError
from .tensors import TensorInfo

Sample = dict[str, Array]


@contextmanager
def replayable(data: Iterable[Any], signature: Mapping[str, TensorInfo]) -> Iterator[Callable[[int], Sample | None]]:
    """Walks `data` once, on the caller's thread, into a temporary file. Memory holds one sample at a time."""
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise TypeError("data takes an iterable of samples, each a dict of arrays by input name, or one array")
    if isinstance(data, Mapping) or hasattr(data, "shape"):
        raise TypeError("data takes an iterable of samples; wrap one in a list, or cut a large array into batches")
    lock = threading.Lock()
    offsets: list[int] = []
    with tempfile.TemporaryFile() as file:
        for sample in data:
            offsets.append(file.tell())
            pickle.dump(conform_all(sample, signature), file)
        if not offsets:
            raise InvalidArgumentError("data holds no samples")

        def read(index: int) -> Sample | None:
            if index >= len(offsets):
                return None
            with lock:
                file.seek(offsets[index])
                return pickle.load(file)

        yield read
