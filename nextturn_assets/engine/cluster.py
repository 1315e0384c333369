"""Workers on a Dask cluster."""

from pathlib import Path

from nextturn_assets.engine.code import package_digest
from nextturn_assets.engine.files import temporary_in
from nextturn_assets.engine.workers import Workers
from nextturn_assets.errors import NextturnError, needs_extra

# A worker keeps the code that it first imported, whatever is installed later.
_CODE_AT_START = package_digest()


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


def _report(probe: Path) -> tuple[str, bool]:
    return _CODE_AT_START, probe.exists()
