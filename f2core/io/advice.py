"""An error advises only options with which the file really loads: each is tried first."""

from collections.abc import Callable
from typing import Any

from f2core.errors import FormatError
from f2core.io.source import Hints, Undecided

MOST_TRIED = 8  # of the values of one option


def settle(error: Undecided, hints: Hints, read: Callable[[Hints], object]) -> FormatError:
    """The error to raise: `error` with the advice that works, or else the file's real fault."""
    try:
        working = _working_options(error, hints, read)
    except FormatError as fault:
        return fault
    spelt = [" with ".join(map(_spell, options.items())) for options in working]
    return FormatError(f"{error}: pass {' or '.join(spelt)}")


def _working_options(
    error: Undecided, hints: Hints, read: Callable[[Hints], object]
) -> list[dict[str, Any]]:
    """Never empty. One option may lead to the need for another."""
    working: list[dict[str, Any]] = []
    faults = [FormatError(str(error))] if error.is_fault else []
    # What the caller has chosen stands, though a file that fails in one format may suit another.
    is_open = getattr(hints, error.option) is None or error.option == "format"
    for value in error.values[:MOST_TRIED] if is_open else ():
        if value == getattr(hints, error.option):
            continue
        choice = {error.option: value}
        try:
            try:
                read(hints._replace(**choice))
                working.append(choice)
            except Undecided as further:
                if further.option == error.option:
                    raise FormatError(str(further)) from None
                more = _working_options(further, hints._replace(**choice), read)
                working += [choice | options for options in more]
        except FormatError as fault:
            faults.append(fault.with_traceback(None))
    if not working:
        raise faults[0] if faults else FormatError(str(error))
    return working


def _spell(option: tuple[str, Any]) -> str:
    name, value = option
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"
