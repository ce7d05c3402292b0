"""Spreading work over the cores, with a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
R = TypeVar("R")


def spread(work: Callable[[T], R], jobs: Iterable[T], *, threaded: bool = True) -> Iterator[R]:
    """Do the jobs, and give their results in order.

    A job carries its data and names no file, so that it can run on another machine.
    Work that fills the cores by itself is not `threaded`.
    """
    if not threaded:
        yield from map(work, jobs)
        return
    threads = os.cpu_count() or 1
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def progress(steps: Iterable[T], title: str, total: int) -> Iterable[T]:
    console = Console(stderr=True)
    return track(steps, title, total, console=console, disable=not console.is_terminal)
