"""The state of a pickled `Matrix`. Every version must open in every later release.

Version 1 is the tuple (1, rows, cols, device, the rows as little-endian limbs).
"""

import pickle
from typing import Any

import numpy as np

from f2core.backends import cpu
from f2core.base.blocks import limbs_per_row
from f2core.engine.storage import Storage, backend_for
from f2core.errors import BackendUnavailableError
from f2core.interop import packed

VERSION = 1
OUT_OF_BAND_PROTOCOL = 5


def state_of(storage: Storage, protocol: int) -> tuple[Any, ...]:
    data = storage.export_limbs().reshape(-1).view(np.uint8)
    payload = pickle.PickleBuffer(data.data) if protocol >= OUT_OF_BAND_PROTOCOL else data.tobytes()
    return VERSION, *storage.shape, storage.backend.name, payload


def restore(state: tuple[Any, ...]) -> Storage:
    """On the device that it was pickled from, or on the host if that cannot take it."""
    if state[0] != VERSION:
        raise pickle.UnpicklingError(
            f"this Matrix was pickled in version {state[0]!r}, and this release of f2core reads "
            f"version {VERSION}: upgrade f2core"
        )
    _, rows, cols, device, payload = state
    data = np.frombuffer(payload, np.uint8)
    if len(data) != 8 * rows * limbs_per_row(cols):
        raise pickle.UnpicklingError(f"{len(data)} bytes are not a {rows}x{cols} Matrix")
    limbs = data.view("<u8").reshape(rows, limbs_per_row(cols))
    storage = Storage(cpu.BACKEND, packed.from_limbs(limbs, cols))
    try:
        return storage.to(backend_for(device))
    except (BackendUnavailableError, MemoryError):
        return storage
