import json
import os
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

# Before any client is imported: the default sources must lead to loopback, where nothing listens on port 9.
# Parallel test processes inherit these changes, so the user's own values travel in a variable.
_REDIRECTED = ("HF_ENDPOINT", "HF_HOME", "XDG_CACHE_HOME")
_own = json.dumps({name: os.environ[name] for name in _REDIRECTED if name in os.environ})
OUTSIDE = {name: value for name, value in os.environ.items() if name not in _REDIRECTED}
OUTSIDE |= json.loads(os.environ.setdefault("NEXTTURN_TESTS_OUTSIDE", _own))
_CACHES = tempfile.TemporaryDirectory(prefix="nextturn-tests-")
os.environ |= {
    "HF_ENDPOINT": "http://127.0.0.1:9",
    "NEXTTURN_CONVOKIT_ENDPOINT": "http://127.0.0.1:9",
    "HF_HOME": f"{_CACHES.name}/hub",
    "XDG_CACHE_HOME": _CACHES.name,
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}
for name in ("NEXTTURN_CONFIG", "DAGSTER_HOME", "HF_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "OPENAI_API_KEY"):
    os.environ.pop(name, None)
os.environ.pop("DAGSTER_CLI_ASSET_MATERIALIZE_MODULE_NAME", None)

import dagster as dg  # noqa: E402

from nextturn_assets.orchestration import launch  # noqa: E402
from nextturn_assets_tests.loopback import Hub  # noqa: E402
from nextturn_assets_tests.support import Bench, run  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def history_in_memory():
    """Builds in this process go through Dagster, but spare the disk. Commands in other processes keep a history."""
    with pytest.MonkeyPatch.context() as patch, dg.DagsterInstance.ephemeral() as instance:
        patch.setattr(launch, "open_history", lambda *_: nullcontext(instance))
        yield


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "project")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """Every sample, built once. Tests only read it."""
    built = Bench(tmp_path_factory.mktemp("sample"))
    built.build()
    return built


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """For commands in other processes: the client in this one has already read its address."""
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        yield server


@pytest.fixture(scope="session")
def downloaded():
    """The folder of a public model, fetched with the user's own Hub settings."""

    def download(name, *patterns):
        code = "import sys, huggingface_hub as h; print(h.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
        return run(sys.executable, "-c", code, name, "config.json", "tokenizer*", *patterns, env=OUTSIDE).stdout.strip()

    return download
