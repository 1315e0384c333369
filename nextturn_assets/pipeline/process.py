"""Runs the builder in a process of its own.

That lets the stages work while Dagster starts and logs, keeps the caller's threads and memory out of the workers, and
runs the code that is on disk, which is the code that was fingerprinted.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from types import TracebackType

import msgspec

from nextturn_assets.pipeline.graph import with_upstream
from nextturn_assets.pipeline.messages import Order, Outcome, Progress
from nextturn_assets.pipeline.plan import Plan

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; from nextturn_assets.pipeline.builder import main; main(int(sys.argv[1]))"
)
# The workers fill the cores; threads of their own would only get in each other's way.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_DEFAULTS = {
    # glibc, told to keep one shard's buffers for the next, is about as fast as Arrow's allocator in less memory.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "TRANSFORMERS_VERBOSITY": "error",
}


class Builder:
    def __init__(self, plan: Plan, assets: Iterable[str], progress: Callable[[str], object]) -> None:
        names = [stage.name for stage in with_upstream(assets)]
        self._outcomes: dict[str, Future[Outcome]] = {name: Future() for name in names}
        read_end, write_end = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, str(write_end), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[write_end],
            env={**_DEFAULTS, **os.environ, **_ONE_THREAD},
            bufsize=0,
        )
        os.close(write_end)
        # The pipe stays open: the builder ends when it closes, even if this process is killed.
        self._lifeline = self._process.stdin
        if self._lifeline:
            self._lifeline.write(msgspec.json.encode(Order(plan.project, names, plan.adopt, plan.hashed)) + b"\n")
        threading.Thread(target=self._listen, args=(read_end, progress), daemon=True).start()

    def outcome(self, stage: str) -> Outcome:
        """Waits for it."""
        return self._outcomes[stage].result()

    def __enter__(self) -> "Builder":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._process.kill()
        with self._process:
            pass

    def _listen(self, channel: int, progress: Callable[[str], object]) -> None:
        try:
            with os.fdopen(channel, "rb") as pipe:
                for line in pipe:
                    message = msgspec.json.decode(line, type=Progress | Outcome)
                    if isinstance(message, Progress):
                        progress(message.text)
                    else:
                        self._outcomes[message.stage].set_result(message)
        finally:
            error = "The builder was killed, perhaps for lack of memory. Build again: finished work is kept."
            for stage, future in self._outcomes.items():
                if not future.done():
                    future.set_result(Outcome(stage, error=error))
