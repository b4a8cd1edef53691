"""Lists every word of the least weight."""

import functools
from typing import Any

import numpy as np

from f2core.algebra.internals import from_block
from f2core.algebra.matrix import Matrix
from f2core.backends.cpu import graphs
from f2core.base import host_memory, progress, settings
from f2core.base.blocks import HostBlock, limbs_per_row
from f2core.codes.distance import runners
from f2core.codes.distance.code import binary_code
from f2core.codes.distance.exact import min_weight
from f2core.codes.distance.side_proof import SideProof
from f2core.interop import coordinates

SLICE_SECONDS, PROGRESS_STEPS = 0.5, 100
BYTES_A_ONE, BYTES_A_WORD = 48, 64  # in the lists that become the result


def lightest_words(h: Any, logicals: Any = None) -> Matrix:
    """Every w of the least weight with h @ w == 0, and logicals @ w != 0 if they are given.

    The rows are sorted by their lists of columns, as `to_supports()` gives those.

    Raises:
        ValueError: If there is no such word.
        MemoryError: If there are too many.

    Example:
        >>> from f2core.codes import lightest_words
        >>> lightest_words([[1, 1, 1]]).to_supports()
        [[0, 1], [0, 2], [1, 2]]
    """
    weight = min_weight(h, logicals).upper
    (side,) = binary_code(h, logicals, sectors=0).sides
    problem, proof = side.sparse, SideProof(side, wants_all=True)
    each = BYTES_A_WORD + BYTES_A_ONE * weight + 8 * limbs_per_row(problem.cols)
    most = host_memory.USABLE_BYTES // each
    run = functools.partial(runners.run_here, device=problem.device)
    found, count = [], 0
    with (
        progress.track("lightest words", PROGRESS_STEPS) as show,
        settings.override(progress=False),
    ):
        while proof.lower <= weight and count <= most:
            prover = proof.begin_step(weight + 1, np.inf)
            words = prover.advance(weight + 1, SLICE_SECONDS, run)
            found.append(np.array(words, np.int32).reshape(-1, weight))
            count += len(words)
            if show:
                show(int(PROGRESS_STEPS * prover.share_done), f"words of weight {prover.lower}")
    supports = graphs.orbits(np.concatenate(found), proof.symmetries[problem].generators, most)[1]
    if max(count, len(supports)) > most:
        raise MemoryError(f"there are too many words of weight {weight}: {most} fill the memory")
    block = HostBlock.allocate(len(supports), problem.cols, zeroed=True)
    columns = supports[np.lexsort(supports.T[::-1])].astype(np.int64).ravel()
    coordinates.flip(block, np.repeat(np.arange(len(supports)), weight), columns)
    return from_block(block, problem.device)
