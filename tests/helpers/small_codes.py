"""Small seeded codes of every kind, and their words by brute force. A word here is an int."""

import itertools

import numpy as np

MOST_DIMENSION = 16
_ONES = np.array([bin(value).count("1") for value in range(1 << 16)], np.uint8)


def weights(words):
    return _ONES[words.view(np.uint16)].reshape(-1, 4).sum(1, np.int64)


def as_ints(matrix):
    return [sum(int(bit) << place for place, bit in enumerate(row)) for row in matrix]


def as_rows(ints, cols):
    rows = [[value >> place & 1 for place in range(cols)] for value in ints]
    return np.array(rows, np.uint8).reshape(len(ints), cols)


def kernel(h):
    found, pivots = [], {}
    for place, column in enumerate(as_ints(h.T)):
        word = 1 << place
        while column and column.bit_length() in pivots:
            old_column, old_word = pivots[column.bit_length()]
            column, word = column ^ old_column, word ^ old_word
        if column:
            pivots[column.bit_length()] = column, word
        else:
            found.append(word)
    return found


def span(basis):
    words = np.zeros(1, np.uint64)
    for word in basis:
        words = np.r_[words, words ^ np.uint64(word)]
    return words


def wanted_words(h, logicals):
    basis = kernel(h)
    if logicals is None:
        return span(basis)[1:]
    # Each word's products with the logicals add up as the words do.
    tags = as_ints(as_rows(basis, h.shape[1]).astype(int) @ logicals.T % 2)
    limbs = [
        span([tag >> shift & (2**64 - 1) for tag in tags]) for shift in range(0, len(logicals), 64)
    ]
    return span(basis)[np.any(limbs, 0)]


def lightest(h, logicals):
    """The least weight, and the words that have it."""
    words = wanted_words(h, logicals)
    found = weights(words)
    return int(found.min()), {*words[found == found.min()].tolist()}


def dressed_distance(table):
    """Over all Pauli operators. The rows generate the gauge group, or the stabilizer group."""
    qubits = table.shape[1] // 2
    mask, shift = np.uint64(2**qubits - 1), np.uint64(qubits)

    def commuting(operators, others):
        for other in map(np.uint64, others):
            turned = other >> shift | (other & mask) << shift
            operators = operators[weights(operators & turned) % 2 == 0]
        return operators

    group = np.zeros(1, np.uint64)
    for row in as_ints(table):
        group = np.union1d(group, group ^ np.uint64(row))
    stabilizers = commuting(group, as_ints(table))
    # One element for each leading bit generates them all.
    generators = {int(element).bit_length(): element for element in stabilizers}.values()
    logicals = np.setdiff1d(commuting(np.arange(4**qubits, dtype=np.uint64), generators), group)
    return int(weights((logicals | logicals >> shift) & mask).min()) if len(logicals) else None


def circulant(rng, size, terms):
    shifts = rng.choice(size, min(terms, size), replace=False)
    return sum(np.roll(np.eye(size, dtype=np.uint8), shift, 1) for shift in shifts)


def sparse_matrix(rng, rows, cols, degrees):
    h = np.zeros((rows, cols), np.uint8)
    for column in h.T:
        column[rng.choice(rows, min(rng.choice(degrees), rows), replace=False)] = 1
    return h


def css_checks(rng):
    if rng.random() < 0.75:
        size = rng.integers(4, 15)
        a, b = (circulant(rng, size, rng.integers(2, 5)) for _ in "ab")
        return np.hstack([a, b]), np.hstack([b.T, a.T])
    a, b = (sparse_matrix(rng, rng.integers(2, 4), rng.integers(3, 5), [1, 2, 2]) for _ in "ab")
    ones = [np.eye(size, dtype=np.uint8) for size in (*a.shape, *b.shape)]
    return (
        np.hstack([np.kron(a, ones[3]), np.kron(ones[0], b.T)]),
        np.hstack([np.kron(ones[1], b), np.kron(a.T, ones[2])]),
    )


def _css_side(rng):
    hx, hz = css_checks(rng)
    logicals = as_rows(kernel(hx), hx.shape[1])
    # With only some of the logicals, most symmetries of the checks are none of the problem.
    return hz, logicals if rng.random() < 0.8 else logicals[-1:]


def _quasi_cyclic(rng):
    size, down = rng.integers(3, 13), rng.integers(1, 4)
    blocks = [
        [circulant(rng, size, rng.integers(1, 4)) for _ in range(down + 1)] for _ in range(down)
    ]
    return np.block(blocks), None


