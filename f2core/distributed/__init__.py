"""Matrices that are spread over a Dask cluster. `BlockMatrix` is the one public name."""

try:
    import distributed as _  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "f2core.distributed needs Dask: run `pip install 'dask[distributed]'`", name=error.name
    ) from error

from f2core.distributed.block_matrix import BlockMatrix

__all__ = ["BlockMatrix"]
