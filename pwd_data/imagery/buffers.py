"""Reusing the memory of decoded photos: getting 126 MB of fresh pages takes about as long as decoding into them."""

import weakref
from collections import deque

import numpy as np

from pwd_data.workers import worker_count

_WORTH_KEEPING = 16 * 2**20
_spare: deque[memoryview] = deque(maxlen=worker_count())


def borrow(size: int) -> np.ndarray:
    """`size` bytes of memory. It is lent again only once no array refers to it, so nothing needs to give it back."""
    if size < _WORTH_KEEPING:
        return np.empty(size, np.uint8)
    try:
        memory = _spare.pop()
    except IndexError:
        memory = memoryview(b"")
    if len(memory) < size:
        memory = np.empty(size, np.uint8).data
    array = np.frombuffer(memory, np.uint8, size)
    weakref.finalize(array, _spare.append, memory)
    return array