def _irregular(rng, degrees=(2, 3, 3, 3, 4, 5), rows=(6, 24)):
    height = rng.integers(*rows)
    h = sparse_matrix(rng, height, height + rng.integers(1, 11), degrees)
    count = rng.choice([0, 1, 2, 70])
    return h, (rng.random((count, h.shape[1])) < 0.2 / (1 + count // 10)).astype(
        np.uint8
    ) if count else None


def _graph(rng):
    return _irregular(rng, (1, 2, 2, 2, 2, 2, 2, 2), (4, 30))


def _dense(rng):
    cols = rng.integers(2, 30)
    h = rng.integers(0, 2, (max(cols - rng.integers(1, 12), 0), cols), np.uint8)
    return h, rng.integers(0, 2, (2, cols), np.uint8) if rng.random() < 0.4 else None


def _in_rounds(rng):
    """Faults on the columns of a few checks in each round, and failed measurements in between."""
    base, rounds = sparse_matrix(rng, 3, 3, [2, 3]), rng.integers(3, 6)
    steps = (np.eye(rounds, dtype=np.uint8) + np.eye(rounds, k=-1, dtype=np.uint8))[:, :-1]
    h = np.hstack(
        [np.kron(np.eye(rounds, dtype=np.uint8), base), np.kron(steps, np.eye(3, dtype=np.uint8))]
    )
    h[rng.integers(len(h)), rng.integers(3 * rounds)] ^= 1
    return h, np.r_[np.tile(rng.integers(0, 2, 3), rounds), [0] * (3 * rounds - 3)][None].astype(
        np.uint8
    )


def _two_sectors(rng):
    """With some columns that are sums across them, of which one may have a logical of its own."""
    a, b = (sparse_matrix(rng, 6, 9, [2, 3]) for _ in "ab")
    pure = np.block([[a, 0 * b], [0 * a, b], [rng.integers(0, 2, (2, 18), np.uint8)]])
    mixed = pure[:, rng.integers(0, 9, 5)] ^ pure[:, rng.integers(9, 18, 5)]
    mixed[-1, 0] ^= rng.random() < 0.3
    whole = np.hstack([pure, mixed])
    return whole[:-2], whole[-2:]


KINDS = (
    _css_side,
    _quasi_cyclic,
    _css_side,
    _irregular,
    _dense,
    _graph,
    _css_side,
    _in_rounds,
    _two_sectors,
)


def untidy(rng, h):
    """With empty, repeated and redundant checks, in any order."""
    more = [0 * h[:1], h[:1], h[:1] ^ h[-1:]]
    return rng.permutation(np.vstack([h, *(rows for rows in more if rng.random() < 0.15)]))


def binary_problems(seed, count):
    """(h, logicals, the least weight, the words that have it)."""
    rng = np.random.default_rng(seed)
    for make in itertools.islice(itertools.cycle(KINDS), seed, seed + count):
        while True:
            h, logicals = make(rng)
            order = rng.permutation(h.shape[1])
            if rng.random() < 0.05:
                order = np.r_[order, order[0]]
            h, logicals = untidy(rng, h)[:, order], None if logicals is None else logicals[:, order]
            has_rows = logicals is None or len(logicals)
            if has_rows and len(kernel(h)) <= MOST_DIMENSION and len(wanted_words(h, logicals)):
                yield h, logicals, *lightest(h, logicals)
                break


def pauli_table(rng, qubits, stabilizers, gauge_qubits):
    """Z on the first qubits, and X too on the gauge qubits, after a random Clifford circuit."""
    chosen = [
        *range(qubits, qubits + stabilizers + gauge_qubits),
        *range(stabilizers, stabilizers + gauge_qubits),
    ]
    table = np.eye(2 * qubits, dtype=np.uint8)[chosen]
    mixes_types = rng.random() < 0.8
    for _ in range(rng.choice([3, 12]) * qubits):
        a, b = rng.choice(qubits, 2, replace=False)
        table[:, b] ^= table[:, a]
        table[:, qubits + a] ^= table[:, qubits + b]
        if mixes_types:
            table[:, [a, qubits + a]] = table[:, [qubits + a, a]]
            table[:, qubits + b] ^= table[:, b] * rng.integers(2, dtype=np.uint8)
    return untidy(rng, table) if len(table) else table
