"""Where shards run: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextturn_assets.errors import NextturnError, needs_extra
from nextturn_assets.store.code import package_digest
from nextturn_assets.store.files import temporary_in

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


def dask_workers(address: str, data_dir: Path) -> Workers:
    try:
        from distributed import Client
    except ImportError:
        raise needs_extra("The scheduler setting", "dask") from None
    probe = temporary_in(data_dir)
    probe.touch()
    try:
        client = Client(address, timeout=15, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
        reports = client.run(_report, probe)
    except (OSError, ValueError, ImportError) as error:
        raise NextturnError(f"Cannot use the Dask cluster named in `scheduler`: {error}") from None
    finally:
        probe.unlink()
    for worker, (code, shares_data) in reports.items():
        if code != package_digest():
            raise NextturnError(f"The Dask worker {worker} has other nextturn code. Install the same and restart it.")
        if not shares_data:
            raise NextturnError(f"The Dask worker {worker} cannot see data_dir. Put it on storage that all share.")
    return Workers(lambda task: client.submit(task, pure=False), sum(client.nthreads().values()), remote=True)


_CODE_AT_START = package_digest()


def _report(probe: Path) -> tuple[str, bool]:
    return _CODE_AT_START, probe.exists()
