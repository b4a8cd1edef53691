"""Replaces a file in one step, so that a failure leaves the old one whole."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterator
from typing import IO

_OPEN_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/)|/proc/self/fd/")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    if is_pipe_or_device(path):
        with open(path, "ab") as file:
            yield file
        return
    old, target = require_writable(path), os.path.realpath(path)  # a symbolic link stays one
    # Not `tempfile`, whose files are private whatever the umask says.
    unfinished = os.path.join(os.path.dirname(target), f".f2core-{os.urandom(8).hex()}.part")
    try:
        with open(unfinished, "xb") as file:
            inherit_access(file, old)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(unfinished)
        if isinstance(error, OSError) and error.errno and error.filename in (None, unfinished):
            raise OSError(error.errno, error.strerror, path) from None
        raise


def is_pipe_or_device(path: str) -> bool:
    """A pipe, a device or a descriptor that is already open has nothing to keep whole."""
    return os.path.exists(path) and (not os.path.isfile(path) or bool(_OPEN_DESCRIPTOR.match(path)))


def require_writable(path: str) -> os.stat_result | None:
    """The status of the file that will be replaced, if there is one."""
    try:
        old = os.stat(path)
    except FileNotFoundError:
        return None
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    return old


def inherit_access(file: IO[bytes], old: os.stat_result | None) -> None:
    if old:
        with contextlib.suppress(OSError):  # only the owner's groups are on offer
            os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        with contextlib.suppress(OSError):  # some file systems have no modes
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
