"""The barcode of points near two circles, and the cycle behind its longest bar.

Give it a file name, such as barcode.svg, to draw both.
"""

import itertools
import sys

import numpy as np

from f2core import sparse

try:
    from scipy.sparse import coo_array
except ModuleNotFoundError:
    print("skipping: scipy is not installed")
    sys.exit()

LARGE, SMALL = 60, 30  # points on circles of radius 1 and 0.5, as complex numbers

turns = np.exp(2j * np.pi * np.r_[np.arange(LARGE) / LARGE, np.arange(SMALL) / SMALL])
points = np.r_[turns[:LARGE], 1.7 + turns[LARGE:] / 2]
points += np.random.default_rng(1).normal(0, 0.05, (len(points), 2)) @ [1, 1j]

# The Rips filtration: each edge and triangle comes in at the length of its longest edge.
count = len(points)
edges, triangles = (np.array([*itertools.combinations(range(count), k)]) for k in (2, 3))
edge_number = np.zeros((count, count), int)
edge_number[tuple(edges.T)] = count + np.arange(len(edges))
sides = edge_number[triangles[:, [0, 0, 1]], triangles[:, [1, 2, 2]]]
values = np.r_[np.zeros(count), abs(points[edges[:, 0]] - points[edges[:, 1]])]
values = np.r_[values, values[sides].max(1)]
sizes = np.repeat([0, 2, 3], [count, len(edges), len(triangles)])  # of each cell's boundary
order = np.argsort(values, kind="stable")  # which keeps faces first
place = np.argsort(order)
ones = place[np.r_[edges.ravel(), sides.ravel()]], place.repeat(sizes)
boundary = coo_array((np.ones(sizes.sum(), int), ones), (len(order), len(order)))

# A triangle ends the loop that the last edge of its reduced column began.
lows = sparse.lows(boundary)
ends = np.flatnonzero((lows >= 0) & (sizes[order] == 3))
births, deaths = values[order[lows[ends]]], values[order[ends]]
longest = np.argsort(births - deaths)[: np.count_nonzero(births < deaths)]
cycle = edges[order[sparse.reduce(boundary)[:, [ends[longest[0]]]].indices] - count]

for bar in longest[:3]:
    print(f"a loop lives from {births[bar]:.2f} to {deaths[bar]:.2f}")
print(f"the first is a cycle of {len(cycle)} edges, among {len(order)} cells")
assert np.count_nonzero(deaths - births > 0.3) == 2
assert not (np.bincount(cycle.ravel()) % 2).any()

if len(sys.argv) > 1:
    from matplotlib.figure import Figure

    figure = Figure((8, 3), layout="constrained")
    bars, picture = figure.subplots(1, 2)
    bars.hlines(np.arange(len(longest)), births[longest], deaths[longest])
    bars.set(xlabel="edge length", yticks=[])
    picture.plot(points.real, points.imag, ".")
    picture.plot(points[cycle].real.T, points[cycle].imag.T, color="C1")
    picture.set(aspect="equal", xticks=[], yticks=[])
    figure.savefig(sys.argv[1], metadata={"Date": None})
print("barcode: done")
