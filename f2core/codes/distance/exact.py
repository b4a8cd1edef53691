"""Proven distances."""

import time
from collections.abc import Callable
from typing import Any

from f2core.codes.distance.code import Code, binary_code, quantum_code
from f2core.codes.distance.proof import DistanceRange, Path, Proof
from f2core.codes.distance.search import time_limit


def min_weight(
    h: Any,
    logicals: Any = None,
    *,
    seconds: float | None = None,
    checkpoint: Path | None = None,
    client: Any = None,
) -> DistanceRange:
    """Prove the least weight of a non-zero w with h @ w == 0, and logicals @ w != 0 if given.

    Args:
        seconds: When to stop with the bounds so far. Without it, the call ends when they meet.
        checkpoint: A path, from which the same call goes on later. The file stays at the end.
        client: A Dask client, whose workers share the long steps.

    Raises:
        ValueError: If there is no such word.
        FormatError: If the checkpoint is damaged, or belongs to another code.
        KeyboardInterrupt: On Ctrl-C. Its argument, if any, is the `DistanceRange` so far.

    Example:
        >>> from f2core.codes import min_weight
        >>> hamming = [[1, 0, 1, 0, 1, 0, 1], [0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1, 1]]
        >>> found = min_weight(hamming)
        >>> found.lower, found.upper
        (3, 3)
    """
    return prove(lambda: binary_code(h, logicals), seconds, checkpoint, client)


def exact_distance(
    hx: Any,
    hz: Any = None,
    *,
    gauge: bool = False,
    seconds: float | None = None,
    checkpoint: Path | None = None,
    client: Any = None,
) -> DistanceRange:
    """Prove a quantum code's distance. The result is a `DistanceRange`.

    `seconds`, `checkpoint`, `client` and the other errors are those of `min_weight`.

    Args:
        hx: A CSS code's X checks. Without `hz`, any code's checks as rows [x | z].
        hz: A CSS code's Z checks.
        gauge: The rows generate a subsystem code's gauge group. The distance is the dressed one.

    Raises:
        ValueError: If there is no logical qubit, or two rows do not commute without `gauge`.

    Example:
        >>> from f2core.codes import exact_distance, from_paulis
        >>> found = exact_distance(from_paulis(["XZZXI", "IXZZX", "XIXZZ", "ZXIXZ"]))
        >>> found.upper, found.is_exact
        (3, True)
    """
    return prove(lambda: quantum_code(hx, hz, gauge), seconds, checkpoint, client)


def prove(
    make: Callable[[], Code], seconds: float | None, checkpoint: Path | None, client: Any
) -> DistanceRange:
    start, limit = time.perf_counter(), time_limit(float("inf") if seconds is None else seconds)
    if client is not None and not hasattr(client, "submit"):
        raise TypeError(f"client must be a Dask client, not {client!r}")
    proof = Proof(make(), start, limit, checkpoint, client)
    try:
        return proof.run()
    except KeyboardInterrupt as interrupt:
        # It stays an interrupt, so that a loop over many codes stops too.
        interrupt.args = (proof.found,) if proof.found else ()
        raise
