"""The kernels that were built into this installation. Needs no GPU and no driver."""

import functools
import re
import struct
from pathlib import Path
from typing import NamedTuple

from f2core import gpu, settings
from f2core.gpu.facts import DeviceFacts

STUB_REASON = (
    "this build of f2core has no GPU kernels, because it was made without nvcc: install the CUDA "
    "toolkit, or run `pip install 'cuda-toolkit[nvcc,cccl]==13.0.*'`, then reinstall f2core with "
    "`pip install --force-reinstall --no-deps --no-cache-dir` and F2CORE_NVCC unset"
)

# KernelRecord in cuda/common/kernel_record.cuh.
_MARKER = b"f2core-kernel-1\0"
_RECORD = struct.Struct("<16x48s16s8i")


class KernelRecord(NamedTuple):
    """What the kernel's source says about launching it."""

    name: str
    signature: str
    threads: int
    shared_bytes: int
    cluster: int
    tile_rows: int
    tile_cols: int
    tile_depth: int
    starts_early: bool
    most_resident: int


class Cubin(NamedTuple):
    source: str
    architecture: str
    path: Path

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(int(self.architecture[3:].rstrip("a")), 10)

    def runs_on(self, capability: tuple[int, int]) -> bool:
        """Code for sm_XY runs on X.Y and later minor versions; code for sm_XYa on X.Y alone."""
        major, minor = self.capability
        if self.architecture.endswith("a"):
            return capability == (major, minor)
        return capability[0] == major and capability[1] >= minor

    def records(self) -> list[KernelRecord]:
        image, records = self.path.read_bytes(), []
        for marker in re.finditer(_MARKER, image):
            name, signature, *numbers = _RECORD.unpack_from(image, marker.start())
            texts = (text.rstrip(b"\0").decode() for text in (name, signature))
            records.append(KernelRecord._make([*texts, *numbers]))
        return records


@functools.cache
def cubins() -> list[Cubin]:
    # An editable install keeps built files in a second folder of the package.
    paths = [path for folder in gpu.__path__ for path in Path(folder).glob("kernels/*.cubin")]
    found = [Cubin(Path(path.stem).stem, Path(path.stem).suffix[1:], path) for path in paths]
    return sorted(found, key=lambda cubin: (cubin.source, cubin.capability))


def is_stub() -> bool:
    return not cubins()


def built_architectures() -> dict[str, list[str]]:
    """The architectures that each kernel file was compiled for. Empty in a stub build."""
    built: dict[str, list[str]] = {}
    for cubin in cubins():
        built.setdefault(cubin.source, []).append(cubin.architecture)
    return built


def kernels_for(capability: tuple[int, int]) -> dict[str, tuple[KernelRecord, Path]]:
    """Each kernel that runs on such a card, from the newest architecture that does."""
    newest = {cubin.source: cubin for cubin in cubins() if cubin.runs_on(capability)}.values()
    return {record.name: (record, cubin.path) for cubin in newest for record in cubin.records()}


def why_unusable(facts: DeviceFacts) -> str | None:
    if is_stub():
        return STUB_REASON
    demanded = settings.current().gpu_kernel
    source = f"product_{demanded or 'mma'}"  # every card that runs wgmma runs mma too
    if not any(cubin.source == source and cubin.runs_on(facts.capability) for cubin in cubins()):
        kernel = f"F2CORE_GPU_KERNEL={demanded}" if demanded else "the product kernel"
        return (
            "{} has compute capability {}.{}, ".format(facts.name, *facts.capability)
            + f"and {kernel} is built for {', '.join(built_architectures()[source])}"
        )
    return None
