"""Builds that are killed, short of space, run at once, or spread over a cluster."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from distributed import Client

from benchmarks.inputs import write_chats, write_forum
from benchmarks.ui_run import free_port
from nextturn_assets.recipes.registry import verify
from nextturn_assets.release.manifest import Release
from nextturn_assets_tests.support import DATASETS, DEFAULT_CHIRON, Bench, eventually, with_upstream


def start(bench, *arguments):
    options = {"cwd": bench.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(["nextturn", "build", "--json", *arguments], start_new_session=True, **options)


def finish(build):
    output, errors = build.communicate(timeout=600)
    assert build.returncode == 0, errors
    return json.loads(output)


def assert_releases_whole(bench):
    for folder in (*bench.data.glob("release/[a-z]*"), *bench.data.glob("releases/*/[0-9a-f]*/")):
        assert all(check.passed for check in verify(Release.at(folder)))


def digests(bench):
    return {stage.name: bench.project.cache.current(stage.name).record.digest for stage in with_upstream(DATASETS)}


@pytest.fixture(scope="module")
def medium(tmp_path_factory):
    """Makes projects on inputs large enough for every stage to take a while."""
    folder = tmp_path_factory.mktemp("medium")
    write_chats(folder / "chats.csv", scale=0.06)
    write_forum(folder / "forum.zip", scale=0.03)

    def project(path):
        bench = Bench(path).set("chiron", source=folder / "forum.zip", **DEFAULT_CHIRON)
        bench.set("turns", source=folder / "chats.csv")
        return bench.set("followups", source=folder / "chats.csv", **{"fewshot.max_tokens": 900})

    (local := project(folder / "local")).build(*DATASETS)
    return project, local


@pytest.mark.heavy
def test_killed_builds_leave_nothing_broken(tmp_path, medium):
    (project, local), kills, rng = medium, 16, random.Random(30)
    began = time.monotonic()
    finish(start(project(tmp_path / "timed")))
    duration = time.monotonic() - began
    for number in range(kills):
        bench = project(tmp_path / str(number))
        with start(bench) as build:
            time.sleep(duration * (number + rng.random()) / kills)
            with suppress(ProcessLookupError):
                (os.killpg if number % 2 else os.kill)(build.pid, signal.SIGKILL)
            # The pipes close only when the workers have ended too.
            build.communicate(timeout=60)
        assert_releases_whole(bench)
        finished = {folder.parent.name for folder in bench.data.glob("cache/*/*") if bench.project.cache.entry(folder)}
        assert set(finish(start(bench))["cached"]) == finished
        assert digests(bench) == digests(local)


@pytest.mark.heavy
def test_two_builds_at_once_compute_each_stage_once(bench, sample):
    reports = list(map(finish, [start(bench), start(bench)]))
    assert sorted(name for report in reports for name in report["computed"]) == sorted(digests(sample))
    assert digests(bench) == digests(sample)
    assert_releases_whole(bench)


@pytest.mark.heavy
def test_a_write_that_fails_leaves_the_release(tmp_path, medium):
    bench = medium[0](tmp_path)
    bench.cli("build", "chiron")
    before = bench.set("chiron", seed=1).release("chiron")
    failed = bench.cli(
        "build", "chiron", ok=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2)
    )
    assert "disk is full" in failed.stderr and bench.release("chiron") == before
    assert "chiron_user_splits" in bench.json("build", "chiron")["cached"]


@pytest.mark.heavy
def test_a_full_disk(tmp_path, medium):
    bench = medium[0](tmp_path)
    bench.data.mkdir()

    def mount(*options):
        return subprocess.run(["mount", *options, bench.data], capture_output=True).returncode == 0

    if not mount("-t", "tmpfs", "-o", "size=100k", "tmpfs"):
        pytest.skip("it takes the right to mount a small file system")
    try:
        for kilobytes in (100, 400, 700, 3000, 8000, 12_000, 16_000, 19_000, 22_000, 500_000):
            assert mount("-o", f"remount,size={kilobytes}k")
            output, errors = (build := start(bench, "chiron")).communicate(timeout=600)
            assert_releases_whole(bench)
            if build.returncode == 0:
                break
            assert "disk is full" in errors and "Traceback" not in errors, errors
        assert kilobytes > 3000 and "chiron_utterances" in json.loads(output)["cached"]
        assert bench.release("chiron").id == medium[1].release("chiron").id
    finally:
        subprocess.run(["umount", "--lazy", bench.data], check=True)


@contextmanager
def cluster(folder, workers, scheduler_environment=None):
    address, loopback = f"tcp://127.0.0.1:{free_port()}", ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("worker", address, "--nthreads", "1", "--no-nanny", "--host", "127.0.0.1", *loopback)
    commands = [(("scheduler", "--host", address, *loopback), scheduler_environment), *[(worker, None)] * workers]
    processes = [
        subprocess.Popen(["dask", *it], cwd=folder, env=env, stderr=subprocess.DEVNULL) for it, env in commands
    ]
    try:
        with Client(address, timeout=120) as client:
            client.wait_for_workers(workers, timeout=120)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.heavy
def test_a_dask_cluster_gives_the_same_digests_when_a_worker_is_killed(tmp_path, medium):
    with cluster(tmp_path, 2) as client:
        bench, pids = medium[0](tmp_path).set(scheduler=client.scheduler.address), client.run(os.getpid)
        build = start(bench)
        eventually(lambda: list(bench.data.glob("cache/conversations/*/*.done")), every=0.01)
        busy = eventually(lambda: [name for name, tasks in client.processing().items() if tasks], every=0.01)
        os.kill(pids[busy[0]], signal.SIGKILL)
        finish(build)
        assert len(client.nthreads()) == 1
    assert digests(bench) == digests(medium[1])


@pytest.mark.heavy
def test_a_dask_scheduler_without_nextturn_is_named(bench, tmp_path):
    (lacking := tmp_path / "lacking").mkdir()
    (lacking / "nextturn_assets.py").write_text("raise ModuleNotFoundError('nextturn_assets')")
    with cluster(tmp_path, 1, os.environ | {"PYTHONPATH": str(lacking)}) as client:
        refusal = bench.set(scheduler=client.scheduler.address).cli("build", "conversations", ok=False).stderr
    assert "not installed on the Dask scheduler" in refusal
