"""Where shards run: in this process, or in others on this machine."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

MOST_DEFAULT_WORKERS = 8


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Any]
    """Takes a function of no arguments, and returns a future."""
    count: int
    remote: bool


def _run_now(task: Callable[[], Any]) -> "Future[Any]":
    future: Future[Any] = Future()
    future.set_result(task())
    return future


THIS_PROCESS = Workers(_run_now, 1, remote=False)


def local_workers(count: int | None) -> Workers:
    """Call this before starting a thread or taking a lock: forked workers would inherit both."""
    linux = sys.platform == "linux"
    cores = len(os.sched_getaffinity(0)) if linux else os.cpu_count() or 1
    count = count or min(cores, MOST_DEFAULT_WORKERS)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork" if linux else "spawn"), _end_with_parent)
    pool.submit(int)  # forks them all now
    return Workers(pool.submit, count, remote=False)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()

    def watch() -> None:
        if parent:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
