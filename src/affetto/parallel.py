"""Spreading work over the cores or a Ray cluster.

The threads of BLAS and OpenMP meet at a barrier after each product, and wait there for any that a
busy machine has put aside. So each job here computes on one thread, and jobs run side by side.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from affetto.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

CAN_FORK = sys.platform == "linux"  # macOS's own libraries do not survive it


def cluster_address() -> str | None:
    return os.environ.get("RAY_ADDRESS")


def parallel_map(
    work: Callable[[T], R], jobs: Iterable[T], *, threaded: bool = True, gpu: bool = False
) -> Iterator[R]:
    """Do the jobs, here or on the cluster at RAY_ADDRESS, and give their results in order.

    A job carries its data and names no file, so that it can run on another machine.
    Work that fills the cores by itself is not `threaded`. Such work, and work for a `gpu`, takes
    a GPU where the cluster has any.
    """
    if address := cluster_address():
        from affetto.cluster import Cluster

        cluster = Cluster(address, work, whole_node=not threaded, gpu=gpu or not threaded)
        yield from prefetch(map(cluster.submit, jobs), 2 * cluster.slots)
    elif threaded:
        yield from thread_map(work, jobs)
    else:
        yield from map(work, jobs)


def cores() -> int:
    from joblib import cpu_count  # unlike the system's count, it heeds a container's quota

    return cpu_count()


class _BlasLimit:
    """BLAS has one setting for the whole process, so the last block to end restores it."""

    lock, blocks, restore = threading.RLock(), 0, ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _BlasLimit.lock:
        if not _BlasLimit.blocks:
            _BlasLimit.restore.enter_context(_pools("blas", len(sys.modules)).limit(limits=1))
        _BlasLimit.blocks += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.blocks -= 1
            if not _BlasLimit.blocks:
                _BlasLimit.restore.close()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For the calling thread alone, unlike torch's own setting."""
    import torch

    torch.get_num_threads()  # else a thread's first operation sets the count again
    with _pools("openmp", len(sys.modules)).limit(limits=1):
        yield


@cache
def _pools(api: str, _modules: int) -> Any:
    """The search is slow, and only an import can bring another library."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=api)


def thread_map(work: Callable[[T], R], jobs: Iterable[T], most: int | None = None) -> Iterator[R]:
    """On a thread for each core, but no more than `most`."""
    pool = ThreadPoolExecutor(threads := min(cores(), most or sys.maxsize))
    with one_blas_thread():
        try:
            yield from prefetch((pool.submit(work, job).result for job in jobs), 2 * threads)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def forked_map(work: Callable[[T], R], jobs: Sequence[T], most: int) -> Iterator[Iterator[R]]:
    """For work that holds the GIL or seeds a global generator. The jobs are inherited, not copied.

    The processes end with the block, or with this process if it is killed.
    """
    workers = _workers(len(jobs), most)
    if workers < 2 or not CAN_FORK or multiprocessing.current_process().daemon:
        yield map(work, jobs)
        return
    lifeline, fork = os.pipe(), multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, _start_worker, (work, jobs, *lifeline))
    try:
        with one_blas_thread():
            # A worker that collected an inherited ONNX session would wait for its threads for good.
            gc.freeze()
            try:
                futures = [pool.submit(_do_inherited, number) for number in range(len(jobs))]
            finally:
                gc.unfreeze()
            yield (future.result() for future in futures)
    except BrokenExecutor:
        raise UserError(
            "A worker process was killed, perhaps for lack of memory. Finished work is kept. "
            "Run again on fewer cores, as with `taskset -c 0`."
        ) from None
    finally:
        os.write(lifeline[1], bytes(workers))
        pool.shutdown()
        for end in lifeline:
            os.close(end)


def _workers(jobs: int, most: int) -> int:
    """One for each core, or up to two if that keeps all cores at work in the last round.

    Seven fits take two cores four rounds in pairs, and three and a half as four and then three.
    """
    least = min(cores(), most, jobs) or 1
    counts = range(least, min(2 * least, most) + 1)
    return next((count for count in counts if not 0 < jobs % count < least), least)


_inherited: list[Any] = []


def _start_worker(work: Callable[[T], R], jobs: Sequence[T], reading: int, writing: int) -> None:
    def end_with_parent() -> None:
        os.read(reading, 1)
        os._exit(0)

    _inherited[:] = work, jobs
    os.close(writing)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # for `cores`: the others belong to the other workers
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _do_inherited(number: int) -> Any:
    work, jobs = _inherited
    return work(jobs[number])


def prefetch(started: Iterable[Callable[[], R]], most: int) -> Iterator[R]:
    """Start only so many jobs ahead of the one awaited, so that memory stays flat."""
    waiting: deque[Callable[[], R]] = deque()
    for result in started:
        waiting.append(result)
        if len(waiting) > most:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()
