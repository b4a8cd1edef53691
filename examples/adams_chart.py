"""Draw the Adams chart of the sphere, from a minimal resolution over the mod 2 Steenrod algebra.

Each step adds generators to the free module F_s until its image is the kernel of the map before.
Those in degree t count Ext^{s,t}, which is drawn in the stem t - s. The argument is the last stem.

The expected dimensions are those in the charts of SpectralSequences/sseq (MIT or Apache-2.0).
"""

import csv
import os
import sys
from collections import Counter
from functools import cache
from math import comb
from pathlib import Path

import numpy as np

import f2core
from f2core import Matrix

LAST_STEM, LAST_S = int(sys.argv[1]) if len(sys.argv) > 1 else 30, 23
# The classes in each stem from 1 on. ext_s2.csv, where it is at hand, also places each one.
PUBLISHED_TOTALS = "1 1 3 0 0 1 4 2 3 1 3 0 0 5 9 3 7 6 4 3 2 4 10 3 6 5 3 3 3 13"

Monomial = tuple[int, ...]  # (3, 1) is Sq^3 Sq^1
Term = tuple[Monomial, int]  # times the generator with this number
# For each s, the degree and the image in F_{s-1} of each generator of F_s.
generators: list[list[tuple[int, set[Term]]]] = [[(0, set())], *([] for _ in range(LAST_S))]


@cache
def admissible(degree: int, largest: int) -> list[Monomial]:
    """The basis monomials: each square is at least twice the next."""
    firsts = range(1, min(degree, largest) + 1)
    longer = [(i, *rest) for i in firsts for rest in admissible(degree - i, i // 2)]
    return longer if degree else [()]


@cache
def square(i: int, monomial: Monomial) -> frozenset[Monomial]:
    """Sq^i times an admissible monomial, by the Adem relations."""
    if i == 0 or not monomial or i >= 2 * monomial[0]:
        return frozenset([(i, *monomial) if i else monomial])
    j, total = monomial[0], frozenset[Monomial]()
    for c in range(i // 2 + 1):
        if comb(j - c - 1, i - 2 * c) % 2:
            for tail in square(c, monomial[1:]):
                total ^= square(i + j - c, tail)
    return total


@cache
def image(s: int, monomial: Monomial, generator: int) -> set[Term]:
    if not monomial:
        return generators[s][generator][1]
    total: set[Term] = set()
    for tail, target in image(s, monomial[1:], generator):
        total ^= {(product, target) for product in square(monomial[0], tail)}
    return total


def basis(s: int, t: int) -> list[Term]:
    degrees = [t - degree for degree, _ in generators[s]] if s >= 0 else []
    return [(m, number) for number, left in enumerate(degrees) for m in admissible(left, left)]


def differential(s: int, t: int) -> Matrix:
    """A row for each basis element of F_s in degree t: its image in F_{s-1}."""
    bit = {term: 1 << column for column, term in enumerate(basis(s - 1, t))}
    rows = [sum(bit[term] for term in image(s, *source)) for source in basis(s, t)]
    return Matrix.from_ints(rows, len(bit))


for s in range(1, LAST_S + 1):
    for t in range(s, s + LAST_STEM + 1):
        kernel, terms = f2core.left_null_space(differential(s - 1, t)), basis(s - 1, t)
        for missing in f2core.quotient_basis(kernel, differential(s, t)):
            generators[s].append((t, {terms[column] for column in np.flatnonzero(missing)}))

ext = Counter((t - s, s) for s, found in enumerate(generators) for t, _ in found)
stems = range(LAST_STEM + 1)
for s in range(LAST_S, -1, -1):
    print(f"{s:2} |" + "".join(f"{'o' * ext[stem, s] or '.':>3}" for stem in stems))
print("   +" + "---" * len(stems) + "\n    " + "".join(f"{stem:3}" for stem in stems))

for stem, total in zip(stems[1:], map(int, PUBLISHED_TOTALS.split()), strict=False):
    assert sum(ext[stem, s] for s in range(LAST_S + 1)) == total
if (table := Path(os.environ.get("F2CORE_CORPUS", ""), "ext_s2.csv")).exists():
    for stem, s, dimension in (
        map(int, row) for row in [*csv.reader(table.read_text().splitlines())][1:]
    ):
        assert stem > LAST_STEM or ext[stem, s] == dimension
    print(f"every dimension agrees with {table.name}")
print("adams_chart: done")
