"""Replaces a file in one step, so that a failure leaves the old one whole."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterator
from typing import IO

_OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/)|/proc/self/fd/")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    # A pipe, a device or a stream that is already open has nothing to keep whole.
    if old and (not stat.S_ISREG(old.st_mode) or _OPEN_STREAM.match(path)):
        with open(path, "ab") as stream:
            yield stream
        return
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    target = os.path.realpath(path)  # a symbolic link stays one
    # Not `tempfile`, whose files are private whatever the umask says.
    unfinished = os.path.join(os.path.dirname(target), f".f2core-{os.urandom(8).hex()}.part")
    try:
        with open(unfinished, "xb") as file:
            if old:
                with contextlib.suppress(OSError):  # only the owner's groups are on offer
                    os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
                with contextlib.suppress(OSError):  # some file systems have no modes
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(unfinished)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, path) from None
        raise
