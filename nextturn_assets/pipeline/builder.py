"""The builder process, which computes the stages of one run and reports each outcome."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from importlib import import_module
from itertools import groupby

import msgspec
from filelock import FileLock, Timeout

from nextturn_assets.engine.cache import Record, remove_entry
from nextturn_assets.engine.promises import BrokenPromises
from nextturn_assets.engine.tables import skip_pandas
from nextturn_assets.engine.work import Work
from nextturn_assets.engine.workers import Workers, local_workers
from nextturn_assets.errors import NextturnError, describe
from nextturn_assets.pipeline.graph import Stage, with_upstream
from nextturn_assets.pipeline.messages import Order, Outcome, Progress
from nextturn_assets.pipeline.plan import Plan
from nextturn_assets.settings import Project

PROGRESS_SECONDS = 3
Report = Callable[[Progress | Outcome], object]


def main(channel: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides, and this process ends with it
    # transformers would spend seconds importing PyTorch, which no stage needs.
    sys.modules["torch"] = None  # type: ignore[assignment]
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    stages = with_upstream(order.assets)
    gc.disable()
    skip_pandas()
    for stage in stages:
        import_module(stage.module)
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()

    with os.fdopen(channel, "wb") as pipe:

        def report(message: Progress | Outcome) -> None:
            pipe.write(msgspec.json.encode(message) + b"\n")
            pipe.flush()

        try:
            workers = _workers(order.project)
        except Exception as error:
            for stage in stages:
                report(Outcome(stage.name, error=explain(error)))
        else:
            threading.Thread(target=_end_with_parent, daemon=True).start()
            build(Plan(order.project, order.adopt, order.hashed), stages, workers, report)
    os._exit(0)


def _workers(project: Project) -> Workers:
    if not project.settings.scheduler:
        return local_workers(project.settings.workers)
    from nextturn_assets.engine.cluster import dask_workers

    return dask_workers(project.settings.scheduler, project.data_dir.resolve())


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def build(plan: Plan, stages: list[Stage], workers: Workers, report: Report) -> None:
    for dataset, group in groupby(stages, lambda stage: stage.dataset):
        # The system frees this lock when the process ends, however it ends.
        waiting, lock = list(group), FileLock(plan.cache.lock_file(dataset))
        try:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                report(Progress(f"{dataset}: waiting for another build"))
                lock.acquire()
            while waiting:
                report(_ensure(plan, waiting[0], workers, report))
                waiting.pop(0)
        except Exception as error:
            checks = error.checks if isinstance(error, BrokenPromises) else []
            for stage in waiting:
                report(Outcome(stage.name, error=explain(error), checks=checks if stage is waiting[0] else []))
        finally:
            lock.release()


def _ensure(plan: Plan, stage: Stage, workers: Workers, report: Report) -> Outcome:
    computed = not plan.cached(stage)
    if computed:
        started = reported = time.monotonic()

        def progress(shards: int) -> None:
            nonlocal reported
            if time.monotonic() - reported > PROGRESS_SECONDS:
                reported = time.monotonic()
                report(Progress(f"{stage.name}: {shards:,} shards done"))

        work = Work(plan.folder(stage), Record(recipe=plan.recipe(stage)), plan.inputs(stage), workers, progress)
        try:
            getattr(import_module(stage.module), stage.function.partition(":")[2])(work, **plan.arguments(stage))
        finally:
            if not all(entry.intact() for entry in work.inputs.values() if entry.record.outside):
                remove_entry(work.folder)
                raise NextturnError("A source file changed while it was being read. Build again.")
        work.record.seconds = round(time.monotonic() - started, 2)
        plan.entries[stage.name] = work.finish()
        _return_memory()
        rows = f"{work.record.rows:,} row{'s' * (work.record.rows != 1)}"
        report(Progress(f"{stage.name}: {rows} in {work.record.seconds:.1f} s"))
    if stage.is_release:
        plan.shelf(stage.dataset).switch(plan.build_of(stage))
    return Outcome(stage.name, plan.entries[stage.name].fingerprint, computed)


def _return_memory() -> None:
    """glibc keeps what a stage freed: 130 MB after loading a tokenizer."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def explain(error: Exception) -> str:
    if isinstance(error, NextturnError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return describe(error)
    if isinstance(error, BrokenExecutor | MemoryError):
        return "A worker ran out of memory or was killed. Build again, perhaps with fewer `workers`."
    return "This is a fault in nextturn:\n" + "".join(traceback.format_exception(error))
