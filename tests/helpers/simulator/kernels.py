"""The GF(2) kernels of cuda/kernels in NumPy, with the arguments that the real ones take."""

import functools

import numpy as np

from f2core.backends import cpu
from f2core.backends.gpu.runtime import catalogue
from simulator.machine import memory

ONE = np.uint64(1)
# NumPy would take minutes over the products and the panels. The tests' oracles never use this.
ENGINE = cpu._engine()


@functools.cache
def records(capability):
    return {name: record for name, (record, _) in catalogue.kernels_for(capability).items()}


def run(record, blocks, arguments):
    name = record.name
    assert blocks % record.cluster == 0
    if name.startswith("product_"):
        return product(record, *arguments)
    if name.startswith("upright_"):
        return upright_product(record, *arguments)
    if name == "sparse_rows_product":
        assert blocks == -(-arguments[2] * limbs(arguments[0]).shape[1] // record.threads)
    if name == "gather_transposed":
        target, source, _ = arguments
        assert blocks == -(-target.cols // record.tile_rows) * -(-source.cols // record.tile_cols)
    if name in ("transpose", "sum_transposed_quarters"):  # these take a block for each tile
        source, parts = arguments[1], 1 if name == "transpose" else 2
        tiles = [-(-side // parts // record.tile_rows) for side in (source.rows, source.cols)]
        assert blocks == tiles[0] * tiles[1]
    from simulator import batch, beliefs, codes, elimination, floats, front_rows, lanczos, proofs

    if name.startswith(("float_", "sgemm_", "sparse_")) and not name.startswith("sparse_rows_"):
        return floats.run(record, blocks, arguments)
    if name.startswith("codes_") and hasattr(beliefs, name):
        return getattr(beliefs, name)(record, blocks, *arguments)
    if kernel := getattr(proofs, name.removesuffix("_global"), None):
        return kernel(record, blocks, *arguments)
    if module := {"batch": batch, "codes": codes}.get(name.partition("_")[0]):
        if "_pausing_" in name:
            *arguments, bookmarks, _ = arguments
            if batch.pauses(record, blocks, bookmarks):
                return None
        kernel = getattr(module, name.rstrip("0123456789_").removesuffix("_pausing"))
        return kernel(record, blocks, *arguments)
    module = {"front": front_rows, "lanczos": lanczos}.get(name.partition("_")[0], elimination)
    return (globals().get(name) or getattr(module, name))(*arguments)


def limbs(view):
    shape = view.rows, -(-view.cols // 64)
    return memory.array(view.data, shape, (8 * view.pitch, 8), np.uint64)


def unpack(packed, cols):
    return np.unpackbits(np.ascontiguousarray(packed).view(np.uint8), 1, cols, "little")


def pack(entries):
    packed = np.zeros((len(entries), -(-entries.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-entries.shape[1] // 8)] = np.packbits(entries, 1, "little")
    return packed.view(np.uint64)


def entries(view):
    return unpack(limbs(view), view.cols)


def transposed(packed, cols):
    """By squares of 8 x 8 bits, which is many times faster than by entries."""
    padded = np.pad(packed, ((0, -len(packed) % 64), (0, 0))).view(np.uint8)
    squares = padded.reshape(len(padded) // 8, 8, -1).transpose(2, 0, 1).copy().view(np.uint64)
    for shift, moving in (7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0):
        swapped = (squares ^ squares >> np.uint64(shift)) & np.uint64(moving)
        squares ^= swapped ^ swapped << np.uint64(shift)
    rows = squares.view(np.uint8).transpose(0, 2, 1).reshape(8 * len(squares), -1)
    return np.ascontiguousarray(rows[:cols]).view(np.uint64)


def mask(view):
    return pack(np.ones((1, view.cols), np.uint8))


def multiply(a, b):
    """Of packed rows. `a` has a column for each row of `b`, and any further ones are ignored."""
    left = a[:, : -(-len(b) // 64)] & pack(np.ones((1, len(b)), np.uint8))
    total = np.empty((len(a), b.shape[1]), np.uint64)
    ENGINE.multiply(total, left, np.ascontiguousarray(b), len(b), 64 * b.shape[1], False, False)
    return total


def reduce(packed, cols):
    """To reduced row echelon form, in place. Returns the pivot columns."""
    found = np.empty(2 * min(len(packed), cols), np.int64)
    return found[: ENGINE.eliminate(packed, cols, True, found)]


def product(record, a, bt, c, steps, slices, group_height, accumulate):
    assert a.data % 16 == bt.data % 16 == a.pitch % 2 == bt.pitch % 2 == 0
    assert accumulate or slices == 1
    assert steps <= (record.most_steps or steps)
    if record.takes_tensor_maps:
        assert a.box == (record.tile_rows, record.tile_depth)
        assert bt.box == (record.tile_cols // record.cluster, record.tile_depth)
    depth = min(64 * limbs(a).shape[1], steps * slices * record.tile_depth)
    left = limbs(a)[:, : depth // 64]
    result = multiply(left, transposed(limbs(bt), depth)) if left.any() else np.uint64(0)
    limbs(c)[:] = result ^ limbs(c) if accumulate else result


def upright_product(record, a, b, c, steps, slices, group_height, accumulate):
    assert a.data % 16 == b.data % 16 == a.pitch % 2 == b.pitch % 2 == 0
    assert accumulate or slices == 1
    result = multiply(limbs(a), limbs(b)[: steps * slices * record.tile_depth])
    limbs(c)[:] = result ^ limbs(c) if accumulate else result


def fill_constant(target, pattern):
    limbs(target)[:] = mask(target) & np.uint64(pattern)


def fill_identity(target):
    limbs(target)[:] = pack(np.eye(target.rows, target.cols, dtype=np.uint8))


def fill_random(target, key):
    """Philox4x32-10, as docs/architecture.md defines it."""
    width, low = limbs(target).shape[1], np.uint64(2**32 - 1)
    row, pair = np.indices((target.rows, (width + 1) // 2), np.uint64)
    x, keys = [pair & low, pair >> 32, row & low, row >> 32], [key % 2**32, key >> 32]
    for _ in range(10):
        first, second = x[0] * np.uint64(0xD2511F53), x[2] * np.uint64(0xCD9E8D57)
        x = [second >> 32 ^ x[1] ^ keys[0], second & low, first >> 32 ^ x[3] ^ keys[1], first & low]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    both = np.stack([x[0] | x[1] << 32, x[2] | x[3] << 32], axis=2).reshape(target.rows, -1)
    limbs(target)[:] = both[:, :width] & mask(target)


def copy_limbs(target, source):
    limbs(target)[:] = limbs(source)


def xor_limbs(target, a, b):
    limbs(target)[:] = limbs(a) ^ limbs(b)


def and_limbs(target, a, b):
    limbs(target)[:] = limbs(a) & limbs(b)


def copy_columns(target, to, source, start, count):
    result = unpack(limbs(target), 64 * limbs(target).shape[1])
    result[:, to : to + count] = entries(source)[:, start : start + count]
    limbs(target)[:] = pack(result)


def gather_rows(target, source, rows):
    limbs(target)[:] = limbs(source)[memory.vector(rows, target.rows, np.uint64)]


def scatter_rows(target, source, rows):
    """Backwards, since the real one keeps no order among repeats."""
    limbs(target)[memory.vector(rows, source.rows, np.uint64)[::-1]] = limbs(source)[::-1]


def transpose(target, source):
    limbs(target)[:] = transposed(limbs(source), source.cols)


def gather_transposed(target, source, rows):
    numbers = memory.vector(rows, target.cols, np.int64)
    assert numbers.min() >= -1
    limbs(target)[:] = transposed(limbs(source)[numbers] * (numbers >= 0)[:, None], source.cols)


def count_row_ones(a, weights):
    memory.vector(weights, a.rows, np.uint64)[:] += entries(a).sum(1, np.uint64)


def count_ones(a, total):
    memory.vector(total, 1, np.uint64)[:] += entries(a).sum(dtype=np.uint64)


def count_differences(a, b, total):
    differing = unpack(limbs(a) ^ limbs(b), None)
    memory.vector(total, 1, np.uint64)[:] += differing.sum(dtype=np.uint64)


def quarters(packed):
    assert packed.shape[1] % 4 == 0
    return [quarter for half in np.vsplit(packed, 2) for quarter in np.hsplit(half, 2)]


def sums(q11, q12, q21, q22):
    return [q21 ^ q22, q21 ^ q22 ^ q11, q11 ^ q21, q21 ^ q22 ^ q11 ^ q12]


def sum_quarters(target, whole):
    limbs(target)[:] = np.vstack(sums(*quarters(limbs(whole))))


def sum_transposed_quarters(parts, whole):
    q11, q12, q21, q22 = quarters(transposed(limbs(whole), whole.cols))
    limbs(parts)[:] = np.vstack([*sums(q11, q12, q21, q22), q11, q12, q22])


def spread_products(c):
    q11, q12, q21, q22 = quarters(limbs(c))
    q12[:], q21[:], q22[:] = q11 ^ q12 ^ q22, q11 ^ q12 ^ q21, q11 ^ q12 ^ q21 ^ q22


def unspread_products(c):
    q11, q12, q21, q22 = quarters(limbs(c))
    q12[:], q21[:], q22[:] = q11 ^ q12 ^ q21 ^ q22, q12 ^ q22, q21 ^ q22


def sum_left_leaves(target, a):
    def level(whole):
        q11, q12, q21, q22 = quarters(whole)
        return [q11 ^ q22, q21 ^ q22, q11, q22, q11 ^ q12, q11 ^ q21, q12 ^ q22]

    limbs(target)[:] = np.hstack([leaf for part in level(limbs(a)) for leaf in level(part)])


def sum_right_leaves(target, t):
    def level(whole):
        q11, q21, q12, q22 = quarters(whole)  # of the transpose
        return [q11 ^ q22, q11, q12 ^ q22, q11 ^ q21, q22, q11 ^ q12, q21 ^ q22]

    limbs(target)[:] = np.hstack([leaf for part in level(limbs(t)) for leaf in level(part)])


def leaves_wgmma(a, bt, c, steps, slices, group_height, accumulate):
    def targets(whole):
        q11, q12, q21, q22 = quarters(whole)
        return [q11, q22], [q21, q22], [q12, q22], [q11, q21], [q11, q12], [q22], [q11]

    assert (slices, accumulate, a.cols, c.rows % 1024) == (49, 1, 49 * 1024 * steps, 0)
    operands = zip(np.hsplit(limbs(a), 49), np.hsplit(limbs(bt), 49), strict=True)
    for leaf, (left, right) in enumerate(operands):
        result = multiply(left, transposed(right, 1024 * steps))
        for outer in targets(limbs(c))[leaf // 7]:
            for inner in targets(outer)[leaf % 7]:
                inner ^= result


def pack_integer(target, address, row_stride, col_stride, first_invalid):
    shape, strides = (target.rows, target.cols), (row_stride, col_stride)
    limbs(target)[:] = pack(memory.array(address, shape, strides, np.uint8) & 1)


def unpack_bytes(address, source):
    memory.vector(address, source.rows * source.cols, np.uint8)[:] = entries(source).ravel()


def layered(layers, segments, first_layers):
    """The layers, the places in them that segments have, and the segment and entry of each."""
    bounds = memory.vector(first_layers, -(-segments // 16) + 1, np.int64)
    stored = memory.vector(
        layers + 256 * int(bounds[0]), 64 * int(bounds[-1] - bounds[0]), np.int32
    )
    layer, lane, depth = np.indices((len(stored) // 64, 16, 4)).reshape(3, -1)
    slices = np.searchsorted(bounds, bounds[0] + layer, "right") - 1
    segment, entry = 16 * slices + lane, 4 * (bounds[0] + layer - bounds[slices]) + depth
    places = np.flatnonzero(segment < segments)
    return stored, places, segment[places], entry[places]


def sparse_rows_arrange(layers, segments, first_layers, starts, counts, columns):
    stored, places, segment, entry = layered(layers, segments, first_layers)
    is_there = entry < memory.vector(counts, segments, np.uint8)[segment]
    taken = (memory.vector(starts, segments, np.int64)[segment] + entry)[is_there]
    stored[places] = -1
    stored[places[is_there]] = memory.vector(columns, taken.max(initial=-1) + 1, np.int32)[taken]


def sparse_rows_product(target, source, segments, first_layers, owners, layers):
    stored, places, segment, _ = layered(layers, segments, first_layers)
    numbers, rows = stored[places], memory.vector(owners, segments, np.int32)
    sums = np.zeros((segments, limbs(target).shape[1]), np.uint64)
    np.bitwise_xor.at(sums, segment[numbers >= 0], limbs(source)[numbers[numbers >= 0]])
    limbs(target)[rows[rows >= 0]] = sums[rows >= 0]
    np.bitwise_xor.at(limbs(target), ~rows[rows < 0], sums[rows < 0])
