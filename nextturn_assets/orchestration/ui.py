"""Runs the Dagster UI and daemon for a project, from any folder."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import requests

from nextturn_assets.engine.files import replacing, signature
from nextturn_assets.errors import NextturnError
from nextturn_assets.orchestration.history import home_of
from nextturn_assets.project.project import Project
from nextturn_assets.project.settings import OVERRIDES_VARIABLE

# Named as in the checkout's workspace.yaml, so that both see the same schedule.
_WORKSPACE = "load_from:\n  - python_module: {module_name: nextturn_assets.definitions, location_name: nextturn}\n"


def serve(project: Project, file: Path, overrides: Mapping[str, object], port: int) -> int:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise NextturnError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    home, workspace = home_of(project.data_dir), project.data_dir.resolve() / "dagster" / "nextturn-workspace.yaml"
    with replacing(workspace) as temporary:
        temporary.write_text(_WORKSPACE, encoding="utf-8")
    environment = {"DAGSTER_HOME": str(home), OVERRIDES_VARIABLE: json.dumps(overrides)}
    if file.exists():
        environment["NEXTTURN_CONFIG"] = str(file)
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", "127.0.0.1", "-p", str(port)]
    # Before Dagster starts: in a background job it would inherit an ignored SIGINT, and then ignore SIGTERM too.
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with subprocess.Popen(command, env=os.environ | environment, cwd=project.folder) as server:
        seen = file.exists() and signature(file)
        while server.poll() is None and not stop.wait(1):
            # Settings are part of the definitions, so the UI shows what they make stale only after a reload.
            with suppress(OSError):
                if (now := signature(file)) != seen:
                    query = {"query": "mutation { reloadWorkspace { __typename } }"}
                    requests.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=60, proxies={"http": ""})
                    seen = now
        server.terminate()
    return server.returncode
