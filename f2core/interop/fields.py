"""Refuses other libraries' objects whose entries are integers only in name, and have no parity.

The libraries are never imported here: whoever holds such an object has done that.
"""

import itertools
import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

_PLAIN_ENTRIES = frozenset({int, bool, float})


def require_parity(data: Any) -> None:
    """Of one entry or one array, or of all that is nested in a sequence."""
    if type(data) is np.ndarray:
        if data.dtype.kind == "O":
            _require_each(data.ravel())
    elif isinstance(data, list | tuple):
        _require_each(data)
    elif isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise ValueError("the array has masked entries: fill them first")
    elif _is_instance(data, "stim", "PauliString"):
        raise TypeError(
            "a stim.PauliString is no row of bits, since Stim counts I, X, Y and Z as 0 to 3: "
            "pass rows [x | z], as f2core.codes.from_paulis gives them"
        )
    elif ring := _ring_without_parity(data):
        raise TypeError(f"the entries are in {ring}, not GF(2), and have no parity")
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes | range | memoryview):
        _require_each(data)


def require_binary_polynomial(p: Any) -> None:
    """galois gives any polynomial as an int, whose digits are in the base of the field's order."""
    if _is_instance(p, "galois", "Poly") and (order := p.field.order) != 2:
        raise TypeError(f"the galois polynomial is over GF({order}), not GF(2)")


def _require_each(items: Collection[Any]) -> None:
    """Plain rows are looked at together, since a call for each would cost more than converting."""
    kinds = set(map(type, items))
    if kinds and kinds <= {list, tuple}:
        entries = itertools.chain.from_iterable
        # NumPy turns only those libraries' scalars into plain numbers. Others stay objects.
        may_hide = "galois" in sys.modules or "sage.structure.element" in sys.modules
        looked_at = entries(items) if may_hide else itertools.islice(entries(items), 1)
        if _PLAIN_ENTRIES.issuperset(map(type, looked_at)):
            return
    if kinds := {kind for kind in kinds - _PLAIN_ENTRIES if not issubclass(kind, np.generic)}:
        for item in items:
            if type(item) in kinds:
                require_parity(item)


def _ring_without_parity(data: Any) -> str | None:
    """Only the integers, and the integers mod an even number, map onto GF(2)."""
    if _is_instance(data, "galois", "FieldArray"):
        return None if (order := type(data).order) == 2 else f"galois's GF({order})"
    if _is_instance(data, "sage.structure.element", "Element"):
        is_array = any(
            _is_instance(data, "sage.structure.element", k) for k in ("Matrix", "Vector")
        )
        ring = data.base_ring() if is_array else data.parent()
        modulus = ring.characteristic()
        has_none = modulus and (modulus % 2 or modulus != ring.cardinality())
        return f"Sage's {ring}" if has_none else None
    if _is_instance(data, "sympy.polys.domains.modularinteger", "ModularInteger"):
        return f"SymPy's GF({data.mod})" if data.mod % 2 else None
    if _is_instance(data, "flint", "nmod"):
        return f"FLINT's integers mod {data.modulus()}" if data.modulus() % 2 else None
    return None


def _is_instance(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
