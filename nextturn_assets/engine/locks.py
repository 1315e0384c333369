"""File locks. The system frees them when their process ends, however it ends."""

import errno
import fcntl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nextturn_assets.errors import NextturnError


def require_writable(data_dir: Path) -> None:
    try:
        (data_dir / "locks").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=data_dir).close()
    except OSError as error:
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise NextturnError("The data folder is read-only. Make it writable, or set data_dir to another.") from None
        raise


@contextmanager
def locked(data_dir: Path, name: str, when_held: Callable[[], object], *, shared: bool = False) -> Iterator[None]:
    """If another process is in the way, calls `when_held`, and then waits unless that raises."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    require_writable(data_dir)
    with (data_dir / "locks" / f"{name}.lock").open("a") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            when_held()
            fcntl.flock(file, mode)
        try:
            yield
        finally:
            # Closing would not do: workers that were forked meanwhile have the file open too.
            fcntl.flock(file, fcntl.LOCK_UN)
