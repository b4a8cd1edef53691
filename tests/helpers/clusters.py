"""Real Dask clusters of several processes, on loopback."""

import contextlib
import logging
import warnings

import pytest

distributed = pytest.importorskip("distributed")


@contextlib.contextmanager
def local_client(workers=2, **options):
    quiet = {"dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Dask's own, as it starts
        client = distributed.Client(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", **quiet, **options
        )
    with client:
        yield client
