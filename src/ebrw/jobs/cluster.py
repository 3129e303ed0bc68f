"""A Dask cluster, through its client's concurrent.futures interface."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

_CONNECT_SECONDS = 3


class Cluster:
    attempts = 1  # Dask itself moves a batch to another worker several times before giving up
    threads = 1  # each of a Dask worker's threads stands for one core

    def __init__(self, client: Any):
        self._client = client
        self._executor = client.get_executor(pure=False)
        self._cores: int | None = None
        self._next_count = 0.0

    def slots(self) -> int:
        """Two batches for each core, to hide the network. Workers may come and go during a run."""
        if time.monotonic() > self._next_count and self._client.status == "running":
            cores = sum(self._client.nthreads().values())
            if cores == 0 and self._cores != 0:
                logging.getLogger("ebrw").warning("The Dask cluster has no workers: waiting for one to join.")
            self._cores, self._next_count = cores, time.monotonic() + 1
        return 2 * (self._cores or 1)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._executor.submit(function, *arguments)

    def abandon(self, futures: Collection[Future]) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)


@contextmanager
def connect(cluster: Any) -> Iterator[Cluster]:
    """Use a client and leave it open, or connect to an address and disconnect afterwards."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('running on a cluster needs Dask: pip install "ebrw[cluster]"') from error
    if isinstance(cluster, Client):
        if cluster.status != "running":
            raise ValueError(f"the Dask client given as cluster is {cluster.status}: make a new Client")
        yield Cluster(cluster)
        return
    if not isinstance(cluster, str) or not cluster.strip():
        raise ValueError(f"cluster must be a Dask Client or an address like tcp://HOST:8786, not {cluster!r}")
    try:
        client = Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"cannot reach a Dask scheduler at {cluster!r} ({error}). Check the address that "
            "`dask scheduler` printed, or leave out cluster to use this machine."
        ) from error
    with client:
        yield Cluster(client)
