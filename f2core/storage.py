"""What a `Matrix` holds: a block on some device, perhaps shared, perhaps still to be transposed."""

import re
import weakref
from typing import Any

import numpy as np

from f2core import cpu, gpu
from f2core.backend import Backend, cloned, transposed
from f2core.blocks import HostBlock, Limbs


class Storage:
    """One holder's claim on a block. A block with several holders is copied before a write."""

    __slots__ = ("__weakref__", "_holders", "backend", "block", "transposed")

    def __init__(self, backend: Backend[Any], block: Any, transposed: bool = False) -> None:
        self.backend = backend
        self.block = block
        self.transposed = transposed
        self._holders: set[object] = set()

    @property
    def shape(self) -> tuple[int, int]:
        block = self.block
        return (block.cols, block.rows) if self.transposed else (block.rows, block.cols)

    @property
    def writable(self) -> bool:
        return not self.transposed and len(self._holders) < 2

    def share(self, *, transpose: bool = False) -> "Storage":
        other = Storage(self.backend, self.block, self.transposed != transpose)
        holders = other._holders = self._holders
        holders.add(weakref.ref(self, holders.discard))
        holders.add(weakref.ref(other, holders.discard))
        return other

    def freeze(self) -> None:
        """For a block that cannot be written: it counts as shared for ever."""
        self._holders.update((object(), object()))

    def private_copy(self) -> "Storage":
        """A writable copy."""
        make = transposed if self.transposed else cloned
        return Storage(self.backend, make(self.backend, self.block))

    def upright(self) -> "Storage":
        """Storage whose block's rows are the matrix's rows."""
        return self.private_copy() if self.transposed else self

    def to(self, backend: Backend[Any]) -> "Storage":
        if backend is self.backend:
            return self.share()
        # A pending transpose is done on the GPU, on whichever side of the transfer that is.
        source = self.upright() if backend is cpu.BACKEND else self
        block = backend.from_host(source.backend.to_host(source.block))
        return Storage(backend, block, source.transposed)

    def host_block(self) -> HostBlock:
        """The upright bits on the host, for reading now."""
        return self.backend.to_host(self.upright().block)

    def export_limbs(self) -> Limbs:
        """A read-only array that later writes to the matrix do not reach."""
        return np.asarray(_ExportedLimbs(self.to(cpu.BACKEND).upright()))


class _ExportedLimbs:
    """The base of an exported array: it holds a claim for as long as any view of it lives."""

    def __init__(self, claim: Storage) -> None:
        self._claim = claim
        interface = claim.block.limbs.__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], True)}


def backend_for(device: str | None) -> Backend[Any]:
    if device is None or device == "cpu":
        return cpu.BACKEND
    if not isinstance(device, str):
        raise TypeError(f"device must be a string such as 'cpu' or 'cuda:0', not {device!r}")
    if named := re.fullmatch(r"cuda(?::([0-9]+))?", device):
        return gpu.backend(int(named[1] or 0))
    raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")


def require_same_device(first: Storage, second: Storage) -> None:
    if first.backend is not second.backend:
        raise ValueError(
            f"the matrices are on different devices, {first.backend.device} and "
            f"{second.backend.device}: move one with .to()"
        )
