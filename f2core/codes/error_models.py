"""From Stim's detector error models to the matrices that a decoder needs."""

import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from f2core.algebra.matrix import Matrix
from f2core.base.blocks import require_memory
from f2core.io.source import Hints, Source
from f2core.io.text.error_model import can_happen, parse

# The detectors and the observables that an error flips, each in ascending order.
Effect = tuple[tuple[int, ...], tuple[int, ...]]
Supports = list[tuple[int, ...]]


def dem_matrices(dem: Any) -> tuple[Matrix, Matrix, NDArray[np.float64]]:
    r"""(h, observables, priors) of a `stim.DetectorErrorModel`, with a column for each error.

    Errors that flip the same detectors and observables share the column of the first. Its prior is
    the chance that an odd number of them happen. The parts of a decomposed error stay together.
    An error that cannot happen has no column.

    Raises:
        TypeError: If `dem` is something else.

    Example:
        >>> import stim
        >>> from f2core import codes
        >>> dem = stim.DetectorErrorModel("error(0.1) D0 L0\nerror(0.2) D0 D1")
        >>> h, observables, priors = codes.dem_matrices(dem)
        >>> h.to_supports(), observables.to_supports(), priors.tolist()
        ([[0, 1], [1]], [[0]], [0.1, 0.2])
    """
    stim = sys.modules.get("stim")  # whoever has a model has imported it
    if stim is None or not isinstance(dem, stim.DetectorErrorModel):
        raise TypeError(
            f"dem must be a stim.DetectorErrorModel, such as a circuit's detector_error_model(), "
            f"not {type(dem).__name__}"
        )
    detectors, flipped, priors = possible_errors(dem)
    h = Matrix.from_supports(detectors, dem.num_detectors)
    return h.T, Matrix.from_supports(flipped, dem.num_observables).T, priors


def possible_errors(model: Any) -> tuple[Supports, Supports, NDArray[np.float64]]:
    """For each column of `dem_matrices`: its detectors, its observables, and its prior."""
    chances = {effect: chance for effect, chance in _errors(model)[0].items() if chance}
    detectors, flipped = [effect[0] for effect in chances], [effect[1] for effect in chances]
    return detectors, flipped, np.array(list(chances.values()), np.float64)


def as_model(given: Any) -> Any:
    """From a model, a circuit, or the path of either. A circuit's file has the suffix .stim."""
    if isinstance(given, str | bytes | os.PathLike):
        with open(name := os.fsdecode(given), "rb") as file:
            source = Source(file, name, Hints())
            given = parse(source, is_circuit=source.suffix == "stim")
    stim = sys.modules.get("stim")
    if stim and isinstance(given, stim.Circuit):
        return given.detector_error_model(approximate_disjoint_errors=True)
    if stim and isinstance(given, stim.DetectorErrorModel):
        return given
    raise TypeError(
        "dem must be a stim.DetectorErrorModel, a stim.Circuit or the path of either, "
        f"not {type(given).__name__}"
    )


def _errors(model: Any) -> tuple[dict[Effect, float], int]:
    """The chance of each effect, and the shift of the detectors. A loop's body is read once."""
    chances: dict[Effect, float] = {}
    shift = 0

    def add(effect: Effect, chance: float, offset: int) -> None:
        shifted = tuple(offset + detector for detector in effect[0]), effect[1]
        chances[shifted] = _exactly_one(chances.get(shifted, 0.0), chance)

    for item in model:
        if can_happen(item):
            add(_effect(item), item.args_copy()[0], shift)
        elif item.type == "shift_detectors":
            shift += item.targets_copy()[0]
        elif item.type == "repeat" and item.repeat_count:
            body, step = _errors(item.body_copy())
            # Turns that all have the same effects are taken at once.
            moves = step and any(detectors for detectors, _ in body)
            if moves:
                _require_room(body, item.repeat_count, step)
            for turn in range(item.repeat_count if moves else 1):
                for effect, chance in body.items():
                    total = chance if moves else _odd_number(chance, item.repeat_count)
                    add(effect, total, shift + turn * step)
            shift += item.repeat_count * step
    return chances, shift


def _require_room(body: Iterable[Effect], turns: int, step: int) -> None:
    """Before a loop is unrolled. Effects share a column only if some steps make them equal."""
    distinct = {
        (tuple(detector - detectors[0] // step * step for detector in detectors), flipped)
        for detectors, flipped in body
        if detectors
    }
    rows, cols = (turns - 1) * step + 1, turns * len(distinct)
    require_memory("the matrix of one loop of this model", rows, cols, copies=1)


def _effect(error: Any) -> Effect:
    """A target that is listed twice, as on both sides of a ^, cancels."""
    detectors: set[int] = set()
    observables: set[int] = set()
    for target in error.targets_copy():
        if target.is_relative_detector_id():
            detectors ^= {target.val}
        elif target.is_logical_observable_id():
            observables ^= {target.val}
    return tuple(sorted(detectors)), tuple(sorted(observables))


def _exactly_one(p: float, q: float) -> float:
    return p * (1 - q) + q * (1 - p)


def _odd_number(chance: float, count: int) -> float:
    """By doubling, since the closed form would round a tiny chance away."""
    total = 0.0
    for digit in f"{count:b}":
        total = _exactly_one(_exactly_one(total, total), chance * int(digit))
    return total
