"""Checks that a call in a fresh interpreter polls for Ctrl-C."""

import os
import select
import signal
import time

from support import finish, start_python

SECONDS_BETWEEN_POLLS = 0.05  # as in the CPU's executor
LONGEST_WAIT = 60  # in seconds


def assert_interruptible(setup, work, afterwards="pass", *, short_step=None):
    """`work` must poll for Ctrl-C again and again within one call, and stop when it comes.

    Another Python thread keeps a SIGINT pending, so each run of the handler is one poll. The last
    of several at one instruction of f2core raises. A step that is deaf has one poll, as it ends.

    Some steps end before those polls are due, at any size that a test can afford. `short_step`
    names the function of such a step. The work then runs in slow motion, and only polls within one
    call of it count, since the steps around it become long too.
    """
    program = f"""
        import collections, os, signal, threading, time
        import f2core
        from f2core import Matrix
        {setup}
        polls, has_stopped, short_step = collections.Counter(), False, {short_step!r}

        def poll(number, frame):
            global has_stopped
            while frame and "f2core." not in frame.f_globals["__name__"]:
                frame = frame.f_back
            if frame and not has_stopped and short_step in (None, frame.f_code.co_name):
                polls[place := (frame if short_step else frame.f_code, frame.f_lasti)] += 1
                if has_stopped := polls[place] == 4:
                    raise KeyboardInterrupt

        def press():
            time.sleep(0.2)  # past the steps that prepare the work
            while not has_stopped:
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.01)

        signal.signal(signal.SIGINT, poll)
        threading.Thread(target=press, daemon=True).start()
        if short_step:
            os.write(1, b".")
        try:
            for attempt in range(5):  # on a fast machine, one call may end before the first press
                polls.clear()
                {work}
        except KeyboardInterrupt:
            print("stopped", flush=True)
        has_stopped = True
        {afterwards}
    """
    environment = {"F2CORE_BACKEND": "cpu", "F2CORE_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    process = start_python(program, **environment)
    try:
        if short_step:
            assert _has_printed(process, LONGEST_WAIT), "the setup hangs"
            os.read(process.stdout.fileno(), 1)
            _slow_down(process)
    except BaseException:
        process.kill()  # or it could stay paused for ever
        raise
    assert finish(process) == "stopped", "it could not be stopped"


def _has_printed(process, seconds):
    return bool(select.select([process.stdout], [], [], seconds)[0])


def _slow_down(process):
    """Until it prints or ends, the process is paused so often that a poll is nearly always due."""
    end = time.monotonic() + LONGEST_WAIT
    while not _has_printed(process, 0.003) and time.monotonic() < end:
        process.send_signal(signal.SIGSTOP)
        time.sleep(SECONDS_BETWEEN_POLLS)
        process.send_signal(signal.SIGCONT)
