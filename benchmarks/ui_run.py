"""Launches a run as the UI's Materialize button does, and waits for it. Usage: ui_run.py PORT ASSET..."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

LAUNCH = """mutation($selector: JobOrPipelineSelector!) {
  launchRun(executionParams: {selector: $selector}) { ... on LaunchRunSuccess { run { id } } } }"""
STATUS = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"


def ask(port, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    with urlopen(Request(f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"})) as reply:
        return json.load(reply)["data"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(folder):
    port = free_port()
    command = [Path(sys.executable).with_name("nextturn"), "ui", "--config", "benchmark.toml", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(120):
                time.sleep(1)
                with suppress(OSError):
                    if ask(port, "{ assetNodes { id } }")["assetNodes"]:
                        break
            yield server.pid, port
        finally:
            server.terminate()


if __name__ == "__main__":
    port, *assets = sys.argv[1:]
    job = {"repositoryLocationName": "nextturn", "repositoryName": "__repository__", "jobName": "__ASSET_JOB"}
    run = ask(port, LAUNCH, selector=job | {"assetSelection": [{"path": [name]} for name in assets]})["launchRun"][
        "run"
    ]
    while (status := ask(port, STATUS, id=run["id"])["runOrError"]["status"]) not in ("SUCCESS", "FAILURE", "CANCELED"):
        time.sleep(0.25)
    sys.exit(status != "SUCCESS")
