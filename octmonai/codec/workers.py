"""`map` on every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from octmonai.io.overlap import Item, Result, overlapped


def in_order(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with a few jobs under way at a time. The caller's thread draws `items`."""
    done: deque[Result] = deque()
    with overlapped(job, done.append) as put:
        for item in items:
            put(item)
            if done:
                yield done.popleft()
    yield from done
