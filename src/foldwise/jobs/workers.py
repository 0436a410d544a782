"""Where independent pieces of work run: here, unless a cluster is in use."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Workers(Protocol):
    def spread(
        self, work: Callable[[Shared, Item], Answer], shared: Shared, items: Iterable[Item], gpu: bool
    ) -> Iterator[Answer]: ...


_cluster: ContextVar[Workers | None] = ContextVar("cluster", default=None)


def spread(
    work: Callable[[Shared, Item], Answer], shared: Shared, items: Iterable[Item], *, gpu: bool = False
) -> Iterator[Answer]:
    """`work(shared, item)` for each item, in order. Items are drawn as they are needed.

    With `gpu`, the work gets a GPU if the cluster has any.
    """
    cluster = _cluster.get()
    return cluster.spread(work, shared, items, gpu) if cluster else (work(shared, item) for item in items)


@contextmanager
def using(cluster: Workers) -> Iterator[None]:
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)
