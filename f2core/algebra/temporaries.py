"""Refuses a write to a matrix that nothing refers to, as in `a.T[0, 1] = 1`.

Transposes and slices are copies, so that write would be lost. As in pandas, Python's count of
references tells such a matrix from one that has a name. A method reads the count itself, and
calls here only if it is at most the limit for its kind of call.
"""

import opcode
import sys
from typing import Any

_STORES = {opcode.opmap.get(name) for name in ("STORE_SUBSCR", "STORE_SLICE")}
_DISCARD = opcode.opmap["POP_TOP"]
_LOST = "this write would be lost, since transposes, slices and the like are copies"


class _Probe:
    """The counts of a temporary differ between versions of Python, so they are measured."""

    in_assignment = 0

    def __setitem__(self, key: Any, value: Any) -> None:
        _Probe.in_assignment = sys.getrefcount(self)

    def in_call(self) -> int:
        return sys.getrefcount(self)


_Probe()[0] = 0
# Native code, such as the interpreter's for an assignment, keeps its own reference during a call.
FROM_NATIVE_CODE, IN_CALL = _Probe.in_assignment, _Probe().in_call()


def refuse_assignment(matrix: object) -> None:
    # An explicit call of __setitem__ adds no reference, so there the count says nothing.
    caller = sys._getframe(2)
    if caller.f_code.co_code[caller.f_lasti] in _STORES and not _is_local(matrix, caller):
        raise ValueError(f"{_LOST}: write to the matrix itself in one step, as in a[i, j] = 1")


def refuse_call(matrix: object) -> None:
    if not _is_local(matrix, sys._getframe(2)):
        raise ValueError(f"{_LOST}: change the matrix itself, or give the copy a name first")


def refuse_out(matrix: object) -> None:
    """A call returns its `out`, so the write is lost only if the call stands alone."""
    caller = sys._getframe(2)
    following = caller.f_code.co_code[caller.f_lasti + 2 :: 2].lstrip(b"\0")  # past inline caches
    if following[:1] == bytes([_DISCARD]) and not _is_local(matrix, caller):
        raise ValueError(f"{_LOST}: assign the result instead, as in c[:2] = a @ b")


def _is_local(matrix: object, frame: Any) -> bool:
    """From Python 3.14 on, the use of a local variable may not be counted as a reference."""
    return any(value is matrix for value in frame.f_locals.values())
