"""The floating-point kernels in NumPy. Their private layouts are as large as the real ones."""

import numpy as np
from ml_dtypes import bfloat16

from simulator.machine import memory

DTYPES = {"float16": np.float16, "bfloat16": bfloat16, "float32": np.float32}
UNIT_ROWS, UNIT_HALVES, VALUE_BYTES, UNIT_BYTES = 64, 64, 4096, 4608  # a half is 16 bits
PANEL_LINES, SPLIT_DEPTH, SPLIT_BYTES = 128, 32, 24576


def run(record, blocks, arguments):
    kind = record.name.rstrip("24").rstrip("_")
    with np.errstate(all="ignore"):
        if kind.startswith(("sparse_wgmma", "sparse_mma")):
            return sparse_product(record, blocks, *arguments)
        if kind.startswith("float_add_slices"):
            return add_slices(DTYPES[record.name.rpartition("_")[2]], *arguments)
        if kind != record.name:
            return globals()[kind](np.dtype(f"u{record.name[-1]}"), *arguments)
        return globals().get(kind, sgemm)(record, blocks, *arguments)


def divide_up(value, step):
    return -(-value // step)


def array(view, dtype=np.float32):
    assert view.data % np.dtype(dtype).itemsize == 0
    return memory.array(view.data, view[1:3], view[3:], dtype)


def padded(entries, rows, cols):
    return np.pad(entries, ((0, -len(entries) % rows), (0, -entries.shape[1] % cols)))


def store(c, sums, alpha, beta, addend=None):
    added = beta * (c if addend is None else addend).astype(np.float32) if beta else 0
    c[...] = np.float32(alpha) * sums.astype(np.float32) + added


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def assert_in_chunks(view):
    assert view.rows * view.cols == 0 or (view.data % 16, view.row_stride % 16) == (0, 0)


def float_copy(bits, target, source):
    entries, common = array(target, bits), np.s_[: source.rows, : source.cols]
    entries[...] = 0
    entries[common] = array(source, bits)[: target.rows, : target.cols]


def add_slices(dtype, c, slices, addend, alpha, beta):
    assert_in_chunks(slices)
    sums = sum(array(slices).reshape(-1, c.rows, c.cols))
    store(array(c, dtype), sums, alpha, beta, array(addend, dtype))


def groups_of(entries):
    size = 8 // entries.itemsize
    return padded(entries, 1, size).reshape(len(entries), -1, size)


def sparse_prune(bits, target, source):
    groups = groups_of(array(source, bits))
    order = np.argsort(~(groups << 1), axis=2, kind="stable")
    np.put_along_axis(groups, order[..., groups.shape[2] // 2 :], 0, axis=2)
    array(target, bits)[...] = groups.reshape(source.rows, -1)[:, : source.cols]


def units_at(address, rows, steps):
    shape = steps, divide_up(rows, UNIT_ROWS), UNIT_BYTES
    return memory.array(address, shape, None, np.uint8)


def sparse_compress(bits, address, dense, first_dense):
    entries = array(dense, bits)
    counts = ((groups_of(entries) << 1) != 0).sum(2)
    if len(offenders := np.argwhere(counts > 4 // bits.itemsize)):
        row, group = offenders[0]
        memory.vector(first_dense, 1, np.int64)[0] = row * dense.cols + group * 8 // bits.itemsize
    halves = np.ascontiguousarray(entries * (entries << 1 != 0)).view(np.uint16)
    halves = padded(halves, UNIT_ROWS, UNIT_HALVES)
    tiles = halves.reshape(-1, UNIT_ROWS, halves.shape[1] // UNIT_HALVES, UNIT_HALVES)
    tiles = tiles.transpose(2, 0, 1, 3)
    kept = np.take_along_axis(tiles, np.argsort(tiles == 0, kind="stable")[..., :32], 3)
    units = units_at(address, dense.rows, len(tiles))
    units[..., :VALUE_BYTES] = kept.reshape(*units.shape[:2], -1).view(np.uint8)
    units[..., VALUE_BYTES:] = np.packbits(tiles.reshape(*units.shape[:2], -1) != 0, axis=2)


def expanded(address, rows, steps, dtype):
    units = units_at(address, rows, steps)
    places = np.unpackbits(units[..., VALUE_BYTES:], axis=2).reshape(steps, -1, UNIT_HALVES)
    kept = units[..., :VALUE_BYTES].copy().view(np.uint16).reshape(steps, -1, 32)
    tiles = np.take_along_axis(kept, np.clip(places.cumsum(2, int) - 1, 0, 31), 2) * places
    return np.hstack(list(tiles)).view(dtype)[:rows]


def sparse_expand(bits, dense, address):
    steps = divide_up(dense.cols * bits.itemsize, 2 * UNIT_HALVES)
    array(dense, bits)[...] = expanded(address, dense.rows, steps, bits)[:, : dense.cols]


def sparse_product(record, blocks, a, c, bias, slice_bytes, entry_bytes, steps, slice_steps, *rest):
    *_, dtype, _, order = record.name.split("_")
    dtype, slices, b = np.dtype(DTYPES[dtype]), divide_up(steps, slice_steps), rest[1]
    if record.takes_tensor_maps:
        assert min(c.cols, record.tile_cols) <= rest[4] <= record.tile_cols
        assert b.box[0] * record.cluster == (record.tile_depth if order == "rows" else rest[4])
        assert not rest[3] or (rest[2].data, rest[2].box[0], slices) == (c.data, 16, 1)
        shape, strides = (b.rows, b.cols // 8 // dtype.itemsize), (8 * b.pitch, dtype.itemsize)
        right = memory.array(b.data, shape, strides, dtype)
        right = right if order == "rows" else right.T
    else:
        tiles = divide_up(c.rows, record.tile_rows) * divide_up(c.cols, record.tile_cols)
        assert blocks == tiles * slices
        assert b.data % 16 == (b.row_stride if order == "rows" else b.col_stride) % 16 == 0
        right = array(b, dtype)
    left = expanded(a, c.rows, steps, dtype)[:, : len(right)]
    added = array(bias, dtype)[:, :1].astype(np.float32) if bias.rows else 0
    size = record.tile_depth * slice_steps
    depths = (slice(size * number, size * (number + 1)) for number in range(slices))
    parts = [product(left[:, depth], right[depth]).astype(np.float32) for depth in depths]
    if slices > 1 and not slice_bytes:  # a cluster adds them
        assert (record.tile_cols, blocks) == (16, divide_up(c.rows, record.tile_rows) * slices)
        parts = [sum(parts)]
    for number, sums in enumerate(parts):
        output = c._replace(data=c.data + number * slice_bytes)
        array(output, dtype if entry_bytes == 2 else np.float32)[...] = sums + added


def sgemm(record, blocks, a, b, c, alpha, beta, steps, slices, group_height):
    tiles = divide_up(c.rows, record.tile_rows) * divide_up(c.cols, record.tile_cols)
    assert blocks == tiles * slices
    assert_in_chunks(b)
    for number in range(slices):
        depth = slice(*(record.tile_depth * steps * (number + i) for i in (0, 1)))
        output = array(c._replace(data=c.data + number * c.rows * c.row_stride))
        store(output, product(array(a)[:, depth], array(b)[depth]), alpha, beta)


def split_units(address, lines, steps):
    """Each holds its entries as they are, at its start."""
    shape = divide_up(lines, PANEL_LINES), PANEL_LINES, steps, SPLIT_DEPTH
    strides = steps * SPLIT_BYTES, 4 * SPLIT_DEPTH, SPLIT_BYTES, 4
    memory.vector(address, shape[0] * strides[0], np.uint8)
    return memory.array(address, shape, strides, np.float32)


def sgemm_split(record, blocks, address, ranges, lines):
    units = split_units(address, lines.rows, divide_up(lines.cols, SPLIT_DEPTH))
    units[...] = padded(array(lines), PANEL_LINES, SPLIT_DEPTH).reshape(units.shape)
    memory.vector(ranges, blocks, np.uint64)[:] = ~np.isfinite(units).all(axis=(1, 3)).ravel()


def extreme_entries(a_ranges, b_ranges, c, steps):
    """Those of the tiles that meet a NaN or an infinity."""
    down, across = (
        memory.array(ranges, (divide_up(lines, PANEL_LINES), steps), None, np.uint64)
        .any(1)
        .repeat(PANEL_LINES)[:lines]
        for ranges, lines in ((a_ranges, c.rows), (b_ranges, c.cols))
    )
    return down[:, None] | across


def store_where(places, c, sums, alpha, beta):
    store(result := array(c).copy(), sums, alpha, beta)
    np.copyto(array(c), result, where=places)


def sgemm_tensor(record, blocks, a, b, a_ranges, b_ranges, c, alpha, beta, steps, group_height):
    left, right = (
        split_units(address, lines, steps).reshape(-1, steps * SPLIT_DEPTH)[:lines]
        for address, lines in ((a, c.rows), (b, c.cols))
    )
    places = ~extreme_entries(a_ranges, b_ranges, c, steps)
    store_where(places, c, product(left, right.T), alpha, beta)


def sgemm_extremes(record, blocks, a, b, a_ranges, b_ranges, c, alpha, beta, steps, group_height):
    assert blocks == divide_up(c.rows, PANEL_LINES) * divide_up(c.cols, PANEL_LINES)
    places = extreme_entries(a_ranges, b_ranges, c, steps)
    store_where(places, c, product(array(a), array(b)), alpha, beta)
