"""Lays out a problem for the search through clusters: see cuda/common/cluster_tables.h."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from f2core.backends.cpu import graphs
from f2core.backends.operations.clusters import TASK_HEAD, Header
from f2core.backends.operations.exhaustive import Items
from f2core.base.blocks import Indices
from f2core.codes.distance import symmetry
from f2core.codes.distance.problem import Problem, host_block

WHOLE_SHARE = 2520
MOST_DEGREE, MOST_ONES, MOST_TAG_BITS = 255, 1 << 25, 1 << 33
MOST_PAIRS = 1 << 22
RELATION_ONES_A_COLUMN = 32  # more cost a node more than they save

Relations = Mapping[int, Items]  # in rows, by their size


class Layout(NamedTuple):
    tables: Items
    seeds: Items  # in order: a root and its partner, or -1 if it meets no check
    marked_seeds: int  # the first so many are enough for the wanted words
    relation_ones: int

    def tasks(self, weight: int, wants_relations: bool) -> Items:
        seeds = self.seeds if wants_relations else self.seeds[: self.marked_seeds]
        tasks = np.full((len(seeds), TASK_HEAD + weight), -1, np.int32)
        tasks[:, 0], tasks[:, TASK_HEAD : TASK_HEAD + 2] = np.arange(len(seeds)), seeds
        tasks[:, 1] = tasks[:, 2] = 1 + (seeds[:, 1] >= 0)
        return tasks


class _Ones(NamedTuple):
    """Of the checks or the relations, row by row, with ascending columns."""

    rows: Indices
    columns: Indices


class Skeleton(NamedTuple):
    """The part of a layout that only a new symmetry changes. Its columns are numbered anew."""

    numbers: Indices  # the problem's, for each column
    ranks: Indices
    marked_cols: int
    moves: Items  # the generators
    checks: _Ones
    seeds: Items
    rivals: Indices


def fits(problem: Problem) -> bool:
    return (
        problem.checks.count_nonzero() + problem.cols <= MOST_ONES
        and problem.cols * len(problem.independent) <= MOST_TAG_BITS
        and problem.degrees.max() <= MOST_DEGREE
    )


def skeleton(problem: Problem, generators: Items) -> Skeleton:
    numbers, ranks, marked_cols = _order(problem, generators)
    places = np.argsort(numbers)
    moves = places[generators[:, numbers]].astype(np.int32)
    starts, listed, _ = problem.lists
    checks = _in_order(listed.astype(np.int64), np.repeat(places, np.diff(starts)))
    seeds, rivals = _without_images(_seeds(checks, ranks), moves)
    return Skeleton(numbers, ranks, marked_cols, moves, checks, seeds, rivals)


def lay_out(problem: Problem, base: Skeleton, relations: Relations, breaks_ties: bool) -> Layout:
    numbers, ranks, marked_cols, moves, checks, seeds, rivals = base
    places = np.argsort(numbers)
    known = _all_images({size: places[rows] for size, rows in relations.items()}, moves)
    check_count = int(checks.rows.max(initial=-1)) + 1
    both = _Ones(np.r_[checks.rows, check_count + known.rows], np.r_[checks.columns, known.columns])
    rows, names = _rows(both, problem.cols)
    # List 3 j has the checks of column j, the next its relations, and the one after its rivals.
    owners = np.r_[3 * checks.columns, 3 * known.columns + 1, np.repeat(3 * rivals[:, 0] + 2, 2)]
    keys = owners.astype(np.min_scalar_type(3 * problem.cols))  # short ones sort in linear time
    items = np.r_[names[both.rows], rivals[:, 1:].ravel()][np.argsort(keys, kind="stable")]
    ends = np.cumsum(np.r_[0, np.bincount(owners, minlength=3 * problem.cols)])
    lists = ends[3 * np.arange(problem.cols)[:, None] + np.arange(4)].ravel()
    degrees = int(problem.degrees.min()), int(problem.degrees.max())
    tag_items = -(-len(problem.independent) // 32)
    tags = host_block(problem.independent.T).limbs[numbers].view(np.int32)[:, :tag_items].ravel()
    parts = [rows, lists, shares(degrees[1]), ranks * breaks_ties, tags, numbers]
    *firsts, first_item = np.cumsum([len(Header._fields), *map(len, parts)]).tolist()
    lists += first_item
    header = problem.cols, names[check_count], *degrees, tag_items, *firsts, check_count
    tables = np.concatenate([header, *parts, items], dtype=np.int32, casting="unsafe")
    return Layout(tables, seeds, int(np.count_nonzero(seeds[:, 0] < marked_cols)), len(known.rows))


def shares(most_degree: int) -> Indices:
    return WHOLE_SHARE // np.maximum(np.arange(most_degree + 1), 1)


def _order(problem: Problem, generators: Items) -> tuple[Indices, Indices, int]:
    """The columns orbit by orbit, the place of each one's orbit, and how many come first.

    A wanted word has a marked column. So if their orbits come first, the others need no roots.
    """
    labels = symmetry.orbit_labels(generators)
    is_marked = np.isin(labels, labels[problem.is_marked])
    numbers = np.lexsort([labels, ~is_marked])
    ranks = np.cumsum(np.diff(labels[numbers], prepend=labels[numbers[0]]) != 0)
    return numbers, ranks, int(np.count_nonzero(is_marked))


def _in_order(rows: Indices, columns: Indices) -> _Ones:
    order = np.lexsort([columns, rows])
    return _Ones(rows[order], columns[order])


def _seeds(checks: _Ones, ranks: Indices) -> Items:
    """A word that starts at a root has a later column in each of its checks. We take the one with
    the fewest, and start with the last, since pairs from two orbits tend to rule out the most."""
    is_root = np.diff(ranks, prepend=-1) != 0
    ones = np.flatnonzero(is_root[checks.columns])
    later = np.searchsorted(checks.rows, checks.rows[ones], "right") - ones - 1
    order = np.lexsort([later, checks.columns[ones]])
    chosen = order[np.diff(checks.columns[ones[order]], prepend=-1) != 0]
    ones, counts = ones[chosen], later[chosen]
    partners = np.repeat(ones + np.cumsum(counts), counts) - np.arange(counts.sum())
    pairs = np.c_[np.repeat(checks.columns[ones], counts), checks.columns[partners]]
    is_root[checks.columns] = False
    alone = np.flatnonzero(is_root)
    seeds: Items = np.r_[pairs, np.c_[alone, np.full(len(alone), -1)]].astype(np.int32)
    return seeds[np.argsort(seeds[:, 0], kind="stable")]


def _without_images(seeds: Items, moves: Items) -> tuple[Items, Indices]:
    """The seeds that are no image of an earlier one, and their rivals.

    Those are rows (column, seed, other): from that seed on, no word needs to have both columns.
    """
    is_kept = seeds[:, 1] < 0
    paired = np.flatnonzero(~is_kept)
    firsts, pairs = graphs.orbits(seeds[paired], moves, MOST_PAIRS) if len(moves) else ((), ())
    if 0 < len(firsts) <= MOST_PAIRS:
        origins, pairs = paired[np.tile(firsts, 2)], np.r_[pairs, np.flip(pairs, 1)]
    else:
        origins, pairs = paired, seeds[paired]
    is_kept[origins] = True
    rivals = np.c_[pairs[:, 0], np.cumsum(is_kept)[origins] - 1, pairs[:, 1]]
    return seeds[is_kept], rivals[np.argsort(rivals[:, 1], kind="stable")]


def _all_images(relations: Mapping[int, Indices], moves: Items) -> _Ones:
    """The shortest first, as far as there is room."""
    room, columns = RELATION_ONES_A_COLUMN * moves.shape[1], [np.empty(0, np.int64)]
    sizes: list[int] = []
    for size, rows in sorted(relations.items()):
        images = graphs.orbits(rows.astype(np.int32), moves, room // size)[1][: room // size]
        room, sizes = room - images.size, [*sizes, *[size] * len(images)]
        columns.append(images.ravel().astype(np.int64))
    return _Ones(np.repeat(np.arange(len(sizes)), sizes), np.concatenate(columns))


def _rows(ones: _Ones, spare: int) -> tuple[Indices, Indices]:
    """The items of the rows, and the first quad of each and of what follows."""
    sizes = np.bincount(ones.rows)
    names = np.cumsum(np.r_[0, sizes // 4 + 1])
    items = np.full(4 * names[-1], spare)
    items[4 * names[:-1]] = sizes
    shifts = 4 * names[:-1] + 1 - (np.cumsum(sizes) - sizes)
    items[shifts[ones.rows] + np.arange(len(ones.rows))] = ones.columns
    return items, names
