"""Where independent pieces of work run: here, or on a Ray cluster that the user names."""

import logging
import os
import socket
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from threadpoolctl import threadpool_limits

from foldwise.errors import FoldwiseError
from foldwise.jobs.formats import VERSION
from foldwise.jobs.progress import say

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Answer = TypeVar("Answer")

SECONDS_TO_CONNECT = 3
RETRIES = 5  # of a piece whose worker or node died


def spread(
    work: Callable[[Shared, Item], Answer], shared: Shared, items: Iterable[Item], *, gpu: bool = False
) -> Iterator[Answer]:
    """`work(shared, item)` for each item, in order. Items are drawn as they are needed.

    With `gpu`, the work gets a GPU if the cluster has any.
    """
    cluster = _cluster.get()
    return cluster.spread(work, shared, items, gpu) if cluster else (work(shared, item) for item in items)


_cluster: ContextVar["RayWorkers | None"] = ContextVar("cluster", default=None)
_shared_here: dict[str, Any] = {}  # in a worker: what the latest call shares, so that a network is built once


@dataclass(frozen=True)
class RayWorkers:
    ray: Any
    cores: int  # for each piece of work: the smallest node's
    places: int
    gpus: int

    def spread(
        self, work: Callable[[Shared, Item], Answer], shared: Shared, items: Iterable[Item], gpu: bool
    ) -> Iterator[Answer]:
        remote = self.ray.remote(
            num_cpus=self.cores, num_gpus=int(gpu and self.gpus > 0), max_retries=RETRIES, max_calls=0
        )
        task, token = remote(_work_here), uuid.uuid4().hex
        reference = [self.ray.put(shared)]  # in a list, or Ray would fetch it anew for every piece
        running: deque[Any] = deque()
        for item in items:
            running.append(task.remote(VERSION, self.cores, work, token, reference, item))
            if len(running) > 2 * self.places:
                yield self._answer(running.popleft())
        while running:
            yield self._answer(running.popleft())

    def _answer(self, piece: Any) -> Any:
        try:
            return self.ray.get(piece)
        except self.ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, FoldwiseError):
                raise cause from error
            detail = str(cause).strip().rpartition("\n")[2]
            raise FoldwiseError(
                f"The Ray cluster failed a piece of work ({type(cause).__name__}: {detail}). "
                f"Check that its nodes are up and have foldwise {VERSION}, then run the same command to go on."
            ) from error


def _work_here(
    version: str, cores: int, work: Callable[[Any, Any], Any], token: str, reference: list[Any], item: Any
) -> Any:
    import ray

    if version != VERSION:
        raise FoldwiseError(f"A Ray node has foldwise {VERSION}, and this machine has {version}. Install the same.")
    if token not in _shared_here:
        _shared_here.clear()
        _shared_here[token] = ray.get(reference[0])
    with threadpool_limits(cores):
        return work(_shared_here[token], item)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Spread the work inside over the cluster at `address`. With None it stays on this machine."""
    if address is None:
        yield
        return
    _check_reachable(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise FoldwiseError("--ray needs Ray. Install foldwise with its extra, [ray].") from error
    if ray.is_initialized():
        raise FoldwiseError("--ray: this program is connected to a Ray cluster already. Call ray.shutdown() first.")
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise FoldwiseError(f"--ray {address}: {error} Run foldwise on a node of the cluster.") from error
    try:
        nodes = [it["Resources"] for it in ray.nodes() if it["Alive"] and it["Resources"].get("CPU")]
        if not nodes:
            raise FoldwiseError(f"--ray {address}: no node of this cluster has a CPU. Start a worker.")
        cores, gpus = int(min(it["CPU"] for it in nodes)), int(sum(it.get("GPU", 0) for it in nodes))
        cores = max(1, cores // max(1, *(int(it.get("GPU", 0)) for it in nodes)))  # so that no GPU waits for cores
        say(f"Using the Ray cluster at {address}. Nodes: {len(nodes)}, GPUs: {gpus}.")
        _cluster.set(RayWorkers(ray, cores, int(sum(it["CPU"] // cores for it in nodes)), gpus))
        yield
    finally:
        _cluster.set(None)
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself retries for minutes, and takes words such as "auto" as leave to go looking."""
    try:
        place = urlsplit(f"//{address}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise FoldwiseError(f'--ray "{address}" is not an address. Give the head node as HOST:PORT, such as head:6379.')
    try:
        with socket.create_connection((host, port), timeout=SECONDS_TO_CONNECT) as connection:
            # Ray's head speaks HTTP/2, and answers this greeting with a frame of settings.
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            if connection.recv(9)[3:4] != b"\x04":
                raise ConnectionError("something else answers there")
    except OSError as error:
        raise FoldwiseError(
            f"--ray {address}: no Ray cluster answers ({error.strerror or error}). "
            "Check the address that `ray start --head` printed."
        ) from error
